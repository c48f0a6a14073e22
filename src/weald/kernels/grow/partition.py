"""Carry out a split: move its rows apart and write its node."""

import math

from weald.arrays import Array
from weald.kernels.grow.thresholds import settle_threshold
from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.gather import store_kept
from weald.kernels.jit.lanes import LANES, bits, count_true, lane_index, load, lowest_bit, store
from weald.kernels.jit.pointers import Record
from weald.kernels.layout import MISSING_LEFT, SUBSET
from weald.kernels.matrix import copy_cells
from weald.kernels.split.spans import load_routed
from weald.kernels.split.subsets import rank_by_subset
from weald.kernels.split.views import ranks_beside_cut
from weald.kernels.state import Columns, Job, Sparse, TreeBuffers, Workspace


@kernel
def apply_split(job: Job, work: Workspace, buffers: TreeBuffers, node: Record) -> int:
    """Returns the position where the right child starts."""
    fork, cut = buffers.nodes[node.id], node.cut
    _, high, has_missing = load_routed(job, work, node, node.feature, node.routing)
    if node.routing == SUBSET:
        rank_by_subset(job, work, node, node.feature, buffers.subsets[cut:])
        fork.threshold, cut = cut, 0
    elif has_missing and node.routing != MISSING_LEFT and cut + 1 == high:
        fork.threshold = math.inf  # "is missing"
    else:
        highest_left, lowest_right = ranks_beside_cut(work, node)
        below, above = _value(job.columns, work, node, highest_left), _value(job.columns, work, node, lowest_right)
        style = work.threshold_styles[node.feature]
        fork.threshold, survives = settle_threshold(below, above, node.threshold, style, work.powers_of_ten)
        if not survives:
            buffers.is_fine[node.feature] = 1
    middle = _move(work.rows, work.slots, work.ranks, node.start, node.stop, cut)
    _move(work.planes, work.borrowed, work.ranks, node.start, node.stop, cut)
    if job.has_class_groups:
        _move(work.labels, work.slots, work.ranks, node.start, node.stop, cut)
    track_positions(job.columns.sparse, work, node.start, node.stop, True)
    fork.feature, buffers.routing[node.id] = node.feature, node.routing
    if node.routing != SUBSET and not has_missing:  # those met later follow the larger child
        buffers.routing[node.id] = middle - node.start > node.stop - middle
    return middle


@inlined
def _value(columns: Columns, work: Workspace, node: Record, rank: int) -> float:
    if columns.distinct_starts[node.feature] >= 0:
        return float(columns.distinct[columns.distinct_starts[node.feature] + rank])
    position, matches = node.start - LANES, 0
    while not matches:
        position += LANES
        matches = bits(load(work.ranks, position) == rank)
    row = work.rows[position + lowest_bit(matches)]
    cell = row * columns.matrix.row_step + node.feature * columns.matrix.column_step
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
        middle += count_true(goes_left & (lane_index() < stop - position))
    for i in range(0, stop - middle, LANES):
        store(items, middle + i, load(spare, i))
    store(items, stop, beyond)
    return middle


@inlined
def track_positions(sparse: Sparse | None, work: Workspace, start: int, stop: int, are_present: bool) -> None:
    if sparse is not None:
        for position in range(start, stop):
            work.position_of[work.rows[position]] = position if are_present else -1
