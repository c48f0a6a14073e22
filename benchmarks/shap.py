"""`weald.shap_values` beside `shap.TreeExplainer`, on the same fully grown forests of 100 trees and one thread."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl
import shap
from sklearn.datasets import make_classification, make_regression

import weald

DATA = Path(__file__).resolve().parents[2] / "shared/data/bench"
MOST_TRAINING_ROWS = 10_000
EXPLAINED_ROWS = 64
TABLES = {"spambase": (57, 2), "letter": (16, 26), "california_housing": (8, 0)}  # columns and classes


def tables() -> Iterator[tuple[str, np.ndarray, np.ndarray, bool]]:
    for name, (n_columns, n_classes) in TABLES.items():
        if (path := DATA / f"{name}.parquet").exists():
            frame = pl.read_parquet(path).sample(fraction=1.0, shuffle=True, seed=0).head(MOST_TRAINING_ROWS)
            X, y = (
                frame.drop("target", pl.selectors.string(include_categorical=True)).to_numpy(),
                frame["target"].to_numpy(),
            )
        elif n_classes:
            name = f"generated, {n_classes} classes"
            X, y = make_classification(5000, n_columns, n_informative=10, n_classes=n_classes, random_state=0)
        else:
            name, (X, y) = "generated, regression", make_regression(5000, n_columns, noise=10, random_state=0)
        yield name, X.astype(np.float32), y, n_classes > 0


def timed(explain: Callable[[np.ndarray], np.ndarray], rows: np.ndarray) -> tuple[float, np.ndarray]:
    explain(rows[:1])
    start = time.process_time()
    values = explain(rows)
    return time.process_time() - start, values


def compare(name: str, X: np.ndarray, y: np.ndarray, has_classes: bool) -> str:
    learner = weald.RandomForestClassifier if has_classes else weald.RandomForestRegressor
    forest, rows = learner(100, random_state=0, n_jobs=-1).fit(X, y), X[:EXPLAINED_ROWS]
    ours, found = timed(lambda part: weald.shap_values(forest, part, n_jobs=1), rows)
    theirs, expected = timed(shap.TreeExplainer(weald.to_sklearn(forest, X)).shap_values, rows)
    gap = np.abs(found - expected).max() / np.abs(expected).max()
    times = f"{1000 * ours / len(rows):.2f} | {1000 * theirs / len(rows):.1f}"
    return f"| {name} | {len(forest.model_.trees.leaf_rows):,} | {times} | {theirs / ours:.1f}x | {gap:.0e} |"


def main() -> None:
    print("| Data | Leaves | weald, ms a row | shap, ms a row | Speed-up | Largest relative difference |")
    print("|---|--:|--:|--:|--:|--:|")
    for table in tables():
        print(compare(*table), flush=True)


if __name__ == "__main__":
    main()
