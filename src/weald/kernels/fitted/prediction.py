"""Send rows down all trees, a block of rows at a time, and add up what their leaves say."""

from dataclasses import dataclass

from weald.arrays import Array
from weald.kernels.fitted.sweep import SWEPT_ROWS, SweptBlock, SweptTrees, fill_block, sweep
from weald.kernels.fitted.traversal import (
    NODES_IN_REACH,
    Cursors,
    MatrixView,
    ShallowTrees,
    add_values,
    descend,
    descend_shallow,
    start_cursors,
)
from weald.kernels.jit.decorators import entry, inlined, kernel
from weald.kernels.jit.gather import gather
from weald.kernels.jit.lanes import LANES, load, store
from weald.kernels.jit.pointers import Bundle, either
from weald.kernels.layout import ForestArrays

MOST_ROWS = 2**14  # of a block
_SHALLOW_ROWS = 128  # of a block for shallow trees
_ENOUGH_CURSORS = 1024  # with fewer rows than this, several trees go at once
# The columns that a sparse block lacks share a slot of zeros, and those that no split tests another.
ABSENT = 0
UNTESTED = _ENOUGH_CURSORS
FIRST_SLOT = 2 * _ENOUGH_CURSORS


@dataclass(eq=False)
class SparseRows(Bundle):
    """A block of them is spread out in `block`: a slot for each column that it has, with a cell for each row."""

    starts: Array
    columns: Array
    values: Array
    block: MatrixView
    capacity: int  # its cells past FIRST_SLOT, which hold at least any one row
    n_tested: int  # columns
    slots: Array  # those of the block: where each column's cells start
    holders: Array  # the columns that have a slot of their own


@dataclass(eq=False)
class Answers(Bundle):
    """Where the results go: each row's sum of leaf values or, if `wants_leaves`, its node in each tree."""

    wants_leaves: bool
    sums: Array
    leaves: Array
    in_bag: Array  # a bit for each tree and row that must not vote
    bag_step: int  # bytes a tree; 0 if every tree votes


@entry
def walk_dense(
    forest: ForestArrays, rows: MatrixView, cursors: Cursors, answers: Answers, start: int, stop: int, step: int
) -> None:
    """Answer for the rows from `start` to `stop`, in blocks of `step`."""
    for first in range(start, stop, step):
        _walk_block(forest, rows, cursors, answers, first, min(step, stop - first), first - rows.first_row)


@entry
def walk_shallow(
    forest: ForestArrays,
    shallow: ShallowTrees,
    rows: MatrixView,
    cursors: Cursors,
    answers: Answers,
    start: int,
    stop: int,
) -> None:
    for first in range(start, stop, _SHALLOW_ROWS):
        n_rows = min(_SHALLOW_ROWS, stop - first)
        for tree in range(forest.n_trees):
            descend_shallow(forest, shallow, rows, tree, first, n_rows, cursors.leaves)
            _answer(forest, answers, tree, first, n_rows, cursors.leaves)


@entry
def walk_swept(
    forest: ForestArrays,
    trees: SweptTrees,
    rows: MatrixView,
    block: SweptBlock,
    answers: Answers,
    start: int,
    stop: int,
) -> None:
    for first in range(start, stop, SWEPT_ROWS):
        n_rows = min(SWEPT_ROWS, stop - first)
        cells = rows.cells[first * rows.row_step :]
        has_missing = fill_block(block, cells, rows.row_step, rows.column_step, n_rows, forest.n_columns)
        for tree in range(forest.n_trees):
            sweep(trees, tree, block, has_missing)
            if trees.has_one_value and n_rows == SWEPT_ROWS and not answers.wants_leaves:
                _add_in_lanes(trees.node_values, block.reached, answers.sums[first:])
            else:
                _answer(forest, answers, tree, first, n_rows, block.reached)


@inlined
def _add_in_lanes(node_values: Array, leaves: Array, sums: Array) -> None:
    for i in range(0, SWEPT_ROWS, LANES):
        store(sums, i, load(sums, i) + gather(node_values, leaves[i:], 1))


