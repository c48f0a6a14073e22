"""Weigh one random cut in each of eight tasks. Their keys stay in the order of the rows, and so of the classes."""

from weald.arrays import Array
from weald.kernels.grow.node_totals import TIE
from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.gather import gather, pick
from weald.kernels.jit.lanes import (
    LANES,
    Lanes,
    as_floats,
    bits,
    broadcast,
    load,
    lowest_bit,
    maximum,
    minimum,
    store,
    truths,
    where,
)
from weald.kernels.layout import MISSING_LEFT, MISSING_RIGHT
from weald.kernels.packed.scores import keep_cuts
from weald.kernels.packed.state import NO_MISSING, Packed
from weald.kernels.packed.tasks import padding_key
from weald.kernels.split.draws import side_of_missing, threshold_at


@kernel
def cut_tasks_at_random(packed: Packed, first: int, size: int, n_groups: int) -> None:
    """The eight from `first` on, whose keys are loaded."""
    small = packed.small
    keys = small.keys[first * size :]
    missing = gather(small.missing_keys, small.tasks.columns[first:], 1)
    low, high, has_missing = _extent(packed, keys, first, size, missing)
    _draw_thresholds(packed, first, low, high)
    sends_missing_left = truths(_toss_coins(packed, first, bits(has_missing & (low < high))))
    below, above = _find_sides(packed, keys, first, size, missing, sends_missing_left)
    if n_groups == 0:
        gains, losses, left_weight, weight = _weigh_targets(packed, keys, first, size)
    elif n_groups == 2:
        gains, losses, left_weight, weight = _weigh_two_groups(packed, keys, size)
    else:
        gains, losses, left_weight, weight = _weigh_groups(packed, keys, first, size)
    fits = minimum(left_weight, weight - left_weight) >= packed.progress[0].least_weight
    if packed.job.limits.min_samples_leaf > 1:
        fits &= _rows_on_smaller_side(packed, keys, size) >= packed.job.limits.min_samples_leaf
    routings = where(has_missing, where(sends_missing_left, broadcast(MISSING_LEFT), MISSING_RIGHT), NO_MISSING)
    keep_cuts(packed, first, gains, TIE * losses, where(fits, below, -1), above, routings, False)


