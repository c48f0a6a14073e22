"""Handing freed memory back to the system between large steps."""

import ctypes
import sys


def release_freed_memory() -> None:
    """glibc keeps what each thread has freed for that thread, so the steps' needs would add up instead of sharing."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
