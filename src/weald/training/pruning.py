"""Cost-complexity pruning of one tree."""

from dataclasses import dataclass, replace

import numpy as np

from weald.arrays import Array
from weald.kernels.fitted.pruning import PruningHeap, fold_weakest_links
from weald.kernels.layout import LEAF, MISSING_LEFT
from weald.model.nodes import NodeTable, impurity_unit
from weald.model.trees import Trees


@dataclass(frozen=True)
class PruningPath:
    forks: Array  # in the order in which they fold
    alphas: Array  # the strength from which each is folded
    impurities: Array  # of all the leaves, at first and after each fold


def pruning_path(table: NodeTable) -> PruningPath:
    unit = table.weighted_n_node_samples[0] * impurity_unit(table.trees.criterion, table.n_outputs)
    gains, sizes = table.add_up(table.gains / unit), table.add_up((~table.is_leaf).astype(np.int64))
    keys, forks = gains / np.maximum(sizes, 1), np.flatnonzero(sizes)
    heap = forks[keys[forks].argsort(kind="stable")]
    stack, order = np.empty((2, table.node_count + 1), np.int64)
    count = fold_weakest_links(
        PruningHeap(len(forks), table.parents, table.children_left, gains, sizes, heap, keys, stack, order)
    )
    folded = order[:count]
    impurities = np.cumsum(np.append(table.losses[table.is_leaf].sum() / unit, np.maximum(gains[folded], 0)))
    return PruningPath(folded, np.maximum.accumulate(keys[folded]), impurities)


def folding_strengths(table: NodeTable) -> Array:
    """For each node, the least `ccp_alpha` at which it is no fork; 0 for leaves."""
    path, strengths = pruning_path(table), np.where(table.is_leaf, 0, np.inf)
    strengths[path.forks] = path.alphas
    for forks in table.forks_by_depth[1:]:
        strengths[forks] = np.minimum(strengths[forks], strengths[table.parents[forks]])
    return strengths


def prune(tree: Trees, alpha: float) -> Trees:
    table = NodeTable(tree, [tree.n_values])
    stays_fork = folding_strengths(table) > alpha
    stays = np.append(True, stays_fork[table.parents[1:]])
    kept, leaves = np.flatnonzero(stays), np.flatnonzero(stays & ~stays_fork)
    is_leaf, new_index = ~stays_fork[kept], np.cumsum(stays) - 1
    nodes = tree.nodes[kept]
    nodes["skip"] = np.where(is_leaf, 0, new_index[table.children_left[kept]] - new_index[kept])
    nodes["feature"][is_leaf], nodes["threshold"][is_leaf] = LEAF, np.arange(len(leaves))
    values, listed = table.predictions[leaves], {}
    if tree.has_sparse_values:
        leaf_of, classes = np.nonzero(values)
        starts = np.searchsorted(leaf_of, np.arange(len(leaves) + 1))
        values, listed = (values[leaf_of, classes], {"value_starts": starts, "value_classes": classes.astype(np.int32)})
    keeps_forks = len(tree.node_losses) > 0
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
        node_values=table.predictions[kept].ravel() if keeps_forks else tree.node_values,
        node_losses=tree.node_losses[kept] if keeps_forks else tree.node_losses,
        **listed,  # type: ignore[arg-type]
    )
