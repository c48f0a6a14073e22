"""Views: the node's rows as one column ranks them.

View 0 is the node itself. A later view is a thinned copy past `work.capacity`, in which rows that no remaining
cut can part are merged into one stand-in for each group. Every search works on any view.
"""

from weald.arrays import Array
from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.gather import gather, store_kept, words_at
from weald.kernels.jit.lanes import (
    LANES,
    broadcast,
    lane_index,
    largest,
    load,
    maximum,
    minimum,
    smallest,
    store,
    total,
    where,
)
from weald.kernels.jit.pointers import Record, prefetch, word_at
from weald.kernels.layout import MISSING_LEFT
from weald.kernels.ranking import rank_late
from weald.kernels.sorting import last_at_most
from weald.kernels.state import Columns, Job, Sparse, Workspace

HIGHEST = 2**31 - 1
_ENTRIES_A_LOOKUP = 16  # a sparse column's entries that can be scanned in the time of one binary search for a row


@inlined
def edges_of(work: Workspace, view: int) -> Array:
    return work.edges[view * work.edges_step :]


@inlined
def channel_of(work: Workspace, edges: Array, n_groups: int, channel: int) -> tuple[Array, int, int]:
    """A channel's amounts, and the positions that it covers."""
    if channel < n_groups:
        return work.planes, edges[channel], edges[channel + 1]
    return work.planes[(channel - n_groups + 1) * work.step :], edges[0], edges[n_groups]


@kernel
def load_column(job: Job, work: Workspace, node: Record, feature: int, may_thin: bool) -> tuple[int, int]:
    """Put the node's ranks in a column into a view, and return the lowest and the highest."""
    work.search[0].feature = feature
    work.search[0].in_view = 0
    return _load_any(job.columns.sparse, job, work, node, feature, may_thin)


@inlined
def _load_any(
    sparse: Sparse | None, job: Job, work: Workspace, node: Record, feature: int, may_thin: bool
) -> tuple[int, int]:
    if sparse is None:
        return _load_dense(job.columns, work, node, feature)
    return _load_sparse(sparse, job, work, node, feature, may_thin)


@inlined
def _load_dense(columns: Columns, work: Workspace, node: Record, feature: int) -> tuple[int, int]:
    if columns.widths[feature] == 0:
        rank_late(columns, feature)
    column, width, mask = locate_ranks(columns, feature, node.stop - node.start)
    if width == 1:  # a step that is known when compiling saves a multiplication a row
        return _load_spaced(column, 1, mask, work, node)
    return _load_spaced(column, 2, mask, work, node) if width == 2 else _load_spaced(column, width, mask, work, node)


@inlined
def locate_ranks(columns: Columns, feature: int, n_rows: int) -> tuple[Array, int, int]:
    """Where a node of so many rows reads a column: the bytes, the step from row to row, and the mask of a rank."""
    width = int(columns.widths[feature])
    mask = (1 << 8 * width) - 1
    if n_rows <= columns.by_row_up_to:
        return columns.by_row[columns.row_offsets[feature] :], columns.row_bytes, mask
    return columns.ranks[columns.rank_starts[feature] :], width, mask


@inlined
def _load_spaced(column: Array, step: int, mask: int, work: Workspace, node: Record) -> tuple[int, int]:
    """Load ranks that lie `step` bytes apart, and return the lowest and the highest."""
    low = broadcast(HIGHEST)
    high = broadcast(0)
    last = node.start + ((node.stop - 1 - node.start) & -LANES)
    for position in range(node.start, last, LANES):
        ranks = words_at(column, work.rows[position:], step) & mask
        store(work.ranks, position, ranks)
        low, high = minimum(low, ranks), maximum(high, ranks)
    ranks = words_at(column, work.rows[last:], step) & mask
    is_own = lane_index() < node.stop - last
    store(work.ranks, last, ranks)
    return smallest(where(is_own, minimum(low, ranks), low)), largest(where(is_own, maximum(high, ranks), high))


