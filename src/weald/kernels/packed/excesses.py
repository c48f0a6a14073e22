"""What each row of a node adds to the left of a cut: its weight, and its *excess* over its share of the targets."""

from weald.arrays import Array
from weald.kernels.jit.decorators import inlined
from weald.kernels.jit.gather import gather
from weald.kernels.jit.lanes import LANES, as_floats, broadcast, lane_index, load, store, total, where
from weald.kernels.jit.pointers import either
from weald.kernels.packed.state import Packed, Picking


@inlined
def unpack_rows(packed: Packed, words: Array, n_rows: int, rows: Array, weights: Array) -> float:
    """Padding repeats the first row, with no weight. Returns the node's weight."""
    packing = packed.packing
    sums = broadcast(0.0)
    for i in range(0, n_rows, LANES):
        some = where(lane_index() < n_rows - i, load(words, i), words[0] & ~packing.count_mask)
        store(rows, i, some >> packing.row_shift)
        store(weights, i, as_floats(some & packing.count_mask))
        sums += as_floats(some & packing.count_mask)
    return total(sums)


@inlined
def find_excesses(
    packed: Packed, target: int, rows: Array, weights: Array, n_rows: int, weight: float, excesses: Array
) -> float:
    """Each row's weight times its distance from the node's mean in one target. Returns the node's loss in that."""
    targets = packed.job.targets[target:]
    n_targets = packed.job.n_targets
    origin = targets[rows[0] * n_targets]  # keeps a shift out of the sums
    sums = broadcast(0.0)
    for i in range(0, n_rows, LANES):
        values = gather(targets, rows[i:], n_targets) - origin
        store(excesses, i, values)
        sums += values * load(weights, i)
    mean = total(sums) / weight
    losses = broadcast(0.0)
    for i in range(0, n_rows, LANES):
        distances = load(excesses, i) - mean
        store(excesses, i, distances * load(weights, i))
        losses += distances * load(weights, i) * distances
    return total(losses)


@inlined
def find_class_excesses(packed: Packed, picking: Picking, words: Array, n_rows: int, weight: float) -> float:
    """As `find_excesses`, in the second of two classes. Returns the loss in both."""
    ones = broadcast(0.0)
    for i in range(0, n_rows, LANES):
        ones += where(load(words, i) & packed.packing.class_mask > 0, load(picking.weights, i), 0.0)
    share = total(ones) / weight
    for i in range(0, n_rows, LANES):
        distances = where(load(words, i) & packed.packing.class_mask > 0, 1 - share, -share)
        store(picking.excesses, i, distances * load(picking.weights, i))
    return 2 * weight * share * (1 - share)


@inlined
def find_class_weights(packed: Packed, picking: Picking, words: Array, n_rows: int) -> int:
    """For more classes: note each row's group, and each group's weight. Returns the sum of those weights' squares."""
    packing = packed.packing
    previous = int(words[0])
    group = 0
    group_weight = 0
    squares = 0
    for i in range(n_rows):
        word = int(words[i])
        count = word & packing.count_mask
        is_new = (word ^ previous) & packing.class_mask != 0
        group += is_new
        group_weight = either(is_new, 0, group_weight) + count
        picking.groups[i] = group
        picking.group_weights[group] = group_weight
        picking.continues_group[i] = int(is_new) - 1
        squares += count * (2 * group_weight - count)
        previous = word
    return squares
