"""Carry out a split: move its rows apart and write its node."""

import math

from weald.arrays import Array
from weald.kernels.grow.thresholds import settle_threshold
from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.gather import store_kept
from weald.kernels.jit.lanes import (
    LANES,
    bits,
    count_bits,
    counting,
    greater,
    largest,
    lesser,
    load,
    lowest_bit,
    smallest,
    spread,
    store,
    where,
)
from weald.kernels.jit.pointers import Record
from weald.kernels.matrix import copy_cells
from weald.kernels.split.spans import load_routed
from weald.kernels.split.subsets import rank_by_subset
from weald.kernels.split.views import HIGHEST
from weald.kernels.state import MISSING_LEFT, SUBSET, Columns, Harvest, Job, Sparse, Workspace


@kernel
def apply_split(job: Job, work: Workspace, harvest: Harvest, bud: Record) -> int:
    """Returns the position where the right child starts."""
    node, cut = harvest.nodes[bud.node], bud.cut
    _, high, has_missing = load_routed(job, work, bud, bud.feature, bud.routing)
    if bud.routing == SUBSET:
        rank_by_subset(job, work, bud, bud.feature, harvest.subsets[cut:])
        node.threshold, cut = cut, 0
    elif has_missing and bud.routing != MISSING_LEFT and cut + 1 == high:
        node.threshold = math.inf  # "is missing"
    else:
        below, above = _neighbours(job.columns, work, bud)
        style = work.threshold_styles[bud.feature]
        node.threshold, survives = settle_threshold(below, above, bud.threshold, style, work.powers_of_ten)
        if not survives:
            harvest.is_fine[bud.feature] = 1
    middle = _move(work.rows, work.slots, work.ranks, bud.start, bud.stop, cut)
    _move(work.planes, work.planes[work.capacity + LANES :], work.ranks, bud.start, bud.stop, cut)  # no view is in use
    if job.width == 0:
        _move(work.labels, work.slots, work.ranks, bud.start, bud.stop, cut)
    track_positions(job.columns.sparse, work, bud.start, bud.stop)
    node.feature, harvest.routing[bud.node] = bud.feature, bud.routing
    if bud.routing != SUBSET and not has_missing:  # those met later follow the larger child
        harvest.routing[bud.node] = middle - bud.start > bud.stop - middle
    return middle


@inlined
def _neighbours(columns: Columns, work: Workspace, bud: Record) -> tuple[float, float]:
    """The highest value that goes left and the lowest that goes right."""
    cut, stop, below, above = bud.cut, bud.stop, spread(0), spread(HIGHEST)
    for position in range(bud.start, stop, LANES):
        ranks, is_own = load(work.ranks, position), counting() < stop - position
        below = where(is_own & (ranks <= cut), greater(below, ranks), below)
        above = where(is_own & (ranks > cut), lesser(above, ranks), above)
    return _value(columns, work, bud, largest(below)), _value(columns, work, bud, smallest(above))


@inlined
def _value(columns: Columns, work: Workspace, bud: Record, rank: int) -> float:
    if columns.level_starts[bud.feature] >= 0:
        return float(columns.levels[columns.level_starts[bud.feature] + rank])
    position, matches = bud.start - LANES, 0
    while not matches:
        position += LANES
        matches = bits(load(work.ranks, position) == rank)
    row = work.rows[position + lowest_bit(matches)]
    cell = row * columns.matrix.row_step + bud.feature * columns.matrix.column_step
    copy_cells(columns.matrix, cell, 1, 1, work.pair, 1)
    return float(work.pair[0])


@inlined
def _move(items: Array, spare: Array, ranks: Array, start: int, stop: int, cut: int) -> int:
    """A stable partition without branches, so that rows stay in their groups. Returns where the right starts."""
    beyond, middle = load(items, stop), start  # whole lanes are written, also past `stop`
    for position in range(start, stop, LANES):
        lanes, goes_left = load(items, position), load(ranks, position) <= cut
        store_kept(spare, position - middle, lanes, load(ranks, position) > cut)
        store_kept(items, middle, lanes, goes_left)
        middle += count_bits(bits(goes_left & (counting() < stop - position)))
    for i in range(0, stop - middle, LANES):
        store(items, middle + i, load(spare, i))
    store(items, stop, beyond)
    return middle


@inlined
def track_positions(sparse: Sparse | None, work: Workspace, start: int, stop: int) -> None:
    if sparse is not None:
        for position in range(start, stop):
            work.position_of[work.rows[position]] = position
