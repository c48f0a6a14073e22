"""What follows from a tree's leaves: each node's position, the paths to them, and the loss that each split removes."""

from dataclasses import dataclass

from weald.arrays import Array
from weald.kernels.fitted.traversal import add_values
from weald.kernels.jit.decorators import entry, inlined
from weald.kernels.jit.lanes import LANES, broadcast, load, maximum, store, total, xlogy
from weald.kernels.jit.pointers import Bundle
from weald.kernels.layout import ForestArrays


@dataclass(eq=False)
class NodePositions(Bundle):
    """For each node of some trees: its depth, its number in preorder, and the size of its subtree."""

    nodes: Array
    depths: Array
    preorder: Array
    sizes: Array


@entry
def locate_nodes(positions: NodePositions, count: int) -> None:
    """Fill in each node's position; the roots must already have depth and number 0.

    Children come after their parent, so a pass each way is enough.
    """
    for node in range(count - 1, -1, -1):
        left = node + positions.nodes[node].skip
        positions.sizes[node] = 1 + positions.sizes[left] + positions.sizes[left + 1] if left != node else 1
    for node in range(count):
        left = node + positions.nodes[node].skip
        if left != node:
            positions.depths[left] = positions.depths[left + 1] = positions.depths[node] + 1
            positions.preorder[left] = positions.preorder[node] + 1
            positions.preorder[left + 1] = positions.preorder[left] + positions.sizes[left]


@dataclass(eq=False)
class NodeAmounts(Bundle):
    nodes: Array
    amounts: Array  # `width` for each node
    width: int


@entry
def add_up_subtrees(table: NodeAmounts, count: int) -> None:
    """Add to each node's amounts those of all the nodes below it."""
    for node in range(count - 1, -1, -1):
        own = table.amounts[node * table.width :]
        to_left = table.nodes[node].skip * table.width
        for i in range(table.width if to_left else 0):
            own[i] += own[to_left + i] + own[to_left + table.width + i]


@dataclass(eq=False)
class Paths(Bundle):
    count: int
    leaves: Array
    ends: Array  # of each path in `indexes`
    parents: Array  # -1 for the root
    indexes: Array  # out: the paths end to end, each from the root


@entry
def trace_paths(paths: Paths) -> None:
    for row in range(paths.count):
        node = paths.leaves[row]
        place = paths.ends[row]
        while node >= 0:
            place -= 1
            paths.indexes[place] = node
            node = paths.parents[node]


@dataclass(eq=False)
class Gains(Bundle):
    is_logarithmic: bool
    leaf_weights: Array
    preorder_nodes: Array  # read backwards, each node comes right after its two subtrees
    step: int  # a multiple of LANES, with room for a leaf's values
    means: Array  # a stack: the values of subtrees whose parent is still to come,
    weights: Array  # and their weights
    gains: Array  # out: per node


@entry
def measure_gains(tree: ForestArrays, work: Gains) -> None:
    """Find the loss that each split removes, from its leaves' values and weights alone."""
    height = 0
    for place in range(tree.node_starts[1] - 1, -1, -1):
        node = tree.nodes[work.preorder_nodes[place]]
        if node.skip == 0:
            _push_leaf(tree, work, height, int(node.threshold))
            height += 1
        else:
            height -= 1
            work.gains[work.preorder_nodes[place]] = _merge(work, height - 1)


@inlined
def _push_leaf(tree: ForestArrays, work: Gains, height: int, record: int) -> None:
    means = work.means[height * work.step :]
    for i in range(0, work.step, LANES):
        store(means, i, 0.0)
    add_values(tree, record, means, tree.n_values)
    work.weights[height] = work.leaf_weights[record]


@inlined
def _merge(work: Gains, height: int) -> float:
    """Make one subtree of the two from `height` on, and return what parting them gains."""
    ones = work.means[height * work.step :]
    others = work.means[(height + 1) * work.step :]
    one_weight = work.weights[height]
    other_weight = work.weights[height + 1]
    gains = broadcast(0.0)
    work.weights[height] = weight = one_weight + other_weight
    for i in range(0, work.step, LANES):
        one, other = load(ones, i), load(others, i)
        if one_weight >= other_weight:  # start from the heavier, so that a slight part is not lost
            mean = one + (other - one) * (other_weight / weight)
        else:
            mean = other + (one - other) * (one_weight / weight)
        store(ones, i, mean)
        if work.is_logarithmic:
            mean = maximum(mean, 1e-300)
            gains += xlogy(one * one_weight, one / mean) + xlogy(other * other_weight, other / mean)
        else:
            gains += (one - other) * (one - other) * (one_weight / weight * other_weight)
    return max(total(gains), 0.0)
