"""Send rows down trees, in blocks and on threads."""

import threading
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from weald.arrays import Array
from weald.data.encoding import is_sparse
from weald.kernels.fitted.prediction import (
    ABSENT,
    FIRST_SLOT,
    MOST_ROWS,
    UNTESTED,
    Answers,
    SparseRows,
    walk_dense,
    walk_shallow,
    walk_sparse,
    walk_swept,
)
from weald.kernels.fitted.sweep import SWEPT_ROWS, SWEPT_SPLIT, SweptBlock, SweptTrees
from weald.kernels.fitted.traversal import (
    CELLS_IN_REACH,
    NODES_IN_REACH,
    WIDEST_WINDOW,
    Cursors,
    MatrixView,
    ShallowTrees,
)
from weald.kernels.jit.decorators import prepared
from weald.kernels.jit.lanes import LANES
from weald.kernels.jit.pointers import aligned_zeros
from weald.kernels.layout import LEAF
from weald.kernels.matrix import flattened
from weald.kernels.state import NO_FLOATS
from weald.model.trees import Trees, splits_and_leaves
from weald.threads import share_out

_BLOCK_BYTES = 2**19  # which leaves room in a second-level cache for a tree
_NODES_A_ROW = 4  # a larger tree gets a larger block, or fetching it would take longer than walking it
_ONE_TREE_ROWS = 1024  # a lone tree reads each row once, so its block need only keep the cursors in the cache
_CELLS_A_PIECE = 2**24  # of a matrix that is out of reach as a whole
_PAIRS_A_CALL = 2**22  # of rows and trees: well under a second, so that Ctrl-C is heard
_STEPS_A_THREAD = 2**16  # fewer take less time than handing them over
_FEW_CELLS = 2**14  # copying more takes longer than describing them where they lie
_SHALLOW_DEPTH = 8  # with deeper trees, or more columns, cursors are quicker than stepping all rows alike
_SHALLOW_COLUMNS = 100
_NODES_A_LOOKUP = 2**20  # indexing copies its indexes, so a large forest's are taken in pieces
_SWEPT_NODES = 192  # of a tree; asking more splits takes longer than stepping down
_SWEPT_COLUMNS = 256  # a block of more would leave the second-level cache
_COLUMNS_A_TREE = 4  # with more, copying a row into the block takes longer than its sweeps
_PAIRS_A_NODE = 16  # of rows and trees; fewer do not repay laying shallow or small trees out
_NO_BAG = np.zeros(1, np.uint8)
_NO_LEAVES = np.empty(0, np.int64)
_this_thread = threading.local()


