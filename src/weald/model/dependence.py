"""Partial dependence by Friedman's weighted traversal, which needs no rows."""

import numpy as np

from weald.arrays import Array
from weald.model.conditions import left_levels
from weald.model.model import Model
from weald.model.nodes import NodeTable

_CELLS_AT_ONCE = 2**24  # of leaves by points


def partial_dependence(model: Model, columns: Array, points: Array) -> Array:
    """Compute raw scores for encoded values of some columns. At splits on others, a point goes both ways."""
    sums = np.zeros((len(points), model.trees.n_values))
    for tree in map(model.tree, range(len(model.trees))):
        step = max(1, _CELLS_AT_ONCE // tree.n_leaves)
        for start in range(0, len(points), step):
            sums[start : start + step] += _of_tree(tree, columns, points[start : start + step].T)
    return model.output.raw_scores(sums)


def _of_tree(tree: NodeTable, columns: Array, values: Array) -> Array:
    """Compute one tree's part, layer by layer. A node's share is the same for all the points that reach it."""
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
        splits = nodes[~ends]
        shares = shares[~ends]
        left = reached[~ends]
        is_asked = places[tree.feature[splits]] >= 0
        right = left.copy()
        goes_left = _goes_left(tree, splits[is_asked], values[places[tree.feature[splits[is_asked]]]])
        left[is_asked] &= goes_left
        right[is_asked] &= ~goes_left
        children = np.stack([tree.children_left[splits], tree.children_right[splits]])
        shares = (shares * np.where(is_asked, 1, weights[children] / weights[splits])).ravel()
        nodes = children.ravel()
        reached = np.concatenate([left, right])
    return sums


def _goes_left(tree: NodeTable, splits: Array, values: Array) -> Array:
    """Whether each point goes left at each split. Splits by points, like `values`."""
    left = np.where(np.isnan(values), tree.missing_go_to_left[splits, None] > 0, values <= tree.threshold[splits, None])
    for place in np.flatnonzero(tree.split_kind[splits] == 1):
        left[place] = np.isin(values[place], left_levels(tree.condition(splits[place]), 0))
    return left
