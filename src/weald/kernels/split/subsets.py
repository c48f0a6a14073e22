"""Split an unordered column by a subset of its levels; missing counts as one more level.

With few levels in the node, a single tree weighs every subset. Otherwise the levels are ordered by their mean and
cut like numbers, which is exact for two classes or one target. A subset is listed as its size and then its levels,
ascending; they go left, and all else right.
"""

from weald.arrays import Array
from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.lanes import LANES, counting, spread, store, where
from weald.kernels.jit.pointers import Record
from weald.kernels.sorting import sort_by
from weald.kernels.split.criteria import weigh_cuts
from weald.kernels.split.levels import (
    count_levels,
    forget_levels,
    key_by_axis,
    key_by_principal_axis,
    weigh_levels,
)
from weald.kernels.split.spans import search_cuts, settle_spans
from weald.kernels.split.views import channel_of, load_column
from weald.kernels.state import ABSOLUTE_ERROR, SUBSET, Job, Workspace

FEW_LEVELS = 10
_MOST_ORDERS = 16  # one a class or target, or the work would grow with their square; more share the principal axis


@kernel
def search_subsets(job: Job, work: Workspace, bud: Record, listing: Array) -> None:
    """A single tree's search of the column in view 0. A subset that the bud adopts is written to `listing`."""
    focus, count = work.focus[0], count_levels(work, bud, 1)
    prepare_levels(work, bud, count)
    if count <= FEW_LEVELS and job.criterion != ABSOLUTE_ERROR:
        _weigh_all_subsets(job, work, bud, count, listing)
    elif focus.n_groups == 2 or focus.stop_scored - focus.first_scored > _MOST_ORDERS:
        key_by_principal_axis(work, count, 0.0, 0)
        weigh_order(job, work, bud, count, listing)
    else:
        for channel in range(focus.first_scored, focus.stop_scored):
            if channel > focus.first_scored:
                load_column(job, work, bud, focus.feature, False)
            work.levels.axis[channel] = 1.0
            key_by_axis(work, channel, channel + 1, count, 0.0)
            weigh_order(job, work, bud, count, listing)
    forget_levels(work, count)


@kernel
def prepare_levels(work: Workspace, bud: Record, count: int) -> None:
    """Put the levels in the order of their ranks, which settles ties, and weigh them."""
    levels, work.focus[0].routing = work.levels, SUBSET
    for i in range(count):
        levels.keys[levels.present[i]] = levels.present[i]
    sort_by(levels.keys, levels.present, levels.spare, count)
    weigh_levels(work, bud, count)


@kernel
def weigh_order(job: Job, work: Workspace, bud: Record, count: int, listing: Array) -> None:
    """Re-rank view 0 by the levels' keys, and search it to the end."""
    focus, levels = work.focus[0], work.levels
    for i in range(count):
        levels.order[i] = levels.present[i]
    sort_by(levels.keys, levels.order, levels.spare, count)
    for place in range(count):
        levels.places[levels.order[place]] = place
    for position in range(bud.start, bud.stop):
        work.ranks[position] = levels.places[work.ranks[position]]
    focus.turn, first_span = focus.turn + 1, focus.n_spans
    search_cuts(job, work, bud, 0, 0, count - 1)
    settle_spans(job, work, bud, first_span)
    if bud.turn == focus.turn:
        for place in range(count):
            levels.goes_left[levels.order[place]] = place <= bud.cut
        _list_subset(job, work, bud, count, listing)


@inlined
def _weigh_all_subsets(job: Job, work: Workspace, bud: Record, count: int, listing: Array) -> None:
    """A cut here is a bit for each level but the last."""
    focus, levels, n_cuts = work.focus[0], work.levels, 1 << (count - 1)
    focus.turn += 1
    for channel in range(focus.n_channels):
        amounts, begin, end = channel_of(work, work.bounds, focus.n_groups, channel)
        for position in range(begin, end):
            levels.sums[work.ranks[position]] += amounts[position]
        for i in range(count):
            levels.table[channel * FEW_LEVELS + i], levels.sums[levels.present[i]] = levels.sums[levels.present[i]], 0
    for first in range(0, n_cuts, LANES):
        cuts = counting() + first
        for channel in range(focus.n_channels):
            left = spread(0.0)
            for i in range(count):
                left += where((cuts >> i) & 1 > 0, levels.table[channel * FEW_LEVELS + i], 0.0)
            store(work.left, channel * LANES, left)
        weigh_cuts(job, work, bud, cuts, (cuts > 0) & (cuts < n_cuts))
    if bud.turn == focus.turn:
        for i in range(count):
            levels.goes_left[levels.present[i]] = bud.cut >> i & 1
        _list_subset(job, work, bud, count, listing)


@kernel
def _list_subset(job: Job, work: Workspace, bud: Record, count: int, listing: Array) -> None:
    """List the side that missing values and new levels do not take: the one without them, or the smaller."""
    levels, offset = work.levels, int(job.columns.has_missing[bud.feature])
    n_left = 0
    for i in range(count):
        n_left += levels.rows[levels.present[i]] * levels.goes_left[levels.present[i]]
    lists_left = 2 * n_left <= bud.stop - bud.start
    if offset and levels.present[0] == 0:
        lists_left = not levels.goes_left[0]
    size = 0
    for i in range(count):
        rank = levels.present[i]
        if levels.goes_left[rank] == lists_left:
            size += 1
            listing[size] = rank - offset
        levels.goes_left[rank] = 0
    listing[0] = size


@kernel
def rank_by_subset(job: Job, work: Workspace, bud: Record, feature: int, listing: Array) -> None:
    """Re-rank view 0 as 0 for the listed levels and 1 for the rest."""
    goes_left, offset = work.levels.goes_left, int(job.columns.has_missing[feature])
    for i in range(listing[0]):
        goes_left[listing[1 + i] + offset] = 1
    for position in range(bud.start, bud.stop):
        work.ranks[position] = 1 - goes_left[work.ranks[position]]
    for i in range(listing[0]):
        goes_left[listing[1 + i] + offset] = 0
