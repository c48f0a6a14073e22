"""Replace each value by its rank among the distinct values of its column.

Splits depend only on order, so the grower never compares floats. Where a column has missing values, they are
rank 0. A column with few distinct values is ranked by hashing; any other by sorting keys that hold a value's leading
bits and its row, which NumPy does with vector instructions.
"""

import math
from dataclasses import dataclass

import numpy as np

from weald.arrays import Array
from weald.kernels.jit.decorators import entry, inlined, kernel
from weald.kernels.jit.lanes import bit_length
from weald.kernels.jit.pointers import Bundle, put_word, viewed, word_at
from weald.kernels.matrix import Matrix, copy_cells
from weald.kernels.sorting import FEW_KEYS, order_few, sort_by
from weald.kernels.state import ColumnBlock, Columns, Sparse

TOO_MANY = -1
PADDING = 4  # ranks are read and written four bytes at a time
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_ROWS_AT_ONCE = 128
_ALL_BUT_SIGN = 2**63 - 1


@entry
def rank_by_hashing(matrix: Matrix, block: ColumnBlock, first: int, count: int) -> None:
    """Copy columns into the block, and rank those that have few distinct values."""
    n_rows = block.n_rows
    for start in range(0, n_rows, _ROWS_AT_ONCE):
        for j in range(count):
            cell = start * matrix.row_step + (first + j) * matrix.column_step
            out = block.values[j * n_rows + start :]
            copy_cells(matrix, cell, matrix.row_step, min(_ROWS_AT_ONCE, n_rows - start), out, 1)
    for j in range(count):
        block.n_distinct[j] = _rank_few(block, block.values[j * n_rows :], block.ranks[j * n_rows :])


@kernel
def _rank_few(block: ColumnBlock, values: Array, ranks: Array) -> int:
    n_found, is_complete = _number_values(block, viewed(values, np.int64), ranks)
    for number in range(n_found):
        block.table[block.found_at[number]] = -1
        block.order[number] = number
    if not is_complete:
        return TOO_MANY
    for number in range(n_found):
        block.keys[number] = _ordered_key(block.found[number])
    if n_found <= FEW_KEYS:
        order_few(block.keys, block.order, n_found)
    else:
        sort_by(block.keys, block.order, block.spare, n_found)
    rank = -1
    for place in range(n_found):
        number = block.order[place]
        rank += place == 0 or block.keys[number] != block.keys[block.order[place - 1]]
        block.spare[number] = rank
        viewed(values, np.int64)[rank] = block.found[number]
    for row in range(block.n_rows):
        ranks[row] = block.spare[ranks[row]]
    return rank + 1


@kernel
def _number_values(block: ColumnBlock, patterns: Array, numbers: Array) -> tuple[int, bool]:
    """Number the distinct bit patterns in the order met. Returns how many, and whether that was all."""
    n_found = 0
    shift = np.uint64(64 - block.table_bits)
    last = (1 << block.table_bits) - 1
    for row in range(block.n_rows):
        pattern = patterns[row]
        slot = np.int64((np.uint64(pattern ^ (pattern >> 32)) * _GOLDEN) >> shift)
        while block.table[slot] >= 0 and block.found[block.table[slot]] != pattern:
            slot = (slot + 1) & last
        if block.table[slot] < 0:
            if n_found == block.few:
                return n_found, False
            block.table[slot] = n_found
            block.found[n_found] = pattern
            block.found_at[n_found] = slot
            n_found += 1
        numbers[row] = block.table[slot]
    return n_found, True


@inlined
def _ordered_key(pattern: int) -> int:
    """An integer that sorts as the float with these bits does; both zeros are one, and NaN is lowest."""
    size = pattern & _ALL_BUT_SIGN
    if size > 0x7FF0000000000000:
        return -_ALL_BUT_SIGN
    return -size if pattern < 0 else size


@entry
def pack_keys(block: ColumnBlock, j: int) -> None:
    """Turn column `j` into ordered keys, and fill `keys` with their leading bits and the row."""
    full_keys = viewed(block.values, np.int64)[j * block.n_rows :]
    leading = -1 << bit_length(block.n_rows)
    for row in range(block.n_rows):
        full_keys[row] = _ordered_key(full_keys[row])
        block.keys[row] = (full_keys[row] & leading) | row


