"""The one traversal: many (row, tree) pairs step down together, with no branch on the data.

Each pass takes one step with every pair and asks for its next node, so the waits for memory overlap. A leaf
steps to itself, and pairs that have arrived are dropped every few passes.

Rows are copied into a block that fits the cache, each behind a zero: a leaf, whose feature is -1, compares that
with its own number and so stays put with no test. For a few trees the copy would not pay, and rows of float64
are read where they lie.
"""

import math
from dataclasses import dataclass

import numpy as np

from weald.kernels.compiler import entry, inlined, kernel
from weald.kernels.matrix import FLOAT64, Matrix, copy_cells
from weald.kernels.memory import Array, Bundle, prefetch, viewed
from weald.kernels.sorting import last_at_most
from weald.kernels.state import MISSING_RIGHT, SUBSET

CURSORS = 1024
_PASSES = 4  # between two looks at who has arrived
# What a step has to allow for, each also for those before it: nothing, missing values, rows with no zero in
# front, and subsets. Each is compiled apart.
_PLAIN, _MISSING, _IN_PLACE, _SUBSETS = range(4)
# Cells, where the first row starts in them, the steps to the next row and column, and what to allow for.
Source = tuple[Array, int, int, int, int]


@dataclass(eq=False)
class Forest(Bundle):
    """`weald.model.trees.Trees`, as kernels read it."""

    n_trees: int
    node_starts: Array
    leaf_starts: Array
    nodes: Array
    routing: Array
    subsets: Array
    has_subsets: bool
    n_values: int
    values: Array
    is_listed: bool
    value_starts: Array
    value_classes: Array
    n_columns: int
    used: Array  # the columns that any node tests
    n_used: int


@dataclass(eq=False)
class SparseRows(Bundle):
    starts: Array
    columns: Array
    values: Array


@dataclass(eq=False)
class Walk(Bundle):
    """One thread's scratch."""

    block: Array
    block_rows: int
    at: Array  # per cursor: its node, where its row starts in the block, and its place in `arrived`
    offsets: Array
    pairs: Array
    arrived: Array


@dataclass(eq=False)
class Answers(Bundle):
    """Where the results go: each row's sum of leaf values or, if `wants_leaves`, its node in each tree."""

    wants_leaves: bool
    sums: Array
    leaves: Array
    in_bag: Array  # a bit for each tree and row that must not vote
    bag_step: int  # bytes a tree; 0 if every tree votes


@entry
def walk_dense(forest: Forest, matrix: Matrix, walk: Walk, answers: Answers, start: int, stop: int) -> None:
    for first in range(start, stop, walk.block_rows):
        n_rows = min(walk.block_rows, stop - first)
        if matrix.kind == FLOAT64 and (forest.n_trees < 4 or forest.n_used > 32 * forest.n_trees):
            cells = viewed(matrix.raw, np.float64)[first * matrix.row_step :]
            source = cells, 0, matrix.row_step, matrix.column_step, _IN_PLACE
            _walk_block(forest, walk, answers, first, n_rows, source)
        else:
            care = _MISSING if _load_rows(forest, matrix, walk.block[1:], first, n_rows) else _PLAIN
            _walk_block(forest, walk, answers, first, n_rows, (walk.block, 1, forest.n_columns + 1, 1, care))


@inlined
def _load_rows(forest: Forest, matrix: Matrix, block: Array, first: int, n_rows: int) -> bool:
    """Returns whether any value is missing."""
    step, any_missing = forest.n_columns + 1, False
    if matrix.column_step == 1 and (n_rows == 1 or 2 * forest.n_used > forest.n_columns > 16):
        for row in range(n_rows):
            any_missing |= copy_cells(matrix, (first + row) * matrix.row_step, 1, step - 1, block[row * step :], 1)
    else:
        for i in range(forest.n_used):
            cell = first * matrix.row_step + forest.used[i] * matrix.column_step
            any_missing |= copy_cells(matrix, cell, matrix.row_step, n_rows, block[forest.used[i] :], step)
    return any_missing


@entry
def walk_sparse(forest: Forest, rows: SparseRows, walk: Walk, answers: Answers, start: int, stop: int) -> None:
    for first in range(start, stop, walk.block_rows):
        n_rows = min(walk.block_rows, stop - first)
        _scatter(forest, rows, walk.block[1:], first, n_rows, True)
        _walk_block(forest, walk, answers, first, n_rows, (walk.block, 1, forest.n_columns + 1, 1, _PLAIN))
        _scatter(forest, rows, walk.block[1:], first, n_rows, False)


@kernel
def _scatter(forest: Forest, rows: SparseRows, block: Array, first: int, n_rows: int, fills: bool) -> None:
    for row in range(n_rows):
        cells = block[row * (forest.n_columns + 1) :]
        for index in range(rows.starts[first + row], rows.starts[first + row + 1]):
            cells[rows.columns[index]] = rows.values[index] if fills else 0.0


