"""Cost-complexity pruning of one tree."""

from dataclasses import dataclass

import numpy as np

from weald.arrays import Array
from weald.kernels.fitted.pruning import PruningHeap, fold_weakest_links
from weald.model.editing import cut_back
from weald.model.nodes import NodeTable
from weald.model.trees import Trees


@dataclass(frozen=True)
class PruningPath:
    splits: Array  # in the order in which they fold
    alphas: Array  # the strength from which each is folded
    impurities: Array  # of all the leaves, at first and after each fold


def pruning_path(table: NodeTable) -> PruningPath:
    unit = table.weighted_n_node_samples[0] * table.impurity_unit
    gains = table.add_up(table.gains / unit)
    sizes = table.add_up((~table.is_leaf).astype(np.int64))
    keys = gains / np.maximum(sizes, 1)
    splits = np.flatnonzero(sizes)
    heap = splits[keys[splits].argsort(kind="stable")]
    stack, order = np.empty((2, table.node_count + 1), np.int64)
    work = PruningHeap(len(splits), table.parents, table.children_left, gains, sizes, heap, keys, stack, order)
    count = fold_weakest_links(work)
    folded = order[:count]
    impurities = np.cumsum(np.append(table.losses[table.is_leaf].sum() / unit, np.maximum(gains[folded], 0)))
    return PruningPath(folded, np.maximum.accumulate(keys[folded]), impurities)


def folding_strengths(table: NodeTable) -> Array:
    """For each node, the least `ccp_alpha` at which it is pruned to a leaf; 0 for leaves."""
    path = pruning_path(table)
    strengths = np.where(table.is_leaf, 0, np.inf)
    strengths[path.splits] = path.alphas
    for splits in table.splits_by_depth[1:]:
        strengths[splits] = np.minimum(strengths[splits], strengths[table.parents[splits]])
    return strengths


def prune(tree: Trees, alpha: float) -> Trees:
    table = NodeTable(tree, [tree.n_values])
    return cut_back(table, folding_strengths(table) > alpha)
