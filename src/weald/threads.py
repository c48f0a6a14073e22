"""Run kernels on threads, and stop them on Ctrl-C.

Plain threads over kernels that release the GIL work after a fork and from several threads at once, which
Numba's own parallel loops do not.
"""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

LONGEST_WAIT = 0.1  # seconds; on Windows, Ctrl-C is noticed only when a wait ends


def count_threads(n_jobs: int | None) -> int:
    """As in scikit-learn: None is one thread, -1 all cores, -2 all but one."""
    if n_jobs == 0:
        raise ValueError("n_jobs is 0; use a number of threads, or -1 for all cores")
    if n_jobs is None or n_jobs > 0:
        return n_jobs or 1
    return max(1, _count_cores() + 1 + n_jobs)


@cache
def _count_cores() -> int:
    from joblib import cpu_count  # which knows a container's limits

    return int(cpu_count())


class _InPlace(Executor):
    """Runs each call at once, in the caller's thread."""

    def submit(self, function: Callable[..., Result], /, *arguments: Any, **named: Any) -> Future[Result]:
        future: Future[Result] = Future()
        future.set_result(function(*arguments, **named))
        return future


class _Interruptible(Future[Any]):
    def result(self, timeout: float | None = None) -> Any:
        while timeout is None and not self.done():
            with suppress(TimeoutError):
                self.exception(LONGEST_WAIT)
        return super().result(timeout)


class _Threads(ThreadPoolExecutor):
    def submit(self, function: Callable[..., Result], /, *arguments: Any, **named: Any) -> Future[Result]:
        future = super().submit(function, *arguments, **named)
        future.__class__ = _Interruptible  # the executor has no way to choose it
        return future


@contextmanager
def thread_pool(n_threads: int, stop: Any = None) -> Iterator[Executor]:
    """A pool that, on any exception, drops its queue and raises the flag `stop[0]` for running kernels.

    With 0 threads the work runs in the caller's, which is for work too short to need interrupting.
    """
    pool = _Threads(n_threads, thread_name_prefix="weald") if n_threads else _InPlace()
    try:
        yield pool
    except BaseException:
        if stop is not None:
            stop[0] = 1
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def in_order(
    function: Callable[[Item], Result], items: Iterable[Item], n_threads: int, stop: Any = None
) -> Generator[Result, None, None]:
    """`map` in a `thread_pool`; each result is let go of as soon as it is taken."""
    if n_threads == 0:
        yield from map(function, items)
        return
    with thread_pool(n_threads, stop) as pool:
        yield from pool.map(function, items)


def run_on_threads(function: Callable[[Item], None], items: Sequence[Item], n_threads: int, stop: Any) -> None:
    """Call `function` on each item in a `thread_pool`. The caller sleeps until the end, and takes no core from it."""
    waiting = deque(items)
    with thread_pool(n_threads, stop) as pool:
        try:
            for worker in [pool.submit(_work_through, function, waiting) for _ in range(max(n_threads, 1))]:
                worker.result()
        finally:
            waiting.clear()


def share_out(function: Callable[[Item], None], items: Sequence[Item], n_threads: int) -> None:
    """Call `function` on each item, in the caller's thread and others that stand by. Each call must be short.

    Starting threads takes longer than many a prediction, so these are kept.
    """
    waiting = deque(items)
    helpers = []
    with suppress(RuntimeError):  # once Python has begun to exit, the caller works alone
        for _ in range(min(n_threads, len(items)) - 1):
            helpers.append(_standing_pool().submit(_work_through, function, waiting))
    try:
        _work_through(function, waiting)
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()


def _work_through(function: Callable[[Item], None], waiting: deque[Item]) -> None:
    try:
        while (item := _take(waiting)) is not None:
            function(item)
    finally:
        waiting.clear()  # after an error or Ctrl-C, the other threads stop too


def _take(waiting: deque[Item]) -> Item | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


@cache
def _standing_pool() -> Executor:
    """It starts a thread only when none is idle."""
    return ThreadPoolExecutor(4 * count_threads(-1), thread_name_prefix="weald")


if hasattr(os, "register_at_fork"):  # a child has none of its parent's threads
    os.register_at_fork(after_in_child=_standing_pool.cache_clear)