class Predictor:
    """Trees made ready for the traversal kernels. Safe to share between threads."""

    def __init__(self, trees: Trees) -> None:
        self._trees = trees
        self.forest = trees.for_kernels
        self._steps_a_row = self.forest.n_trees * self.forest.usual_size.bit_length()
        self.rows_worth_threads = 2 * _STEPS_A_THREAD // self._steps_a_row
        self._widths = {"cells": self.forest.n_columns, "sums": self.forest.n_values}
        self._few_rows = max(1, min(_FEW_CELLS // max(self._widths.values()), 16 * self.rows_worth_threads))
        self._own = threading.local()

    def sums(self, matrix: Any, n_threads: int = 1, in_bag: Array | None = None) -> Array:
        """Each row's leaf values, added in the order of the trees. `in_bag` has bits for trees to leave out."""
        if in_bag is None and type(matrix) is np.ndarray and matrix.shape[1:] == (self.forest.n_columns,):
            n_rows = len(matrix)
            if 0 < n_rows <= self._few_rows and (n_threads == 1 or n_rows < self.rows_worth_threads):
                cells, sums, walk = getattr(self._own, "few_rows", None) or self._prepare_few_rows()
                cells[:n_rows] = matrix
                sums = sums[:n_rows]
                sums.fill(0)
                walk(0, n_rows, n_rows)
                return sums.copy()
        sums = np.zeros((matrix.shape[0], self.forest.n_values))
        bag = _NO_BAG if in_bag is None else in_bag.ravel()
        bag_step = 0 if in_bag is None else in_bag.shape[1]
        self._walk(matrix, Answers(False, sums.ravel(), _NO_LEAVES, bag, bag_step), n_threads)
        return sums

    def _prepare_few_rows(self) -> tuple[Array, Array, Callable[[int, int, int], None]]:
        """Set up this thread's arrays for a few rows: copying those is quicker than describing new ones to a kernel."""
        cells, sums = (_scratch(name, self._few_rows, width) for name, width in self._widths.items())
        answers = Answers(False, sums.ravel(), _NO_LEAVES, _NO_BAG, 0)
        walk = prepared(walk_dense, self.forest, MatrixView(*flattened(cells)), _cursors(), answers, n_integers=3)
        self._own.few_rows = cells, sums, walk
        return cells, sums, walk

    def leaves(self, matrix: Any, n_threads: int = 1) -> Array:
        """Rows by trees: the node that the row ends in."""
        leaves = np.empty((matrix.shape[0], self.forest.n_trees), np.int64)
        self._walk(matrix, Answers(True, NO_FLOATS, leaves.ravel(), _NO_BAG, 0), n_threads)
        return leaves

    def _walk(self, matrix: Any, answers: Answers, n_threads: int) -> None:
        n_rows = matrix.shape[0]
        n_pairs = matrix.shape[0] * self.forest.n_trees
        if matrix.ndim != 2 or matrix.shape[1] != self.forest.n_columns:
            raise ValueError(f"X has shape {matrix.shape}, but the trees have {self.forest.n_columns} features")
        n_steps = n_rows * self._steps_a_row + getattr(matrix, "nnz", 0)
        n_threads = max(1, min(n_threads, n_steps // _STEPS_A_THREAD))
        n_calls = n_threads * (1 + n_pairs // (_PAIRS_A_CALL * n_threads))
        step = max(1, -(-n_rows // n_calls))
        walk = (self._sparse_walk if is_sparse(matrix) else self._dense_walk)(matrix, answers, step)
        share_out(lambda start: walk(start, min(start + step, n_rows)), range(0, n_rows, step), n_threads)

    def _dense_walk(self, matrix: Array, answers: Answers, n_rows: int) -> Callable[[int, int], None]:
        """A function that takes up to `n_rows` rows, from a start to a stop, on any thread."""
        forest = self.forest
        n_columns = self.forest.n_columns
        in_cache = _BLOCK_BYTES // (matrix.itemsize * n_columns) if forest.n_trees > 1 else _ONE_TREE_ROWS
        step = _even_step(n_rows, max(in_cache, forest.usual_size // _NODES_A_ROW))
        if matrix.size <= CELLS_IN_REACH:
            rows = MatrixView(*flattened(matrix))
            if not answers.bag_step and self._suits_sweeping(len(matrix)):
                swept = self._swept
                return lambda start, stop: walk_swept(forest, swept, rows, _block(n_columns), answers, start, stop)
            if not answers.bag_step and (shallow := self._shallow(len(matrix), rows.column_step)):
                return lambda start, stop: walk_shallow(forest, shallow, rows, _cursors(), answers, start, stop)
            return lambda start, stop: walk_dense(forest, rows, _cursors(), answers, start, stop, step)

        def walk_in_pieces(start: int, stop: int) -> None:
            size = max(1, _CELLS_A_PIECE // n_columns)
            for first in range(start, stop, size):
                last = min(first + size, stop)
                piece = MatrixView(*flattened(matrix[first:last]), first)
                walk_dense(forest, piece, _cursors(), answers, first, last, step)

        return walk_in_pieces

    def _suits_sweeping(self, n_rows: int) -> bool:
        trees = self._trees
        size = self.forest.usual_size
        is_narrow = trees.n_features <= min(_SWEPT_COLUMNS, _COLUMNS_A_TREE * len(trees))
        are_small = size <= _SWEPT_NODES and len(trees.nodes) <= NODES_IN_REACH
        return is_narrow and are_small and n_rows >= _PAIRS_A_NODE * size and not len(trees.subset_splits)

    @cached_property
    def _swept(self) -> SweptTrees:
        trees = self._trees
        places, _ = splits_and_leaves(trees.nodes["feature"])
        lefts = np.arange(len(trees.nodes)) + trees.nodes["skip"]
        first_leaves = lefts
        while not np.array_equal(further := first_leaves[first_leaves], first_leaves):
            first_leaves = further
        splits = np.empty(len(places), SWEPT_SPLIT)
        splits["threshold"] = trees.nodes["threshold"][places]
        splits["column"] = trees.nodes["feature"][places]
        splits["routing"] = trees.routing[places]
        splits["first_leaf"] = first_leaves[places]
        splits["first_right_leaf"] = first_leaves[lefts[places] + 1]
        has_one_value = trees.n_values == 1 and not trees.has_sparse_values
        values = trees.values[trees.records()] if has_one_value else NO_FLOATS
        roots = trees.node_starts[:-1]
        return SweptTrees(splits, places.searchsorted(trees.node_starts), first_leaves[roots], has_one_value, values)

    def _shallow(self, n_rows: int, column_step: int) -> ShallowTrees | None:
        """The trees in that layout, if it suits them and so many rows."""
        trees = self._trees
        size = self.forest.usual_size
        if len(trees) == 1 or size >= 2 << _SHALLOW_DEPTH or n_rows < _PAIRS_A_NODE * size:
            return None
        if trees.missing_in or trees.n_features > _SHALLOW_COLUMNS:  # cursors hide such stalls better
            return None
        depths = np.maximum.reduceat(trees.locate_nodes().depths, trees.node_starts[:-1])
        if depths.max() > _SHALLOW_DEPTH:
            return None
        skips = trees.nodes["skip"]
        cells = np.maximum(trees.nodes["feature"], 0) * np.int32(column_step)
        thresholds = np.where(skips > 0, trees.nodes["threshold"], np.inf)
        thresholds[trees.subset_splits] = np.nan
        return ShallowTrees(depths, np.arange(len(skips)) + skips, cells, thresholds)

    def _sparse_walk(self, matrix: Any, answers: Answers, n_rows: int) -> Callable[[int, int], None]:
        matrix = matrix.tocsr()
        n_tested = len(self._tested)
        starts = np.ascontiguousarray(matrix.indptr, np.int64)
        columns = np.ascontiguousarray(matrix.indices, np.int32)
        values = np.ascontiguousarray(matrix.data, np.float64)
        width = min(n_tested, matrix.nnz)
        capacity = max(width, min(_BLOCK_BYTES // 8, n_rows * width))

        def walk(start: int, stop: int) -> None:
            slots = self._slots()
            block = MatrixView(np.zeros(FIRST_SLOT + capacity + LANES), 1, 1, slots=slots)
            rows = SparseRows(starts, columns, values, block, capacity, n_tested, slots, np.empty(width + 1, np.int32))
            walk_sparse(self.forest, rows, _cursors(), answers, start, stop)

        return walk

    @cached_property
    def _tested(self) -> Array:
        """The columns that some split tests."""
        features = self.forest.nodes["feature"]
        is_tested = np.zeros(self.forest.n_columns + 1, bool)
        for start in range(0, len(features), _NODES_A_LOOKUP):
            is_tested[features[start : start + _NODES_A_LOOKUP]] = True
        return np.flatnonzero(is_tested[:LEAF])

    def _slots(self) -> Array:
        """This thread's slots for sparse columns. There may be millions, so they are not set up for each call."""
        if (slots := getattr(self._own, "slots", None)) is None:
            slots = np.full(self.forest.n_columns, UNTESTED, np.int32)
            slots[self._tested] = ABSENT
            self._own.slots = slots
        return np.asarray(slots)


def _even_step(n_rows: int, most_rows: int) -> int:
    """The rows a block, such that the last is about as large as the others."""
    n_blocks = -(-n_rows // max(1, min(most_rows, MOST_ROWS)))
    return -(-n_rows // n_blocks)


def _scratch(name: str, n_rows: int, width: int) -> Array:
    """A matrix in memory that this thread shares among all models, if it fits there."""
    if n_rows * width > _FEW_CELLS:
        return np.empty((n_rows, width))
    floats: Array = vars(_this_thread).setdefault(name, np.empty(_FEW_CELLS))
    return floats[: n_rows * width].reshape(n_rows, width)


def _block(n_columns: int) -> SweptBlock:
    return SweptBlock(aligned_zeros(n_columns * SWEPT_ROWS), aligned_zeros(SWEPT_ROWS // 2).view(np.int32))


def _cursors() -> Cursors:
    """This thread's cursors, which serve any trees."""

    def integers(count: int = MOST_ROWS + 3 * LANES) -> Array:
        return aligned_zeros(count // 2).view(np.int32)

    if not hasattr(_this_thread, "cursors"):
        _this_thread.cursors = Cursors(
            at=integers(),
            offsets=integers(),
            numbers=integers(),
            leaves=np.empty(MOST_ROWS, np.int64),
            arrivals=integers(),
            arrived_at=integers(),
            lefts=integers(WIDEST_WINDOW),
            cells=integers(WIDEST_WINDOW),
            thresholds=aligned_zeros(WIDEST_WINDOW),
            unsettled=np.zeros(WIDEST_WINDOW, np.uint8),
        )
    cursors: Cursors = _this_thread.cursors
    return cursors
