"""Pickles of deep trees and of large forests."""

import pickle

import numpy as np
import pytest

import weald
from weald import DecisionTreeClassifier, RandomForestClassifier

from engine import (
    column,
)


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
