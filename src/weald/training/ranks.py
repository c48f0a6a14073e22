"""Rank every column once a fit, a few columns at a time and on threads."""

import threading
from typing import Any

import numpy as np

from weald.data.encoding import is_sparse
from weald.kernels import ranking
from weald.kernels.matrix import matrix_of
from weald.kernels.memory import Array
from weald.kernels.state import Columns, Sparse
from weald.threads import in_order

_BLOCK_CELLS = 2**16
_CELLS_FOR_THREADS = 2**17
_PADDING = 4  # ranks are read and written four bytes at a time


def rank_columns(values: Any, is_unordered: Array, keeps_levels: bool, n_threads: int) -> Columns:
    """`keeps_levels` keeps the distinct values of all columns, and not only of those that have few."""
    if is_sparse(values):
        return _rank_sparse(values, is_unordered)
    n_columns = values.shape[1]
    ranker = _Ranker(values, keeps_levels)
    is_large = n_threads > 1 and values.size >= _CELLS_FOR_THREADS
    for _ in in_order(ranker.rank_block, range(0, n_columns, ranker.block_width), n_threads if is_large else 0):
        pass
    shelf = ranker.shelf
    return Columns(
        n_columns,
        shelf.ranks[: ranker.n_bytes],
        shelf.rank_starts,
        shelf.widths,
        ranker.has_missing,
        is_unordered,
        shelf.levels[: ranker.n_levels],
        shelf.level_starts,
        ranker.matrix,
        None,
    )


def _bytes_for(n_levels: Any) -> Any:
    return 1 + (n_levels > 2**8) * 1 + (n_levels > 2**16) + (n_levels > 2**24)


class _Ranker:
    def __init__(self, values: Array, keeps_levels: bool) -> None:
        self.n_rows, self.n_columns = n_rows, n_columns = values.shape
        self.matrix = matrix_of(values)
        self.block_width = min(n_columns, max(1, _BLOCK_CELLS // n_rows, min(n_columns // 24, 16)))
        self.few = min(n_rows, max(256, n_rows // 24), 2**14)
        self.most_kept = n_rows if keeps_levels else max(self.few, min(n_rows, 2**20 // n_columns))
        # Room for the worst case. What is never written is never backed by memory.
        self.shelf = ranking.Shelf(
            np.empty(n_columns * (n_rows * _bytes_for(n_rows) + _PADDING), np.uint8),
            np.empty(n_columns, np.int64),
            np.empty(n_columns, np.uint8),
            np.empty(n_columns * self.most_kept),
            np.empty(n_columns, np.int64),
        )
        self.has_missing = np.empty(n_columns, np.uint8)
        self.n_bytes = self.n_levels = 0
        self._lock, self._own = threading.Lock(), threading.local()

    def _block(self) -> ranking.Block:
        if not hasattr(self._own, "block"):
            n_rows, width, table_bits = self.n_rows, self.block_width, (8 * self.few).bit_length()
            self._own.block = ranking.Block(
                n_rows,
                np.empty(width * n_rows),
                np.empty(width * n_rows, np.int32),
                np.empty(width, np.int64),
                np.empty(n_rows, np.int64),
                np.empty(n_rows, np.int32),
                np.empty(n_rows, np.int32),
                self.few,
                np.full(1 << table_bits, -1, np.int16),
                table_bits,
                np.empty(self.few, np.int64),
                np.empty(self.few, np.int32),
            )
        block: ranking.Block = self._own.block
        return block

    def rank_block(self, first: int) -> None:
        block, count = self._block(), min(self.block_width, self.n_columns - first)
        ranking.rank_by_hashing(self.matrix, block, first, count)
        n_levels, columns = block.n_levels[:count], slice(first, first + count)
        for j in np.flatnonzero(n_levels == ranking.TOO_MANY).tolist():
            ranking.pack_keys(block, j)
            block.keys.sort()
            ranking.rank_sorted_keys(block, j)
        self.has_missing[columns] = np.isnan(block.values[: count * self.n_rows : self.n_rows])
        self.shelf.widths[columns] = widths = _bytes_for(n_levels)
        sizes, n_kept = widths * self.n_rows + _PADDING, np.where(n_levels <= self.most_kept, n_levels, 0)
        with self._lock:
            byte_ends, level_ends = self.n_bytes + sizes.cumsum(), self.n_levels + n_kept.cumsum()
            self.n_bytes, self.n_levels = byte_ends[-1], level_ends[-1]
        self.shelf.rank_starts[columns] = byte_ends - sizes
        self.shelf.level_starts[columns] = np.where(n_kept > 0, level_ends - n_kept, -1)
        ranking.shelve(block, self.shelf, first, count)


def _rank_sparse(matrix: Any, is_unordered: Array) -> Columns:
    matrix = matrix.tocsc(copy=True)
    matrix.eliminate_zeros()
    matrix.sort_indices()
    n_columns, starts = matrix.shape[1], matrix.indptr.astype(np.int64)
    longest = int(np.diff(starts).max())
    ranked = ranking.SparseColumns(
        n_columns,
        starts,
        matrix.data.astype(np.float64, copy=False),
        np.empty(4 * matrix.nnz, np.uint8),
        np.empty(n_columns, np.int32),
        np.empty(matrix.nnz + n_columns),
        np.empty(longest, np.int32),
        np.empty(longest, np.int32),
    )
    ranking.rank_sparse(ranked)
    return Columns(
        n_columns,
        ranked.ranks,
        4 * starts,
        np.full(n_columns, 4, np.uint8),
        np.zeros(n_columns, np.uint8),
        is_unordered,
        ranked.levels,
        starts[:-1] + np.arange(n_columns),
        matrix_of(np.empty((0, 0))),
        Sparse(starts, matrix.indices.astype(np.int32, copy=False), ranked.zero_ranks),
    )
