"""Split an unordered column by a subset of its levels; missing counts as one more level.

With few levels in the node, a single tree weighs every subset. Otherwise the levels are ordered by their mean and
cut like numbers, which is exact for two classes or one target. A subset is listed as its size and then its levels,
ascending; they go left, and all else right.
"""

from weald.arrays import Array
from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.lanes import LANES, broadcast, lane_index, store, where
from weald.kernels.jit.pointers import Record
from weald.kernels.sorting import sort_by
from weald.kernels.split.criteria import weigh_cuts
from weald.kernels.split.levels import count_levels, forget_levels, key_by_axis, key_by_principal_axis, prepare_levels
from weald.kernels.split.spans import search_cuts, settle_spans
from weald.kernels.split.views import channel_of, load_column
from weald.kernels.state import ABSOLUTE_ERROR, Job, Workspace

FEW_LEVELS = 10
_MOST_ORDERS = 16  # one a class or target, or the work would grow with their square; more share the principal axis


@kernel
def search_subsets(job: Job, work: Workspace, node: Record, subset: Array) -> None:
    """Search the column in view 0 as a single tree does. A subset that the node adopts is written to `subset`."""
    search = work.search[0]
    count = count_levels(work, node, 1)
    prepare_levels(work, node, count)
    if count <= FEW_LEVELS and job.criterion != ABSOLUTE_ERROR:
        _weigh_all_subsets(job, work, node, count, subset)
    elif search.n_groups == 2 or search.stop_scored - search.first_scored > _MOST_ORDERS:
        key_by_principal_axis(work, count, 0.0, 0)
        weigh_order(job, work, node, count, subset)
    else:
        for channel in range(search.first_scored, search.stop_scored):
            if channel > search.first_scored:
                load_column(job, work, node, search.feature, False)
            work.levels.axis[channel] = 1.0
            key_by_axis(work, channel, channel + 1, count, 0.0)
            weigh_order(job, work, node, count, subset)
    forget_levels(work, count)


@kernel
def weigh_order(job: Job, work: Workspace, node: Record, count: int, subset: Array) -> None:
    """Re-rank view 0 by the levels' keys, and search it to the end."""
    search = work.search[0]
    levels = work.levels
    for i in range(count):
        levels.order[i] = levels.present[i]
    sort_by(levels.keys, levels.order, work.spare, count)
    for place in range(count):
        levels.new_ranks[levels.order[place]] = place
    for position in range(node.start, node.stop):
        work.ranks[position] = levels.new_ranks[work.ranks[position]]
    search.turn += 1
    first_span = search.n_spans
    search_cuts(job, work, node, 0, 0, count - 1)
    settle_spans(job, work, node, first_span)
    if node.turn == search.turn:
        for place in range(count):
            levels.goes_left[levels.order[place]] = place <= node.cut
        _list_subset(job, work, node, count, subset)


@inlined
def _weigh_all_subsets(job: Job, work: Workspace, node: Record, count: int, subset: Array) -> None:
    """Weigh every subset of a few levels. A cut here has a bit for each level but the last."""
    search = work.search[0]
    levels = work.levels
    n_cuts = 1 << (count - 1)
    search.turn += 1
    for channel in range(search.n_channels):
        amounts, begin, end = channel_of(work, work.edges, search.n_groups, channel)
        for position in range(begin, end):
            levels.sums[work.ranks[position]] += amounts[position]
        for i in range(count):
            rank = levels.present[i]
            levels.table[channel * FEW_LEVELS + i] = levels.sums[rank]
            levels.sums[rank] = 0
    for first in range(0, n_cuts, LANES):
        cuts = lane_index() + first
        for channel in range(search.n_channels):
            left = broadcast(0.0)
            for i in range(count):
                left += where((cuts >> i) & 1 > 0, levels.table[channel * FEW_LEVELS + i], 0.0)
            store(work.left, channel * LANES, left)
        weigh_cuts(job, work, node, cuts, (cuts > 0) & (cuts < n_cuts))
    if node.turn == search.turn:
        for i in range(count):
            levels.goes_left[levels.present[i]] = node.cut >> i & 1
        _list_subset(job, work, node, count, subset)


@kernel
def _list_subset(job: Job, work: Workspace, node: Record, count: int, subset: Array) -> None:
    """List the side that missing values and new levels do not take: the one without them, or the smaller."""
    levels = work.levels
    offset = int(job.columns.has_missing[node.feature])
    n_left = 0
    for i in range(count):
        n_left += levels.rows[levels.present[i]] * levels.goes_left[levels.present[i]]
    lists_left = 2 * n_left <= node.stop - node.start
    if offset and levels.present[0] == 0:
        lists_left = not levels.goes_left[0]
    size = 0
    for i in range(count):
        rank = levels.present[i]
        if levels.goes_left[rank] == lists_left:
            size += 1
            subset[size] = rank - offset
        levels.goes_left[rank] = 0
    subset[0] = size


@kernel
def rank_by_subset(job: Job, work: Workspace, node: Record, feature: int, subset: Array) -> None:
    """Re-rank view 0 as 0 for the listed levels and 1 for the rest."""
    goes_left = work.levels.goes_left
    offset = int(job.columns.has_missing[feature])
    for i in range(subset[0]):
        goes_left[subset[1 + i] + offset] = 1
    for position in range(node.start, node.stop):
        work.ranks[position] = 1 - goes_left[work.ranks[position]]
    for i in range(subset[0]):
        goes_left[subset[1 + i] + offset] = 0
