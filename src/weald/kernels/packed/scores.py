"""Find the best cut of eight tasks at once: sort their keys, and weigh the cut after each row in one pass.

A *score* orders a task's cuts as their gains do, and takes less arithmetic. Missing values sort first. The first pass
leaves them out of the left side, and a second, if any lane has some, counts them in.
"""

import math
from typing import TypeAlias

from weald.kernels.grow.node_totals import TIE
from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.gather import gather, words_from
from weald.kernels.jit.lanes import (
    LANES,
    Lanes,
    as_floats,
    as_integers,
    bits,
    broadcast,
    load,
    maximum,
    minimum,
    store,
    where,
)
from weald.kernels.jit.networks import sort_lanes
from weald.kernels.layout import MISSING_LEFT, MISSING_RIGHT
from weald.kernels.packed.state import MOST_BYTE, MOST_SMALL_ROWS, NO_MISSING, ONLY_MISSING, Packed
from weald.kernels.packed.tasks import padding_key

# The keys up to the first are missing values, and those up to the second stay on the right.
# The last two are the least and the most weight that a cut may have on its left.
Pass: TypeAlias = tuple[Lanes, Lanes, Lanes, Lanes]
Best: TypeAlias = tuple[Lanes, Lanes, Lanes]  # what a later cut must score to win, and the keys beside the winner

_GROUPS_A_LANE = 4  # a byte each


@kernel
def _sort(packed: Packed, first: int, size: int) -> None:
    """A kernel of its own, so that the networks have all registers to themselves."""
    sort_lanes(packed.small.keys[first * size :], packed.small.sorted_keys, size)


@kernel
def search_tasks(packed: Packed, first: int, size: int, n_groups: int) -> None:
    """The eight from `first` on, whose keys are loaded."""
    small = packed.small
    _sort(packed, first, size)
    store(small.sorted_keys, size * LANES, padding_key(packed))
    missing = gather(small.missing_keys, small.tasks.columns[first:], 1)
    has_missing = load(small.sorted_keys, 0) <= missing
    any_missing = int(bits(has_missing) != 0)
    weight, ones = _totals(packed, size)
    for routing in range(1 + any_missing):
        skipped = missing if routing == MISSING_RIGHT else broadcast(-1)
        least, most = _allowed_weights(packed, size, skipped, weight)
        scan = missing, skipped, least, most
        n_cuts = size - 1 + any_missing  # being missing may be the split
        if n_groups == 0:
            gains, tolerances, best = _score_targets(packed, first, size, n_cuts, scan, weight)
        elif n_groups == 2:
            gains, tolerances, best = _score_two_groups(packed, n_cuts, scan, weight, ones)
        else:
            gains, tolerances, best = _score_groups(packed, first, n_cuts, scan, weight, n_groups)
        routings = where(has_missing, broadcast(routing), NO_MISSING)
        keep_cuts(packed, first, gains, tolerances, best[1], best[2], routings, routing == MISSING_LEFT)


@inlined
def keep_cuts(
    packed: Packed,
    first: int,
    gains: Lanes,
    tolerances: Lanes,
    below: Lanes,
    above: Lanes,
    routings: Lanes,
    must_win: bool,
) -> None:
    """Note each task's cut, or its lack where the key `below` is negative. It `must_win` if one is noted already."""
    tasks = packed.small.tasks
    gains = where(below < 0, -math.inf, maximum(gains, 0.0))
    below = below >> packed.packing.tag_bits
    above = where(above < padding_key(packed), above >> packed.packing.tag_bits, ONLY_MISSING)
    if must_win:
        wins = gains > load(tasks.bars, first)
        gains = where(wins, gains, load(tasks.gains, first))
        below = where(wins, below, load(tasks.below, first))
        above = where(wins, above, load(tasks.above, first))
        routings = where(wins, routings, load(tasks.routings, first))
    store(tasks.gains, first, gains)
    store(tasks.bars, first, gains + tolerances)
    store(tasks.below, first, below)
    store(tasks.above, first, above)
    store(tasks.routings, first, routings)


@inlined
def _key(packed: Packed, i: int) -> Lanes:
    return load(packed.small.sorted_keys, i * LANES)


@inlined
def _counts_going_left(packed: Packed, i: int, skipped: Lanes) -> Lanes:
    return where(_key(packed, i) > skipped, _key(packed, i) & packed.packing.count_mask, 0)


@inlined
def _of_second_group(packed: Packed, i: int, counts: Lanes) -> Lanes:
    return where(_key(packed, i) & 1 << packed.packing.count_bits > 0, counts, 0)


@inlined
def _totals(packed: Packed, size: int) -> tuple[Lanes, Lanes]:
    """Each task's weight and, if there are two groups, that of the second."""
    weight = broadcast(0)
    ones = broadcast(0)
    for i in range(size):
        counts = _key(packed, i) & packed.packing.count_mask
        weight += counts
        ones += _of_second_group(packed, i, counts)
    return weight, ones


@inlined
def _allowed_weights(packed: Packed, size: int, skipped: Lanes, weight: Lanes) -> tuple[Lanes, Lanes]:
    """The weight on the left grows with every row, so a limit on rows is one on weight."""
    least = broadcast(packed.progress[0].least_weight)
    most = weight - least
    least_rows = packed.job.limits.min_samples_leaf
    if least_rows == 1:
        return least, most
    right_rows = broadcast(0)
    for i in range(size):
        right_rows += minimum(_key(packed, i) & packed.packing.count_mask, 1)
    left_rows = broadcast(0)
    left_weight = broadcast(0)
    too_little = broadcast(0)
    not_too_much = broadcast(0)
    for i in range(size):
        counts = _counts_going_left(packed, i, skipped)
        left_rows += minimum(counts, 1)
        left_weight = left_weight + counts
        too_little = where(left_rows < least_rows, left_weight, too_little)
        not_too_much = where(right_rows - left_rows >= least_rows, left_weight, not_too_much)
    return maximum(least, too_little + 1), minimum(most, not_too_much)


