"""Count some rows of a large node into cells, each of `2 ** shift` ranks. Missing values get the cell after the last.

Each group has `step` cells. A *slot* is a group's cell in one of the histogram's copies.
"""

from typing import TypeAlias

from weald.arrays import Array
from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.gather import store_kept
from weald.kernels.jit.lanes import (
    LANES,
    Lanes,
    broadcast,
    count_true,
    integer_total,
    lane_index,
    load,
    minimum,
    store,
    where,
)
from weald.kernels.jit.scatter import add_at, add_pairs_at
from weald.kernels.packed.state import MOST_BYTE, N_COPIES, Packed, Rows

Grid: TypeAlias = tuple[int, int, int, int]  # the lowest rank, the shift, the number of cells for ranks, and the step

_ROWS_A_COPIED_CELL = 4  # with fewer, merging the copies costs more than they save
_CELLS_A_LANE = 4  # a byte each


@inlined
def _cells_of(ranks: Lanes, grid: Grid) -> Lanes:
    low, shift, n_cells, _ = grid
    return where(ranks < low, n_cells, (ranks - low) >> shift)


@inlined
def count_node(packed: Packed, ranks: Array, n_rows: int, grid: Grid, n_used: int) -> None:
    """Count all rows of the node, of which only the first `n_used` cells get any."""
    if packed.progress[0].n_groups and n_used <= 2 * _CELLS_A_LANE:
        _count_in_registers(packed, ranks, grid, n_used)
        return
    common = _common_cell(ranks, n_rows, grid) if packed.progress[0].n_groups else -1
    if common < 0:
        count_rows(packed, packed.large.whole, ranks, n_rows, grid)
    else:
        _count_all_but(packed, common, ranks, n_rows, grid)


@kernel
def count_rows(packed: Packed, rows: Rows, ranks: Array, n_rows: int, grid: Grid) -> None:
    large = packed.large
    n_groups = packed.progress[0].n_groups
    step = grid[3]
    distance = _distance_of_copies(n_rows, step * max(n_groups, 2))
    copies = (lane_index() & N_COPIES - 1) * distance
    for i in range(0, n_rows, LANES):
        slots = _cells_of(load(ranks, i), grid) + load(rows.groups, i) * step + copies
        store(large.slots, i, slots << int(n_groups == 0))
    if n_groups:
        _add_amounts(large.cells, large.slots, rows.counts, n_rows)
        _merge_copies(large.cells, distance)
    else:
        for i in range(0, n_rows, LANES):
            add_pairs_at(large.pair_cells, large.slots[i:], rows.pairs[2 * i :])
        _merge_copies(large.pair_cells, 2 * distance)


@kernel
def count_distinct_rows(packed: Packed, rows: Rows, ranks: Array, n_rows: int, grid: Grid) -> None:
    """Count each row once, whatever its group and its count."""
    large = packed.large
    distance = _distance_of_copies(n_rows, grid[3])
    copies = (lane_index() & N_COPIES - 1) * distance
    for i in range(0, n_rows, LANES):
        store(large.slots, i, _cells_of(load(ranks, i), grid) + copies)
        store(large.amounts, i, minimum(load(rows.counts, i), 1))
    _add_amounts(large.row_cells, large.slots, large.amounts, n_rows)
    _merge_copies(large.row_cells, distance)


@inlined
def _distance_of_copies(n_rows: int, n_slots: int) -> int:
    """0 if there is to be only one."""
    return n_slots * int(n_rows > _ROWS_A_COPIED_CELL * n_slots)


@inlined
def _add_amounts(cells: Array, slots: Array, amounts: Array, count: int) -> None:
    for i in range(0, count, LANES):
        add_at(cells, slots[i:], amounts[i:])


@inlined
def _merge_copies(cells: Array, distance: int) -> None:
    for i in range(0, distance, LANES):
        first_two = load(cells, i) + _take(cells, i + distance)
        store(cells, i, first_two + (_take(cells, i + 2 * distance) + _take(cells, i + 3 * distance)))


@inlined
def _take(cells: Array, index: int) -> Lanes:
    """Eight cells, which are left empty."""
    amounts = load(cells, index)
    store(cells, index, 0)
    return amounts