@entry
def rank_sorted_keys(block: ColumnBlock, j: int) -> None:
    """Rank column `j` once `keys` is sorted."""
    n_rows = block.n_rows
    row_bits = bit_length(block.n_rows)
    full_keys = viewed(block.values, np.int64)[j * n_rows :]
    ranks = block.ranks[j * n_rows :]
    start = 0
    is_sorted = True
    for place in range(n_rows):  # rows whose leading bits agree may still be out of order
        block.order[place] = block.keys[place] & ((1 << row_bits) - 1)
        if place + 1 == n_rows or (block.keys[place] ^ block.keys[place + 1]) >> row_bits:
            if not is_sorted:
                sort_by(full_keys, block.order[start:], block.spare, place + 1 - start)
            start = place + 1
            is_sorted = True
        else:
            is_sorted &= full_keys[block.order[place]] <= full_keys[block.keys[place + 1] & ((1 << row_bits) - 1)]
    rank = -1
    previous = -_ALL_BUT_SIGN - 1
    for place in range(n_rows):
        key = full_keys[block.order[place]]
        rank += key != previous
        ranks[block.order[place]] = rank
        block.keys[rank] = key
        previous = key
    for number in range(rank + 1):
        key = block.keys[number]
        full_keys[number] = key if key >= 0 else -key | (-_ALL_BUT_SIGN - 1)
    block.n_distinct[j] = rank + 1


@dataclass(eq=False)
class SparseEntries(Bundle):
    values: Array
    order: Array
    spare: Array


@entry
def rank_sparse(columns: Columns, sparse: Sparse, entries: SparseEntries) -> None:
    """Rank the stored values of each column, none of which is zero or missing. Zero gets a rank too."""
    for j in range(columns.count):
        start = sparse.starts[j]
        count = sparse.starts[j + 1] - sparse.starts[j]
        values = entries.values[start:]
        distinct = columns.distinct[columns.distinct_starts[j] :]
        for i in range(count):
            entries.order[i] = i
        sort_by(values, entries.order, entries.spare, count)
        n_distinct = 0
        zero_rank = -1
        for place in range(count + 1):
            value = values[entries.order[place]] if place < count else 1.0
            if value > 0 and zero_rank < 0:
                distinct[n_distinct] = 0.0
                zero_rank = n_distinct
                n_distinct += 1
            if place < count:
                if n_distinct == 0 or distinct[n_distinct - 1] != value:
                    distinct[n_distinct] = value
                    n_distinct += 1
                put_word(columns.ranks, 4 * (start + entries.order[place]), n_distinct - 1)
        sparse.zero_ranks[j] = zero_rank


@inlined
def bytes_for(n_distinct: int) -> int:
    return 1 + (n_distinct > 2**8) + (n_distinct > 2**16) + (n_distinct > 2**24)


@entry
def reserve(block: ColumnBlock, columns: Columns, first: int, count: int) -> None:
    """Find room for the block's columns, in as few bytes as their ranks need. One thread at a time may."""
    for j in range(count):
        _reserve(block, columns, j, first + j)


@inlined
def _reserve(block: ColumnBlock, columns: Columns, j: int, column: int) -> None:
    n_distinct = int(block.n_distinct[j])
    columns.has_missing[column] = math.isnan(block.values[j * block.n_rows])
    columns.widths[column] = bytes_for(n_distinct)
    columns.rank_starts[column] = block.ends[0]
    columns.distinct_starts[column] = block.ends[1] if n_distinct <= block.most_kept else -1
    block.ends[0] += block.n_rows * bytes_for(n_distinct) + PADDING
    block.ends[1] += n_distinct * (n_distinct <= block.most_kept)


@entry
def store_ranks(block: ColumnBlock, columns: Columns, first: int, count: int) -> None:
    for j in range(count):
        _store(block, columns, j, first + j)


@inlined
def _store(block: ColumnBlock, columns: Columns, j: int, column: int) -> None:
    out = columns.ranks[columns.rank_starts[column] :]
    width = int(columns.widths[column])
    for row in range(block.n_rows):  # each word's spare bytes are overwritten by the next
        put_word(out, row * width, block.ranks[j * block.n_rows + row])
    if columns.distinct_starts[column] >= 0:
        for number in range(block.n_distinct[j]):
            columns.distinct[columns.distinct_starts[column] + number] = block.values[j * block.n_rows + number]


@kernel
def rank_late(columns: Columns, column: int) -> None:
    """Rank a column at the first look at it."""
    block = columns.late
    matrix = columns.matrix
    copy_cells(matrix, column * matrix.column_step, matrix.row_step, block.n_rows, block.values, 1)
    block.n_distinct[0] = _rank_few(block, block.values, block.ranks)
    _reserve(block, columns, 0, column)
    _store(block, columns, 0, column)


@entry
def copy_by_row(columns: Columns, start: int, stop: int) -> None:
    """Fill `by_row` for these rows. A word's spare bytes are overwritten by the next column's, or never written."""
    for first in range(start, stop, _ROWS_AT_ONCE):
        for j in range(columns.count):
            column = columns.ranks[columns.rank_starts[j] :]
            width = int(columns.widths[j])
            out = columns.by_row[columns.row_offsets[j] :]
            rows = range(first, min(first + _ROWS_AT_ONCE, stop))
            if columns.row_offsets[j] + PADDING <= columns.row_bytes:
                for row in rows:
                    put_word(out, row * columns.row_bytes, word_at(column, row * width))
            else:
                for row in rows:
                    for byte in range(width):
                        out[row * columns.row_bytes + byte] = column[row * width + byte]
