"""Sample weights: negative, zero, equal and very unequal."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from weald import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier

from engine import (
    FORESTS,
    column,
    random_problem,
    seeds,
    with_labels,
)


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
