"""Forests on categories, against scikit-learn's on one-hot columns; and out-of-bag scores, against new rows."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import ensemble
from sklearn.metrics import recall_score

import weald
from weald import RandomForestClassifier, RandomForestRegressor

from engine import REGRESSION_SETS, bench_set, same_trees


def generated(effect, n_levels, n_classes, n_rows=4000):
    """Six numbers, each row's level, and a target; a number if there are no classes."""
    random = np.random.default_rng(n_levels)
    codes, numbers = random.integers(n_levels, size=n_rows), random.normal(size=(n_rows, 6))
    signs = (random.permutation(n_levels) % 2 * 2 - 1)[codes]
    if effect == "main" and n_classes:
        return numbers, codes, random.integers(n_classes, size=n_levels)[codes]
    if effect == "treatment":
        numbers[:, 0] = np.sign(numbers[:, 0])
    target = random.normal(size=n_levels)[codes] if effect == "main" else signs * numbers[:, 0]
    target += numbers[:, 1] * (effect == "both") + 0.2 * random.normal(size=n_rows)
    return numbers, codes, target > 0 if n_classes else target


def with_levels(numbers, codes):
    return pl.DataFrame(numbers).with_columns(level=pl.Series(codes).cast(pl.String))


@pytest.mark.parametrize("family", ["RandomForest", "ExtraTrees"])
@pytest.mark.parametrize(
    ("effect", "n_levels", "n_classes"),
    [
        ("main", 20, 10), ("main", 200, 30), ("main", 500, 2), ("main", 100, 0), ("sign", 8, 2), ("sign", 30, 2),
        ("sign", 30, 0), ("treatment", 100, 2), ("both", 20, 0), ("both", 20, 2),
    ],
)  # fmt: skip
def test_within_a_point_of_one_hot_columns(family, effect, n_levels, n_classes):
    numbers, codes, y = generated(effect, n_levels, n_classes)
    kind = family + ("Classifier" if n_classes else "Regressor")
    tables = (weald, with_levels(numbers, codes)), (ensemble, np.hstack([numbers, np.eye(n_levels)[codes]]))
    ours, theirs = (
        getattr(library, kind)(40 if n_classes else 10, random_state=0)
        .fit(X[:2500], y[:2500])
        .score(X[2500:], y[2500:])
        for library, X in tables
    )
    assert ours > theirs - 0.01


@pytest.mark.parametrize("kind", [RandomForestClassifier, weald.ExtraTreesClassifier, weald.ExtraTreeClassifier])
def test_subsets_keep_the_limits_and_do_not_depend_on_threads(kind):
    numbers, codes, y = generated("sign", 40, 2, n_rows=70_000)
    X = with_levels(numbers, codes).with_columns(pl.when(pl.col("level") != "7").then("level"))
    limits = {"min_samples_leaf": 300, "max_depth": 5, "max_features": 3, "random_state": 0}
    limits |= {} if kind is weald.ExtraTreeClassifier else {"n_estimators": 8}
    one, two = (kind(n_jobs=n_jobs, **limits).fit(X, y) for n_jobs in (1, 2))
    assert same_trees(one, two)
    assert one.model_.trees.leaf_rows.min() >= 300
    assert len(one.model_.trees.subsets)


@pytest.mark.parametrize("rows_a_level", [2, 3, 6, 15])
def test_out_of_bag_scores_are_right_for_small_pure_levels(rows_a_level):
    random = np.random.default_rng(0)
    codes = np.arange(3000) // rows_a_level
    y = random.integers(2, size=3000)[codes]
    X, new = (with_levels(random.normal(size=(3000, 3)), codes) for _ in range(2))
    forest = RandomForestClassifier(oob_score=True, random_state=0).fit(X, y)
    assert forest.score(new, y) > 0.99
    assert forest.oob_score_ > 0.98


@pytest.mark.parametrize("n_rare", [2, 10, 60])
@pytest.mark.parametrize("by_class", [True, False])
def test_a_rare_class_is_scored_out_of_bag_and_still_balanced(n_rare, by_class):
    X, y = np.random.default_rng(0).normal(size=(600, 2)), np.arange(600) < n_rare
    weights = None if by_class else np.where(y, 1 / n_rare, 1 / (600 - n_rare))
    forest = RandomForestClassifier(
        oob_score=recall_score, class_weight="balanced" if by_class else None, random_state=0
    )
    assert not np.isnan(forest.fit(X, y, weights).oob_decision_function_).any()
    assert forest.oob_score_ < 0.5  # of noise
    assert np.mean([y[rows].mean() for rows in forest.estimators_samples_]) == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("kind", [weald.DecisionTreeClassifier, RandomForestClassifier])
def test_memory_does_not_grow_with_levels_times_classes(kind):
    codes = np.arange(60_000) % 20_000
    X, model = pl.DataFrame({"level": codes.astype(str)}), kind(max_depth=3)
    model.set_params(**{"n_estimators": 2} if kind is RandomForestClassifier else {}).fit(X[:50], codes[:50] % 3)
    tracemalloc.start()
    model.fit(X, codes % 1000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6  # a float for each level and class would take 160e6


@pytest.mark.parametrize("n_levels", [150, 400, 2000])
@pytest.mark.parametrize("name", ["adult", "spambase", "letter", "california_housing"])
def test_a_noise_column_of_many_levels_fools_neither_the_forest_nor_its_out_of_bag_score(name, n_levels):
    frame, _, target = bench_set(name, 12000)
    noisy = frame.with_columns(noise=pl.Series(np.random.default_rng(0).integers(0, n_levels, len(frame))).cast(str))
    kind, cut = RandomForestRegressor if name in REGRESSION_SETS else RandomForestClassifier, len(target) * 2 // 3
    clean, fooled = (kind(60, oob_score=True, random_state=0).fit(rows[:cut], target[:cut]) for rows in (frame, noisy))
    assert fooled.score(noisy[cut:], target[cut:]) > clean.score(frame[cut:], target[cut:]) - 0.015
    assert fooled.oob_score_ < clean.oob_score_ + 2 * np.sqrt(clean.oob_score_ * (1 - clean.oob_score_) / cut)


def test_informative_levels_are_parted_by_one_fork():
    codes = np.arange(4000) % 40
    frame = pd.DataFrame({"x": codes.astype(str)})
    assert RandomForestClassifier(5, max_depth=1, random_state=0).fit(frame, codes % 2).score(frame, codes % 2) == 1


@pytest.mark.parametrize(("n_levels", "least"), [(200, 0.8), (600, 0.7), (2000, 0.6)])
@pytest.mark.parametrize("kind", [RandomForestClassifier, RandomForestRegressor])
def test_rare_levels_that_matter_are_learned_and_do_not_flatter_the_out_of_bag_score(kind, n_levels, least):
    random = np.random.default_rng(0)
    codes, numbers = random.integers(n_levels, size=7000), random.normal(size=(7000, 5))
    target = 2 * random.normal(size=n_levels)[codes] + numbers[:, 0] + random.normal(size=7000)
    frame = pd.DataFrame(numbers).add_prefix("x").assign(level=codes.astype(str))
    y = target if kind is RandomForestRegressor else target > 0
    forest = kind(60, oob_score=True, random_state=0).fit(frame[:3000], y[:3000])
    predicted = forest.predict(frame[3000:])
    assert np.mean((predicted > 0) == (target[3000:] > 0)) > least
    assert forest.oob_score_ < forest.score(frame[3000:], y[3000:]) + 0.04
