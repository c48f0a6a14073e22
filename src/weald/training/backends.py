"""Run batches in other processes, where the user has chosen a joblib backend such as Dask's."""

import pickle
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np

from weald.arrays import Array

Content = TypeVar("Content")
Item = TypeVar("Item")
Result = TypeVar("Result")

_ALIGNMENT = 8
_MOST_RESENDS = 3


class Parcel(Generic[Content]):
    """An object packed for another process, without a copy of its arrays.

    It tells its true size, by which joblib and Dask decide to send it once and not with every task. Its arrays
    arrive aligned, as kernels need them, wherever in a message they travelled.
    """

    def __init__(self, header: bytes, buffers: Sequence[Array]) -> None:
        self._header = header
        self._buffers = [buffer.copy() if buffer.ctypes.data % _ALIGNMENT else buffer for buffer in buffers]

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Parcel, (self._header, self._buffers)

    def __sizeof__(self) -> int:
        return len(self._header) + sum(buffer.nbytes for buffer in self._buffers)

    @cached_property
    def content(self) -> Content:
        content: Content = pickle.loads(self._header, buffers=[buffer.data for buffer in self._buffers])
        return content


def pack(content: Content) -> Parcel[Content]:
    buffers: list[pickle.PickleBuffer] = []
    header = pickle.dumps(content, protocol=5, buffer_callback=buffers.append)
    return Parcel(header, [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers])


def call(function: Parcel[Callable[[Item], Result]], item: Item) -> Result:
    return function.content(item)


def count_workers(n_jobs: int | None) -> int:
    """How many jobs the chosen backend runs at once outside this process; 0 if the work is to stay here."""
    if n_jobs == 1:
        return 0
    from joblib.parallel import effective_n_jobs, get_active_backend

    backend, _ = get_active_backend(prefer="threads")
    return 0 if getattr(backend, "supports_sharedmem", False) else int(effective_n_jobs(n_jobs))


def on_backend(
    function: Callable[[Item], Result], items: Sequence[Item], n_workers: int
) -> Generator[Result, None, None]:
    """`map` on the chosen backend, to which `function` and all that it holds is sent as one parcel."""
    from joblib import Parallel, delayed
    from joblib.parallel import get_active_backend

    streams = get_active_backend()[0].supports_return_generator
    n_done = 0
    for resends_left in range(_MOST_RESENDS, -1, -1):
        parallel = Parallel(n_workers, batch_size=1, return_as="generator" if streams else "list")
        parcel = pack(function)
        try:
            for result in parallel(delayed(call)(parcel, item) for item in items[n_done:]):
                n_done += 1
                yield result
            return
        except CancelledError:  # Dask's word that the only workers which held the parcel are lost
            if not resends_left:
                raise
