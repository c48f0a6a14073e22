"""The one traversal: many (row, tree) pairs step down together, with no branch on the data.

Rows are copied into a block of floats that fits the cache, behind a column of zeros. A leaf "tests" that
column against its own number and so stays where it is; pairs that have arrived are dropped every few steps.
"""

from dataclasses import dataclass

import numpy as np

from weald.kernels.compiler import entry, inlined, kernel
from weald.kernels.matrix import Matrix, copy_cells
from weald.kernels.memory import Array, Bundle
from weald.kernels.state import LEAF, MISSING_RIGHT, SUBSET

CURSORS = 2048
_PLAIN, _MISSING, _SUBSETS = range(3)  # what a step has to allow for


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
    step = forest.n_columns + 1
    for first in range(start, stop, walk.block_rows):
        n_rows = min(walk.block_rows, stop - first)
        _load_rows(forest, matrix, walk.block, first, n_rows)
        any_missing = False
        for row in range(n_rows):
            for i in range(forest.n_used):
                any_missing |= np.isnan(walk.block[row * step + 1 + forest.used[i]])
        _walk_block(forest, walk, answers, first, n_rows, any_missing)


@inlined
def _load_rows(forest: Forest, matrix: Matrix, block: Array, first: int, n_rows: int) -> None:
    step = forest.n_columns + 1
    if matrix.column_step == 1 and 2 * forest.n_used > forest.n_columns:
        for row in range(n_rows):
            copy_cells(matrix, (first + row) * matrix.row_step, 1, forest.n_columns, block[row * step + 1 :], 1)
    else:
        for i in range(forest.n_used):
            cell = first * matrix.row_step + forest.used[i] * matrix.column_step
            copy_cells(matrix, cell, matrix.row_step, n_rows, block[1 + forest.used[i] :], step)


@entry
def walk_sparse(forest: Forest, rows: SparseRows, walk: Walk, answers: Answers, start: int, stop: int) -> None:
    for first in range(start, stop, walk.block_rows):
        n_rows = min(walk.block_rows, stop - first)
        _scatter(forest, rows, walk.block, first, n_rows, True)
        _walk_block(forest, walk, answers, first, n_rows, False)
        _scatter(forest, rows, walk.block, first, n_rows, False)


@kernel
def _scatter(forest: Forest, rows: SparseRows, block: Array, first: int, n_rows: int, fills: bool) -> None:
    for row in range(n_rows):
        cells = block[row * (forest.n_columns + 1) + 1 :]
        for index in range(rows.starts[first + row], rows.starts[first + row + 1]):
            cells[rows.columns[index]] = rows.values[index] if fills else 0.0


@kernel
def _walk_block(forest: Forest, walk: Walk, answers: Answers, first: int, n_rows: int, any_missing: bool) -> None:
    trees_at_once = max(1, CURSORS // n_rows)
    for first_tree in range(0, forest.n_trees, trees_at_once):
        n_trees = min(trees_at_once, forest.n_trees - first_tree)
        count = _start_cursors(forest, walk, answers, first, n_rows, first_tree, n_trees)
        while count > 0:
            if forest.has_subsets:
                count = _advance(forest, walk, count, _SUBSETS)
            elif any_missing:
                count = _advance(forest, walk, count, _MISSING)
            else:
                count = _advance(forest, walk, count, _PLAIN)
        for i in range(n_trees):
            _answer(forest, walk.arrived[i * n_rows :], answers, first, n_rows, first_tree + i)


@inlined
def _start_cursors(
    forest: Forest, walk: Walk, answers: Answers, first: int, n_rows: int, first_tree: int, n_trees: int
) -> int:
    count = 0
    for i in range(n_trees):
        root, bag = forest.node_starts[first_tree + i], answers.in_bag[(first_tree + i) * answers.bag_step :]
        for row in range(n_rows):
            walk.at[count], walk.pairs[count] = root, i * n_rows + row
            walk.offsets[count] = row * (forest.n_columns + 1) + 1
            if answers.bag_step:
                walk.arrived[i * n_rows + row] = -1
                count -= bag[(first + row) >> 3] >> ((first + row) & 7) & 1
            count += 1
    return count


@inlined
def _advance(forest: Forest, walk: Walk, count: int, allows: int) -> int:
    """Take four steps with every cursor, and keep those that have not arrived."""
    kept = 0
    for i in range(count):
        index, offset, pair = int(walk.at[i]), walk.offsets[i], walk.pairs[i]
        for _ in range(4):
            index = step_down(forest, index, walk.block[offset + forest.nodes[index].feature], allows)
        walk.arrived[pair] = index
        walk.at[kept], walk.offsets[kept], walk.pairs[kept] = index, offset, pair
        kept += forest.nodes[index].feature != LEAF
    return kept


@inlined
def step_down(forest: Forest, index: int, value: float, allows: int) -> int:
    """The node after `index` for a row that has this value in the node's column."""
    node = forest.nodes[index]
    goes_right = value > node.threshold
    if allows != _PLAIN:
        goes_right |= np.isnan(value) & (forest.routing[index] == MISSING_RIGHT)
    if allows == _SUBSETS and forest.routing[index] == SUBSET:
        goes_right = not _is_listed(forest.subsets[int(node.threshold) :], value)
    return int(index + node.skip + goes_right)


@inlined
def next_node(forest: Forest, index: int, value: float) -> int:
    """`step_down`, allowing for everything."""
    return step_down(forest, index, value, _SUBSETS)


@inlined
def _is_listed(listing: Array, level: float) -> bool:
    place, size = 1, int(listing[0])
    while size > 1:
        place += (size >> 1) * (listing[place + (size >> 1)] <= level)
        size -= size >> 1
    return bool(listing[place] == level)


@inlined
def _answer(forest: Forest, arrived: Array, answers: Answers, first: int, n_rows: int, tree: int) -> None:
    width, first_leaf = forest.n_values, forest.leaf_starts[tree]
    for row in range(n_rows):
        if answers.wants_leaves:
            answers.leaves[(first + row) * forest.n_trees + tree] = arrived[row] - forest.node_starts[tree]
        elif arrived[row] >= 0:
            leaf, sums = (
                first_leaf + int(forest.nodes[arrived[row]].threshold),
                answers.sums[(first + row) * width :],
            )
            if forest.is_listed:
                for index in range(forest.value_starts[leaf], forest.value_starts[leaf + 1]):
                    sums[forest.value_classes[index]] += forest.values[index]
            else:
                for i in range(width):
                    sums[i] += forest.values[leaf * width + i]
