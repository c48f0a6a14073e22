"""Faults that users have reported of other tree libraries, each with its right answer."""

import pickle
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import r2_score

import weald
from weald import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier, RandomForestRegressor

from engine import (
    CLASS_CRITERIA,
    NUMBER_CRITERIA,
    random_problem,
    same_splits,
    same_trees,
    seeds,
    tree_for,
    with_labels,
)

FORESTS = [RandomForestClassifier, RandomForestRegressor, weald.ExtraTreesClassifier, weald.ExtraTreesRegressor]


def column(*values):
    return np.array(values, dtype=float)[:, None]


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, weald.ExtraTreeClassifier])
@pytest.mark.parametrize(
    "values",
    [(2e-9, 3e-9, 7e-9, 8e-9), (48.8583700,) * 2 + (48.8583701,) * 2, (-np.inf, -np.inf, np.inf, np.inf),
     (-np.inf, -np.inf, 0, 1), (0, 1, np.inf, np.inf), (-1.7e308, -1.6e308, 1.6e308, 1.7e308), (0, -0.0, 5e-324, 1)],
)  # fmt: skip
def test_distinct_values_are_separated(kind, values):
    assert kind(random_state=0).fit(column(*values), [0, 0, 1, 1]).predict(column(*values)).tolist() == [0, 0, 1, 1]


@given(st.floats(allow_nan=False, max_value=1e308))
def test_neighbouring_floats_are_separated_at_the_threshold(value):
    X = column(value, np.nextafter(value, np.inf))
    tree = DecisionTreeClassifier().fit(X, [0, 1])
    threshold = tree.tree_.threshold[0]
    assert tree.predict(X).tolist() == [0, 1]
    assert tree.predict(column(threshold, np.nextafter(threshold, np.inf))).tolist() == [0, 1]


@given(seeds, st.sampled_from([1e-300, 1e-9, 3.0, 1e200]))
@settings(max_examples=20)
def test_the_unit_of_a_column_never_changes_the_tree(seed, unit):
    X, y, _ = random_problem(seed, "gini", 700)
    assert same_splits(DecisionTreeClassifier().fit(X, y), DecisionTreeClassifier().fit(X * unit, y))


@pytest.mark.parametrize("rescale", [lambda X: X / 10, lambda X: (X - 4.3) / 2.9, lambda X: X * 0.0254])
def test_a_new_value_halfway_between_two_goes_left_in_any_unit(rescale):
    X = column(*range(200))
    tree = DecisionTreeRegressor().fit(rescale(X[::2]), X[::2, 0])
    assert tree.predict(rescale(X[1::2])).tolist() == X[::2, 0].tolist()


def test_tiny_targets_are_learned():
    y = [1e-12, 1e-12, 9e-12, 9e-12]
    assert DecisionTreeRegressor().fit(column(1, 2, 3, 4), y).predict(column(1, 2, 3, 4)).tolist() == y


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error"])
@given(seeds, st.sampled_from([(1e-250, 0), (1e-12, 0), (-0.3, 0), (1e250, 0), (1, 1e3), (1, 2.0**40)]))
@settings(max_examples=25)
def test_scaling_or_shifting_the_target_never_changes_the_tree(criterion, seed, change):
    X, y, _ = random_problem(seed, criterion, 300)
    y = (y * 256).round() / 256  # so that the large shift is exact
    tree, changed = tree_for(criterion).fit(X, y), tree_for(criterion).fit(X, y * change[0] + change[1])
    assert same_splits(tree, changed)
    assert changed.predict(X) == pytest.approx(tree.predict(X) * change[0] + change[1], abs=abs(change[0]) * 1e-9)


@pytest.mark.parametrize("criterion", CLASS_CRITERIA + NUMBER_CRITERIA)
@given(seeds)
@settings(max_examples=10)
def test_of_columns_that_tie_the_first_wins_whatever_the_rounding(criterion, seed):
    X, y, weights = random_problem(seed, criterion, 500, 1, missing=False)
    tree = tree_for(criterion).fit(np.hstack([X, -X, 3 * X]), y, weights * 0.1)
    assert set(tree.tree_.feature) <= {0, -2}


def test_of_thresholds_that_tie_the_lowest_wins():
    assert DecisionTreeRegressor(max_depth=1).fit(column(1, 2, 3, 4), [0.1, 0.7, 0.7, 0.1]).tree_.threshold[0] == 1.5


