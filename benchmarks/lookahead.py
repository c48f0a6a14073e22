"""Small trees with `lookahead=16` against scikit-learn's greedy tree and against searches for the optimal one.

`python -m benchmarks.lookahead greedy pytrees` takes about a minute. Other parts: others, and contree, which takes
five minutes and runs only when it is named.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from sklearn.model_selection import KFold, cross_val_score
from sklearn.tree import DecisionTreeClassifier

import weald
from benchmarks.datasets import DATA, PUBLIC, Continuous, Public, Table
from benchmarks.measure import best_time, mean_ratio, print_table, seconds, times
from benchmarks.peers import THREADS

CONTREE_ROWS, CONTREE_SECONDS, PYTREES_SECONDS = 8_000, 30, 1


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


def on_other_tables() -> Iterator[list[str]]:
    """Small and noisy ones, so each figure is over five folds."""
    limits, savings = {"max_depth": 4, "min_samples_leaf": 10}, []
    for path in sorted(DATA.glob("quality/*.parquet")):
        if (frame := pl.read_parquet(path))["target"].dtype != pl.String:
            continue
        X = frame.drop("target").with_columns(pl.col(pl.String).rank("dense")).cast(pl.Float64).to_numpy()
        folds, models = (
            KFold(shuffle=True, random_state=0),
            (DecisionTreeClassifier(random_state=0, **limits), ours(**limits)),
        )
        greedy, accuracy = (cross_val_score(model, X, frame["target"].to_numpy(), cv=folds).mean() for model in models)
        savings.append((accuracy - greedy) / (1 - greedy))
        yield [path.stem, f"{greedy:.3f}", f"{accuracy:.3f}", f"{savings[-1]:.1%}"]
    if savings:
        yield ["**Mean**", "", "", f"**{np.mean(savings):.1%}**"]


def against_search(make: Callable[[], Any]) -> Iterator[list[str]]:
    rows = []
    for name, table in classification_tables():
        if make is pytrees and table.X.shape[1] > 100:  # there it runs for minutes past its time limit
            continue
        X = np.nan_to_num(table.X, nan=np.nanmin(table.X) - 1)  # neither peer takes missing values
        their_time, theirs = trial(make(), X, table.y, CONTREE_ROWS)
        duration, accuracy = trial(ours(max_depth=3), X, table.y, CONTREE_ROWS)
        rows.append((theirs, accuracy, their_time / duration))
        yield [name, f"{theirs:.3f}", f"{accuracy:.3f}", seconds(their_time), seconds(duration), times(rows[-1][2])]
    theirs, accuracies, ratios = zip(*rows, strict=True)
    yield ["**Mean**", f"**{np.mean(theirs):.3f}**", f"**{np.mean(accuracies):.3f}**", "", "", mean_ratio(ratios)]


def contree() -> Any:
    from pycontree import ConTree

    return ConTree(max_depth=3, time_limit=CONTREE_SECONDS)


def pytrees() -> Any:
    """Its anytime search, which is meant to give a good tree early."""
    from pytrees import ConTreeClassifier

    return ConTreeClassifier(max_depth=3, max_time=PYTREES_SECONDS, use_lds=True)


def main(parts: Sequence[str] = ("greedy", "others", "pytrees")) -> None:
    headings = ["scikit-learn", "weald", "Fewer errors", "weald's time", "Of scikit-learn's"]
    if "greedy" in parts:
        print_table(["Depth 4, leaves of 10", *headings], against_greedy())
    if "others" in parts:
        print_table(["Depth 4, five folds", *headings[:3]], on_other_tables())
    for peer, make in {"pytrees-rs": pytrees, "ConTree": contree}.items():
        if make.__name__ in parts:
            print_table(["Depth 3", peer, "weald", f"{peer}'s time", "weald's time", "Faster by"], against_search(make))


if __name__ == "__main__":
    main(*filter(None, [sys.argv[1:]]))
