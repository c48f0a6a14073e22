"""Partial dependence by Friedman's weighted traversal, which needs no rows."""

import numpy as np

from weald.arrays import Array
from weald.model.conditions import left_levels
from weald.model.model import Model
from weald.model.nodes import NodeTable

_CELLS_AT_ONCE = 2**24  # of leaves by points


def partial_dependence(model: Model, columns: Array, points: Array) -> Array:
    """Raw scores for encoded values of some columns. At forks on the others, a point goes both ways as training did."""
    sums = np.zeros((len(points), model.trees.n_values))
    for tree in map(model.tree, range(len(model.trees))):
        step = max(1, _CELLS_AT_ONCE // tree.n_leaves)
        for start in range(0, len(points), step):
            sums[start : start + step] += _of_tree(tree, columns, points[start : start + step].T)
    return model.output.raw_scores(sums)


def _of_tree(tree: NodeTable, columns: Array, values: Array) -> Array:
    """Layer by layer. A node's share is the same for all the points that reach it."""
    places = np.full(tree.n_features, -1)
    weights = tree.weighted_n_node_samples
    places[columns] = np.arange(len(columns))
    nodes = np.zeros(1, np.intp)
    shares = np.ones(1)
    reached = np.ones((1, values.shape[1]), bool)
    sums = np.zeros((values.shape[1], tree.trees.n_values))
    while len(nodes):
        ends = tree.is_leaf[nodes]
        sums += reached[ends].T @ (shares[ends, None] * tree.predictions[nodes[ends]])
        forks = nodes[~ends]
        shares = shares[~ends]
        left = reached[~ends]
        is_asked = places[tree.feature[forks]] >= 0
        right = left.copy()
        goes_left = _goes_left(tree, forks[is_asked], values[places[tree.feature[forks[is_asked]]]])
        left[is_asked] &= goes_left
        right[is_asked] &= ~goes_left
        children = np.stack([tree.children_left[forks], tree.children_right[forks]])
        shares = (shares * np.where(is_asked, 1, weights[children] / weights[forks])).ravel()
        nodes = children.ravel()
        reached = np.concatenate([left, right])
    return sums


def _goes_left(tree: NodeTable, forks: Array, values: Array) -> Array:
    """Forks by points, like `values`."""
    left = np.where(np.isnan(values), tree.missing_go_to_left[forks, None] > 0, values <= tree.threshold[forks, None])
    for place in np.flatnonzero(tree.split_kind[forks] == 1):
        left[place] = np.isin(values[place], left_levels(tree.condition(forks[place]), 0))
    return left
