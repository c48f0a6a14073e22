"""Where a threshold lies, whatever the size and the unit of the values."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import weald
from weald import DecisionTreeClassifier, DecisionTreeRegressor

from engine import (
    column,
    random_problem,
    same_splits,
    seeds,
)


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
    threshold = tree.tree_.exact_threshold[0]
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
