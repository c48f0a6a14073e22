"""Jobs where setting up outweighs growing, against scikit-learn. Both run on one thread, which is their default."""

from collections.abc import Callable, Iterator
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from sklearn import ensemble, tree

import weald
from benchmarks.datasets import MOST_ROWS, Continuous
from benchmarks.measure import best_time, print_table, seconds, times

Job = tuple[str, Callable[[], Any], Callable[[], Any]]  # a name, weald's work and scikit-learn's
TREE = "DecisionTreeClassifier"


def pair(name: str, **parameters: Any) -> list[Any]:
    libraries = weald, tree if hasattr(tree, name) else ensemble
    return [getattr(library, name)(random_state=0, **parameters) for library in libraries]


def fits(title: str, X: Any, y: np.ndarray, name: str = TREE, **parameters: Any) -> Job:
    return title, *(partial(model.fit, X, y) for model in pair(name, **parameters))


def generated(n_rows: int, n_columns: int, n_classes: int = 2) -> tuple[np.ndarray, np.ndarray]:
    table = Continuous(n_rows, n_columns, n_classes).load()
    return table.X[:n_rows], table.y[:n_rows]


def few_looks() -> Iterator[Job]:
    X, y = generated(100, 20_000)
    yield fits("100 x 20,000, tree, random splitter", X, y, splitter="random")
    yield fits("100 x 20,000, one extra tree", X, y, "ExtraTreeClassifier")
    yield fits("100 x 20,000, tree, max_features=1", X, y, max_features=1)
    yield fits('100 x 20,000, tree, max_features="sqrt"', X, y, max_features="sqrt")
    yield fits("100 x 20,000, forest of 10", X, y, "RandomForestClassifier", n_estimators=10)
    few = {"n_estimators": 5, "max_samples": 500}
    yield fits("200,000 x 20, 5 trees of 500 rows", *generated(200_000, 20), "RandomForestClassifier", **few)


def wide_frames() -> Iterator[Job]:
    X, y = generated(100, 20_000)
    frame = pd.DataFrame(X).add_prefix("x")
    for library, given in {"pandas": frame, "polars": pl.from_pandas(frame), "Arrow": pa.table(frame)}.items():
        title, models = f'100 x 20,000, {library}, max_features="sqrt"', pair(TREE, max_features="sqrt")
        yield f"{title}: fit", *(partial(model.fit, given, y) for model in models)
        yield f"{title}: predict", *(partial(model.predict, given) for model in models)


def tiny() -> Iterator[Job]:
    def look(model: Any, attribute: str) -> Any:
        return attrgetter(attribute)(model.fit(X, y))

    X, y = generated(20, 4)
    yield fits("20 x 4, tree", X, y)
    yield fits("20 x 4, regression tree", *generated(20, 4, 0), "DecisionTreeRegressor")
    for attribute in ("tree_.value", "feature_importances_"):
        yield f"20 x 4, tree and its `{attribute}`", *(partial(look, model, attribute) for model in pair(TREE))


def many_levels() -> Iterator[Job]:
    """scikit-learn gets ready-made codes, and cuts them like numbers."""
    random, n_rows = np.random.default_rng(0), min(45_000, MOST_ROWS)
    codes, numbers = random.integers(15_000, size=n_rows), random.normal(size=n_rows)
    y = (random.integers(30, size=15_000)[codes] + random.integers(3, size=n_rows)) % 30
    inputs = pd.DataFrame({"level": codes.astype(str), "number": numbers}), np.column_stack([codes, numbers])
    for title, models in [("tree", pair(TREE)), ("forest of 5", pair("RandomForestClassifier", n_estimators=5))]:
        works = (partial(model.fit, X, y) for model, X in zip(models, inputs, strict=True))
        yield f"45,000 rows, 15,000 levels, 30 classes, {title}", *works


def lines() -> Iterator[list[str]]:
    for jobs in (few_looks, wide_frames, tiny, many_levels):
        for title, *works in jobs():
            ours, theirs = (best_time(work, 0.2, 2) for work in works)
            yield [title, seconds(ours), seconds(theirs), times(theirs / ours)]


def main() -> None:
    print_table(["Job", "weald", "scikit-learn", "Ratio"], lines())
