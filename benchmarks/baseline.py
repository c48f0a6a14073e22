"""The whole `weald baseline` command beside a scikit-learn script that fits its tree, forest and importances.

The script gets the run's own forest settings, and shuffles as many rows as many times. It does no audit, tries no
look-ahead tree, has no refined forest and writes nothing. Start-up is set aside.
"""

import contextlib
import io
import json
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.inspection import permutation_importance
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

from benchmarks.datasets import DATA
from benchmarks.measure import print_table, seconds, times
from weald.cli import main as weald_command
from weald.evaluation.baseline.importance import effort

THREADS = 2


def generated(n_rows: int, n_columns: int, *, counts: bool = False) -> pl.DataFrame:
    """With `counts`, mostly zeros and small whole numbers, as in a table of malware features."""
    X, y = make_classification(n_rows, n_columns, n_informative=min(30, n_columns - 2), random_state=0)
    return pl.DataFrame(np.maximum(0, X * 3 - 2).astype(int) if counts else X).with_columns(target=y)


def write_tables(folder: Path) -> dict[str, Path]:
    clamp, flights = DATA / "malware/ClaMP_Raw-5184.csv", DATA / "bench/flights_1m.parquet"
    small, wide, long = folder / "small.csv", folder / "wide.csv", folder / "long.parquet"
    (pl.read_csv(clamp) if clamp.exists() else generated(5184, 55)).write_csv(small)
    generated(6000, 1100, counts=True).write_csv(wide)
    (pl.read_parquet(flights) if flights.exists() else generated(200_000, 7)).write_parquet(long)
    return {
        "ClaMP" if clamp.exists() else "generated": small,
        "generated counts": wide,
        "flights" if flights.exists() else "generated, long": long,
    }


def run_weald(path: Path, output: Path) -> dict:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as errors:
        if weald_command(["baseline", str(path), "-o", str(output), "--jobs", str(THREADS)]):
            raise RuntimeError(errors.getvalue())
    return json.loads((output / "metrics.json").read_text())


def run_scikit_learn(path: Path, metrics: dict) -> tuple[float, tuple[int, int]]:
    table = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)
    for name in table.select_dtypes(exclude="number"):
        table[name] = table[name].astype("category").cat.codes
    X, y = table[metrics["features"]].to_numpy(np.float32), table[metrics["target"]].to_numpy()
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.2, stratify=y, random_state=42)
    forest = RandomForestClassifier(**metrics["models"]["forest"]["settings"], n_jobs=THREADS, random_state=42)
    models = DummyClassifier(), DecisionTreeClassifier(max_depth=4, min_samples_leaf=10), forest
    accuracies = [model.fit(X_train, y_train).score(X_test, y_test) for model in models]
    n_rows, repeats = effort(*X_test.shape)
    permutation_importance(forest, X_test[:n_rows], y_test[:n_rows], scoring="neg_brier_score", n_repeats=repeats)
    return accuracies[-1], table.shape


def timed(function, *arguments):
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def compare(folder: Path) -> Iterator[list[str]]:
    for name, path in write_tables(folder).items():
        run_weald(path, folder)  # imports and compiles
        metrics, ours = timed(run_weald, path, folder)
        (accuracy, (rows, columns)), theirs = timed(run_scikit_learn, path, metrics)
        accuracies = f"{metrics['models']['forest']['accuracy']:.3f}, {accuracy:.3f}"
        yield [name, f"{rows:,} x {columns - 1:,}", seconds(ours), seconds(theirs), times(theirs / ours), accuracies]


def main() -> None:
    headings = ["Table", "Size", "weald", "scikit-learn", "Ratio", "Forest accuracy: weald, scikit-learn"]
    with tempfile.TemporaryDirectory() as folder:
        print_table(headings, compare(Path(folder)))


if __name__ == "__main__":
    main()
