"""Carry out a split: move its rows apart and write its node."""

import math

from weald.kernels.compiler import inlined, kernel
from weald.kernels.matrix import copy_cells
from weald.kernels.memory import Record
from weald.kernels.rounding import coarsest_place
from weald.kernels.search import load_routed
from weald.kernels.state import MISSING_LEFT, SUBSET, Columns, Harvest, Job, Sparse, Workspace
from weald.kernels.subsets import rank_by_subset
from weald.kernels.views import HIGHEST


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
        threshold = below / 2 + above / 2 if math.isnan(bud.threshold) else bud.threshold
        node.threshold = threshold if below <= threshold < above else below
        harvest.places[bud.node] = coarsest_place(below, node.threshold, above, work.powers_of_ten)
    middle = _move_rows(work, bud.start, bud.stop, cut)
    track_positions(job.columns.sparse, work, bud.start, bud.stop)
    node.feature, harvest.routing[bud.node] = bud.feature, bud.routing
    if bud.routing != SUBSET and not has_missing:  # those met later follow the larger child
        harvest.routing[bud.node] = middle - bud.start > bud.stop - middle
    return middle


@inlined
def _neighbours(columns: Columns, work: Workspace, bud: Record) -> tuple[float, float]:
    """The highest value that goes left and the lowest that goes right."""
    cut, below, above = bud.cut, -1, HIGHEST << 32
    for position in range(bud.start, bud.stop):
        rank = int(work.ranks[position])
        key = rank << 32 | int(work.rows[position])
        below, above = (
            max(below, key if rank <= cut else -1),
            min(above, key if rank > cut else HIGHEST << 32),
        )
    return _value(columns, work, bud.feature, below), _value(columns, work, bud.feature, above)


@inlined
def _value(columns: Columns, work: Workspace, feature: int, rank_and_row: int) -> float:
    if columns.level_starts[feature] >= 0:
        return float(columns.levels[columns.level_starts[feature] + (rank_and_row >> 32)])
    cell = (rank_and_row & HIGHEST) * columns.matrix.row_step + feature * columns.matrix.column_step
    copy_cells(columns.matrix, cell, 1, 1, work.pair, 1)
    return float(work.pair[0])


@inlined
def _move_rows(work: Workspace, start: int, stop: int, cut: int) -> int:
    """A stable partition without branches, so that rows stay in their groups."""
    middle, n_right = start, 0
    for position in range(start, stop):
        row, weight, goes_left = work.rows[position], work.planes[position], work.ranks[position] <= cut
        work.rows[middle], work.planes[middle] = row, weight
        work.slots[n_right], work.spare_weights[n_right] = row, weight
        middle, n_right = middle + goes_left, n_right + 1 - goes_left
    for i in range(n_right):
        work.rows[middle + i], work.planes[middle + i] = work.slots[i], work.spare_weights[i]
    return middle


@inlined
def track_positions(sparse: Sparse | None, work: Workspace, start: int, stop: int) -> None:
    if sparse is not None:
        for position in range(start, stop):
            work.position_of[work.rows[position]] = position
