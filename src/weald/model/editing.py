"""New trees: from conditions and leaf values, or from other trees."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from weald.arrays import Array
from weald.kernels.layout import LEAF, MISSING_LEFT, NODE, SUBSET
from weald.kernels.state import SQUARED_ERROR
from weald.model.conditions import AtMost, Condition, InSet
from weald.model.nodes import NodeTable
from weald.model.trees import Trees, join

_NEXT_TO_NOTHING = 2.0**-60  # lost in any sum of weights, yet SHAP needs them above zero


class LeafNode(NamedTuple):
    """A leaf to build. SHAP averages over the training `weight`, which must be above zero."""

    values: Sequence[float]
    rows: int = 1
    weight: float = 1.0


class SplitNode(NamedTuple):
    condition: Condition
    left: "SplitNode | LeafNode"
    right: "SplitNode | LeafNode"


def build_tree(root: SplitNode | LeafNode, n_features: int, missing_in: tuple[int, ...] = ()) -> Trees:
    """One tree for one output, whose leaves may hold any numbers. `join` makes a sum of such trees."""
    queue = [root]
    nodes = []
    routing = []
    subsets = list[int]()
    leaves = list[LeafNode]()
    for place, node in enumerate(queue):
        if isinstance(node, LeafNode):
            nodes.append((float(len(leaves)), LEAF, 0))
            routing.append(MISSING_LEFT)
            leaves.append(node)
            continue
        asked = node.condition
        skip = len(queue) - place
        if isinstance(asked, InSet):
            nodes.append((len(subsets), asked.column, skip))
            routing.append(SUBSET)
            subsets += [len(asked.codes), *asked.codes]
        else:
            nodes.append((asked.threshold, asked.column, skip))
            routing.append(int(asked.missing_goes_left))
        queue += [node.left, node.right]
    values, rows, weights = zip(*leaves, strict=True)
    return Trees(
        criterion=SQUARED_ERROR,
        n_features=n_features,
        n_outputs=1,
        n_values=len(values[0]),
        missing_in=missing_in,
        fine_in=tuple(sorted({column for _, column, _ in nodes} - {LEAF})),
        node_starts=np.array([0, len(nodes)]),
        nodes=np.array(nodes, NODE),
        routing=np.array(routing, np.uint8),
        subsets=np.array(subsets, np.int32),
        leaf_starts=np.array([0, len(leaves)]),
        leaf_rows=np.array(rows, np.int32),
        leaf_weights=np.array(weights, np.float64),
        leaf_losses=np.zeros(len(leaves)),
        values=np.array(values, np.float64).ravel(),
        value_starts=np.empty(0, np.int64),
        value_classes=np.empty(0, np.int32),
        node_values=np.empty(0),
        node_losses=np.empty(0),
    )


def with_thresholds(trees: Trees, splits: Array, thresholds: Array) -> Trees:
    nodes = trees.nodes.copy()
    nodes["threshold"][splits] = thresholds
    return replace(trees, nodes=nodes)


def behind_exits(tree: Trees, exits: Sequence[AtMost], value: float) -> Trees:
    """One tree of one value, below a chain of splits. A row that goes right at one of those gets `value` at once.

    No training row did, so those leaves have next to no weight.
    """
    if not exits:
        return tree
    # Each exit but the first, and then the old root, stands before the leaf of the exit above it.
    n_added = 2 * len(exits)
    splits = np.append(0, np.arange(1, n_added - 2, 2))
    leaves = np.arange(2, n_added + 1, 2)
    old = np.append(n_added - 1, n_added + np.arange(1, len(tree.nodes)))
    nodes = np.zeros(len(tree.nodes) + n_added, NODE)
    routing = np.full(len(nodes), MISSING_LEFT, np.uint8)
    nodes[old] = tree.nodes
    routing[old] = tree.routing
    nodes["skip"][old[0]] += len(tree.nodes) > 1
    nodes[splits] = [(asked.threshold, asked.column, 2 if place else 1) for place, asked in enumerate(exits)]
    routing[splits] = [asked.missing_goes_left for asked in exits]
    nodes[leaves] = len(tree.leaf_rows), LEAF, 0  # they share one record
    return replace(
        tree,
        node_starts=np.array([0, len(nodes)]),
        nodes=nodes,
        routing=routing,
        leaf_starts=np.array([0, len(tree.leaf_rows) + 1]),
        leaf_rows=np.append(tree.leaf_rows, np.int32(0)),
        leaf_weights=np.append(tree.leaf_weights, _NEXT_TO_NOTHING * tree.leaf_weights.min()),
        leaf_losses=np.append(tree.leaf_losses, 0.0),
        values=np.append(tree.values, value),
    )


def route_missing_as(trees: Trees, stand_ins: Sequence[float]) -> Trees:
    """At each split, a missing value goes the way that its column's stand-in goes, unless that is NaN."""
    values = np.append(stand_ins, np.nan)[trees.nodes["feature"]]  # a leaf's feature is -1
    routing = np.where(np.isnan(values), trees.routing, values <= trees.nodes["threshold"])
    return replace(trees, routing=routing.astype(np.uint8))