@inlined
def _common_cell(ranks: Array, n_rows: int, grid: Grid) -> int:
    """The first row's cell or the last's, if two of eight rows in the middle share it; or -1. It only affects speed."""
    low, shift, n_cells, _ = grid
    middle = _cells_of(load(ranks, (n_rows >> 1) & -LANES), grid)
    first = n_cells if ranks[0] < low else (ranks[0] - low) >> shift
    last = n_cells if ranks[n_rows - 1] < low else (ranks[n_rows - 1] - low) >> shift
    n_first = count_true(middle == first)
    n_last = count_true(middle == last)
    if max(n_first, n_last) < 2:
        return -1
    return int(first if n_first > n_last else last)


@kernel
def _count_all_but(packed: Packed, common: int, ranks: Array, n_rows: int, grid: Grid) -> None:
    """Rows of one cell wait for one another's sums. So skip the common cell's: it has what the others leave."""
    large = packed.large
    n_groups = packed.progress[0].n_groups
    step = grid[3]
    distance = _distance_of_copies(n_rows, step * n_groups)
    copies = (lane_index() & N_COPIES - 1) * distance
    n_kept = 0
    for i in range(0, n_rows, LANES):
        cells = _cells_of(load(ranks, i), grid)
        store_kept(large.slots, n_kept, cells + load(large.whole.groups, i) * step + copies, cells != common)
        n_kept += store_kept(large.amounts, n_kept, load(large.whole.counts, i), cells != common)
    store(large.slots, n_kept, lane_index())
    store(large.amounts, n_kept, 0)
    _add_amounts(large.cells, large.slots, large.amounts, n_kept)
    _merge_copies(large.cells, distance)
    for group in range(n_groups):
        others = broadcast(0)
        for cell in range(0, step, LANES):
            others += load(large.cells, group * step + cell)
        large.cells[group * step + common] = large.group_weights[group] - integer_total(others)


@kernel
def _count_in_registers(packed: Packed, ranks: Array, grid: Grid, n_used: int) -> None:
    """For few cells: group by group, four cells at a time, and so few rows at a time that no byte overflows."""
    large = packed.large
    most_rows = MOST_BYTE // packed.progress[0].most_count * LANES
    for group in range(packed.progress[0].n_groups):
        for first in range(0, n_used, _CELLS_A_LANE):
            start = large.edges[group]
            while start < large.edges[group + 1]:
                n_rows = min(most_rows, large.edges[group + 1] - start)
                counts = _count_in_bytes(ranks[start:], large.whole.counts[start:], n_rows, grid, first)
                _add_bytes(large.cells[group * grid[3] + first :], counts)
                start += n_rows


@inlined
def _count_in_bytes(ranks: Array, counts: Array, n_rows: int, grid: Grid, first: int) -> Lanes:
    """In each lane, a byte for each of the four cells from `first` on."""
    sums = broadcast(0)
    for i in range(0, n_rows, LANES):
        cells = _cells_of(load(ranks, i), grid) - first
        is_own = (cells & -_CELLS_A_LANE == 0) & (lane_index() < n_rows - i)
        sums += where(is_own, load(counts, i) << ((cells & _CELLS_A_LANE - 1) << 3), 0)
    return sums


@inlined
def _add_bytes(cells: Array, sums: Lanes) -> None:
    evens = integer_total(sums & 0xFF00FF)
    odds = integer_total(sums >> 8 & 0xFF00FF)
    cells[0] += evens & 0xFFFF
    cells[1] += odds & 0xFFFF
    cells[2] += evens >> 16
    cells[3] += odds >> 16


@inlined
def clear_cells(packed: Packed, step: int) -> None:
    large = packed.large
    n_groups = packed.progress[0].n_groups
    _clear(large.cells, n_groups * step)
    _clear(large.pair_cells, 0 if n_groups else 4 * step)
    _clear(large.row_cells, step if packed.job.limits.min_samples_leaf > 1 else 0)


@inlined
def _clear(cells: Array, count: int) -> None:
    for i in range(0, count, LANES):
        store(cells, i, 0)
