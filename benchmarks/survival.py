"""The survival forest against scikit-survival's forest and a ridge Cox model: scores, speed, and a million rows."""

import json
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import numpy as np
import polars as pl
from sksurv.ensemble import RandomSurvivalForest
from sksurv.metrics import concordance_index_censored
from sksurv.util import Surv
from threadpoolctl import threadpool_limits

import weald
from benchmarks.datasets import DATA, MOST_ROWS
from benchmarks.measure import _status, mean_ratio, print_table, seconds, times
from weald.data.follow_up import follow_up_from

FOLDER = DATA / "survival"
PEERS = {"rsf": "scikit-survival's forest", "rsf15": "with leaves of 15", "cox": "ridge Cox"}
TIMED = ["veteran", "whas500", "GBSG2", "TRACE", "dataDIVAT1", "support2"]
LEAST_FOLLOWED = 0.02  # a floor on the probability of being still followed, as for the peers' recorded scores


def load(name: str) -> tuple[pl.DataFrame, np.ndarray]:
    table = pl.read_parquet(FOLDER / f"{name}.parquet")[:MOST_ROWS]
    return table.drop("event", "time"), Surv.from_arrays(table["event"].to_numpy(), table["time"].to_numpy())


def scores(name: str) -> np.ndarray:
    """Concordance and the integrated Brier score, on the splits and by the definitions of peers.json."""
    X, y = load(name)
    quarter = np.random.default_rng(0).permutation(len(y)) % 4
    grid = np.unique(np.quantile(y["time"][y["event"]], np.linspace(0.1, 0.9, 17)))
    followed = follow_up_from(y).still_followed
    found = []
    for held in range(4 if len(y) < 2000 else 2 if len(y) < 4000 else 1):
        is_test = quarter == held
        model = weald.SurvivalForest(random_state=0).fit(X.filter(~is_test), y[~is_test])
        event = y["event"][is_test]
        exit_time = y["time"][is_test]
        survival = 1 - model.model_.predict_event_probability(X.filter(is_test), grid)
        has_failed = (exit_time[:, None] <= grid) & event[:, None]
        losses = has_failed * survival**2 / np.maximum(followed(exit_time), LEAST_FOLLOWED)[:, None]
        losses += (
            (exit_time[:, None] > grid) * (1 - survival) ** 2 / np.maximum(followed(grid, "right"), LEAST_FOLLOWED)
        )
        concordance = concordance_index_censored(event, exit_time, model.predict(X.filter(is_test)))[0]
        found.append([concordance, np.trapezoid(losses.mean(axis=0), grid) / np.ptp(grid)])
    return np.mean(found, axis=0)


def score_rows() -> Iterator[list[str]]:
    recorded = json.loads((FOLDER / "peers.json").read_text())["scores"]
    table = []
    for name in recorded["rsf"]:
        table.append([scores(name), *([recorded[peer][name][key] for key in ("c", "ibs")] for peer in PEERS)])
        yield [name, *(f"{concordance:.3f}, {brier:.4f}" for concordance, brier in table[-1])]
    yield ["**Mean**", *(f"**{concordance:.3f}, {brier:.4f}**" for concordance, brier in np.mean(table, axis=0))]


def cpu_time(work: Callable[[], Any], n_runs: int) -> float:
    took = []
    for _ in range(n_runs):
        start = time.process_time()
        work()
        took.append(time.process_time() - start)
    return min(took)


def for_peer(X: pl.DataFrame) -> np.ndarray:
    numbers = X.to_dummies(pl.selectors.categorical()).cast(pl.Float64).fill_nan(None)
    return numbers.fill_null(strategy="mean").to_numpy()


def speed_rows() -> Iterator[list[str]]:
    ratios = []
    for name in TIMED:
        X, y = load(name)
        own = cpu_time(lambda X=X, y=y: weald.SurvivalForest(random_state=0).fit(X, y), 7)
        peer = RandomSurvivalForest(random_state=0)
        matrix = for_peer(X)
        theirs = cpu_time(lambda peer=peer, matrix=matrix, y=y: peer.fit(matrix, y), 7 if len(y) < 1000 else 1)
        ratios.append(theirs / own)
        yield [f"{name}, {len(y):,} x {X.width}", seconds(own), seconds(theirs), times(ratios[-1])]
    yield ["**Geometric mean**", "", "", mean_ratio(ratios)]


def large_fit(n_rows: int = 1_000_000, n_columns: int = 20) -> list[str]:
    """Run it in a process of its own, whose peak memory then includes the table and the libraries."""
    random = np.random.default_rng(0)
    X = random.normal(size=(min(n_rows, MOST_ROWS), n_columns))
    event_time = random.exponential(np.exp(-X[:, 0] - X[:, 1] * X[:, 2] / 2))
    censoring_time = random.exponential(2, len(X))
    y = Surv.from_arrays(event_time <= censoring_time, np.minimum(event_time, censoring_time))
    with threadpool_limits(1):
        weald.SurvivalForest().fit(X[:1000], y[:1000])
        took = cpu_time(lambda: weald.SurvivalForest(random_state=0).fit(X, y), 1)
    return [f"{len(X):,} x {n_columns}", seconds(took), f"{_status('VmHWM'):,.0f} MB"]


def main() -> None:
    if (FOLDER / "peers.json").exists():
        with threadpool_limits(1):
            print_table(["Concordance, integrated Brier score", "weald", *PEERS.values()], score_rows())
            print_table(["CPU time to fit, one thread", "weald", "scikit-survival's forest", "Ratio"], speed_rows())
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        print_table(["Generated", "CPU time to fit", "Peak memory of the process"], [pool.submit(large_fit).result()])
