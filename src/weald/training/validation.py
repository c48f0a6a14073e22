"""Choose the pruning strength by cross-validation: the simplest tree within one standard error of the best."""

from collections.abc import Callable

import numpy as np

from weald.arrays import Array
from weald.data.folds import deal_folds
from weald.kernels.state import ABSOLUTE_ERROR
from weald.model.nodes import NodeTable
from weald.model.prediction import Predictor
from weald.model.trees import Trees
from weald.training.data import unit_for
from weald.training.pruning import folding_strengths, pruning_path
from weald.training.ranked import RankedData

FOLDS = 10  # as in rpart


def cross_validated_alpha(ranked: RankedData, tree: Trees, grow: Callable[[Array], Trees], seed: int) -> float:
    """Choose `ccp_alpha` for `tree`, which is grown on all of the ranked rows. `grow` grows its like on some."""
    rows = ranked.rows
    steps = np.unique(np.append(0.0, pruning_path(NodeTable(tree)).alphas))
    if len(steps) == 1:
        return 0.0
    # As in rpart, each subtree is stood for by the geometric middle of the strengths that give it.
    alphas = np.append(np.sqrt(steps[:-1]) * np.sqrt(steps[1:]), np.finfo(float).max)
    groups = _groups_of(ranked)
    strata = ranked.job.labels[rows] if ranked.job.has_class_groups else np.zeros(len(rows), np.intp)
    folds = deal_folds(groups, strata, FOLDS, np.random.default_rng(seed))
    sums = np.zeros((2, len(alphas)))
    for fold in np.unique(folds):
        sums += _held_out_losses(ranked, grow(rows[folds != fold]), rows[folds == fold], alphas)
    weights = _weights_of(ranked, rows)
    mean, mean_square = sums / weights.sum()
    best = int(mean.argmin())
    group_weights = np.bincount(groups, weights)  # a group is one piece of evidence
    error = np.sqrt(max(mean_square[best] - mean[best] ** 2, 0) * (group_weights @ group_weights)) / weights.sum()
    chosen = np.flatnonzero(mean <= mean[best] + error + 1e-12 * mean.max())[-1]
    if chosen == len(steps) - 1:  # only the root is left
        return float(steps[-1])
    return float(alphas[chosen] or steps[1] * 1e-9)  # a strength of 0 would not prune at all


def _weights_of(ranked: RankedData, rows: Array) -> Array:
    return np.ones(len(rows)) if ranked.weights is None else ranked.weights[rows] / unit_for(ranked.weights)


def _groups_of(ranked: RankedData) -> Array:
    """For each ranked row, its group. If all are in one, nothing could be held out, so each is its own."""
    groups = ranked.data.related_rows(ranked.data.groups)[ranked.rows]
    return groups if np.ptp(groups) else np.arange(len(groups))


def _held_out_losses(ranked: RankedData, tree: Trees, rows: Array, alphas: Array) -> Array:
    """For each strength, the weighted sum of the rows' losses and that of their squares."""
    classes = ranked.data.target.classes
    table = NodeTable(tree, [len(labels) for labels in classes])
    predictions = table.value.argmax(axis=2) if classes else table.predictions
    nodes = Predictor(tree).leaves(ranked.data.matrix[rows])[:, 0]
    truth = ranked.data.target.values[rows]
    weights = _weights_of(ranked, rows)
    at_nodes = np.zeros((2, table.node_count))
    while len(nodes):  # what each node on a row's path would lose on it as a leaf
        losses = _losses(ranked, predictions[nodes], truth)
        np.add.at(at_nodes[0], nodes, weights * losses)
        np.add.at(at_nodes[1], nodes, weights * losses**2)
        goes_on = nodes > 0
        nodes = table.parents[nodes[goes_on]]
        truth = truth[goes_on]
        weights = weights[goes_on]
    strengths = folding_strengths(table)  # a node is a leaf from its own strength up to its parent's
    starts = np.searchsorted(alphas, strengths)
    stops = np.append(len(alphas), starts[table.parents[1:]])
    size = len(alphas) + 1
    changes = [np.bincount(starts, sums, size) - np.bincount(stops, sums, size) for sums in at_nodes]
    return np.cumsum(changes, axis=1)[:, :-1]


def _losses(ranked: RankedData, predicted: Array, truth: Array) -> Array:
    """Mistakes for classes; absolute error for that criterion; otherwise squared error."""
    if ranked.data.target.task.has_classes:
        return np.asarray((predicted != truth).mean(axis=1))
    errors = np.abs(predicted - truth) / ranked.target_unit
    return np.asarray((errors if ranked.job.criterion == ABSOLUTE_ERROR else errors**2).mean(axis=1))
