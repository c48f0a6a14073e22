"""Threads, ten times the rows, AVX2, a grid search on a small table, and start-up with and without compiling."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import cache, partial

import numpy as np
import pandas as pd
from llvmlite.binding import get_host_cpu_features
from sklearn import ensemble
from sklearn.model_selection import GridSearchCV

import weald
from benchmarks.datasets import Continuous
from benchmarks.measure import Case, best_time, measure, print_table, seconds
from benchmarks.peers import OURS
from weald.demo import DEMO

GRID = {"n_estimators": [50, 100, 200], "max_depth": [4, None], "min_samples_split": [2, 10]}
BY_PROCESSOR = [
    Case(Continuous(100_000, 28), note="forest"),
    Case(Continuous(20_000, 12, 0), note="forest"),
    Case(Continuous(100_000, 28), "ExtraTrees", note="extra trees"),
]


def line(what: str, numerator: float, denominator: float) -> list[str]:
    return [what, seconds(numerator), seconds(denominator), f"{numerator / denominator:.2f}x"]


def growth() -> Iterator[list[str]]:
    @cache
    def fit(n_rows: int, kind: str, **parameters: int) -> float:
        return measure(Case(Continuous(n_rows, 28), kind, parameters), OURS).fit

    for what, kind, n_rows in [("forest", "RandomForest", 100_000), ("full tree", "DecisionTree", 500_000)]:
        yield line(f"1 thread against 2: {what}, {n_rows:,} x 28", fit(n_rows, kind, n_jobs=1), fit(n_rows, kind))
    for n_rows in (10_000, 100_000):
        larger, smaller = fit(10 * n_rows, "RandomForest"), fit(n_rows, "RandomForest")
        yield line(f"{10 * n_rows:,} rows against {n_rows:,}: forest, 28 columns", larger, smaller)


def fits_and_predictions() -> list[tuple[float, float]]:
    return [(result.fit, result.predict) for result in (measure(case, OURS) for case in BY_PROCESSOR)]


def without_avx512() -> Iterator[list[str]]:
    """The kernels, and NumPy's sorting too, as most laptops run them."""
    if not get_host_cpu_features().get("avx512vl"):
        return
    found = np.show_config("dicts")["SIMD Extensions"]["found"]
    environment = os.environ | {
        "NUMBA_CPU_NAME": "x86-64-v3",
        "NUMBA_CPU_FEATURES": "+avx2",
        "NPY_DISABLE_CPU_FEATURES": " ".join(name for name in found if name.startswith(("AVX512", "X86_V4"))),
    }
    program = "import json, benchmarks.scaling as s; print(json.dumps(s.fits_and_predictions()))"
    lesser = json.loads(subprocess.check_output([sys.executable, "-c", program], env=environment))
    for case, narrow, wide in zip(BY_PROCESSOR, lesser, fits_and_predictions(), strict=True):
        for work, pair in zip(("fit", "predict"), zip(narrow, wide, strict=True), strict=True):
            yield line(f"AVX2 alone against AVX-512: {work}, {case.name}", *pair)


def grid_search() -> Iterator[list[str]]:
    table = pd.read_csv(DEMO)
    X, y = pd.get_dummies(table.drop(columns="disease"), dtype=float).to_numpy(), table["disease"].to_numpy()
    searches = [GridSearchCV(library.RandomForestClassifier(random_state=0), GRID) for library in (ensemble, weald)]
    theirs, ours = (best_time(partial(search.fit, X, y), 1) for search in searches)
    yield line("scikit-learn against weald: 60 forests in a grid search on the heart table", theirs, ours)


def start_up() -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory() as folder:
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
        run = partial(
            subprocess.run, env=environment | {"NUMBA_CACHE_DIR": folder}, cwd=folder, check=True, capture_output=True
        )
        unit = best_time(partial(run, [sys.executable, "-c", "import sklearn.ensemble"]), 0, 3)
        demo = partial(run, [sys.executable, "-m", "weald", "baseline", "--demo"])
        yield line(
            "first `weald baseline --demo`, which compiles, against importing sklearn.ensemble",
            best_time(demo, 0),
            unit,
        )
        yield line("later `weald baseline --demo` against the same", best_time(demo, 0, 2), unit)


def main() -> None:
    print_table(
        ["This against that", "This", "That", "Ratio"],
        (row for rows in (growth, without_avx512, grid_search, start_up) for row in rows()),
    )
