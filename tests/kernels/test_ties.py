"""Which of two equal splits wins, and that rounding never decides it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from weald import DecisionTreeRegressor, RandomForestRegressor

from engine import (
    CLASS_CRITERIA,
    NUMBER_CRITERIA,
    column,
    random_problem,
    same_splits,
    seeds,
    tree_for,
)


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
