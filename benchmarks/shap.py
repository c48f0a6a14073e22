"""`weald.shap_values` beside `shap.TreeExplainer`, on the same fully grown forests of 100 trees and one thread."""

from collections.abc import Callable

import numpy as np
import shap

import weald
from benchmarks.datasets import PUBLIC, Continuous, Public
from benchmarks.measure import best_time, print_table, seconds, times

MOST_TRAINING_ROWS = 10_000
EXPLAINED_ROWS = 64
STAND_INS = {
    "spambase": Continuous(4000, 57),
    "letter": Continuous(4000, 16, 26),
    "california_housing": Continuous(4000, 8, 0),
}


def compare(data: Public | Continuous) -> list[str]:
    table = data.load()
    X, y = table.X[:MOST_TRAINING_ROWS].astype(np.float32), table.y[:MOST_TRAINING_ROWS]
    learner = weald.RandomForestRegressor if table.is_regression else weald.RandomForestClassifier
    forest, rows = learner(100, random_state=0, n_jobs=-1).fit(X, y), X[:EXPLAINED_ROWS]
    peer = shap.TreeExplainer(weald.to_sklearn(forest, X))
    ours, found = timed(lambda part: weald.shap_values(forest, part, n_jobs=1), rows)
    theirs, expected = timed(peer.shap_values, rows)
    gap = np.abs(found - expected).max() / np.abs(expected).max()
    n_leaves = forest.model_.trees.n_leaves
    return [data.name, f"{n_leaves:,}", seconds(ours), seconds(theirs), times(theirs / ours), f"{gap:.0e}"]


def timed(explain: Callable[[np.ndarray], np.ndarray], rows: np.ndarray) -> tuple[float, np.ndarray]:
    """The seconds a row after a warm-up, and the values."""
    results = [explain(rows[:1])]
    return best_time(lambda: results.append(explain(rows)), 0) / len(rows), results[-1]


def main() -> None:
    print_table(
        ["Data", "Leaves", "weald, a row", "shap, a row", "Speed-up", "Largest relative difference"],
        (compare(Public(name) if name in PUBLIC else stand_in) for name, stand_in in STAND_INS.items()),
    )


if __name__ == "__main__":
    main()
