"""Time one library on one case, in a process of its own so that its peak memory is its own."""

import ctypes
import multiprocessing
import sys
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
import polars as pl
from sklearn.metrics import accuracy_score, r2_score

from benchmarks import peers
from benchmarks.datasets import Table

Race = tuple[float, dict[str, float]]  # weald's time, and each peer's

_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(
    ["benchmarks.measure", "weald.estimators.forests", "sklearn.ensemble", "pandas", *peers.MODULES.values()]
)
_FIT_BUDGET, _PREDICTION_BUDGET = 0.3, 0.1  # seconds


@dataclass(frozen=True)
class Case:
    data: Any  # from benchmarks.datasets
    kind: str = "RandomForest"
    parameters: dict[str, Any] = field(default_factory=dict)
    given_as: str = "array"  # or "float32", "int32", "Fortran", "pandas", "polars"
    is_weighted: bool = False
    note: str = ""

    @property
    def name(self) -> str:
        return self.data.name + f", {self.note}" * bool(self.note)


@dataclass(frozen=True)
class Result:
    fit: float  # seconds
    predict: float
    score: float
    megabytes: float  # the most that fitting added to the process


def best_time(work: Callable[[], Any], budget: float = 0.5, least_runs: int = 1) -> float:
    """The shortest of as many runs as fit in `budget` seconds."""
    times: list[float] = []
    while len(times) < least_runs or sum(times) < budget:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def measure(case: Case, library: str, patience: float | None = None) -> Result | None:
    """None if a fit takes longer than `patience` seconds, or is given patience and fails."""
    ours, theirs = _PROCESSES.Pipe()
    process = _PROCESSES.Process(target=_run, args=(case, library, theirs))
    process.start()
    theirs.close()
    try:
        ours.recv()  # warmed up
        if not ours.poll(patience):
            return None
        ours.recv()  # fitted once
        return ours.recv()
    except EOFError:
        if patience is None:
            raise
        print(f"{library} failed on {case.name}, and is left out.", file=sys.stderr)
        return None
    finally:
        process.kill()
        process.join()


def _run(case: Case, library: str, pipe: Any) -> None:
    warnings.simplefilter("ignore")
    table = case.data.load()
    n_train = len(table.y) * 4 // 5
    X, test = (_given(table, rows, case.given_as, library) for rows in (slice(n_train), slice(n_train, None)))
    y = table.y[:n_train]
    weights = {"sample_weight": np.random.default_rng(0).lognormal(size=n_train)} if case.is_weighted else {}

    def build(n_rows: int, **more: Any) -> Any:
        return peers.build(library, case.kind, table.is_regression, (n_rows, X.shape[1]), case.parameters | more)

    # Imports, thread pools and compiled code are loaded on a few rows, and do not count.
    few = min(n_train, 600 if library == peers.OURS else 100)
    warm = build(few, **{"n_estimators": 2} if "Tree" not in case.kind or case.kind == "ExtraTrees" else {})
    warm.fit(X[:few], y[:few] if library == peers.OURS or table.is_regression else np.arange(few) % 2)
    warm.predict(X[:few])
    del warm
    model, before = build(n_train), _start_counting_memory()
    pipe.send(None)
    first = best_time(lambda: model.fit(X, y, **weights), 0)
    megabytes = _status("VmHWM") - before
    pipe.send(None)
    fit = min(first, best_time(lambda: model.fit(X, y, **weights), _FIT_BUDGET)) if first < _FIT_BUDGET else first
    answers = deque(maxlen=1)
    predict = best_time(lambda: answers.append(model.predict(test)), _PREDICTION_BUDGET, 2)
    score = (r2_score if table.is_regression else accuracy_score)(table.y[n_train:], answers[0])
    pipe.send(Result(fit, predict, score, megabytes))


def _given(table: Table, rows: slice, given_as: str, library: str) -> Any:
    X = table.X[rows]
    if library in peers.WITHOUT_MISSING and np.isnan(table.X.min()):
        X = np.nan_to_num(X, nan=np.nanmin(table.X) - 1)
    if library == "pyfru":
        return pl.DataFrame(np.asfortranarray(X), orient="row").to_arrow()
    if given_as in ("pandas", "polars") and library == peers.OURS:  # the peers get ready-made codes
        return table.frame[rows].to_pandas() if given_as == "pandas" else table.frame[rows]
    if given_as == "int32":
        return (1000 * X).astype(np.int32)
    return X.astype(np.float32) if given_as == "float32" else np.asfortranarray(X) if given_as == "Fortran" else X


def _status(name: str) -> float:
    """In megabytes; NaN except on Linux."""
    status = Path("/proc/self/status")
    lines = status.read_text().splitlines() if status.exists() else []
    return next((int(line.split()[1]) / 1024 for line in lines if line.startswith(name)), np.nan)


def _start_counting_memory() -> float:
    if Path("/proc/self/clear_refs").exists():
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    return _status("VmRSS")


def seconds(duration: float) -> str:
    value, unit = (
        (duration, "s") if duration >= 1 else (duration * 1e3, "ms") if duration >= 1e-3 else (duration * 1e6, "µs")
    )
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f} {unit}"


def times(ratio: float) -> str:
    return f"{ratio:.0f}x" if ratio >= 20 else f"{ratio:.1f}x"


def mean_ratio(ratios: Iterable[float]) -> str:
    return f"**{times(geometric_mean(ratios))}**"


def against_peers(own: float, took: dict[str, float]) -> tuple[list[str], list[float]]:
    """Three cells (our time, against scikit-learn, against the fastest peer) and the two ratios in them."""
    fastest = min(took, key=took.get)
    ratios = [took[peers.REFERENCE] / own, took[fastest] / own]
    name = "" if fastest == peers.REFERENCE else f" {fastest}"
    return [seconds(own), times(ratios[0]), times(ratios[1]) + name], ratios


def print_races(title: str, works: list[str], races: Iterable[tuple[str, list[Race]]]) -> None:
    """A table with a row for each name, and `against_peers` for each of its works."""

    def rows() -> Iterator[list[str]]:
        all_ratios = []
        for name, own_races in races:
            cells, ratios = zip(*(against_peers(*race) for race in own_races), strict=True)
            all_ratios.append(ratios)
            yield [name, *chain(*cells)]
        means = (["", *map(mean_ratio, zip(*work, strict=True))] for work in zip(*all_ratios, strict=True))
        yield ["**Geometric mean**", *chain(*means)]

    print_table([title, *chain(*([work, "vs scikit-learn", "vs fastest peer"] for work in works))], rows())


def print_table(headings: list[str], rows: Iterable[list[str]]) -> None:
    """As Markdown, each row as soon as it is known."""
    print(f"| {' | '.join(headings)} |\n|---|{'---:|' * (len(headings) - 1)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
    print(flush=True)
