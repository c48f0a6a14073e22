"""Carry out a split: move its rows apart and write its node."""

import math

from weald.kernels.grow.thresholds import settle_threshold
from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.gather import store_kept
from weald.kernels.jit.lanes import LANES, bits, count_true, lane_index, load, lowest_bit, store
from weald.kernels.jit.pointers import Record
from weald.kernels.layout import MISSING_LEFT, SUBSET
from weald.kernels.matrix import cell_at
from weald.kernels.split.spans import load_routed
from weald.kernels.split.subsets import rank_by_subset
from weald.kernels.split.views import ranks_beside_cut
from weald.kernels.state import MOST_WAITING, Columns, Job, Sparse, TreeBuffers, Workspace


@kernel
def apply_split(job: Job, work: Workspace, buffers: TreeBuffers, node: Record) -> int:
    """Part the node's rows by its split, and write the split. Returns the position where the right child starts."""
    split = buffers.nodes[node.id]
    cut = node.cut
    _, high, has_missing = load_routed(job, work, node, node.feature, node.routing)
    if node.routing == SUBSET:
        rank_by_subset(job, work, node, node.feature, buffers.subsets[cut:])
        split.threshold = cut
        cut = 0
    elif has_missing and node.routing != MISSING_LEFT and cut + 1 == high:
        split.threshold = math.inf  # "is missing"
    else:
        below, above = _beside_cut(job, work, node)
        defer_threshold(job, work, buffers, node.id, node.feature, below, above, node.threshold)
    middle = _move_rows(work, node.start, node.stop, cut)
    track_positions(job.columns.sparse, work, node.start, node.stop, True)
    split.feature = node.feature
    buffers.routing[node.id] = node.routing
    if node.routing != SUBSET and not has_missing:
        buffers.routing[node.id] = toward_larger_child(node.start, middle, node.stop)
    return middle


@inlined
def toward_larger_child(start: int, middle: int, stop: int) -> int:
    """The routing of a split that met no missing value."""
    return int(middle - start > stop - middle)


@inlined
def _beside_cut(job: Job, work: Workspace, node: Record) -> tuple[int, int]:
    """Find the ranks on either side of the cut or, if the column keeps no distinct values, rows that have them."""
    below, above = ranks_beside_cut(work, node)
    if job.columns.distinct_starts[node.feature] < 0:
        return _row_of(work, node, below), _row_of(work, node, above)
    return int(below), int(above)


@inlined
def defer_threshold(
    job: Job, work: Workspace, buffers: TreeBuffers, node_id: int, feature: int, below: int, above: int, drawn: float
) -> None:
    """Let a split wait for its threshold. Growing needs none, and the values of many are quicker to fetch together."""
    search = work.search[0]
    split = work.waiting[search.n_waiting]
    split.id = node_id
    split.feature = feature
    split.below = below
    split.above = above
    split.drawn = drawn
    search.n_waiting += 1
    if search.n_waiting == MOST_WAITING:
        settle_waiting(job, work, buffers)


@inlined
def _row_of(work: Workspace, node: Record, rank: int) -> int:
    """Find the node's first row that has this rank in view 0."""
    position = node.start - LANES
    matches = 0
    while not matches:
        position += LANES
        matches = bits(load(work.ranks, position) == rank)
    return int(work.rows[position + lowest_bit(matches)])


@kernel
def settle_waiting(job: Job, work: Workspace, buffers: TreeBuffers) -> None:
    """Give each waiting split its threshold."""
    count = work.search[0].n_waiting
    values = work.neighbours
    work.search[0].n_waiting = 0
    for i in range(count):
        split = work.waiting[i]
        values[2 * i] = _look_up(job.columns, split.feature, split.below)
        values[2 * i + 1] = _look_up(job.columns, split.feature, split.above)
    for i in range(count):
        split = work.waiting[i]
        threshold = threshold_between(work, buffers, split.feature, values[2 * i], values[2 * i + 1], split.drawn)
        buffers.nodes[split.id].threshold = threshold


@kernel
def threshold_between(
    work: Workspace, buffers: TreeBuffers, feature: int, below: float, above: float, drawn: float
) -> float:
    """Choose a threshold between two values, and note the column if float32 cannot stand for it."""
    threshold, survives = settle_threshold(below, above, drawn, work.threshold_styles[feature], work.powers_of_ten)
    buffers.is_fine[feature] |= not survives
    return threshold


@inlined
def _look_up(columns: Columns, feature: int, rank_or_row: int) -> float:
    if columns.distinct_starts[feature] >= 0:
        return float(columns.distinct[columns.distinct_starts[feature] + rank_or_row])
    return cell_at(columns.matrix, rank_or_row, feature)


@inlined
def _move_rows(work: Workspace, start: int, stop: int, cut: int) -> int:
    """Partition the rows, stably so that they stay in their groups. Returns where the right child starts."""
    rows = work.rows
    weights = work.planes
    labels = work.labels
    middle = start
    # Whole lanes are written, also past `stop`, so what lies there is put back afterwards.
    rows_beyond = load(rows, stop)
    weights_beyond = load(weights, stop)
    labels_beyond = load(labels, stop)
    for position in range(start, stop, LANES):
        ranks = load(work.ranks, position)
        n_right = position - middle
        own_rows = load(rows, position)
        own_weights = load(weights, position)
        own_labels = load(labels, position)
        store_kept(work.slots, n_right, own_rows, ranks > cut)
        store_kept(work.borrowed, n_right, own_weights, ranks > cut)
        store_kept(work.spare, n_right, own_labels, ranks > cut)
        store_kept(rows, middle, own_rows, ranks <= cut)
        store_kept(weights, middle, own_weights, ranks <= cut)
        store_kept(labels, middle, own_labels, ranks <= cut)
        middle += count_true((ranks <= cut) & (lane_index() < stop - position))
    for i in range(0, stop - middle, LANES):
        store(rows, middle + i, load(work.slots, i))
        store(weights, middle + i, load(work.borrowed, i))
        store(labels, middle + i, load(work.spare, i))
    store(rows, stop, rows_beyond)
    store(weights, stop, weights_beyond)
    store(labels, stop, labels_beyond)
    return middle


@inlined
def track_positions(sparse: Sparse | None, work: Workspace, start: int, stop: int, are_present: bool) -> None:
    """For sparse columns, note the position of each of these rows, or that it has none."""
    if sparse is not None:
        for position in range(start, stop):
            work.position_of[work.rows[position]] = position if are_present else -1
