"""Where missing values go."""

import numpy as np
import pytest

import weald
from weald import DecisionTreeClassifier

from engine import (
    column,
)


def test_being_missing_can_be_the_split():
    X = column(7, np.nan, 7, np.nan)
    tree = DecisionTreeClassifier().fit(X, [1, 0, 1, 0])
    assert tree.predict(column(7, np.nan, np.inf)).tolist() == [1, 0, 1]
    assert "feature_0 is missing" in weald.export_text(tree)


@pytest.mark.parametrize("y", [[0, 0, 0, 1], [1, 0, 0, 0]])
def test_a_first_missing_value_follows_the_larger_child(y):
    assert DecisionTreeClassifier().fit(column(1, 2, 3, 4), y).predict(column(np.nan)).tolist() == [0]