def relisted(tree: Trees) -> Trees:
    """Keep only the tree's own subsets, in the order of its nodes: one tree of several still holds those of all."""
    if not len(tree.subsets):
        return tree
    sizes, codes = tree.subset_codes()
    starts = sizes.cumsum() - sizes
    moved = with_thresholds(tree, tree.subset_splits, starts + np.arange(len(sizes)))
    return replace(moved, subsets=np.insert(codes, starts, sizes))


def graft(stump: Trees, left: Trees, right: Trees) -> Trees:
    """Put two trees in the place of a stump's leaves, numbered as the grower would have numbered them."""
    n_left = len(left.nodes)
    n_right = len(right.nodes)
    first, second = (right, left) if n_right == 1 else (left, right)  # the order in which their leaves closed
    both = join([first, second])
    at_left, at_right = (1, 0) if n_right == 1 else (0, n_left)

    def arranged(name: str, width: int = 1) -> Array:
        dtype = getattr(stump, name).dtype
        whole = np.dtype((np.void, dtype.itemsize * width))  # NumPy copies records field by field, and slowly
        top = getattr(stump, name).view(whole)
        nodes = getattr(both, name).view(whole)
        lefts = nodes[at_left : at_left + n_left]
        rights = nodes[at_right : at_right + n_right]
        return np.asarray(np.concatenate([top[:1], lefts[:1], rights[:1], lefts[1:], rights[1:]]).view(dtype))

    nodes = arranged("nodes")
    root_and_rest = (nodes[1:2], nodes[3:]) if n_right == 1 else (nodes[2:3], nodes[2 + n_left :])
    for seconds in root_and_rest:  # whose records now follow the first's
        records = seconds["threshold"]
        np.add(records, len(first.leaf_rows), out=records, where=seconds["feature"] == LEAF)
    nodes["skip"][1] = 2 if n_left > 1 else 0
    nodes["skip"][2] = n_left if n_right > 1 else 0
    if stump.routing[0] == SUBSET:
        nodes["threshold"][0] += len(both.subsets)
    return replace(
        both,
        node_starts=np.array([0, len(nodes)]),
        leaf_starts=both.leaf_starts[[0, -1]],
        nodes=nodes,
        routing=arranged("routing"),
        fine_in=tuple(sorted({*stump.fine_in, *both.fine_in})),
        subsets=np.append(both.subsets, stump.subsets),
        node_values=arranged("node_values", both.n_values),
        node_losses=arranged("node_losses"),
    )


def cut_back(table: NodeTable, stays_split: Array) -> Trees:
    """The tree with only these splits, which must include the parent of each."""
    tree = table.trees
    stays = np.append(True, stays_split[table.parents[1:]])
    kept = np.flatnonzero(stays)
    leaves = np.flatnonzero(stays & ~stays_split)
    is_leaf = ~stays_split[kept]
    new_index = np.cumsum(stays) - 1
    nodes = tree.nodes[kept]
    nodes["skip"] = np.where(is_leaf, 0, new_index[table.children_left[kept]] - new_index[kept])
    nodes["feature"][is_leaf] = LEAF
    nodes["threshold"][is_leaf] = np.arange(len(leaves))
    values = table.predictions[leaves]
    listed = {}
    if tree.has_sparse_values:
        leaf_of, classes = np.nonzero(values)
        starts = np.searchsorted(leaf_of, np.arange(len(leaves) + 1))
        values = values[leaf_of, classes]
        listed = {"value_starts": starts, "value_classes": classes.astype(np.int32)}
    keeps_splits = len(tree.node_losses) > 0
    return replace(
        tree,
        node_starts=np.array([0, len(kept)]),
        nodes=nodes,
        routing=np.where(is_leaf, np.uint8(MISSING_LEFT), tree.routing[kept]),
        leaf_starts=np.array([0, len(leaves)]),
        leaf_rows=table.n_node_samples[leaves].astype(np.int32),
        leaf_weights=table.weighted_n_node_samples[leaves],
        leaf_losses=table.losses[leaves] if len(tree.leaf_losses) else tree.leaf_losses,
        values=values.ravel(),
        node_values=table.predictions[kept].ravel() if keeps_splits else tree.node_values,
        node_losses=tree.node_losses[kept] if keeps_splits else tree.node_losses,
        **listed,  # type: ignore[arg-type]
    )
