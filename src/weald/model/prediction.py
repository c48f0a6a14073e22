"""Send rows down trees, in blocks and on threads."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from weald.data.encoding import is_sparse
from weald.kernels.compiler import prepared
from weald.kernels.matrix import matrix_of
from weald.kernels.memory import Array
from weald.kernels.state import LEAF, NO_FLOATS
from weald.kernels.traversal import CURSORS, Answers, Forest, SparseRows, Walk, walk_dense, walk_sparse
from weald.model.trees import Trees
from weald.threads import run_all

_BLOCK_CELLS = 2**16  # half a megabyte of floats, which leaves room in a second-level cache for a tree
_PAIRS_A_CALL = 2**22  # of rows and trees: well under a second, so that Ctrl-C is heard
_PAIRS_FOR_THREADS = 2**15
_NO_BAG, _NO_LEAVES = np.zeros(1, np.uint8), np.empty(0, np.int64)


class Predictor:
    """Trees made ready for the traversal kernels. Safe to share between threads."""

    def __init__(self, trees: Trees) -> None:
        used = np.zeros(trees.n_features + 1, bool)
        for start in range(0, len(trees.nodes), 2**20):
            used[trees.nodes["feature"][start : start + 2**20]] = True
        columns = np.flatnonzero(used[:LEAF]).astype(np.int32)
        self.forest = Forest(
            len(trees),
            trees.node_starts,
            trees.leaf_starts,
            trees.nodes,
            trees.routing,
            trees.subsets,
            len(trees.subsets) > 0,
            trees.n_values,
            trees.values,
            trees.is_listed,
            trees.value_starts,
            trees.value_classes,
            trees.n_features,
            columns,
            len(columns),
        )
        self._count = np.array(float(len(trees)))
        self._own = threading.local()

    def sums(self, matrix: Any, n_threads: int = 1, in_bag: Array | None = None) -> Array:
        """Each row's leaf values, added in the order of the trees. `in_bag` has bits for trees to leave out."""
        sums = np.zeros((matrix.shape[0], self.forest.n_values))
        bag = (_NO_BAG, 0) if in_bag is None else (in_bag.ravel(), in_bag.shape[1])
        self._walk(matrix, Answers(False, sums.ravel(), _NO_LEAVES, *bag), n_threads)
        return sums

    def means(self, matrix: Any, n_threads: int = 1) -> Array:
        if type(matrix) is np.ndarray and matrix.shape == (1, self.forest.n_columns):
            cells, sums, walk = getattr(self._own, "one_row", None) or self._prepare_one_row()
            cells[...] = matrix
            sums.fill(0)
            walk()
            return np.asarray(sums / self._count)
        sums = self.sums(matrix, n_threads)
        if self.forest.n_trees > 1:
            sums /= self._count
        return sums

    def _prepare_one_row(self) -> tuple[Array, Array, Callable[[], None]]:
        """Describing new arrays to a kernel would take longer than one row's walk, so each thread keeps a set."""
        cells, sums = np.empty((1, self.forest.n_columns)), np.empty((1, self.forest.n_values))
        answers = Answers(False, sums.ravel(), _NO_LEAVES, _NO_BAG, 0)
        walk = prepared(walk_dense, self.forest, matrix_of(cells), self._scratch(walk_dense, 1), answers, 0, 1)
        self._own.one_row = cells, sums, walk
        return cells, sums, walk

    def leaves(self, matrix: Any, n_threads: int = 1) -> Array:
        """Rows by trees: the node that the row ends in."""
        leaves = np.empty((matrix.shape[0], self.forest.n_trees), np.int64)
        self._walk(matrix, Answers(True, NO_FLOATS, leaves.ravel(), _NO_BAG, 0), n_threads)
        return leaves

    def _walk(self, matrix: Any, answers: Answers, n_threads: int) -> None:
        n_rows, n_trees = matrix.shape[0], self.forest.n_trees
        if matrix.ndim != 2 or matrix.shape[1] != self.forest.n_columns:
            raise ValueError(f"X has shape {matrix.shape}, but the trees have {self.forest.n_columns} features")
        kernel: Callable[..., None] = walk_sparse if is_sparse(matrix) else walk_dense
        rows = _sparse_rows(matrix) if is_sparse(matrix) else matrix_of(matrix)
        n_threads = n_threads if n_rows * n_trees >= _PAIRS_FOR_THREADS else 1
        n_calls = n_threads * (1 + n_rows * n_trees // (_PAIRS_A_CALL * n_threads))
        step = max(1, -(-n_rows // n_calls))

        def walk(start: int) -> None:
            kernel(self.forest, rows, self._scratch(kernel, step), answers, start, min(start + step, n_rows))

        run_all(walk, range(0, n_rows, step), n_threads if n_threads > 1 else 0)

    def _scratch(self, kernel: Any, n_rows: int) -> Walk:
        """Kept for each thread and kernel: the sparse one relies on finding its block all zeros."""
        block_rows = max(1, min(n_rows, _BLOCK_CELLS // self.forest.n_columns))
        walk: Walk | None = vars(self._own).get(kernel.__name__)
        if walk is None or walk.block_rows < block_rows:
            cursors = np.empty((4, CURSORS + 1), np.int64)
            block = np.zeros(block_rows * (self.forest.n_columns + 1))
            walk = vars(self._own)[kernel.__name__] = Walk(block, block_rows, *cursors)
        return walk


def _sparse_rows(matrix: Any) -> SparseRows:
    rows = matrix.tocsr()
    return SparseRows(
        np.ascontiguousarray(rows.indptr, np.int64),
        np.ascontiguousarray(rows.indices, np.int32),
        np.ascontiguousarray(rows.data, np.float64),
    )
