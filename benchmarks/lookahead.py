"""Small trees with `lookahead=16` against scikit-learn's greedy tree and against ConTree's optimal one."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.tree import DecisionTreeClassifier

import weald
from benchmarks.datasets import PUBLIC, Continuous, Public, Table
from benchmarks.measure import best_time, mean_ratio, print_table, seconds, times
from benchmarks.peers import THREADS

CONTREE_ROWS, CONTREE_SECONDS = 8_000, 30


def classification_tables() -> Iterator[tuple[str, Table]]:
    for data in [*map(Public, [*PUBLIC, "ClaMP"])] if PUBLIC else [Continuous(10_000, 10, 3)]:
        if not (table := data.load()).is_regression:
            yield data.name, table


def trial(model, X: np.ndarray, y: np.ndarray, most_rows: int | None = None) -> tuple[float, float]:
    """Seconds to fit on four fifths of the rows, and accuracy on the rest."""
    cut = len(y) * 4 // 5
    duration = best_time(partial(model.fit, X[:cut][:most_rows], y[:cut][:most_rows]), 0.2)
    return duration, float(np.mean(model.predict(X[cut:]) == y[cut:]))


def ours(**limits: int) -> weald.DecisionTreeClassifier:
    tree = weald.DecisionTreeClassifier(lookahead=16, n_jobs=THREADS, **limits)
    return tree.fit(np.arange(600.0)[:, None], np.arange(600) % 2)  # compiled before the clock starts


def against_greedy() -> Iterator[list[str]]:
    limits, savings, ratios = {"max_depth": 4, "min_samples_leaf": 10}, [], []
    for name, table in classification_tables():
        greedy_time, greedy = trial(DecisionTreeClassifier(random_state=0, **limits), table.X, table.y)
        duration, accuracy = trial(ours(**limits), table.X, table.y)
        savings.append((accuracy - greedy) / (1 - greedy))
        ratios.append(duration / greedy_time)
        yield [name, f"{greedy:.3f}", f"{accuracy:.3f}", f"{savings[-1]:.1%}", seconds(duration), times(ratios[-1])]
    yield ["**Mean**", "", "", f"**{np.mean(savings):.1%}**", "", mean_ratio(ratios)]


def against_optimal() -> Iterator[list[str]]:
    from pycontree import ConTree

    rows = []
    for name, table in classification_tables():
        X = np.nan_to_num(table.X, nan=np.nanmin(table.X) - 1)  # ConTree takes no missing values
        their_time, theirs = trial(ConTree(max_depth=3, time_limit=CONTREE_SECONDS), X, table.y, CONTREE_ROWS)
        duration, accuracy = trial(ours(max_depth=3), X, table.y, CONTREE_ROWS)
        rows.append((theirs, accuracy, their_time / duration))
        yield [name, f"{theirs:.3f}", f"{accuracy:.3f}", seconds(their_time), seconds(duration), times(rows[-1][2])]
    theirs, accuracies, ratios = zip(*rows, strict=True)
    yield ["**Mean**", f"**{np.mean(theirs):.3f}**", f"**{np.mean(accuracies):.3f}**", "", "", mean_ratio(ratios)]


def main() -> None:
    headings = ["scikit-learn", "weald", "Fewer errors", "weald's time", "Of scikit-learn's"]
    print_table(["Depth 4, leaves of 10", *headings], against_greedy())
    print_table(["Depth 3", "ConTree", "weald", "ConTree's time", "weald's time", "Faster by"], against_optimal())
