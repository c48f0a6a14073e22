"""The refined forest beside other libraries' best models, on one thread and by processor time.

The others' answers are kept in ~/.cache/weald-benchmarks, so only the first run takes long. Delete that folder after
upgrading them.
"""

import json
import time
import warnings
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
import polars as pl
from sklearn.linear_model import LogisticRegression

import weald
from benchmarks.datasets import DATA, FRESH
from benchmarks.measure import print_table
from benchmarks.rivals import COVERAGE, RIVALS, Split, quantile_forest

KEPT = Path.home() / ".cache/weald-benchmarks"
_LARGE = ["adult", "bank_marketing", "california_housing", "covertype_50k", "diamonds", "flights_1m"]


def table_sets() -> dict[str, list[str]]:
    index = json.loads((DATA / "quality/index.json").read_text())
    names = [f"quality/{name}" for name in sorted(index, key=lambda name: (index[name]["task"], name))]
    return {"developed on": names[::2], "held back": names[1::2], "large": [f"bench/{name}" for name in _LARGE]}


@cache
def splits_of(name: str) -> list[Split]:
    """Quarters of a table held out in turn: all four under 2,000 rows, two under 4,000, and otherwise one."""
    folder, stem = name.split("/")
    whole = FRESH[stem].rows() if folder == "fresh" else pl.read_parquet(DATA / f"{name}.parquet")
    table = whole.sample(fraction=1, shuffle=True, seed=0).head(60_000)
    X, y = table.drop("target"), table["target"].to_numpy()
    is_regression = table["target"].dtype != pl.String and table["target"].n_unique() > 2
    y = y * 1.0 if is_regression else np.unique(y, return_inverse=True)[1]
    order = np.arange(len(y)) if is_regression else y.argsort(kind="stable")
    quarters = order.argsort() % 4
    held = [quarters == quarter for quarter in range(4 if len(y) < 2000 else 2 if len(y) < 4000 else 1)]
    return [Split(X.filter(~rows), y[~rows], X.filter(rows), y[rows], is_regression) for rows in held]


def fitted(kind: str, split: Split) -> Any:
    estimator = getattr(weald, kind + ("Regressor" if split.is_regression else "Classifier"))
    return estimator(random_state=0, n_jobs=1).fit(split.train, split.y)


def timed(work: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.process_time()
    return work(*arguments), time.process_time() - start


def kept(name: str, rival: Callable[[Split], np.ndarray]) -> tuple[np.ndarray, float]:
    """A rival's answers for a table's held-out rows, and its time."""
    path = KEPT / f"{name.replace('/', '-')}-{rival.__name__}.npz"
    if not path.exists():
        KEPT.mkdir(parents=True, exist_ok=True)
        answers, seconds = zip(*(timed(rival, split) for split in splits_of(name)), strict=True)
        np.savez(path, answers=np.concatenate(answers), seconds=sum(seconds))
    with np.load(path) as saved:
        return saved["answers"], float(saved["seconds"])


def loss(answers: np.ndarray, truth: np.ndarray) -> float:
    """RMSE, or the root of the Brier score."""
    errors = answers - (truth if answers.ndim == 1 else np.eye(answers.shape[1])[truth])
    return float(np.sqrt((errors**2).sum() / len(truth)))


def calibration_slope(shares: np.ndarray, truth: np.ndarray) -> float:
    """Of outcomes on log odds, each class against the rest: 1 is calibrated, and less is too confident."""
    clipped, outcomes = shares.clip(1e-9, 1 - 1e-9).reshape(-1, 1), np.eye(shares.shape[1])[truth].ravel()
    return float(LogisticRegression(C=1e6).fit(np.log(clipped / (1 - clipped)), outcomes).coef_.item())


def interval_score(intervals: np.ndarray, truth: np.ndarray) -> float:
    low, high = intervals.T
    return float((high - low + 2 / (1 - COVERAGE) * np.abs(truth - truth.clip(low, high))).mean())


def _interval_row(name: str, intervals: np.ndarray, truth: np.ndarray, seconds: float) -> list[str]:
    theirs, their_seconds = kept(name, quantile_forest)
    is_covered = (intervals[:, 0] <= truth) & (truth <= intervals[:, 1])
    widths = [np.diff(one)[:, 0] for one in (intervals, theirs)]
    coverages = [is_covered.mean(), *(is_covered[one >= np.quantile(one, 0.8)].mean() for one in widths)]
    ratios = interval_score(intervals, truth) / interval_score(theirs, truth), seconds / their_seconds
    return [name, *(f"{share:.1%}" for share in coverages), *(f"{ratio:.2f}" for ratio in ratios)]


def _loss_rows(names: list[str], rivals: list[Any], interval_rows: list[list[str]]) -> Iterator[list[str]]:
    all_ratios = []
    for name in names:
        splits = splits_of(name)
        truth = np.concatenate([split.truth for split in splits])
        models, seconds = zip(*(timed(fitted, "RefinedForest", split) for split in splits), strict=True)
        own = np.concatenate([split.answers(model, split.test) for split, model in zip(splits, models, strict=True)])
        forest = np.concatenate([split.answers(fitted("RandomForest", split), split.test) for split in splits])
        others = [forest, *(kept(name, rival)[0] for rival in rivals)]
        all_ratios.append([loss(own, truth) / loss(answers, truth) for answers in others])
        if splits[0].is_regression and name.startswith("quality"):
            tests = [split.test for split in splits]
            found = [timed(model.predict_interval, X, COVERAGE) for model, X in zip(models, tests, strict=True)]
            intervals, more_seconds = zip(*found, strict=True)
            interval_rows.append(_interval_row(name, np.concatenate(intervals), truth, sum(seconds + more_seconds)))
        slope = "" if splits[0].is_regression else f"{calibration_slope(own, truth):.2f}"
        yield [name, *(f"{ratio:.3f}" for ratio in all_ratios[-1]), slope]
    yield ["**Geometric mean**", *(f"**{geometric_mean(one):.3f}**" for one in zip(*all_ratios, strict=True)), ""]


def print_losses(title: str, names: list[str], rivals: dict[str, Any], interval_rows: list[list[str]]) -> None:
    headings = [f"Loss, {title}", "to our forest", *(f"to {name}" for name in rivals), "calibration slope"]
    print_table(headings, _loss_rows(names, list(rivals.values()), interval_rows))


def main() -> None:
    if not (DATA / "quality").exists():
        print(f"These need the public tables in {DATA}.\n")
        return
    warnings.simplefilter("ignore")
    interval_rows: list[list[str]] = []
    for title, names in table_sets().items():
        rivals = {name: one for name, one in RIVALS.items() if title != "large" or name not in ("CatBoost", "YDF")}
        print_losses(title, names, rivals, interval_rows)
    headings = ["Intervals", "coverage", "in our widest fifth", "in theirs", "score to quantile-forest", "time to it"]
    print_table(headings, interval_rows)