@entry
def walk_sparse(
    forest: ForestArrays, rows: SparseRows, cursors: Cursors, answers: Answers, first: int, stop: int
) -> None:
    """Answer for sparse rows, a block at a time.

    It leaves `rows` as it found them: no column has a slot of its own, and those cells are zero.
    """
    while first < stop:
        n_rows = _rows_that_fit(rows, first, min(stop - first, _ENOUGH_CURSORS))
        n_holders = _spread(rows, first, n_rows)
        _walk_block(forest, rows.block, cursors, answers, first, n_rows, 0)
        for cell in range(FIRST_SLOT, FIRST_SLOT + n_holders * n_rows, LANES):
            store(rows.block.cells, cell, 0.0)
        for i in range(n_holders):
            rows.slots[rows.holders[i]] = ABSENT
        first += n_rows


@inlined
def _rows_that_fit(rows: SparseRows, first: int, most: int) -> int:
    for count in range(2, most + 1):
        if count * min(rows.starts[first + count] - rows.starts[first], rows.n_tested) > rows.capacity:
            return count - 1
    return most


@inlined
def _spread(rows: SparseRows, first: int, n_rows: int) -> int:
    """Copy a block's entries into slots. Returns how many columns got one."""
    n_holders = 0
    for row in range(n_rows):
        for index in range(rows.starts[first + row], rows.starts[first + row + 1]):
            rows.holders[n_holders] = column = rows.columns[index]
            is_new = rows.slots[column] == ABSENT
            rows.slots[column] = slot = either(is_new, FIRST_SLOT + n_holders * n_rows, rows.slots[column])
            rows.block.cells[slot + row] = rows.values[index]
            n_holders += is_new
    return n_holders


@kernel
def _walk_block(
    forest: ForestArrays, rows: MatrixView, cursors: Cursors, answers: Answers, first: int, n_rows: int, place: int
) -> None:
    """Take all of a block's rows down one tree before the next, while that is in the cache.

    The block is the rows from `first` on, which stand in `rows` from `place` on.
    """
    trees_at_once = max(1, _ENOUGH_CURSORS // n_rows) if forest.node_starts[forest.n_trees] <= NODES_IN_REACH else 1
    for first_tree in range(0, forest.n_trees, trees_at_once):
        n_trees = min(trees_at_once, forest.n_trees - first_tree)
        base = forest.node_starts[first_tree]
        count = 0
        for i in range(n_trees):
            start_cursors(rows, cursors, count, n_rows, forest.node_starts[first_tree + i] - base, place, i * n_rows)
            count = _leave_out_bag(cursors, answers, first_tree + i, first, count, n_rows)
        descend(forest, rows, cursors, count, base, forest.node_starts[first_tree + n_trees])
        for i in range(n_trees):
            _answer(forest, answers, first_tree + i, first, n_rows, cursors.leaves[i * n_rows :])


@inlined
def _leave_out_bag(cursors: Cursors, answers: Answers, tree: int, first: int, start: int, n_rows: int) -> int:
    """Of the `n_rows` cursors from `start` on, drop those whose row the tree drew. Returns where the rest stop."""
    if not answers.bag_step:
        return start + n_rows
    bag = answers.in_bag[tree * answers.bag_step :]
    kept = start
    for row in range(n_rows):
        cursors.leaves[cursors.numbers[start + row]] = -1
        cursors.offsets[kept] = cursors.offsets[start + row]
        cursors.numbers[kept] = cursors.numbers[start + row]
        kept += 1 - (int(bag[(first + row) >> 3]) >> ((first + row) & 7) & 1)
    return kept


@inlined
def _answer(forest: ForestArrays, answers: Answers, tree: int, first: int, n_rows: int, leaves: Array) -> None:
    if answers.wants_leaves:
        out = answers.leaves[first * forest.n_trees + tree :]
        root = forest.node_starts[tree]
        for row in range(n_rows):
            out[row * forest.n_trees] = leaves[row] - root
        return
    sums = answers.sums[first * forest.n_values :]
    first_record = forest.leaf_starts[tree]
    if forest.n_values == 1 and not forest.has_sparse_values:  # the usual widths are compiled apart
        _add_up(forest, first_record, leaves, n_rows, sums, 1)
    elif forest.n_values == 2 and not forest.has_sparse_values:
        _add_up(forest, first_record, leaves, n_rows, sums, 2)
    else:
        _add_up(forest, first_record, leaves, n_rows, sums, forest.n_values)


@inlined
def _add_up(forest: ForestArrays, first_record: int, leaves: Array, n_rows: int, sums: Array, width: int) -> None:
    for row in range(n_rows):
        if leaves[row] >= 0:
            add_values(forest, first_record + int(forest.nodes[leaves[row]].threshold), sums[row * width :], width)
