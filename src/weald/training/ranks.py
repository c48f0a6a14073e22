"""Rank every column once a fit, a few columns at a time and on threads."""

import math
import threading
from dataclasses import replace
from typing import Any

import numpy as np

from weald.arrays import Array
from weald.data.encoding import is_sparse
from weald.kernels import ranking
from weald.kernels.jit.lanes import LANES
from weald.kernels.jit.pointers import aligned_zeros
from weald.kernels.matrix import matrix_of
from weald.kernels.packed.queues import padded_row_bytes
from weald.kernels.sorting import FEW_KEYS
from weald.kernels.state import ColumnBlock, Columns, Sparse
from weald.threads import share_out

_BLOCK_CELLS = 2**15
_CELLS_FOR_THREADS = 2**17
_BYTES_IN_CACHE = 2**20  # about a second-level cache
_SLIGHT_BYTES_A_TREE = 2**18  # of a copy by row
_BYTES_A_ROW_AND_TREE = 10  # the most that a larger copy may take
_BYTES_A_LINE = 64
_ROWS_A_LINE = 16  # a node with fewer than this part of the rows finds few of them in a line of a column
_BYTES_A_CALL = 2**20
_MOST_HASHED = 2**14  # distinct values; the table holds their numbers in 16 bits
_ENTRIES_TO_START = 32  # finding a sparse row or column takes as long as going through so many entries


def rank_columns(
    values: Any, is_unordered: Array, most_kept: int, n_threads: int, most_looks: float = math.inf
) -> Columns:
    """A column's distinct values are kept if they are few, or at most `most_kept`.

    If a fit takes fewer looks at columns than there are, each is ranked at its first. Only one thread may then grow.
    """
    if is_sparse(values):
        return _rank_sparse(values, is_unordered)
    ranker = _Ranker(values, is_unordered, most_kept)
    if most_looks < ranker.n_columns and ranker.n_rows <= _MOST_HASHED:
        return replace(ranker.columns, late=_new_block(ranker.n_rows, 1, ranker.n_rows, ranker.most_kept, ranker.ends))
    is_large = n_threads > 1 and values.size >= _CELLS_FOR_THREADS
    share_out(ranker.rank_block, range(0, ranker.n_columns, ranker.block_width), n_threads if is_large else 1)
    columns = ranker.columns
    n_bytes, n_distinct = ranker.ends
    return replace(columns, ranks=columns.ranks[:n_bytes], distinct=columns.distinct[:n_distinct])


def ranks_of(columns: Columns, j: int, n_rows: int) -> Array:
    """One column's, as plain integers."""
    if (sparse := columns.sparse) is None:
        width = int(columns.widths[j])
        words = np.ndarray(n_rows, "<u4", columns.ranks, columns.rank_starts[j], (width,))
        return np.asarray(words & (1 << 8 * width) - 1, np.int32)
    ranks = np.full(n_rows, sparse.zero_ranks[j], np.int32)
    entries = slice(*sparse.starts[j : j + 2])
    ranks[sparse.rows[entries]] = columns.ranks.view("<u4")[entries]
    return ranks