@kernel
def _walk_block(forest: Forest, walk: Walk, answers: Answers, first: int, n_rows: int, source: Source) -> None:
    """All of the block's rows go down one tree before the next, while that is in the cache."""
    cells, origin, row_step, column_step, care = source
    trees_at_once = max(1, CURSORS // n_rows)
    for first_tree in range(0, forest.n_trees, trees_at_once):
        n_trees = min(trees_at_once, forest.n_trees - first_tree)
        for part in range(0, n_rows, CURSORS):
            size, offsets = min(CURSORS, n_rows - part), (origin + part * row_step, row_step)
            count = _start_cursors(forest, walk, answers, first + part, size, offsets, first_tree, n_trees)
            while count > 0:
                for _ in range(_PASSES):
                    if forest.has_subsets:
                        _advance(forest, walk, count, cells, column_step, _SUBSETS)
                    elif care == _PLAIN:
                        _advance(forest, walk, count, cells, 1, _PLAIN)
                    elif care == _MISSING:
                        _advance(forest, walk, count, cells, 1, _MISSING)
                    else:
                        _advance(forest, walk, count, cells, column_step, _IN_PLACE)
                count = _drop_arrived(forest, walk, count)
            _answer(forest, walk, answers, first + part, size, first_tree, n_trees)


@inlined
def _start_cursors(
    forest: Forest,
    walk: Walk,
    answers: Answers,
    first: int,
    n_rows: int,
    offsets: tuple[int, int],
    first_tree: int,
    n_trees: int,
) -> int:
    count = 0
    for i in range(n_trees):
        root, bag = forest.node_starts[first_tree + i], answers.in_bag[(first_tree + i) * answers.bag_step :]
        for row in range(n_rows):
            walk.at[count], walk.pairs[count] = root, i * n_rows + row
            walk.offsets[count] = offsets[0] + row * offsets[1]
            if answers.bag_step:
                walk.arrived[i * n_rows + row] = -1
                count -= int(bag[(first + row) >> 3]) >> ((first + row) & 7) & 1
            count += 1
    return count


@inlined
def _advance(forest: Forest, walk: Walk, count: int, cells: Array, column_step: int, care: int) -> None:
    for i in range(count):
        index = walk.at[i]
        feature = forest.nodes[index].feature
        value = cells[walk.offsets[i] + (feature if care < _IN_PLACE else max(feature, 0)) * column_step]
        walk.at[i] = index = _step(forest, index, value, care)
        prefetch(forest.nodes, index)


@inlined
def _drop_arrived(forest: Forest, walk: Walk, count: int) -> int:
    kept = 0
    for i in range(count):
        index, offset, pair = walk.at[i], walk.offsets[i], walk.pairs[i]
        walk.arrived[pair] = index
        walk.at[kept], walk.offsets[kept], walk.pairs[kept] = index, offset, pair
        kept += forest.nodes[index].skip != 0
    return kept


@inlined
def _step(forest: Forest, index: int, value: float, care: int) -> int:
    node = forest.nodes[index]
    goes_right = value > node.threshold
    if care != _PLAIN:
        goes_right |= math.isnan(value) & (forest.routing[index] == MISSING_RIGHT)
    if care == _SUBSETS and forest.routing[index] == SUBSET:
        goes_right = not _is_listed(forest.subsets[int(node.threshold) :], value)
    return int(index + node.skip + (goes_right & ((care < _IN_PLACE) | (node.skip != 0))))


@inlined
def next_node(forest: Forest, index: int, value: float) -> int:
    """The node after `index` for a row that has this value in the node's column."""
    return _step(forest, index, value, _SUBSETS)


@inlined
def _is_listed(listing: Array, level: float) -> bool:
    return bool(listing[1 + last_at_most(listing[1:], listing[0], level)] == level)


@inlined
def _answer(
    forest: Forest, walk: Walk, answers: Answers, first: int, n_rows: int, first_tree: int, n_trees: int
) -> None:
    for i in range(n_trees):
        tree, arrived = first_tree + i, walk.arrived[i * n_rows :]
        if answers.wants_leaves:
            for row in range(n_rows):
                answers.leaves[(first + row) * forest.n_trees + tree] = arrived[row] - forest.node_starts[tree]
        else:
            _find_leaves(forest, arrived, n_rows, forest.leaf_starts[tree])
    for i in range(0 if answers.wants_leaves else n_trees):
        _add_values(forest, walk.arrived[i * n_rows :], n_rows, answers.sums[first * forest.n_values :])


@inlined
def _find_leaves(forest: Forest, arrived: Array, n_rows: int, first_leaf: int) -> None:
    for row in range(n_rows):
        if arrived[row] >= 0:
            arrived[row] = leaf = first_leaf + int(forest.nodes[arrived[row]].threshold)
            prefetch(forest.values, forest.value_starts[leaf] if forest.is_listed else leaf * forest.n_values)


@inlined
def _add_values(forest: Forest, leaves: Array, n_rows: int, sums: Array) -> None:
    width = forest.n_values
    for row in range(n_rows):
        leaf = leaves[row]
        if leaf >= 0 and forest.is_listed:
            for index in range(forest.value_starts[leaf], forest.value_starts[leaf + 1]):
                sums[row * width + forest.value_classes[index]] += forest.values[index]
        elif leaf >= 0:
            for i in range(width):
                sums[row * width + i] += forest.values[leaf * width + i]
