"""One tree with every node's statistics, under the names of scikit-learn's `tree_`."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from weald.arrays import Array, read_only
from weald.kernels.fitted.node_stats import Gains, NodeAmounts, NodePositions, add_up_subtrees, measure_gains
from weald.kernels.jit.lanes import LANES
from weald.kernels.layout import LEAF, MISSING_LEFT, SUBSET
from weald.kernels.state import ENTROPY, POISSON
from weald.model.conditions import AtMost, Condition, InSet, IsMissing
from weald.model.criteria import CRITERIA
from weald.model.trees import Trees

TREE_LEAF = -1
TREE_UNDEFINED = -2
_ROUNDING = 1e-15  # of a product, relative to it


class NodeTable:
    """A table of a tree's nodes, in their stored order.

    `condition` tells what a split asks, and `threshold` is NaN where that is a set. The arrays that describe splits
    also serve for several trees at once.
    """

    def __init__(self, tree: Trees, n_classes: Sequence[int] | None = None) -> None:
        self.trees = tree
        self.n_features = tree.n_features
        self.n_outputs = tree.n_outputs
        self.n_classes = np.array(n_classes or [tree.n_values // tree.n_outputs] * tree.n_outputs, np.intp)
        self.max_n_classes = int(self.n_classes.max())
        self.node_count = self.capacity = len(tree.nodes)
        self.n_leaves = tree.n_leaves
        self.impurity_unit = tree.n_outputs * CRITERIA[tree.criterion].unit

    def __reduce__(self) -> tuple[Any, ...]:
        return NodeTable, (self.trees, self.n_classes.tolist())

    @cached_property
    def is_leaf(self) -> Array:
        return np.asarray(self.trees.nodes["feature"] == LEAF)

    @cached_property
    def children_left(self) -> Array:
        return np.where(self.is_leaf, TREE_LEAF, np.arange(self.node_count) + self.trees.nodes["skip"])

    @cached_property
    def children_right(self) -> Array:
        return np.where(self.is_leaf, TREE_LEAF, self.children_left + 1)

    @cached_property
    def parents(self) -> Array:
        """Each node's parent; -1 for the root."""
        parents = np.full(self.node_count, -1)
        splits = np.flatnonzero(~self.is_leaf)
        parents[self.children_left[splits]] = parents[self.children_right[splits]] = splits
        return read_only(parents)

    @cached_property
    def feature(self) -> Array:
        return np.where(self.is_leaf, TREE_UNDEFINED, self.trees.nodes["feature"].astype(np.intp))

    @cached_property
    def threshold(self) -> Array:
        thresholds = np.where(self.trees.routing == SUBSET, np.nan, self.trees.nodes["threshold"])
        return np.where(self.is_leaf, TREE_UNDEFINED, thresholds)

    @cached_property
    def missing_go_to_left(self) -> Array:
        return np.asarray((self.trees.routing == MISSING_LEFT) & ~self.is_leaf, np.uint8)

    @cached_property
    def split_kind(self) -> Array:
        """-1 for a leaf, 0 for a threshold and 1 for a subset."""
        return np.where(self.is_leaf, -1, self.trees.routing == SUBSET).astype(np.int8)

    def condition(self, node: int) -> Condition:
        threshold, column, _ = self.trees.nodes.item(node)
        routing = self.trees.routing.item(node)
        if routing == SUBSET:
            listed = self.trees.subsets[int(threshold) :]
            return InSet(column, tuple(listed[1 : 1 + listed[0]].tolist()))
        if threshold == np.inf and routing != MISSING_LEFT:
            return IsMissing(column)
        return AtMost(column, threshold, routing == MISSING_LEFT)

    def fold(self, answers: Array) -> tuple[Array, Array]:
        """Whether all the leaves below each node give one answer, and the answer of the first of them."""
        agrees = self.is_leaf.copy()
        answers = answers.copy()
        for splits in reversed(self.splits_by_depth):
            left, right = self.children_left[splits], self.children_right[splits]
            is_same = (answers[left] == answers[right]).reshape(len(splits), -1).all(axis=1)
            agrees[splits] = is_same & agrees[left] & agrees[right]
            answers[splits] = answers[left]
        return agrees, answers

    @cached_property
    def splits_by_depth(self) -> list[Array]:
        layers = []
        nodes = np.zeros(1, np.intp)
        while len(splits := nodes[~self.is_leaf[nodes]]):
            layers.append(splits)
            nodes = np.concatenate([self.children_left[splits], self.children_right[splits]])
        return layers

    @cached_property
    def _positions(self) -> NodePositions:
        return self.trees.locate_nodes()

    @cached_property
    def preorder_nodes(self) -> Array:
        """The nodes, each right before its left subtree."""
        nodes = np.empty(self.node_count, np.int64)
        nodes[self._positions.preorder] = np.arange(self.node_count)
        return read_only(nodes)

    @cached_property
    def max_depth(self) -> int:
        return int(self._positions.depths.max())

    def compute_node_depths(self) -> Array:
        """Each node's depth. The root's is 1, as in scikit-learn."""
        return self._positions.depths + np.int64(1)

    @cached_property
    def _records(self) -> Array:
        return self.trees.records()

    def _at_leaves(self, per_leaf: Array) -> Array:
        per_node = per_leaf.take(self._records, axis=0)
        per_node[~self.is_leaf] = 0
        return per_node

    def add_up(self, own: Array) -> Array:
        """Each node's numbers plus those of all the nodes below it. `own` may be overwritten."""
        amounts = np.ascontiguousarray(own, np.float64)
        add_up_subtrees(NodeAmounts(self.trees.nodes, amounts.ravel(), own.size // self.node_count), self.node_count)
        return amounts.astype(own.dtype, copy=False)

    @cached_property
    def n_node_samples(self) -> Array:
        return self.add_up(self._at_leaves(self.trees.leaf_rows.astype(np.intp)))

    @cached_property
    def weighted_n_node_samples(self) -> Array:
        return self.add_up(self._at_leaves(self.trees.leaf_weights))

    @cached_property
    def predictions(self) -> Array:
        """Nodes by `n_values`: what each would predict as a leaf."""
        if len(self.trees.node_values):
            return self.trees.node_values.reshape(self.node_count, -1)
        values = self._at_leaves(self.trees.leaf_values())
        weights = self.weighted_n_node_samples[:, None]
        sums = values * weights
        whole = np.rint(sums)  # a share times a count is a count again, so classes that tie still do
        sums = self.add_up(np.where(np.abs(sums - whole) <= _ROUNDING * np.abs(whole), whole, sums))
        return np.where(self.is_leaf[:, None], values, sums / weights)

    @cached_property
    def value(self) -> Array:
        if self.n_outputs * self.max_n_classes == self.trees.n_values:
            return self.predictions.reshape(self.node_count, self.n_outputs, -1)
        value = np.zeros((self.node_count, self.n_outputs, self.max_n_classes))
        for output, part in enumerate(np.split(self.predictions, np.cumsum(self.n_classes)[:-1], axis=1)):
            value[:, output, : part.shape[1]] = part
        return value

    @cached_property
    def gains(self) -> Array:
        """The loss that each split removes."""
        trees = self.trees
        gains = np.zeros(self.node_count)
        if len(losses := trees.node_losses):
            splits = np.flatnonzero(~self.is_leaf)
            left = self.children_left[splits]
            gains[splits] = np.maximum(losses[splits] - losses[left] - losses[left + 1], 0)
            return gains
        step = LANES * -(-trees.n_values // LANES)
        height = self.max_depth + 1
        is_logarithmic = trees.criterion in (ENTROPY, POISSON) and bool(trees.values.min(initial=0) >= 0)
        means = np.empty(height * step)
        weights = np.empty(height)
        work = Gains(is_logarithmic, trees.leaf_weights, self.preorder_nodes, step, means, weights, gains)
        measure_gains(trees.for_kernels, work)
        return gains

    @cached_property
    def losses(self) -> Array:
        """Impurity times weight, added over the outputs, with entropy in nats."""
        if len(self.trees.node_losses):
            return self.trees.node_losses
        at_leaves = self.trees.leaf_losses if len(self.trees.leaf_losses) else np.zeros(len(self.trees.leaf_rows))
        if self.trees.holds_shares and not len(self.trees.leaf_losses):
            shares = self.trees.leaf_values()
            cost = -np.log(np.where(shares > 0, shares, 1)) if self.trees.criterion == ENTROPY else 1 - shares
            at_leaves = self.trees.leaf_weights * (shares * cost).sum(axis=1)
        return self.add_up(self._at_leaves(at_leaves) + self.gains)

    @cached_property
    def impurity(self) -> Array:
        return np.asarray(self.losses / self.weighted_n_node_samples / self.impurity_unit)

    def compute_feature_importances(self, normalize: bool = True) -> Array:
        gains = np.bincount(self.trees.nodes["feature"] - LEAF, self.gains, self.n_features + 1)[1:]
        if normalize:
            return np.asarray(gains / (gains.sum() or 1))
        return np.asarray(gains / self.weighted_n_node_samples[0] / self.impurity_unit)
