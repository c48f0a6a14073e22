"""Split an unordered column by a subset of its levels; missing counts as one more level.

Up to `FEW_LEVELS` levels in the node, every subset is weighed. With more, the levels are ordered by their mean
and cut like numbers, which is exact for two classes or one target; otherwise each class or target in turn
gives an order. A subset is listed as its size and then its levels, ascending; they go left, and all else right.
"""

from weald.arrays import Array
from weald.kernels.compiler import inlined, kernel
from weald.kernels.lanes import LANES, counting, spread, store, where
from weald.kernels.medians import search_medians
from weald.kernels.memory import Record, is_raised
from weald.kernels.scoring import weigh_cuts
from weald.kernels.sorting import sort_by
from weald.kernels.state import ABSOLUTE_ERROR, SUBSET, Job, Workspace
from weald.kernels.views import channel_of

FEW_LEVELS = 10
MOST_ORDERS = 16  # or the work would grow with the square of the classes


@kernel
def search_subsets(job: Job, work: Workspace, bud: Record, listing: Array) -> None:
    """Weigh subsets of the column in view 0. One that the bud adopts is written to `listing`."""
    focus, levels = work.focus[0], work.levels
    focus.routing, count = SUBSET, _sum_levels(work, bud)
    is_exhaustive = count <= FEW_LEVELS and job.criterion != ABSOLUTE_ERROR
    has_one_order = is_exhaustive or focus.n_groups == 2
    for channel in range(focus.first_scored, focus.first_scored + 1 if has_one_order else focus.stop_scored):
        if is_raised(job.stop) or not (has_one_order or _is_among_heaviest(work, channel)):
            continue
        focus.turn += 1
        _order_levels(work, count, channel, is_exhaustive)
        if job.criterion == ABSOLUTE_ERROR:
            _weigh_order_by_medians(job, work, bud, count)
        else:
            _weigh_subsets(job, work, bud, count, is_exhaustive)
        if bud.turn == focus.turn:
            for place in range(count):
                levels.goes_left[levels.order[place]] = bud.cut >> place & 1 if is_exhaustive else place <= bud.cut
            _list_subset(job, work, bud, count, listing)
    for slot in range(count):
        levels.slot_of[levels.ranks[slot]] = -1


@inlined
def _is_among_heaviest(work: Workspace, channel: int) -> bool:
    """Of the classes; targets that are not classes all are."""
    n_heavier = 0
    for group in range(work.focus[0].n_groups if channel < work.focus[0].n_groups else 0):
        other, own = work.totals[group], work.totals[channel]
        n_heavier += other > own or (other == own and group < channel)
    return n_heavier < MOST_ORDERS


@inlined
def _sum_levels(work: Workspace, bud: Record) -> int:
    """Give each level of the node a slot, in order of rank, and add up its rows; returns how many there are."""
    focus, levels, count = work.focus[0], work.levels, 0
    for position in range(bud.start, bud.stop):
        rank = work.ranks[position]
        if levels.slot_of[rank] < 0:
            levels.slot_of[rank], levels.ranks[count], levels.keys[rank] = 0, rank, rank
            count += 1
    sort_by(levels.keys, levels.ranks, levels.spare, count)
    for slot in range(count):
        levels.slot_of[levels.ranks[slot]], levels.rows[slot] = slot, 0
    for position in range(bud.start, bud.stop):
        work.slots[position - bud.start] = slot = levels.slot_of[work.ranks[position]]
        levels.rows[slot] += 1
    for channel in range(focus.n_channels):
        amounts, begin, end = channel_of(work, work.bounds, focus.n_groups, channel)
        sums = levels.sums[channel * levels.capacity :]
        for slot in range(count):
            sums[slot] = 0.0
        for position in range(begin, end):
            sums[work.slots[position - bud.start]] += amounts[position]
    return count


@inlined
def _order_levels(work: Workspace, count: int, channel: int, keeps_rank_order: bool) -> None:
    levels = work.levels
    for slot in range(count):
        weight = 0.0
        for group in range(work.focus[0].n_groups):
            weight += levels.sums[group * levels.capacity + slot]
        levels.order[slot], levels.keys[slot] = slot, levels.sums[channel * levels.capacity + slot] / weight
    if not keeps_rank_order:
        sort_by(levels.keys, levels.order, levels.spare, count)


@inlined
def _weigh_subsets(job: Job, work: Workspace, bud: Record, count: int, is_exhaustive: bool) -> None:
    """A cut here is a bit for each level but the last if `is_exhaustive`, else the last place on the left."""
    levels = work.levels
    n_cuts = 1 << (count - 1) if is_exhaustive else count - 1
    for first in range(0, n_cuts, LANES):
        cuts = counting() + first
        for channel in range(work.focus[0].n_channels):
            sums = levels.sums[channel * levels.capacity :]
            left = spread(0.0 if is_exhaustive or first == 0 else work.left[channel * LANES + LANES - 1])
            for place in range(0 if is_exhaustive else first, count if is_exhaustive else min(first + LANES, count)):
                is_left = (cuts >> place) & 1 > 0 if is_exhaustive else cuts >= place
                left += where(is_left, sums[levels.order[place]], 0.0)
            store(work.left, channel * LANES, left)
        weigh_cuts(job, work, bud, cuts, (cuts >= is_exhaustive + 0) & (cuts < n_cuts))


@inlined
def _weigh_order_by_medians(job: Job, work: Workspace, bud: Record, count: int) -> None:
    levels = work.levels
    for place in range(count):
        levels.spare[levels.order[place]] = place
    for position in range(bud.start, bud.stop):
        work.ranks[position] = levels.spare[work.slots[position - bud.start]]
    search_medians(work.medians, job, work, bud, 0, count - 1)


@inlined
def _list_subset(job: Job, work: Workspace, bud: Record, count: int, listing: Array) -> None:
    """List the side that missing values and new levels do not take: the one without them, or the smaller."""
    levels, offset = work.levels, int(job.columns.has_missing[bud.feature])
    n_left = 0
    for slot in range(count):
        n_left += levels.rows[slot] * levels.goes_left[slot]
    lists_left = 2 * n_left <= bud.stop - bud.start
    if offset and levels.ranks[0] == 0:
        lists_left = not levels.goes_left[0]
    size = 0
    for slot in range(count):
        if levels.goes_left[slot] == lists_left:
            size += 1
            listing[size] = levels.ranks[slot] - offset
    listing[0] = size


@kernel
def rank_by_subset(job: Job, work: Workspace, bud: Record, feature: int, listing: Array) -> None:
    """Re-rank view 0 as 0 for the listed levels and 1 for the rest."""
    marks, offset = work.levels.slot_of, int(job.columns.has_missing[feature])
    for i in range(listing[0]):
        marks[listing[1 + i] + offset] = 0
    for position in range(bud.start, bud.stop):
        work.ranks[position] = -marks[work.ranks[position]]
    for i in range(listing[0]):
        marks[listing[1 + i] + offset] = -1
