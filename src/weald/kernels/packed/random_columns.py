"""Search a large node by random cuts: column by column, on the ranks, with eight rows in the lanes."""

from weald.arrays import Array
from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.lanes import LANES, Lanes, broadcast, count_true, integer_total, lane_index, load, total, where
from weald.kernels.jit.pointers import Record
from weald.kernels.layout import MISSING_LEFT, MISSING_RIGHT
from weald.kernels.packed.large_rows import lowest_present
from weald.kernels.packed.state import Packed
from weald.kernels.split.criteria import offer_cut
from weald.kernels.split.draws import cut_at, side_of_missing, threshold_at
from weald.kernels.split.views import holds_missing


@kernel
def cut_column_at_random(packed: Packed, node: Record, ranks: Array, low: int, high: int) -> None:
    """Weigh one threshold in the column under study, which varies."""
    columns = packed.job.columns
    search = packed.work.search[0]
    n_rows = node.stop - node.start
    place = (search.turn >> 32) - 1
    first = 0  # the lowest rank that goes left
    if holds_missing(packed.job, search.feature, low):
        low = lowest_present(ranks, n_rows)
        search.routing = side_of_missing(node.seed, place) if low < high else MISSING_RIGHT
        first = int(search.routing != MISSING_LEFT)
    distinct = columns.distinct[columns.distinct_starts[search.feature] :]
    threshold = threshold_at(node.seed, place, distinct, low, high)
    cut = cut_at(distinct, low, high, threshold, packed.work.slots)
    if packed.job.has_class_groups:
        left_weight, squares = _weigh_classes(packed, ranks, first, cut)
    else:
        left_weight, squares = _weigh_targets(packed, ranks, n_rows, first, cut)
    if _fits_leaves(packed, node, ranks, first, cut, left_weight):
        offer_cut(packed.work, node, squares * node.weight / (left_weight * (node.weight - left_weight)), cut)
        node.threshold = threshold if node.turn == search.turn else node.threshold


@inlined
def _goes_left(ranks: Array, i: int, first: int, cut: int) -> Lanes:
    return (load(ranks, i) >= first) & (load(ranks, i) <= cut)


@inlined
def _weigh_classes(packed: Packed, ranks: Array, first: int, cut: int) -> tuple[float, float]:
    """The weight on the left, and the sum of the squares of its excesses."""
    large = packed.large
    n_groups = packed.progress[0].n_groups
    left_weight = 0
    for group in range(n_groups):
        stop = large.edges[group + 1]
        sums = broadcast(0)
        for i in range(large.edges[group], stop, LANES):
            is_left = _goes_left(ranks, i, first, cut) & (lane_index() < stop - i)
            sums += where(is_left, load(large.whole.counts, i), 0)
        large.left_groups[group] = integer_total(sums)
        left_weight += integer_total(sums)
    squares = 0.0
    for group in range(n_groups):
        excess = large.left_groups[group] - left_weight * large.shares[group]
        squares += excess * excess
    return float(left_weight), squares


@inlined
def _weigh_targets(packed: Packed, ranks: Array, n_rows: int, first: int, cut: int) -> tuple[float, float]:
    work = packed.work
    weights = broadcast(0.0)
    squares = 0.0
    for target in range(packed.job.n_targets):
        excesses = work.planes[(1 + target) * work.step :]
        weights = broadcast(0.0)
        sums = broadcast(0.0)
        for i in range(0, n_rows, LANES):
            weights += where(_goes_left(ranks, i, first, cut), load(work.planes, i), 0.0)
            sums += where(_goes_left(ranks, i, first, cut), load(excesses, i), 0.0)
        squares += total(sums) * total(sums)
    return total(weights), squares


@inlined
def _fits_leaves(packed: Packed, node: Record, ranks: Array, first: int, cut: int, left_weight: float) -> bool:
    least_rows = packed.job.limits.min_samples_leaf
    n_rows = node.stop - node.start
    if min(left_weight, node.weight - left_weight) < packed.progress[0].least_weight:
        return False
    if least_rows == 1:
        return True
    n_left = 0
    for i in range(0, n_rows, LANES):
        n_left += count_true(_goes_left(ranks, i, first, cut) & (lane_index() < n_rows - i))
    return bool(min(n_left, n_rows - n_left) >= least_rows)
