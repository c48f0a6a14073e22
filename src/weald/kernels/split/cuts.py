"""Find the best cut in a span of ranks, exactly and nearly always without sorting.

Few cuts or few rows: add up, eight cuts at a time, the rows to their left. Few ranks: count into a histogram
with a cell for each and scan it. Otherwise: count into coarse cells, weigh the cuts at their ends, and keep for
later, as smaller spans, only the cells whose bound could still beat the best cut. With many outputs those bounds
are loose and each pass is dear, so there the rows are sorted once.
"""

import math

from weald.arrays import Array
from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.lanes import (
    LANES,
    Lanes,
    bit_length,
    bits,
    broadcast,
    lane_index,
    load,
    lowest_bit,
    minimum,
    running_total,
    store,
    total,
    where,
)
from weald.kernels.jit.pointers import Record
from weald.kernels.split.criteria import bound_cells, weigh_cuts
from weald.kernels.split.in_order import weigh_in_order
from weald.kernels.split.views import channel_of, edges_of, sum_up_to
from weald.kernels.state import AUTOMATIC, BOUNDED, CELL_STEP, DIRECT, MOST_CELLS, SORTED, Job, Workspace

# Where one way starts to beat another. They change only the time, never the tree; `make bench` judges them.
_HISTOGRAM_SETUP = 160  # what a histogram costs before its first row, in steps of the direct way: a row for eight cuts
_FREE_CELL_READS = 512  # a cell for each rank may take this many reads, and one more for every two rows,
_READS_TO_WEIGH = 2  # where a cell takes one for each group and these for its gain
_EXTRA_CELL_BITS = 2  # coarse cells number about 4 sqrt(rows), which balances their scan against the rows kept,
_MOST_CELL_BITS = 10  # but few enough to stay in the first-level cache
_MANY_TARGETS = 8  # from here on, sorting beats bounding
_ROWS_WORTH_COPIES = 8  # in a cell, to pay for adding up its four copies
GAP_PARTS = 16  # promising cells within this part of all cells are one run: searching a gap beats copying rows twice
RUN_PARTS = 4  # but a run is at most this part of them, so that spans shrink

_FIRST_CELL = 2 * LANES  # before it: eight cells for rows below the span and eight for those above
_COPY_STEP = MOST_CELLS // 4 - LANES


@inlined
def search_span(job: Job, work: Workspace, node: Record, view: int, low: int, high: int) -> None:
    """Weigh the cuts `low <= cut < high`, or leave in `work.spans` those that may still be best."""
    edges = edges_of(work, view)
    n_groups = work.search[0].n_groups
    n_rows = edges[n_groups] - edges[0]
    n_cuts = high - low
    if job.strategy == DIRECT or (job.strategy == AUTOMATIC and _is_small(n_rows, n_cuts)):
        _weigh_directly(job, work, node, edges, low, high)
        return
    shift = _cell_shift(job, n_rows, n_cuts, n_groups)
    is_dear = shift > 0 and job.n_targets >= _MANY_TARGETS
    if n_cuts > 1 and (job.strategy == SORTED or (job.strategy == AUTOMATIC and is_dear)):
        weigh_in_order(job, work, node, view, low, high)
    else:
        _weigh_histogram(job, work, node, view, low, high, shift)


