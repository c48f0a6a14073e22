"""Search one large node: a histogram of each column, and a closer look at the cells that might hold a better cut."""

import math

from weald.arrays import Array
from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.gather import gather, store_kept
from weald.kernels.jit.lanes import (
    LANES,
    Lanes,
    as_floats,
    bits,
    broadcast,
    lane_index,
    load,
    lowest_bit,
    store,
    where,
)
from weald.kernels.jit.pointers import Record, is_raised
from weald.kernels.jit.scatter import store_pairs
from weald.kernels.layout import MISSING_LEFT, MISSING_RIGHT
from weald.kernels.packed.cells import apply_leaf_limits, gains_from, sides_fit, weigh_cells
from weald.kernels.packed.histograms import Grid, clear_cells, count_distinct_rows, count_node, count_rows
from weald.kernels.packed.large_rows import load_ranks, lowest_present, ranks_at, ranks_of_turn
from weald.kernels.packed.random_columns import cut_column_at_random
from weald.kernels.packed.state import BEFORE, CELL_BITS, MOST_SPANS, SUMS_STEP, Packed, Selection
from weald.kernels.split.criteria import offer, offer_cut, would_win
from weald.kernels.split.cuts import GAP_PARTS, RUN_PARTS, coarse_shift
from weald.kernels.split.draws import column_at, draw_order
from weald.kernels.split.views import holds_missing

_MOST_DIRECT_ROWS = 24  # of a span; for so few, adding them up for each cut is quicker than a histogram


@kernel
def search_large_node(packed: Packed, node: Record) -> int:
    """Give the node its best cut, if it has any, and return how many columns it drew.

    As in scikit-learn, constant columns count towards `max_features`, but the search goes on until one varies.
    """
    job = packed.job
    work = packed.work
    order = draw_order(job, node.seed)
    packed.progress[0].n_spans = 0
    n_seen = 0
    any_varies = False
    while n_seen < job.columns.count and (n_seen < job.limits.max_features or not any_varies):
        feature = column_at(job, order, n_seen)
        n_seen += 1
        known = work.constant_on[2 * feature :]
        if known[0] <= node.start and node.stop <= known[1]:
            continue
        if _look_at_column(packed, node, feature, n_seen - 1):
            any_varies = True
        else:
            known[0] = node.start
            known[1] = node.stop
        if node.gain >= node.loss - work.search[0].tolerance or is_raised(job.stop):  # a later column could only tie
            break
    _finish_search(packed.at_random, packed, node)
    return n_seen


@inlined
def _finish_search(at_random: bool | None, packed: Packed, node: Record) -> None:
    if at_random is None:
        _settle_spans(packed, node)


@inlined
def _look_at_column(packed: Packed, node: Record, feature: int, place: int) -> bool:
    """Returns whether the column varies in the node."""
    low, high = load_ranks(packed, node, feature, place)
    if low == high or packed.job.columns.is_unordered[feature]:
        return low < high
    search = packed.work.search[0]
    search.feature = feature
    search.routing = MISSING_RIGHT
    search.turn = (place + 1) << 32
    _search_ranks(packed.at_random, packed, node, ranks_at(packed, node, place), low, high)
    return True


@inlined
def _search_ranks(at_random: bool | None, packed: Packed, node: Record, ranks: Array, low: int, high: int) -> None:
    if at_random is None:
        _search_histogram(packed, node, ranks, low, high)
    else:
        cut_column_at_random(packed, node, ranks, low, high)


@inlined
def _search_histogram(packed: Packed, node: Record, ranks: Array, low: int, high: int) -> None:
    """One histogram serves for missing values on the right and on the left."""
    search = packed.work.search[0]
    n_rows = node.stop - node.start
    has_missing = holds_missing(packed.job, search.feature, low)
    if has_missing:
        low = lowest_present(ranks, n_rows)
    grid = _grid_for(packed, n_rows, low, high, int(has_missing))
    count_node(packed, ranks, n_rows, grid, grid[2] + int(has_missing))
    if packed.job.limits.min_samples_leaf > 1:
        count_distinct_rows(packed, packed.large.whole, ranks, n_rows, grid)
    _start_from_nothing(packed)
    _search_cells(packed, node, grid, high, 0)
    if has_missing and low < high:
        search.routing = MISSING_LEFT
        search.turn += 1
        _start_from_missing(packed, grid)
        _search_cells(packed, node, grid, high, 0)
    clear_cells(packed, grid[3])
    if packed.progress[0].n_spans > packed.large.most_outer_spans:
        _settle_spans(packed, node)


@inlined
def _grid_for(packed: Packed, n_rows: int, low: int, high: int, n_more_cells: int) -> Grid:
    shift = coarse_shift(n_rows, high - low + 1, max(packed.progress[0].n_groups, 2), 1 << CELL_BITS)
    n_cells = ((high - low) >> shift) + 1
    return low, shift, n_cells, (n_cells + n_more_cells + LANES - 1) & -LANES


