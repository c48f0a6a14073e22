"""Reaching a cluster, and what it has to offer."""

import logging
import signal
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import dask
from distributed import Client, KilledWorker, LocalCluster, get_client

from weald.errors import InputError
from weald.training.backends import Parcel

_WAIT_FOR_WORKERS = 60  # seconds
_WAIT_FOR_SCHEDULER = 10
_LARGE_GRAPH = "distributed.admin.large-graph-warning-threshold"


def local_cluster(n_workers: int, n_threads: int, memory_limit: int | str = "auto") -> Any:
    """Start workers that only this machine can reach: whoever reaches a Dask port can run code through it."""
    return LocalCluster(
        n_workers=n_workers,
        threads_per_worker=n_threads,
        memory_limit=memory_limit,
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
    )


@contextmanager
def connect(address: str, n_threads: int) -> Iterator[Any]:
    """A client of the scheduler at `address` or, for "local", of a cluster with `n_threads` that lasts as long."""
    with ExitStack() as stack:
        stack.enter_context(dask.config.set({_LARGE_GRAPH: "1TB"}))  # a model is large, and is sent once
        # Threads share one sample, so one worker gives its trees the most rows.
        cluster = stack.enter_context(local_cluster(1, n_threads)) if address == "local" else address
        try:
            client = stack.enter_context(Client(cluster, timeout=_WAIT_FOR_SCHEDULER))
        except (OSError, ValueError) as error:
            raise InputError(
                f"no Dask scheduler answers at {address!r} ({error}); give its address, or local"
            ) from None
        if address == "local":
            client.run(_ignore_interrupts)
        try:
            yield client
        except KilledWorker:
            raise InputError("workers died at the same task again and again; give them more memory") from None


def _ignore_interrupts() -> None:
    """Ignore Ctrl-C in a local worker, which would die with a traceback before the client closed it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def current_client() -> Any:
    try:
        return get_client()
    except ValueError:
        raise InputError("there is no Dask client; make one first, as in distributed.Client(address)") from None


def list_workers(client: Any) -> dict[str, dict[str, Any]]:
    """By address, each worker's `nthreads` and `memory_limit`; there is at least one."""
    while not (workers := client.scheduler_info(n_workers=-1)["workers"]):
        try:
            client.submit(int, pure=False).result(_WAIT_FOR_WORKERS)  # a task wakes a cluster that adapts to its load
        except TimeoutError:
            raise InputError(f"no worker joined the cluster in {_WAIT_FOR_WORKERS} seconds; start one") from None
    return dict(sorted(workers.items()))


def shared(parcel: Parcel[Any]) -> Any:
    """One node of a graph, for all the tasks that need the parcel."""
    return dask.delayed(parcel, name=f"parcel-{uuid.uuid4().hex}", traverse=False)


def map_in_order(client: Any, function: Callable[..., Any], items: Iterable[Any], *common: Any) -> Iterator[Any]:
    """Call `function(item, *common)` on the workers, which keep only a little ahead of the reader."""
    ahead = 2 * sum(worker["nthreads"] for worker in list_workers(client).values())
    waiting: deque[Any] = deque()
    for item in items:
        waiting.append(client.submit(function, item, *common, pure=False))
        if len(waiting) > ahead:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()