def test_forests_break_ties_by_seed():
    X = np.repeat(column(*range(40)), 2, axis=1)
    forest = RandomForestRegressor(40, random_state=0).fit(X, X[:, 0])
    assert {tree.tree_.feature[0] for tree in forest} == {0, 1}


@pytest.mark.parametrize("kind", FORESTS)
def test_threads_never_change_a_bit_of_a_forest(kind):
    X, y, weights = random_problem(3, "gini", 5000, 6)
    X[:, 0] = np.floor(X[:, 0] * 4)
    frame = with_labels(X, [0])
    one, four = (kind(24, random_state=1, n_jobs=n_jobs).fit(frame, y, weights) for n_jobs in (1, 4))
    assert same_trees(one, four)
    assert (
        one.model_.scores(one.model_.encode(frame), 1).tobytes()
        == four.model_.scores(four.model_.encode(frame), 4).tobytes()
    )


@pytest.mark.parametrize(
    ("criterion", "more"),
    [("gini", {}), ("entropy", {"max_features": 3}), ("squared_error", {"min_impurity_decrease": 1e-4}),
     ("squared_error", {"monotonic_cst": [0, 1, 0, 0, -1, 0], "max_depth": 9}), ("gini", {"splitter": "random"}),
     ("gini", {"lookahead": 4, "max_depth": 3})],
)  # fmt: skip
def test_threads_never_change_a_bit_of_a_tree(criterion, more):
    X, y, weights = random_problem(5, criterion, 150_000, 6)
    X[:, 0] = np.floor(np.random.default_rng(0).normal(size=len(X)) * 3 + y)
    parameters = {"categorical_features": [0], "random_state": 0, **more}
    one, four = (tree_for(criterion, n_jobs=n_jobs, **parameters).fit(X, y, weights) for n_jobs in (1, 4))
    assert one.get_n_leaves() > 4
    assert same_trees(one, four)


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, RandomForestClassifier])
def test_negative_weights_are_refused(kind):
    with pytest.raises(ValueError, match="sample_weight"):
        kind().fit(column(1, 2, 3), [0, 1, 1], [2, 2, -1])


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor, *FORESTS])
@given(seeds, st.sampled_from([1, 0.1, 1e-200]))
@settings(max_examples=8)
def test_zero_weights_are_absent_rows_and_uniform_ones_are_none(kind, seed, weight):
    X, y, _ = random_problem(seed, "gini", 200)
    X[:, 0] = np.floor(X[:, 0] * 5)
    frame, is_kept = with_labels(X, [0]), np.random.default_rng(seed).random(200) < 0.7
    model = kind(random_state=0, min_samples_leaf=0.01, min_weight_fraction_leaf=0.02)
    expected = model.fit(frame[is_kept], y[is_kept]).predict(frame)
    assert model.fit(frame, y, is_kept * weight).predict(frame) == pytest.approx(expected)


def test_a_rate_stays_positive_under_very_unequal_weights():
    tree = DecisionTreeRegressor(criterion="poisson", min_samples_split=3).fit(column(0, 1), [3, 0], [1e-18, 1])
    assert tree.predict(column(0)) == pytest.approx(3e-18, rel=1e-12, abs=0)


def test_being_missing_can_be_the_split():
    X = column(7, np.nan, 7, np.nan)
    tree = DecisionTreeClassifier().fit(X, [1, 0, 1, 0])
    assert tree.predict(column(7, np.nan, np.inf)).tolist() == [1, 0, 1]
    assert "feature_0 is missing" in weald.export_text(tree)


@pytest.mark.parametrize("y", [[0, 0, 0, 1], [1, 0, 0, 0]])
def test_a_first_missing_value_follows_the_larger_child(y):
    assert DecisionTreeClassifier().fit(column(1, 2, 3, 4), y).predict(column(np.nan)).tolist() == [0]


def test_rows_never_out_of_bag_stay_out_of_the_score():
    y = np.arange(500.0, 560)
    with pytest.warns(UserWarning, match="do not have OOB scores"):
        forest = RandomForestRegressor(3, oob_score=True, random_state=0).fit(y[:, None], y)
    in_every_bag = np.all([np.isin(np.arange(60), drawn) for drawn in forest.estimators_samples_], axis=0)
    assert in_every_bag.any()
    assert np.array_equal(np.isnan(forest.oob_prediction_), in_every_bag)
    assert forest.oob_score_ == r2_score(y[~in_every_bag], forest.oob_prediction_[~in_every_bag]) > 0.9


