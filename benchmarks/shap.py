"""`weald.shap_values` beside shap and woodelf, on the same fully grown forests of 5 trees and one thread.

shap's time goes by the row, so it gets few. woodelf's goes mostly into preparing each leaf, so it gets as many as
weald does; it explains only the first class.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import weald
from benchmarks.datasets import PUBLIC, Continuous, Public
from benchmarks.measure import best_time, print_table, seconds, times
from benchmarks.peers import installed

MOST_TRAINING_ROWS, N_TREES = 10_000, 5
EXPLAINED_ROWS = {"weald": 4_000, "shap": 200, "woodelf": 4_000}
STAND_INS = {
    "spambase": Continuous(4000, 57),
    "letter": Continuous(4000, 16, 26),
    "california_housing": Continuous(4000, 8, 0),
}
Explain = Callable[[np.ndarray], np.ndarray]


def with_shap(forest: Any) -> Explain:
    import shap

    return shap.TreeExplainer(forest).shap_values


def with_woodelf(forest: Any) -> Explain:
    from woodelf import WoodelfExplainer

    return lambda rows: WoodelfExplainer(forest).shap_values(pd.DataFrame(rows).add_prefix("x"), verbose=False)


def compare(data: Public | Continuous, peers: list[str]) -> list[str]:
    table = data.load()
    X, y = table.X[:MOST_TRAINING_ROWS].astype(np.float32), table.y[:MOST_TRAINING_ROWS]
    learner = weald.RandomForestRegressor if table.is_regression else weald.RandomForestClassifier
    forest = learner(N_TREES, random_state=0).fit(X, y)
    weald.shap_values(forest, X[:1], n_jobs=1)  # loads the compiled code
    ours, found = timed(lambda rows: weald.shap_values(forest, rows, n_jobs=1), X[: EXPLAINED_ROWS["weald"]])
    line = [data.name, f"{forest.model_.trees.n_leaves:,}", seconds(ours)]
    for peer in peers:
        explain = (with_shap if peer == "shap" else with_woodelf)(weald.to_sklearn(forest, X))
        theirs, expected = timed(explain, X[: EXPLAINED_ROWS[peer]])
        gap = np.abs(found[: len(expected), :, : expected.shape[2]] - expected).max() / np.abs(expected).max()
        line += [seconds(theirs), times(theirs / ours), f"{gap:.0e}"]
    return line


def timed(explain: Explain, rows: np.ndarray) -> tuple[float, np.ndarray]:
    """The seconds a row, and the values by row, column and class."""
    results = []
    with threadpool_limits(1):
        return best_time(lambda: results.append(explain(rows)), 0) / len(rows), np.atleast_3d(results[-1])


def main() -> None:
    peers = installed(["shap", "woodelf"])
    headings = [heading for peer in peers for heading in (f"{peer}, a row", "Speed-up", "Largest relative difference")]
    print_table(
        ["Data", "Leaves", "weald, a row", *headings],
        (compare(Public(name) if name in PUBLIC else stand_in, peers) for name, stand_in in STAND_INS.items()),
    )


if __name__ == "__main__":
    main()
