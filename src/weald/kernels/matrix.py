"""The user's matrix, read where it lies, whatever its type and order."""

from dataclasses import dataclass

import numpy as np

from weald.arrays import Array
from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.gather import gather
from weald.kernels.jit.lanes import LANES, store
from weald.kernels.jit.pointers import Bundle, viewed

_READABLE = [np.dtype(name) for name in ("float64", "float32", "int64", "int32", "uint8")]
FLOAT64, FLOAT32, INT64, INT32 = range(4)


@dataclass(eq=False)
class Matrix(Bundle):
    raw: Array  # bytes
    kind: int  # an index into _READABLE
    n_rows: int
    row_step: int
    column_step: int


def matrix_of(values: Array) -> Matrix:
    cells, row_step, column_step = flattened(values)
    return Matrix(cells.view(np.uint8), _READABLE.index(cells.dtype), len(values), row_step, column_step)


def flattened(values: Array) -> tuple[Array, int, int]:
    """A matrix's cells, and the steps from one row and from one column to the next.

    It is copied only if it has gaps or a rare type.
    """
    if values.dtype not in _READABLE:
        values = values.astype(np.float32 if values.dtype.itemsize <= 2 else np.float64)
    if not (values.flags.forc and values.flags.aligned):
        values = values.copy(order="K")
    n_rows, n_columns = values.shape
    return (values.ravel(), n_columns, 1) if values.flags.c_contiguous else (values.ravel("F"), 1, n_rows)


@kernel
def copy_cells(matrix: Matrix, first: int, step: int, count: int, out: Array, out_step: int) -> None:
    """Copy `count` cells, `step` apart, as floats."""
    if matrix.kind == FLOAT64:
        _copy(viewed(matrix.raw, np.float64)[first:], step, count, out, out_step)
    elif matrix.kind == FLOAT32:
        _copy(viewed(matrix.raw, np.float32)[first:], step, count, out, out_step)
    elif matrix.kind == INT64:
        _copy(viewed(matrix.raw, np.int64)[first:], step, count, out, out_step)
    elif matrix.kind == INT32:
        _copy(viewed(matrix.raw, np.int32)[first:], step, count, out, out_step)
    else:
        _copy(matrix.raw[first:], step, count, out, out_step)


@inlined
def _copy(cells: Array, step: int, count: int, out: Array, out_step: int) -> None:
    for i in range(count):
        out[i * out_step] = cells[i * step]


@inlined
def cell_at(matrix: Matrix, row: int, column: int) -> float:
    cell = row * matrix.row_step + column * matrix.column_step
    if matrix.kind == FLOAT64:
        return float(viewed(matrix.raw, np.float64)[cell])
    if matrix.kind == FLOAT32:
        return float(np.float64(viewed(matrix.raw, np.float32)[cell]))
    if matrix.kind == INT64:
        return float(viewed(matrix.raw, np.int64)[cell])
    return float(viewed(matrix.raw, np.int32)[cell] if matrix.kind == INT32 else matrix.raw[cell])


@inlined
def gather_cells(matrix: Matrix, column: int, rows: Array, count: int, out: Array) -> None:
    """Copy a column's cells in these rows, which are padded to whole lanes, as floats."""
    if matrix.kind == FLOAT64:
        for i in range(0, count, LANES):
            cells = viewed(matrix.raw, np.float64)[column * matrix.column_step :]
            store(out, i, gather(cells, rows[i:], matrix.row_step))
    else:
        for i in range((count + LANES - 1) & -LANES):
            out[i] = cell_at(matrix, rows[i], column)