@pytest.mark.parametrize("model", [DecisionTreeClassifier(), RandomForestClassifier(20, random_state=0)])
def test_levels_have_no_limit(model):
    codes = np.arange(9000) % 300
    frame, y = pl.DataFrame({"place": [f"place {code}" for code in codes]}), codes * 7 % 3
    assert model.fit(frame, y).score(frame, y) == 1


@pytest.mark.parametrize("model", [DecisionTreeClassifier(), RandomForestClassifier(20, random_state=0)])
def test_categories_are_matched_by_label_and_a_new_one_goes_with_missing(model):
    labels = ["a", "b", "c", None] * 30
    model.fit(pd.DataFrame({"x": pd.Categorical(labels)}), [0, 1, 2, 3] * 30)
    recoded = pd.DataFrame({"x": pd.Categorical(["c", "new", "a", None], categories=["new", "c", "z", "a"])})
    assert model.predict(recoded).tolist() == [2, 3, 0, 3]
    assert model.predict(pl.DataFrame({"x": ["c", "new"]}, schema={"x": pl.Enum(["new", "c"])})).tolist() == [2, 3]


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["new", "b", "a"])])
def test_a_long_polars_column_is_matched_by_label_too(dtype):
    tree = DecisionTreeClassifier().fit(pl.DataFrame({"x": ["a", "b", None]}), [0, 1, 2])
    frame = pl.DataFrame({"x": ["b", "new", "a", None] * 9}, schema={"x": dtype})
    assert tree.predict(frame).tolist() == [1, 2, 0, 2] * 9


def test_many_levels_and_many_classes_are_all_told_apart():
    codes = np.arange(3000) % 600
    tree = DecisionTreeClassifier(categorical_features=[0]).fit(codes[:, None], codes % 60)
    assert (tree.score(codes[:, None], codes % 60), tree.get_n_leaves()) == (1, 60)


def test_a_tree_5000_deep_needs_no_recursion():
    X, y = column(*range(5000)), np.arange(5000) % 2
    tree = pickle.loads(pickle.dumps(DecisionTreeClassifier().fit(X, y)))
    assert tree.get_depth() == 4999
    assert np.array_equal(tree.predict(X), y)
    assert tree.decision_path(X[-1:]).sum() == 5000
    assert weald.export_text(tree, max_depth=None).count("class") == 5000


@pytest.mark.parametrize("min_samples_leaf", [1, 5])
def test_a_forest_of_20_classes_pickles_to_64_bytes_a_node(min_samples_leaf):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(3000, 5)), random.integers(0, 20, 3000)
    forest = RandomForestClassifier(20, min_samples_leaf=min_samples_leaf, random_state=0).fit(X, y)
    n_nodes = sum(tree.tree_.node_count for tree in forest)
    forest.predict(X), forest.apply(X), forest.feature_importances_  # nothing that these cache may be stored
    assert len(pickle.dumps(forest)) <= 64 * n_nodes


_ENDLESS_FIT = """
import numpy as np, weald
from weald.training.grower import Grower
x = np.arange(1_000_000.0)[:, None]  # with alternating classes each split takes off one row: hours of work
model = weald.{}
model.fit(x[:9], x[:9, 0] % 2)
grow = Grower.grow
Grower.grow = lambda self, sample, *a, **k: (sample.count > 1 and print(flush=True), grow(self, sample, *a, **k))[1]
try:
    model.fit(x, x[:, 0] % 2)
except KeyboardInterrupt:
    print("stopped", flush=True)
"""


@pytest.mark.parametrize("model", ["DecisionTreeClassifier()", "RandomForestClassifier(bootstrap=False, n_jobs=2)"])
def test_ctrl_c_stops_one_large_tree(model):
    with subprocess.Popen([sys.executable, "-c", _ENDLESS_FIT.format(model)], stdout=subprocess.PIPE, text=True) as fit:
        try:
            fit.stdout.readline()
            time.sleep(0.3)
            fit.send_signal(signal.SIGINT)
            assert "stopped" in fit.communicate(timeout=30)[0]
        finally:
            fit.kill()
