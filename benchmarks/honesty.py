"""Is the score that `weald baseline` prints the score that its saved model gets on fresh rows?

A baseline runs on a sample of a large table, as it is and with related rows of several kinds. The model that its
verdict speaks of is then scored on other rows of that table, made in the same way: new rows, or new patients.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl
from sklearn.metrics import r2_score, roc_auc_score

import weald
from benchmarks.datasets import DATA, Continuous
from benchmarks.measure import print_table
from benchmarks.related_rows import KINDS, with_crossed_ids

SIZES = 1_200, 4_000  # the first is cross-validated, and the second mostly split once
FRESH_ROWS = 12_000
REGRESSION_SAMPLES = 4  # of each table, kind and size, since R² varies far more between samples than AUC does
BUDGET = 0.05
PUBLIC = {  # the target, and the columns that leak it or count the rows
    "bench/adult.parquet": ("target",),
    "bench/bank_marketing.parquet": ("target",),
    "bench/california_housing.parquet": ("target",),
    "bench/covertype_50k.parquet": ("target",),
    "bench/diamonds.parquet": ("target",),
    "bench/flights_1m.parquet": ("target",),
    "bench/letter.parquet": ("target",),
    "bench/nsl_kdd_20pct.parquet": ("target",),
    "bench/sensorless.parquet": ("target",),
    "leaks/bike_sharing.csv.gz": ("cnt", "casual", "registered", "instant", "dteday"),
    "leaks/spaceship.csv.gz": ("Transported", "PassengerId", "Cabin", "Name"),
}
QUANTITIES = "california_housing", "diamonds", "bike_sharing"
GENERATED = [  # columns, classes and the share of missing cells
    *[(6, 2, 0.0), (12, 2, 0.2), (30, 2, 0.0), (8, 3, 0.0), (20, 5, 0.1)],
    *[(5, 0, 0.0), (8, 0, 0.1), (12, 0, 0.0), (25, 0, 0.0)],
]


class Run(NamedTuple):
    kind: str
    is_regression: bool
    printed: float
    fresh: float
    is_held: bool  # by the printed 95% interval
    coverage: float | None  # of the refined forest's 90% intervals, on the fresh rows


def public(name: str) -> pl.DataFrame:
    target, *dropped = PUBLIC[name]
    table = pl.read_parquet(DATA / name) if name.endswith("parquet") else pl.read_csv(DATA / name)
    table = table.drop(dropped, strict=False).rename({target: "target"})
    is_quantity = any(word in name for word in QUANTITIES)
    return table.cast({"target": pl.Float64 if is_quantity else pl.String})


def generated(n_columns: int, n_classes: int, missing: float) -> pl.DataFrame:
    made = Continuous(2 * FRESH_ROWS, n_columns, n_classes, missing).load()
    return pl.DataFrame(made.X.round(2), nan_to_null=True).with_columns(target=made.y)


def sources() -> Iterator[Callable[[], pl.DataFrame]]:
    yield from (partial(public, name) for name in PUBLIC if (DATA / name).exists())
    yield from (partial(generated, *shape) for shape in GENERATED)


def sample_and_fresh(table: pl.DataFrame, kind: str, size: int, seed: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The two are made together where they must share a usual row, and apart where they must share no patient."""
    random = np.random.default_rng(seed)
    table = table.sample(min(table.height, size + FRESH_ROWS), shuffle=True, seed=seed)
    if kind == "a giant group":
        table = KINDS[kind](table, table.height, random)
        return with_crossed_ids(table[:size], random), table[size:]
    return KINDS[kind](table[:size], size, random), KINDS[kind](table[size:], table.height - size, random)


def fresh_score(model, metrics: dict, fresh: pl.DataFrame) -> float:
    truth = fresh["target"].to_numpy()
    if metrics["metric"] == "r2":
        return r2_score(truth, model.predict(fresh))
    if metrics["metric"] == "auc":
        return roc_auc_score(truth.astype(str) == metrics["positive"], model.predict_proba(fresh)[:, model.positive])
    return float(np.mean(model.predict(fresh).astype(str) == truth.astype(str)))