@inlined
def _is_small(n_rows: int, n_cuts: int) -> bool:
    """Whether weighing each cut directly costs less than a histogram."""
    n_candidates = min(n_rows, n_cuts)
    return n_cuts == 1 or n_rows * ((n_candidates + LANES - 1) // LANES) <= _HISTOGRAM_SETUP + n_rows


@inlined
def _cell_shift(job: Job, n_rows: int, n_cuts: int, n_groups: int) -> int:
    """Choose the size of a histogram's cells: each covers 2 ** shift ranks."""
    if job.strategy == BOUNDED:
        return max(0, bit_length(n_cuts - 1) - 3)  # so few cells that small tests are bounded again and again
    if n_cuts <= MOST_CELLS and job.strategy != AUTOMATIC:
        return 0
    return coarse_shift(n_rows, n_cuts, n_groups, MOST_CELLS)


@inlined
def coarse_shift(n_rows: int, n_cuts: int, n_groups: int, most_cells: int) -> int:
    """Choose the cheapest shift: 0, for a cell a rank, unless the ranks are too many."""
    if n_cuts <= most_cells and n_cuts * (n_groups + _READS_TO_WEIGH) <= _FREE_CELL_READS + n_rows // 2:
        return 0
    cell_bits = min(bit_length(n_rows) // 2 + _EXTRA_CELL_BITS, _MOST_CELL_BITS)
    return max(0, bit_length(n_cuts - 1) - cell_bits)


@inlined
def _weigh_directly(job: Job, work: Workspace, node: Record, edges: Array, low: int, high: int) -> None:
    """Weigh the cuts eight at a time, each time with a pass over the rows."""
    search = work.search[0]
    n_groups = search.n_groups
    n_channels = search.n_channels
    start = edges[0]
    n_rows = edges[n_groups] - edges[0]
    takes_every_rank = high - low <= max(n_rows, LANES)  # else the cuts are the rows' own ranks
    n_candidates = high - low if takes_every_rank else n_rows
    for first in range(0, n_candidates, LANES):
        cuts = lane_index() + (low + first) if takes_every_rank else load(work.ranks, start + first)
        if n_groups == 1 and (n_candidates > 1 or n_rows <= LANES):
            for channel in range(0, n_channels, 2):
                _sum_two_planes(work, channel, start, start + n_rows, cuts)
        else:
            for channel in range(n_channels):
                amounts, begin, end = channel_of(work, edges, n_groups, channel)
                if n_candidates == 1:
                    store(work.left, channel * LANES, sum_up_to(work, amounts, begin, end, low))
                else:
                    store(work.left, channel * LANES, _sums_up_to(work.ranks, amounts, begin, end, cuts))
        weigh_cuts(job, work, node, cuts, (cuts >= low) & (cuts < high) & (lane_index() < n_candidates - first))


@inlined
def _sums_up_to(ranks: Array, amounts: Array, start: int, stop: int, cuts: Lanes) -> Lanes:
    sums = broadcast(0.0)
    for position in range(start, stop):
        sums += where(cuts >= ranks[position], amounts[position], 0.0)
    return sums


@inlined
def _sum_two_planes(work: Workspace, plane: int, start: int, stop: int, cuts: Lanes) -> None:
    """Do `_sums_up_to` for two planes at the price of one. The loss plane makes up an odd pair."""
    first, second = work.planes[plane * work.step :], work.planes[(plane + 1) * work.step :]
    first_sums = broadcast(0.0)
    second_sums = broadcast(0.0)
    for position in range(start, stop):
        is_left = cuts >= work.ranks[position]
        first_sums += where(is_left, first[position], 0.0)
        second_sums += where(is_left, second[position], 0.0)
    store(work.left, plane * LANES, first_sums)
    store(work.left, (plane + 1) * LANES, second_sums)


@kernel
def _weigh_histogram(job: Job, work: Workspace, node: Record, view: int, low: int, high: int, shift: int) -> None:
    """Count the rows into cells, weigh the cuts at the cells' ends, and keep the cells that may hide a better one.

    Cell 0 holds the ranks up to `low`, and cell `i` the next 2 ** shift, up to the cut `low + (i << shift)`.
    """
    search = work.search[0]
    n_channels = search.n_channels + (shift > 0 and not job.has_class_groups)
    n_cells = ((high - low - 2 + (1 << shift)) >> shift) + 1
    _count_into_cells(work, edges_of(work, view), n_channels, n_cells, low, high, shift)
    for first in range(0, n_cells, LANES):
        for channel in range(n_channels):
            inside = _take(work.cells, channel * CELL_STEP + _FIRST_CELL + first)
            store(work.inside, channel * LANES, inside)
            store(work.left, channel * LANES, running_total(inside) + work.left[channel * LANES + LANES - 1])
        cuts = minimum(((lane_index() + first) << shift) + low, high - 1)
        gains = weigh_cuts(job, work, node, cuts, lane_index() < n_cells - first)
        if shift > 0:
            store(work.cell_bounds, first, bound_cells(job, work, node, gains))
    if shift > 0:
        _keep_promising(work, node, view, low, high, shift, n_cells)


@inlined
def _count_into_cells(
    work: Workspace, edges: Array, n_channels: int, n_cells: int, low: int, high: int, shift: int
) -> None:
    """Add each row's amounts to its cell.

    Rows that follow each other into one cell would wait for each other, so they take turns over copies of it:
    eight for those at either end, which are often most of all, and four for the rest if rows far outnumber cells.
    """
    n_groups = work.search[0].n_groups
    start = edges[0]
    has_copies = n_cells <= _COPY_STEP and edges[n_groups] - start > _ROWS_WORTH_COPIES * n_groups * (n_cells + LANES)
    offsets = (lane_index() & 3) * (_COPY_STEP * has_copies) + _FIRST_CELL
    for position in range(start, edges[n_groups], LANES):
        ranks = load(work.ranks, position)
        inner = ((ranks + ((1 << shift) - 1 - low)) >> shift) + offsets
        slots = where(ranks <= low, lane_index(), where(ranks >= high, lane_index() + LANES, inner))
        store(work.slots, position - start, slots)
    n_together = min(n_channels, 3) if n_groups == 1 else 0
    if n_together == 3:
        _scatter_three(work, start, edges[1] - start)
    elif n_together == 2:
        _scatter_two(work, start, edges[1] - start)
    for channel in range(n_together, n_channels):
        amounts, begin, end = channel_of(work, edges, n_groups, channel)
        _scatter(work.cells[channel * CELL_STEP :], work.slots[begin - start :], amounts[begin:], end - begin)
    for channel in range(n_channels):
        cells = work.cells[channel * CELL_STEP :]
        store(work.left, channel * LANES, total(_take(cells, 0)))
        store(cells, LANES, 0.0)
        for cell in range(_FIRST_CELL, _FIRST_CELL + n_cells * has_copies, LANES):
            copies = _take(cells, cell + _COPY_STEP) + _take(cells, cell + 2 * _COPY_STEP)
            store(cells, cell, load(cells, cell) + copies + _take(cells, cell + 3 * _COPY_STEP))


@inlined
def _scatter(cells: Array, slots: Array, amounts: Array, count: int) -> None:
    for i in range(0, count - 3, 4):
        cells[slots[i]] += amounts[i]
        cells[slots[i + 1]] += amounts[i + 1]
        cells[slots[i + 2]] += amounts[i + 2]
        cells[slots[i + 3]] += amounts[i + 3]
    for i in range(count & -4, count):
        cells[slots[i]] += amounts[i]


@inlined
def _scatter_two(work: Workspace, start: int, count: int) -> None:
    first, second = work.planes[start:], work.planes[work.step + start :]
    for i in range(count):
        cell = work.cells[work.slots[i] :]
        cell[0] += first[i]
        cell[CELL_STEP] += second[i]


@inlined
def _scatter_three(work: Workspace, start: int, count: int) -> None:
    first = work.planes[start:]
    second = work.planes[work.step + start :]
    third = work.planes[2 * work.step + start :]
    for i in range(count):
        cell = work.cells[work.slots[i] :]
        cell[0] += first[i]
        cell[CELL_STEP] += second[i]
        cell[2 * CELL_STEP] += third[i]


@inlined
def _take(cells: Array, first: int) -> Lanes:
    """Read eight cells, and leave them empty for the next count."""
    contents = load(cells, first)
    store(cells, first, 0.0)
    return contents


@inlined
def _keep_promising(work: Workspace, node: Record, view: int, low: int, high: int, shift: int, n_cells: int) -> None:
    """Add a span for each run of promising cells."""
    search = work.search[0]
    least = max(node.gain - search.tolerance, -1e300)
    gap = 1 + n_cells // GAP_PARTS
    longest = 1 + n_cells // RUN_PARTS
    run_start = -n_cells
    run_end = -n_cells
    for first in range(0, n_cells, LANES):
        promising = bits(load(work.cell_bounds, first) >= least)
        while promising:
            cell = first + lowest_bit(promising)
            promising &= promising - 1
            if cell - run_end > gap or cell - run_start >= longest:
                span = work.spans[search.n_spans]
                span.feature = search.feature
                span.routing = search.routing
                span.turn = search.turn
                span.in_view = view
                span.bound = -math.inf
                span.low = low + ((cell - 1) << shift)
                run_start = cell
                search.n_spans += 1
            span = work.spans[search.n_spans - 1]
            span.bound = max(span.bound, work.cell_bounds[cell])
            span.high = min(low + (cell << shift), high - 1)
            run_end = cell