def with_copy_by_row(columns: Columns, n_searched: int, n_trees: int, n_threads: int) -> Columns:
    """From which a small node reads all of a row at once; unless it searches too few columns to repay that.

    A tree takes a few bytes a row, so a large copy is made only for many trees. Where it would still be large beside
    them all, it serves the large nodes too, which costs a tenth of the speed, and the ranks by column are let go.
    """
    if columns.sparse or columns.late.n_rows:
        return columns
    n_rows = columns.matrix.n_rows
    ends = columns.widths.cumsum(dtype=np.int64)
    row_bytes = padded_row_bytes(int(ends[-1]))
    n_bytes = n_rows * row_bytes
    is_slight = n_bytes <= _SLIGHT_BYTES_A_TREE * max(n_trees, 1)
    if row_bytes > _BYTES_A_LINE * n_searched or not (is_slight or row_bytes <= _BYTES_A_ROW_AND_TREE * n_trees):
        return columns
    both = replace(
        columns,
        by_row=aligned_zeros(n_bytes // 8 + LANES).view(np.uint8),
        row_offsets=ends - columns.widths,
        row_bytes=row_bytes,
        by_row_up_to=n_rows // _ROWS_A_LINE if n_bytes > _BYTES_IN_CACHE else 0,
    )
    step = 1 + _BYTES_A_CALL // row_bytes
    share_out(lambda i: ranking.copy_by_row(both, i, min(i + step, n_rows)), range(0, n_rows, step), n_threads)
    if is_slight or row_bytes <= n_trees:
        return both
    return replace(both, ranks=np.empty(0, np.uint8), by_row_up_to=n_rows)


def _new_block(n_rows: int, width: int, few: int, most_kept: int, ends: Array) -> ColumnBlock:
    table_bits = (8 * few).bit_length()
    return ColumnBlock(
        n_rows=n_rows,
        values=np.empty(width * n_rows),
        ranks=np.empty(width * n_rows, np.int32),
        n_distinct=np.empty(width, np.int64),
        keys=np.empty(n_rows + LANES, np.int64),
        order=np.empty(n_rows, np.int32),
        spare=np.empty(n_rows, np.int32),
        few=few,
        table=np.full(1 << table_bits, -1, np.int16),
        table_bits=table_bits,
        found=np.empty(few, np.int64),
        found_at=np.empty(few, np.int32),
        most_kept=most_kept,
        ends=ends,
    )


_NONE_LATE = _new_block(0, 0, 0, 0, np.zeros(2, np.int64))


class _Ranker:
    def __init__(self, values: Array, is_unordered: Array, most_kept: int) -> None:
        self.n_rows, self.n_columns = n_rows, n_columns = values.shape
        self.block_width = min(n_columns, max(1, _BLOCK_CELLS // n_rows, min(n_columns // 16, 16)))
        self.few = min(n_rows, max(FEW_KEYS, n_rows // 24), _MOST_HASHED)
        self.most_kept = max(self.few, min(most_kept, n_rows))
        self.ends = np.zeros(2, np.int64)
        # Room for the worst case. What is never written is never backed by memory.
        self.columns = Columns(
            count=n_columns,
            ranks=np.empty(n_columns * (n_rows * ranking.bytes_for(n_rows) + ranking.PADDING), np.uint8),
            rank_starts=np.empty(n_columns, np.int64),
            widths=np.zeros(n_columns, np.uint8),
            has_missing=np.zeros(n_columns, np.uint8),
            is_unordered=is_unordered,
            distinct=np.empty(n_columns * self.most_kept),
            distinct_starts=np.empty(n_columns, np.int64),
            matrix=matrix_of(values),
            late=_NONE_LATE,
        )
        self._lock = threading.Lock()
        self._own = threading.local()

    def rank_block(self, first: int) -> None:
        if not hasattr(self._own, "block"):
            self._own.block = _new_block(self.n_rows, self.block_width, self.few, self.most_kept, self.ends)
        block = self._own.block
        count = min(self.block_width, self.n_columns - first)
        ranking.rank_by_hashing(self.columns.matrix, block, first, count)
        for j, n_distinct in enumerate(block.n_distinct[:count].tolist()):
            if n_distinct == ranking.TOO_MANY:
                ranking.pack_keys(block, j)
                block.keys[: self.n_rows].sort()
                ranking.rank_sorted_keys(block, j)
        with self._lock:
            ranking.reserve(block, self.columns, first, count)
        ranking.store_ranks(block, self.columns, first, count)


def _rank_sparse(matrix: Any, is_unordered: Array) -> Columns:
    matrix = matrix.tocsr()
    row_starts = matrix.indptr.astype(np.int64)
    row_columns = np.ascontiguousarray(matrix.indices, np.int32)
    matrix = matrix.tocsc()
    matrix.eliminate_zeros()
    matrix.sort_indices()
    n_columns = matrix.shape[1]
    starts = matrix.indptr.astype(np.int64)
    rows = np.concatenate([matrix.indices, [0] * LANES], dtype=np.int32)
    rows_for_a_look = (matrix.nnz / n_columns + _ENTRIES_TO_START) / (
        2 * matrix.nnz / matrix.shape[0] + _ENTRIES_TO_START
    )
    sparse = Sparse(starts, rows, np.empty(n_columns, np.int32), row_starts, row_columns, rows_for_a_look)
    columns = Columns(
        count=n_columns,
        ranks=np.empty(4 * matrix.nnz, np.uint8),
        rank_starts=4 * starts,
        widths=np.full(n_columns, 4, np.uint8),
        has_missing=np.zeros(n_columns, np.uint8),
        is_unordered=is_unordered,
        distinct=np.empty(matrix.nnz + n_columns),
        distinct_starts=starts[:-1] + np.arange(n_columns),
        matrix=matrix_of(np.empty((0, 0))),
        late=_NONE_LATE,
        sparse=sparse,
    )
    order, spare = np.empty((2, np.diff(starts).max()), np.int32)
    ranking.rank_sparse(columns, sparse, ranking.SparseEntries(np.asarray(matrix.data, np.float64), order, spare))
    return columns