@inlined
def _start_from_nothing(packed: Packed) -> None:
    large = packed.large
    large.gains[BEFORE] = 0.0
    large.left_weights[BEFORE] = 0
    large.left_excesses[BEFORE] = 0.0
    large.left_rows[BEFORE] = 0
    for group in range(packed.progress[0].n_groups):
        large.left_groups[group * SUMS_STEP + BEFORE] = 0


@inlined
def _start_from_missing(packed: Packed, grid: Grid) -> None:
    """After a scan that left the missing values on the right, prepare one that has them on the left from the start."""
    large = packed.large
    last = BEFORE + grid[2]
    large.gains[BEFORE] = large.gains[last]
    large.left_weights[BEFORE] = large.left_weights[last + 1] - large.left_weights[last]
    large.left_excesses[BEFORE] = large.left_excesses[last + 1] - large.left_excesses[last]
    large.left_rows[BEFORE] = large.row_cells[grid[2]]
    for group in range(packed.progress[0].n_groups):
        large.left_groups[group * SUMS_STEP + BEFORE] = large.cells[group * grid[3] + grid[2]]


@kernel
def _search_cells(packed: Packed, node: Record, grid: Grid, high: int, depth: int) -> None:
    """Offer the best cut at a cell's end. Cells that might hold a better one become spans."""
    low, shift, _, step = grid
    tolerance = packed.work.search[0].tolerance
    gain = weigh_cells(packed, node, step, shift > 0)
    gains = packed.large.gains[LANES:]
    if packed.progress[0].least_weight > 1:
        gain = apply_leaf_limits(packed, node, step)
        gains = packed.large.allowed_gains
    if gain > -math.inf and gain >= node.gain - tolerance:
        cell = _first_at_least(gains, gain - tolerance)
        offer_cut(packed.work, node, gain, min(low + ((cell + 1) << shift) - 1, high))
    if shift:
        _keep_promising(packed, node, grid, high, depth)


@inlined
def _first_at_least(gains: Array, least: float) -> int:
    first = 0
    while not bits(load(gains, first) >= least):
        first += LANES
    return first + lowest_bit(bits(load(gains, first) >= least))


@inlined
def _keep_promising(packed: Packed, node: Record, grid: Grid, high: int, depth: int) -> None:
    """Add a span for each run of promising cells."""
    large = packed.large
    low, shift, n_cells, _ = grid
    least = max(node.gain - packed.work.search[0].tolerance, -1e300)
    run_start = run_end = -n_cells - 1
    for first in range(0, n_cells, LANES):
        promising = bits((load(large.bounds, first) >= least) & (lane_index() < n_cells - first))
        while promising:
            cell = first + lowest_bit(promising)
            promising &= promising - 1
            if cell - run_end > 1 + n_cells // GAP_PARTS or cell - run_start > n_cells // RUN_PARTS:
                _open_span(packed, cell, low + (cell << shift), depth)
                run_start = cell
            span = large.spans[packed.progress[0].n_spans - 1]
            span.bound = max(span.bound, large.bounds[cell])
            span.high = min(low + ((cell + 1) << shift) - 1, high)
            run_end = cell


@inlined
def _open_span(packed: Packed, cell: int, low: int, depth: int) -> None:
    large = packed.large
    progress = packed.progress[0]
    search = packed.work.search[0]
    span = large.spans[progress.n_spans]
    span.bound = -math.inf
    span.low = low
    span.feature = search.feature
    span.routing = search.routing
    span.turn = search.turn
    span.depth = depth
    span.gain = large.gains[BEFORE + cell]
    span.excess = large.left_excesses[BEFORE + cell]
    span.weight = large.left_weights[BEFORE + cell]
    span.n_rows = large.left_rows[BEFORE + cell]
    for group in range(progress.n_groups):
        _groups_before(packed, progress.n_spans)[group] = large.left_groups[group * SUMS_STEP + BEFORE + cell]
    progress.n_spans += 1


@inlined
def _groups_before(packed: Packed, span: int) -> Array:
    return packed.large.span_groups[span * packed.progress[0].n_groups :]


@kernel
def _settle_spans(packed: Packed, node: Record) -> None:
    """Search them depth first and, among equally deep ones, the most promising first."""
    large = packed.large
    progress = packed.progress[0]
    n_outer = 0
    while progress.n_spans and not is_raised(packed.job.stop):
        first, best = _deepest_spans(packed)
        if large.spans[best].bound < node.gain - packed.work.search[0].tolerance:
            progress.n_spans = first
            continue
        span = _take_span(packed, best)
        if not would_win(packed.work, node, span.bound, span.turn, span.low):
            continue
        if span.depth:
            n_rows = _select(packed, node, large.outer.ranks, n_outer, span, large.inner)
        else:
            ranks = ranks_of_turn(packed, node, span.feature, span.turn)
            n_rows = n_outer = _select(packed, node, ranks, node.stop - node.start, span, large.outer)
        _search_span(packed, node, span, large.inner if span.depth else large.outer, n_rows)


@inlined
def _deepest_spans(packed: Packed) -> tuple[int, int]:
    """The first of them, and the one with the highest bound."""
    spans = packed.large.spans
    first = best = packed.progress[0].n_spans - 1
    while first and spans[first - 1].depth == spans[best].depth:
        first -= 1
        best = first if spans[first].bound >= spans[best].bound else best
    return first, best