@inlined
def holds_missing(job: Job, feature: int, low: int) -> bool:
    return bool(low == 0 and job.columns.has_missing[feature])


@kernel
def place_missing(work: Workspace, node: Record, high: int, routing: int) -> tuple[int, int]:
    """Rank missing values below or above all others; returns the new span of cuts."""
    low = broadcast(HIGHEST)
    missing_rank = 0 if routing == MISSING_LEFT else high + 1
    stop = node.stop
    for position in range(node.start, stop, LANES):
        ranks = load(work.ranks, position)
        low = where((ranks > 0) & (lane_index() < stop - position), minimum(low, ranks), low)
        store(work.ranks, position, where(ranks > 0, ranks, missing_rank))
    return smallest(low), max(high, missing_rank)


@inlined
def ranks_beside_cut(work: Workspace, node: Record) -> tuple[int, int]:
    """The highest rank in view 0 that goes left and the lowest that goes right."""
    cut = node.cut
    stop = node.stop
    below = broadcast(0)
    above = broadcast(HIGHEST)
    for position in range(node.start, stop, LANES):
        ranks = load(work.ranks, position)
        is_own = lane_index() < stop - position
        below = where(is_own & (ranks <= cut), maximum(below, ranks), below)
        above = where(is_own & (ranks > cut), minimum(above, ranks), above)
    return largest(below), smallest(above)


@kernel
def _load_sparse(
    sparse: Sparse, job: Job, work: Workspace, node: Record, feature: int, may_thin: bool
) -> tuple[int, int]:
    """Load a sparse column: into view 1 if it may be thinned and is mostly zeros, and otherwise into view 0."""
    count = _find_entries(sparse, work, node, feature)
    zero = int(sparse.zero_ranks[feature])
    n_rows = node.stop - node.start
    stored = job.columns.ranks[4 * sparse.starts[feature] :]
    rows = sparse.rows[sparse.starts[feature] :]
    low, high = (zero, zero) if count < n_rows else (HIGHEST, 0)
    for i in range(count):
        rank = word_at(stored, 4 * work.slots[i])
        low, high = min(low, rank), max(high, rank)
    if low == high:
        return low, high
    if may_thin and 2 * (count + work.search[0].n_groups) <= n_rows:
        _thin_sparse(job, work, stored, rows, count, zero)
        return low, high
    for position in range(node.start, node.stop):
        work.ranks[position] = zero
    for i in range(count):
        work.ranks[work.position_of[rows[work.slots[i]]]] = word_at(stored, 4 * work.slots[i])
    return low, high


@inlined
def mark_columns(sparse: Sparse | None, job: Job, work: Workspace, node: Record) -> int:
    """Mark the sparse columns in which a small node has entries. Returns the mark, or 0 if that would not pay.

    An older node's mark may be the same, which only costs a needless look.
    """
    if sparse is None:
        return 0
    if node.stop - node.start > job.limits.max_features * sparse.rows_for_a_look:
        return 0
    mark = int(node.seed % 255 + 1)
    for position in range(node.start, node.stop):
        row = work.rows[position]
        for entry in range(sparse.row_starts[row], sparse.row_starts[row + 1]):
            work.marks[sparse.columns[entry]] = mark
    return mark


@inlined
def fetch_columns(sparse: Sparse | None, columns: Columns, work: Workspace, soon: int, later: int) -> None:
    """Prefetch two sparse columns that come later, since finding one takes longer than searching it."""
    if sparse is not None:
        prefetch(work.constant_on, 2 * later)
        prefetch(sparse.starts, later)
        prefetch(sparse.zero_ranks, later)
        prefetch(sparse.rows, sparse.starts[soon])
        prefetch(columns.ranks, 4 * sparse.starts[soon])


