"""Reading tables against polars, the start-up of `weald predict`, and model files against joblib."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import polars as pl
from sklearn import datasets, ensemble

import weald
from benchmarks.datasets import DATA
from benchmarks.measure import best_time, print_table
from weald.demo import DEMO

# The peak comes from /proc, since a child's own count starts at the size of its parent.
_PEAK = "print(next(line.split()[1] for line in open('/proc/self/status') if line.startswith('VmHWM')))"


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print_table(["Table", "MB", "polars.read_csv", "weald.read_table", "Ratio"], _reading(folder))
        if sys.platform == "linux":
            print_table(["Job", "MB", "Time", "Peak memory"], _growth(folder))
        print_table(["Whole command", "Time", 'python -c "import sklearn.ensemble"', "Ratio"], _start_up(folder))
        print_table(["Forest of 30 trees", ".weald", "joblib, compress=3", "Ratio"], _sizes(folder))


def _python(*arguments: str | Path) -> str:
    return subprocess.run([sys.executable, *arguments], check=True, capture_output=True, text=True).stdout


def _mixed(rows: int) -> pl.DataFrame:
    random = np.random.default_rng(0)
    colours = pl.Series(["red", "green", "pale blue"])
    return pl.DataFrame(random.normal(size=(rows, 8)).round(4)).with_columns(
        **{f"count_{k}": random.integers(0, 5000, rows) for k in range(4)},
        **{f"colour_{k}": colours.gather(random.integers(0, 3, rows)) for k in range(3)},
    )


def _tables() -> Iterator[tuple[str, pl.DataFrame]]:
    random = np.random.default_rng(0)
    yield "numbers and categories", _mixed(510_000)
    row = pl.int_range(pl.len())
    moments = pl.from_epoch(10**9 + 977 * row).dt.strftime("%F %T")
    yield ("with ids and timestamps", _mixed(360_000).with_columns(id="x" + row.hash().cast(pl.String), at=moments))
    if (adult := DATA / "bench/adult.parquet").exists():
        yield "the census, ten times over", pl.concat([pl.read_parquet(adult)] * 10)
    yield "6,000 x 1,100 counts", pl.DataFrame(random.poisson(2, (6_000, 1_100)))
    yield "6,000 x 1,100 decimals", pl.DataFrame(random.normal(size=(6_000, 1_100)).round(3))


def _reading(folder: Path) -> Iterator[list[str]]:
    path = folder / "table.csv"
    for name, table in _tables():
        table.write_csv(path)
        theirs, ours = (best_time(partial(read, path), least_runs=5) for read in (pl.read_csv, weald.read_table))
        yield [name, f"{path.stat().st_size / 1e6:.0f}", f"{theirs:.3f} s", f"{ours:.3f} s", f"{ours / theirs:.1f}x"]


def _growth(folder: Path) -> Iterator[list[str]]:
    """Each job in a process of its own, start-up included."""
    path, model, table = folder / "table.csv", folder / "tree.weald", _mixed(510_000)
    tree = weald.DecisionTreeClassifier(max_depth=6).fit(table[:1000, :-1], table[:1000, -1])
    tree.predict(table[:1000, :-1])
    weald.save(tree, model)
    predict = ["predict", str(model), str(path), "-o", str(folder / "scored.csv")]
    jobs = {
        "read_table": f"import weald; weald.read_table({str(path)!r})",
        "weald predict": f"import weald.cli; assert weald.cli.main({predict}) == 0",
    }
    for copies in 1, 10:
        pl.concat([table] * copies).write_csv(path)
        for name, code in jobs.items():
            start = time.perf_counter()
            peak = int(_python("-c", f"{code}; {_PEAK}")) / 1e3
            yield [name, f"{path.stat().st_size / 1e6:.0f}", f"{time.perf_counter() - start:.1f} s", f"{peak:,.0f} MB"]


def _start_up(folder: Path) -> Iterator[list[str]]:
    model = folder / "heart.weald"
    _python("-m", "weald", "fit", DEMO, "--target", "disease", "-o", model)
    ours = best_time(lambda: _python("-m", "weald", "predict", model, DEMO), least_runs=5)
    theirs = best_time(lambda: _python("-c", "import sklearn.ensemble"), least_runs=5)
    yield ["weald predict on the demo", f"{ours:.2f} s", f"{theirs:.2f} s", f"{ours / theirs:.2f}x"]


def _problems() -> Iterator[tuple[str, str, np.ndarray, np.ndarray]]:
    yield "generated, 2 classes", "Classifier", *datasets.make_classification(5_000, random_state=0)
    yield "generated, regression", "Regressor", *datasets.make_friedman1(5_000, noise=1, random_state=0)
    for name, task in (("spambase", "Classifier"), ("letter", "Classifier"), ("california_housing", "Regressor")):
        if (path := DATA / f"bench/{name}.parquet").exists():
            table = pl.read_parquet(path)
            yield (
                name,
                task,
                table.drop("target").select(pl.selectors.numeric()).to_numpy(),
                table["target"].to_numpy(),
            )


def _sizes(folder: Path) -> Iterator[list[str]]:
    for name, task, X, y in _problems():
        ours, theirs = (
            getattr(home, f"RandomForest{task}")(30, random_state=0, n_jobs=-1) for home in (weald, ensemble)
        )
        weald.save(ours.fit(X, y), folder / "ours")
        joblib.dump(theirs.fit(X, y), folder / "theirs", compress=3)
        small, large = ((folder / file).stat().st_size / 1e3 for file in ("ours", "theirs"))
        yield [name, f"{small:,.0f} kB", f"{large:,.0f} kB", f"{small / large:.2f}x"]


if __name__ == "__main__":
    main()