@inlined
def _take_span(packed: Packed, index: int) -> Record:
    """Start the sums from what is left of it, and give its place to the last one. Returns a copy."""
    large = packed.large
    progress = packed.progress[0]
    search = packed.work.search[0]
    progress.n_spans -= 1
    large.spans[MOST_SPANS] = large.spans[index]
    large.spans[index] = large.spans[progress.n_spans]
    span = large.spans[MOST_SPANS]
    search.feature = span.feature
    search.routing = span.routing
    search.turn = span.turn
    large.gains[BEFORE] = span.gain
    large.left_excesses[BEFORE] = span.excess
    large.left_weights[BEFORE] = span.weight
    large.left_rows[BEFORE] = span.n_rows
    for group in range(progress.n_groups):
        large.left_groups[group * SUMS_STEP + BEFORE] = _groups_before(packed, index)[group]
        _groups_before(packed, index)[group] = _groups_before(packed, progress.n_spans)[group]
    return span


@kernel
def _select(packed: Packed, node: Record, ranks: Array, n_rows: int, span: Record, selection: Selection) -> int:
    """Keep those of the node's rows, or of the outer span's, that are in the span. Returns how many."""
    low = span.low
    high = span.high
    is_inner = span.depth > 0
    n_kept = 0
    for i in range(0, n_rows, LANES):
        some = load(ranks, i)
        places = load(packed.large.outer.places, i) if is_inner else lane_index() + i
        is_inside = (some >= low) & (some <= high) & (lane_index() < n_rows - i)
        store_kept(selection.ranks, n_kept, some, is_inside)
        n_kept += store_kept(selection.places, n_kept, places, is_inside)
    store(selection.ranks, n_kept, low)
    store(selection.places, n_kept, node.stop - node.start)  # the node's own padding
    return n_kept


@inlined
def _search_span(packed: Packed, node: Record, span: Record, selection: Selection, n_rows: int) -> None:
    part = packed.large.part
    _copy_selected(packed, selection.places, n_rows)
    if n_rows <= _MOST_DIRECT_ROWS:
        _search_directly(packed, node, selection.ranks, n_rows)
        return
    grid = _grid_for(packed, n_rows, span.low, span.high, 0)
    count_rows(packed, part, selection.ranks, n_rows, grid)
    if packed.job.limits.min_samples_leaf > 1:
        count_distinct_rows(packed, part, selection.ranks, n_rows, grid)
    _search_cells(packed, node, grid, span.high, span.depth + 1)
    clear_cells(packed, grid[3])


@inlined
def _copy_selected(packed: Packed, places: Array, n_rows: int) -> None:
    whole = packed.large.whole
    part = packed.large.part
    for i in range(0, n_rows, LANES):
        counts = gather(whole.counts, places[i:], 1)
        store(part.counts, i, counts)
        store(part.groups, i, gather(whole.groups, places[i:], 1))
        if not packed.progress[0].n_groups:
            store_pairs(part.pairs, 2 * i, gather(whole.pairs, places[i:], 2), as_floats(counts))


@kernel
def _search_directly(packed: Packed, node: Record, ranks: Array, n_rows: int) -> None:
    """For eight rows' ranks at a time, add up the rows that are not above each."""
    large = packed.large
    for first in range(0, n_rows, LANES):
        cuts = load(ranks, first)
        left_weight = broadcast(large.left_weights[BEFORE])
        left_rows = broadcast(large.left_rows[BEFORE])
        for i in range(n_rows):
            left_weight += where(cuts >= ranks[i], broadcast(large.part.counts[i]), 0)
            left_rows += where(cuts >= ranks[i], broadcast(1), 0)
        squares = _squares_up_to(packed, ranks, n_rows, cuts, as_floats(left_weight))
        left_fits, right_fits = sides_fit(packed, node, left_weight, left_rows)
        is_cut = left_fits & right_fits & (lane_index() < n_rows - first)
        offer(
            packed.work, node, where(is_cut, gains_from(squares, as_floats(left_weight), node.weight), -math.inf), cuts
        )


@inlined
def _squares_up_to(packed: Packed, ranks: Array, n_rows: int, cuts: Lanes, left_weight: Lanes) -> Lanes:
    large = packed.large
    n_groups = packed.progress[0].n_groups
    if n_groups == 0:
        excess = broadcast(large.left_excesses[BEFORE])
        for i in range(n_rows):
            excess += where(cuts >= ranks[i], large.part.pairs[2 * i], 0.0)
        return excess * excess
    squares = broadcast(0.0)
    for group in range(int(n_groups == 2), n_groups):  # of two, what one has beyond its share the other lacks
        left = broadcast(large.left_groups[group * SUMS_STEP + BEFORE])
        for i in range(n_rows):
            left += where(cuts >= ranks[i], broadcast(large.part.counts[i] * int(large.part.groups[i] == group)), 0)
        excess = as_floats(left) - left_weight * large.shares[group]
        squares += excess * excess
    return squares * (2.0 if n_groups == 2 else 1.0)