@inlined
def _no_cut() -> Best:
    return broadcast(-math.inf), broadcast(-1), broadcast(-1)


@inlined
def _consider(
    packed: Packed, best: Best, i: int, scan: Pass, left_weight: Lanes, scores: Lanes, margins: Lanes
) -> Best:
    """Take the cut after row `i` where it is one, and clearly beats all before it."""
    missing, _, least, most = scan
    bar, below, above = best
    key = _key(packed, i)
    following = _key(packed, i + 1)
    ends_rank = (key | (1 << packed.packing.tag_bits) - 1 < following) & (key > missing)
    scores = where(ends_rank & (left_weight >= least) & (left_weight <= most), scores, -math.inf)
    wins = scores > bar
    return maximum(bar, scores + margins), where(wins, key, below), where(wins, following, above)


@inlined
def _score_two_groups(packed: Packed, n_cuts: int, scan: Pass, weight: Lanes, ones: Lanes) -> tuple[Lanes, Lanes, Best]:
    """Returns the highest gains, the tolerances and the best cuts, as do the next two."""
    margins = TIE * as_floats(ones * (weight - ones))
    best = _no_cut()
    left_weight = broadcast(0)
    left_ones = broadcast(0)
    for i in range(n_cuts):
        counts = _counts_going_left(packed, i, scan[1])
        left_weight += counts
        left_ones += _of_second_group(packed, i, counts)
        excess = as_floats(left_ones * weight - ones * left_weight)  # times the weight, so that it is whole
        scores = excess * excess / as_floats(left_weight * (weight - left_weight))
        best = _consider(packed, best, i, scan, left_weight, scores, margins)
    gain_a_score = 2.0 / as_floats(weight)
    return (best[0] - margins) * gain_a_score, margins * gain_a_score, best


@inlined
def _score_targets(
    packed: Packed, first: int, size: int, n_cuts: int, scan: Pass, weight: Lanes
) -> tuple[Lanes, Lanes, Best]:
    small = packed.small
    packing = packed.packing
    starts = load(small.tasks.members, first) * size
    for i in range(n_cuts):
        places = (_key(packed, i) & (1 << packing.tag_bits) - 1) >> packing.count_bits
        store(small.lookups, i * LANES, starts + places)
    tolerances = TIE * gather(small.losses, small.tasks.members[first:], 1)
    margins = tolerances / as_floats(weight)
    best = _no_cut()
    left_weight = broadcast(0)
    excess = broadcast(0.0)
    for i in range(n_cuts):
        left_weight += _counts_going_left(packed, i, scan[1])
        excess += where(_key(packed, i) > scan[1], gather(small.excesses, small.lookups[i * LANES :], 1), 0.0)
        scores = excess * excess / as_floats(left_weight * (weight - left_weight))
        best = _consider(packed, best, i, scan, left_weight, scores, margins)
    return (best[0] - margins) * as_floats(weight), tolerances, best


@inlined
def _score_groups(
    packed: Packed, first: int, n_cuts: int, scan: Pass, weight: Lanes, n_groups: int
) -> tuple[Lanes, Lanes, Best]:
    """Gini gains most where the groups' squared weights, over their side's weight, add up to most."""
    small = packed.small
    for first_group in range(0, n_groups, _GROUPS_A_LANE):
        _look_up_groups(packed, first, n_cuts, scan[1], first_group)
    losses = gather(small.losses, small.tasks.members[first:], 1)
    unsplit = as_floats(weight) - losses  # the score of the node as one side
    best = _no_cut()
    left_weight = broadcast(0)
    left_squares = broadcast(0)
    right_squares = as_integers(unsplit * as_floats(weight) + 0.5)
    for i in range(n_cuts):
        counts = _counts_going_left(packed, i, scan[1])
        before = load(small.lookups, i * LANES) & MOST_BYTE
        from_here_on = (load(small.lookups, i * LANES) >> 8) - before
        left_weight += counts
        left_squares += counts * (before + before + counts)
        right_squares -= counts * (from_here_on + from_here_on - counts)
        right_weight = weight - left_weight
        squares = left_squares * right_weight + right_squares * left_weight
        scores = as_floats(squares) / as_floats(left_weight * right_weight)
        best = _consider(packed, best, i, scan, left_weight, scores, TIE * losses)
    return best[0] - TIE * losses - unsplit, TIE * losses, best


@inlined
def _look_up_groups(packed: Packed, first: int, n_cuts: int, skipped: Lanes, first_group: int) -> None:
    """For the rows of four groups, note the weight of the row's group: in all, and in the low byte left of the row."""
    small = packed.small
    packing = packed.packing
    totals = words_from(small.class_weights[first_group:], load(small.tasks.members, first) * MOST_SMALL_ROWS)
    lefts = broadcast(0)
    for i in range(n_cuts):
        groups = ((_key(packed, i) & (1 << packing.tag_bits) - 1) >> packing.count_bits) - first_group
        is_own = groups & -_GROUPS_A_LANE == 0
        shifts = (groups & _GROUPS_A_LANE - 1) << 3
        both = (totals >> shifts & MOST_BYTE) << 8 | lefts >> shifts & MOST_BYTE
        store(small.lookups, i * LANES, where(is_own, both, load(small.lookups, i * LANES)))
        lefts += where(is_own, _counts_going_left(packed, i, skipped) << shifts, 0)
