"""Handing freed memory back to the system between large steps."""

import ctypes
import sys

_CELLS_WORTH_RELEASING = 2**20  # 8 MB of floats; less is not worth a walk through the heap


def release_freed_memory(n_cells: int) -> None:
    """Hand freed memory back to the system, between steps that work on `n_cells` values.

    glibc keeps what each thread has freed for that thread, so the steps' needs would add up instead of sharing.
    """
    if n_cells < _CELLS_WORTH_RELEASING or sys.platform != "linux":
        return
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
