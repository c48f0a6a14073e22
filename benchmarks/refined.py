"""What a refined forest costs, on one thread and by processor time. `accuracy` has what it gains."""

from collections.abc import Iterator
from dataclasses import fields
from statistics import geometric_mean
from typing import Any

import polars as pl
from sklearn import ensemble

import weald
from benchmarks.accuracy import fitted, splits_of, table_sets, timed
from benchmarks.datasets import DATA
from benchmarks.measure import print_table
from benchmarks.rivals import Split
from weald.model.file import to_bytes

_KINDS = "RefinedForest", "RandomForest"


def _costs(estimator: Any, split: Split) -> list[float]:
    model = estimator.model_
    all_trees = [model.trees, *([model.spread.trees] if model.spread else [])]
    memory = sum(getattr(getattr(trees, one.name), "nbytes", 0) for trees in all_trees for one in fields(trees))
    return [memory, len(to_bytes(model)), min(timed(estimator.predict, split.test)[1] for _ in range(3))]


def _scikit_learn_seconds(split: Split) -> float:
    """On a large table, five times what a fifth of its trees take."""
    kind = ensemble.RandomForestRegressor if split.is_regression else ensemble.RandomForestClassifier
    n_trees = 100 if len(split.y) < 10_000 else 20
    return timed(kind(n_trees, random_state=0).fit, split.as_codes()[0], split.y)[1] * 100 / n_trees


def _rows(names: list[str]) -> Iterator[list[str]]:
    all_ratios = []
    for name in names:
        split = splits_of(name)[0]
        reference = _scikit_learn_seconds(split)
        (refined, seconds), (forest, forest_seconds) = (timed(fitted, kind, split) for kind in _KINDS)
        costs = zip(_costs(refined, split), _costs(forest, split), strict=True)
        all_ratios.append([seconds / reference, seconds / forest_seconds, *(own / plain for own, plain in costs)])
        yield [name, *(f"{ratio:.2f}" for ratio in all_ratios[-1])]
    yield ["**Geometric mean**", *(f"**{geometric_mean(one):.2f}**" for one in zip(*all_ratios, strict=True))]


def main() -> None:
    if not (DATA / "quality").exists():
        print(f"These need the public tables in {DATA}.\n")
        return
    for name in "quality/yeast", "quality/fish":  # compiled code is loaded on these, and does not count
        for kind in _KINDS:
            fitted(kind, split := splits_of(name)[0]).predict(split.test)
    first, second, large = table_sets().values()
    headings = ["fit to scikit-learn's", "fit to our forest's", "memory", "file", "prediction"]
    print_table(["Small tables", *headings], _rows(first + second))
    print_table(["Large tables", *headings], _rows(large))
    flights = pl.read_parquet(DATA / "bench/flights_1m.parquet")
    estimators = (getattr(weald, f"{kind}Classifier")(random_state=0, n_jobs=-1) for kind in _KINDS)
    own, plain = (timed(one.fit, flights.drop("target"), flights["target"])[1] for one in estimators)
    row = [f"{flights.height:,} rows", f"{own:.1f} s", f"{own / plain:.2f}"]
    print_table(["Flights, on all threads", "processor time", headings[1]], [row])
