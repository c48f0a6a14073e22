import argparse
import os
import time
from importlib import import_module

SUITES = [
    "fresh",
    "engine",
    "extra",
    "shapes",
    "additions",
    "corners",
    "prediction",
    "scaling",
    "lookahead",
    "rules",
    "reading",
    "commands",
    "baseline",
    "honesty",
    "shap",
    "anomalies",
    "importances",
    "accuracy",
    "refined",
    "text",
    "survival",
    "cluster",
]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Print benchmark tables as Markdown.")
    parser.add_argument(
        "suites", nargs="*", metavar="SUITE", help=f"all, or any of {', '.join(SUITES)}; default engine"
    )
    parser.add_argument("--rows", type=int, help="cut the tables to this many rows, to try a suite out")
    arguments = parser.parse_args()
    suites = arguments.suites or ["engine"]
    os.environ.pop("OMP_NUM_THREADS", None)  # which would hold some peers to fewer threads than they are given
    if paths := os.environ.get("PYTHONPATH"):  # commands are timed in other folders
        os.environ["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, paths.split(os.pathsep)))
    if arguments.rows:
        os.environ["WEALD_BENCHMARK_ROWS"] = str(arguments.rows)  # for the processes that do the measuring
    if unknown := set(suites) - {*SUITES, "all"}:
        parser.error(f"no suite is called {unknown.pop()}")
    for suite in SUITES if "all" in suites else suites:
        print(f"## {suite}\n", flush=True)
        start = time.perf_counter()
        import_module(f"benchmarks.{suite}").main()
        print(f"{suite} took {time.perf_counter() - start:.0f} s.\n", flush=True)
