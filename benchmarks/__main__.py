import argparse
from importlib import import_module

SUITES = [
    "engine",
    "shapes",
    "additions",
    "prediction",
    "scaling",
    "lookahead",
    "rules",
    "reading",
    "commands",
    "baseline",
    "shap",
    "anomalies",
    "importances",
    "cluster",
]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Print benchmark tables as Markdown.")
    parser.add_argument(
        "suites", nargs="*", metavar="SUITE", help=f"all, or any of {', '.join(SUITES)}; default engine"
    )
    suites = parser.parse_args().suites or ["engine"]
    if unknown := set(suites) - {*SUITES, "all"}:
        parser.error(f"no suite is called {unknown.pop()}")
    for suite in SUITES if "all" in suites else suites:
        print(f"## {suite}\n", flush=True)
        import_module(f"benchmarks.{suite}").main()
