"""The user's matrix, read where it lies, whatever its type and order."""

from dataclasses import dataclass

import numpy as np

from weald.kernels.compiler import inlined, kernel
from weald.kernels.memory import Array, Bundle, viewed

_READABLE = [np.dtype(name) for name in ("float64", "float32", "int64", "int32", "uint8")]
FLOAT64 = 0


@dataclass(eq=False)
class Matrix(Bundle):
    raw: Array  # bytes
    kind: int  # an index into _READABLE
    n_rows: int
    row_step: int
    column_step: int


def matrix_of(values: Array) -> Matrix:
    """Wrap a two-dimensional array of numbers; it is copied only if it has gaps or a rare type."""
    if values.dtype not in _READABLE:
        values = values.astype(np.float32 if values.dtype.itemsize <= 2 else np.float64)
    if not (values.flags.forc and values.flags.aligned):
        values = values.copy(order="K")
    n_rows, n_columns = values.shape
    steps = (n_columns, 1) if values.flags.c_contiguous else (1, n_rows)
    return Matrix(values.ravel("K").view(np.uint8), _READABLE.index(values.dtype), n_rows, *steps)


@kernel
def copy_cells(matrix: Matrix, first: int, step: int, count: int, out: Array, out_step: int) -> bool:
    """Copy `count` cells, `step` apart, as floats. Returns whether any is NaN."""
    if matrix.kind == FLOAT64:
        return _copy(viewed(matrix.raw, np.float64)[first:], step, count, out, out_step)
    if matrix.kind == 1:
        return _copy(viewed(matrix.raw, np.float32)[first:], step, count, out, out_step)
    if matrix.kind == 2:
        return _copy(viewed(matrix.raw, np.int64)[first:], step, count, out, out_step)
    if matrix.kind == 3:
        return _copy(viewed(matrix.raw, np.int32)[first:], step, count, out, out_step)
    return _copy(matrix.raw[first:], step, count, out, out_step)


@inlined
def _copy(cells: Array, step: int, count: int, out: Array, out_step: int) -> bool:
    any_missing = False
    for i in range(count):
        out[i * out_step] = cell = cells[i * step]
        any_missing |= cell != cell
    return any_missing
