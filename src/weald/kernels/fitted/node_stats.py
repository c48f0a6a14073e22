"""What follows from a tree's leaves: each node's place, the paths to them, and the loss that each fork removes."""

from dataclasses import dataclass

from weald.arrays import Array
from weald.kernels.fitted.traversal import Forest, add_values
from weald.kernels.jit.decorators import entry, inlined
from weald.kernels.jit.lanes import LANES, greater, load, spread, store, total
from weald.kernels.jit.pointers import Bundle
from weald.kernels.split.criteria import surprise


@dataclass(eq=False)
class Places(Bundle):
    """For each node of some trees: the levels above it, its number in preorder, and the size of its subtree."""

    nodes: Array
    depths: Array
    preorder: Array
    sizes: Array


@entry
def place_nodes(places: Places, count: int) -> None:
    """Roots must have depth and number 0. Children come after their parent, so a pass each way is enough."""
    for node in range(count - 1, -1, -1):
        left = node + places.nodes[node].skip
        places.sizes[node] = 1 + places.sizes[left] + places.sizes[left + 1] if left != node else 1
    for node in range(count):
        left = node + places.nodes[node].skip
        if left != node:
            places.depths[left] = places.depths[left + 1] = places.depths[node] + 1
            places.preorder[left] = places.preorder[node] + 1
            places.preorder[left + 1] = places.preorder[left] + places.sizes[left]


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
        node, place = paths.leaves[row], paths.ends[row]
        while node >= 0:
            place -= 1
            paths.indexes[place], node = node, paths.parents[node]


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
def measure_gains(tree: Forest, work: Gains) -> None:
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
def _push_leaf(tree: Forest, work: Gains, height: int, record: int) -> None:
    means = work.means[height * work.step :]
    for i in range(0, work.step, LANES):
        store(means, i, 0.0)
    add_values(tree, record, means, tree.n_values)
    work.weights[height] = work.leaf_weights[record]


@inlined
def _merge(work: Gains, height: int) -> float:
    """Make one subtree of the two from `height` on, and return what parting them gains."""
    ones, others = work.means[height * work.step :], work.means[(height + 1) * work.step :]
    one_weight, other_weight, gains = work.weights[height], work.weights[height + 1], spread(0.0)
    work.weights[height] = weight = one_weight + other_weight
    for i in range(0, work.step, LANES):
        one, other = load(ones, i), load(others, i)
        if one_weight >= other_weight:  # start from the heavier, so that a slight part is not lost
            mean = one + (other - one) * (other_weight / weight)
        else:
            mean = other + (one - other) * (one_weight / weight)
        store(ones, i, mean)
        if work.is_logarithmic:
            mean = greater(mean, 1e-300)
            gains += surprise(one * one_weight, one / mean) + surprise(other * other_weight, other / mean)
        else:
            gains += (one - other) * (one - other) * (one_weight / weight * other_weight)
    return max(total(gains), 0.0)