@inlined
def _extent(packed: Packed, keys: Array, first: int, size: int, missing: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """Each lane's lowest and highest rank that is not missing, and whether one is. Also notes where the values are."""
    small = packed.small
    tag_bits = packed.packing.tag_bits
    starts = gather(small.distinct_starts, small.tasks.columns[first:], 1)
    lowest = broadcast(padding_key(packed))
    low = broadcast(padding_key(packed))
    high = broadcast(0)
    for i in range(size):
        some = load(keys, i * LANES)
        real = where(some < padding_key(packed), some, 0)
        store(small.lookups, i * LANES, starts + (real >> tag_bits))
        lowest = minimum(lowest, some)
        low = minimum(low, where(some > missing, some, padding_key(packed)))
        high = maximum(high, real)
    return minimum(low, high) >> tag_bits, high >> tag_bits, lowest <= missing


@inlined
def _draw_thresholds(packed: Packed, first: int, low: Lanes, high: Lanes) -> None:
    small = packed.small
    tasks = small.tasks
    store(tasks.below, first, low)
    store(tasks.above, first, high)
    for task in range(first, first + LANES):
        seed = small.members[tasks.members[task]].seed
        distinct = packed.job.columns.distinct[small.distinct_starts[tasks.columns[task]] :]
        tasks.thresholds[task] = threshold_at(seed, tasks.places[task], distinct, tasks.below[task], tasks.above[task])


@inlined
def _toss_coins(packed: Packed, first: int, lanes: int) -> int:
    """Those of these lanes whose missing values go left."""
    tasks = packed.small.tasks
    going_left = 0
    while lanes:
        task = first + lowest_bit(lanes)
        seed = packed.small.members[tasks.members[task]].seed
        going_left |= side_of_missing(seed, tasks.places[task]) << lowest_bit(lanes)
        lanes &= lanes - 1
    return going_left


@inlined
def _find_sides(
    packed: Packed, keys: Array, first: int, size: int, missing: Lanes, sends_missing_left: Lanes
) -> tuple[Lanes, Lanes]:
    """Note each row's count where it goes left, and 0 where it does not. Returns the keys beside the thresholds."""
    small = packed.small
    thresholds = load(small.tasks.thresholds, first)
    also_left = where(sends_missing_left, missing, -1)
    below = broadcast(-1)
    above = broadcast(padding_key(packed))
    for i in range(size):
        some = load(keys, i * LANES)
        values = gather(packed.job.columns.distinct, small.lookups[i * LANES :], 1)  # NaN, if missing
        goes_left = (values <= thresholds) & (some < padding_key(packed)) | (some <= also_left)
        store(small.left_counts, i * LANES, where(goes_left, some & packed.packing.count_mask, 0))
        below = maximum(below, where(goes_left, some, -1))
        above = minimum(above, where(values > thresholds, some, padding_key(packed)))
    return below, above


@inlined
def _weigh_two_groups(packed: Packed, keys: Array, size: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Returns the gains, the nodes' losses, the weights on the left and the nodes' weights, as do the next two."""
    weight = broadcast(0)
    ones = broadcast(0)
    left_weight = broadcast(0)
    left_ones = broadcast(0)
    for i in range(size):
        counts = load(keys, i * LANES) & packed.packing.count_mask
        left_counts = load(packed.small.left_counts, i * LANES)
        is_one = load(keys, i * LANES) & 1 << packed.packing.count_bits > 0
        weight += counts
        ones += where(is_one, counts, 0)
        left_weight += left_counts
        left_ones += where(is_one, left_counts, 0)
    excess = as_floats(left_ones * weight - ones * left_weight)  # times the weight, so that it is whole
    scale = 2.0 / as_floats(weight)
    gains = excess * excess * scale / as_floats(left_weight * (weight - left_weight))
    return gains, as_floats(ones * (weight - ones)) * scale, left_weight, weight


@inlined
def _weigh_groups(packed: Packed, keys: Array, first: int, size: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    packing = packed.packing
    group_mask = (1 << packing.tag_bits) - 1 - packing.count_mask
    groups = broadcast(0)
    left_weight = broadcast(0)
    right_weight = broadcast(0)
    own_left = broadcast(0)  # these two are the weights of the group at hand
    own_right = broadcast(0)
    left_squares = broadcast(0)
    right_squares = broadcast(0)
    for i in range(size):
        left = load(packed.small.left_counts, i * LANES)
        right = (load(keys, i * LANES) & packing.count_mask) - left
        goes_on = load(keys, i * LANES) & group_mask == groups
        groups = load(keys, i * LANES) & group_mask
        own_left = where(goes_on, own_left, 0) + left
        own_right = where(goes_on, own_right, 0) + right
        left_squares += left * (own_left + own_left - left)
        right_squares += right * (own_right + own_right - right)
        left_weight += left
        right_weight += right
    weight = left_weight + right_weight
    losses = gather(packed.small.losses, packed.small.tasks.members[first:], 1)
    scores = as_floats(left_squares * right_weight + right_squares * left_weight) / as_floats(
        left_weight * right_weight
    )
    return scores - (as_floats(weight) - losses), losses, left_weight, weight


@inlined
def _weigh_targets(packed: Packed, keys: Array, first: int, size: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    small = packed.small
    weight = broadcast(0)
    left_weight = broadcast(0)
    for i in range(size):
        weight += load(keys, i * LANES) & packed.packing.count_mask
        left_weight += load(small.left_counts, i * LANES)
    starts = load(small.tasks.members, first) * size
    squares = broadcast(0.0)
    for target in range(packed.job.n_targets):
        excesses = small.excesses[target * small.excesses_step :]
        excess = broadcast(0.0)
        for i in range(size):
            excess += where(load(small.left_counts, i * LANES) > 0, pick(excesses[i:], starts), 0.0)
        squares += excess * excess
    gains = squares * as_floats(weight) / as_floats(left_weight * (weight - left_weight))
    return gains, gather(small.losses, small.tasks.members[first:], 1), left_weight, weight


@inlined
def _rows_on_smaller_side(packed: Packed, keys: Array, size: int) -> Lanes:
    n_rows = broadcast(0)
    n_left = broadcast(0)
    for i in range(size):
        n_rows += minimum(load(keys, i * LANES) & packed.packing.count_mask, 1)
        n_left += minimum(load(packed.small.left_counts, i * LANES), 1)
    return minimum(n_left, n_rows - n_left)