@inlined
def _find_entries(sparse: Sparse, work: Workspace, node: Record, feature: int) -> int:
    """List in `slots` those of the column's entries that the node's rows have."""
    rows = sparse.rows[sparse.starts[feature] :]
    n_entries = sparse.starts[feature + 1] - sparse.starts[feature]
    start = node.start
    stop = node.stop
    count = 0
    if n_entries < _ENTRIES_A_LOOKUP * (stop - start):
        for first in range(0, n_entries, LANES):
            positions = gather(work.position_of, rows[first:], 1)
            indexes = lane_index() + first
            is_own = (positions >= start) & (positions < stop) & (indexes < n_entries)
            count += store_kept(work.slots, count, indexes, is_own)
        return count
    for position in range(start, stop):
        index = last_at_most(rows, n_entries, work.rows[position])
        work.slots[count] = index
        count += rows[index] == work.rows[position]
    return count


@inlined
def _thin_sparse(job: Job, work: Workspace, stored: Array, rows: Array, count: int, zero: int) -> None:
    """Make view 1: the rows that have an entry, and a stand-in for each group's zeros."""
    search = work.search[0]
    n_groups = search.n_groups
    edges = edges_of(work, 1)
    for group in range(n_groups):
        edges[group] = 1
    for i in range(count):
        edges[_group_of_row(job, work, rows[work.slots[i]])] += 1
    end = work.capacity + LANES
    for group in range(n_groups):  # each group fills backwards from its stand-in
        end += edges[group]
        stand_in = end - 1
        edges[group] = stand_in
        work.ranks[stand_in] = zero
        work.planes[stand_in] = work.totals[group]
        for plane in range(1, work.n_planes):
            work.planes[plane * work.step + stand_in] = 0.0 if group + 1 < n_groups else work.totals[group + plane]
        work.slots[count + group] = stand_in
    edges[n_groups] = end
    search.in_view = 1
    for i in range(count):
        row = rows[work.slots[i]]
        group = _group_of_row(job, work, row)
        edges[group] -= 1
        work.ranks[edges[group]] = word_at(stored, 4 * work.slots[i])
        for plane in range(work.n_planes):
            amounts = work.planes[plane * work.step :]
            amounts[edges[group]] = amounts[work.position_of[row]]
            amounts[work.slots[count + group] if plane == 0 else end - 1] -= amounts[edges[group]]


@inlined
def _group_of_row(job: Job, work: Workspace, row: int) -> int:
    return int(work.group_of[job.labels[row]]) if job.has_class_groups else 0


@kernel
def sum_up_to(work: Workspace, amounts: Array, start: int, stop: int, cut: int) -> float:
    """The sum of the amounts whose rank is at most `cut`."""
    sums = broadcast(0.0)
    for position in range(start, stop, LANES):
        counts = (load(work.ranks, position) <= cut) & (lane_index() < stop - position)
        sums += where(counts, load(amounts, position), 0.0)
    return total(sums)


@kernel
def narrow(work: Workspace, view: int, low: int, high: int) -> int:
    """Thin a view down to what the cuts `low <= cut < high` need, if that halves it. Returns the view to use."""
    n_groups = work.search[0].n_groups
    wide, thin = edges_of(work, view), edges_of(work, view + 1)
    end = kept = max(wide[n_groups], work.capacity) + LANES
    limit = end + (wide[n_groups] - wide[0]) // 2
    for group in range(n_groups):
        start, stop = wide[group], wide[group + 1]
        thin[group] = end
        work.ranks[end] = low
        for plane in range(work.n_planes):
            amounts = work.planes[plane * work.step :]
            below = broadcast(0.0)
            kept = end + 1
            for position in range(start, stop, LANES):
                ranks = load(work.ranks, position)
                lanes = load(amounts, position)
                is_own = lane_index() < stop - position
                below = where(is_own & (ranks <= low), below + lanes, below)
                keeps = is_own & (ranks > low) & (ranks < high)
                store_kept(amounts, kept, lanes, keeps)
                kept += store_kept(work.ranks, kept, ranks, keeps)
                if kept > limit:
                    return view
            amounts[end] = total(below)
        end = kept
    thin[n_groups] = end
    return view + 1