def run_once(table: pl.DataFrame, kind: str, size: int, seed: int) -> Run:
    sample, fresh = sample_and_fresh(table, kind, size, seed)
    run = weald.baseline(sample, "target", seed=seed)
    metric = run.metrics["metric"]
    figures = run.metrics["models"][run.metrics["answer"]]
    low, high = figures["intervals"][metric]
    score = fresh_score(getattr(run, run.metrics["answer"]), run.metrics, fresh)
    coverage = None
    if metric == "r2":
        lows, highs = run.refined.predict_interval(fresh).T
        coverage = fresh["target"].is_between(lows, highs).mean()
    return Run(kind, metric == "r2", figures[metric], score, low <= score <= high, coverage)


def all_runs() -> Iterator[Run]:
    for index, load in enumerate(sources()):
        table = load()
        n_samples = REGRESSION_SAMPLES if table["target"].dtype.is_float() else 1
        for (turn, kind), size, sample in product(enumerate(KINDS), SIZES, range(n_samples)):
            yield run_once(table, kind, size, seed=10_000 * sample + 100 * index + turn)


def summary(name: str, runs: list[Run]) -> list[str]:
    classes = [100 * (run.printed - run.fresh) for run in runs if not run.is_regression]
    numbers = [run for run in runs if run.is_regression]
    gaps = [run.printed - run.fresh for run in numbers]
    coverages = [run.coverage for run in numbers]
    return [
        name,
        f"{sum(run.is_held for run in runs)} of {len(runs)}",
        f"{np.mean(classes):+.1f}",
        f"{np.mean(gaps):+.3f} ± {np.std(gaps) / np.sqrt(len(gaps)):.3f}",
        f"{np.mean(coverages):.1%} (least {min(coverages):.1%})",
    ]


def budgets() -> Iterator[list[str]]:
    tables = [table for table in (load() for load in sources()) if table["target"].n_unique() == 2]
    for turn, kind in enumerate(["copies", "patients", "patients with an id"]):
        rates = {name: [] for name in ("tree", "rules", "forest", "refined")}
        for index, table in enumerate(tables):
            sample, fresh = sample_and_fresh(table, kind, SIZES[1], seed=100 * index + turn)
            positive = str(sample["target"].max())
            run = weald.baseline(sample, "target", max_fpr=BUDGET, positive=positive, test_size=0.2)
            negatives = fresh.filter(pl.col("target").cast(pl.String) != positive)
            for name, found in rates.items():
                found.append(np.mean(getattr(run, name).predict(negatives).astype(str) == positive))
        yield [kind, *(f"{np.mean(found):.1%} (most {max(found):.1%})" for found in rates.values())]


def ordinary_tables() -> Iterator[list[str]]:
    """Only those that lose a column that varies, get a warning, or are scored both ways."""
    for path in sorted(DATA.glob("quality/*.parquet")):
        run = weald.baseline(path, "target")
        lost = [entry["column"] for entry in run.metrics["left_out"] if entry["reason"] != "constant"]
        warnings = [finding.evidence.replace("\0", "") for finding in run.findings if finding.kind == "check"]
        metric = run.metrics["metric"]
        both = [
            f"{ways['like_these'][metric]:.3f}, {ways['new_groups'][metric]:.3f}"
            for ways in run.metrics["both_ways"]
            if ways["differ"]
        ]
        if lost or warnings or both:
            yield [path.stem, ", ".join(lost), " ".join(warnings), "; ".join(both)]


def main() -> None:
    runs = list(all_runs())
    rows = [summary(kind, [run for run in runs if run.kind == kind]) for kind in KINDS]
    gaps = "Printed less fresh: points of AUC or accuracy", "R², ± its standard error"
    print_table(["Table", "Interval holds the fresh score", *gaps, "90% intervals hold"], [*rows, summary("all", runs)])
    print_table([f"False alarms on new patients, budget {BUDGET:.0%}", "Tree", "Rules", "Forest", "Refined"], budgets())
    print_table(["Ordinary table", "Columns lost", "Warnings", "Like these, new groups"], ordinary_tables())
