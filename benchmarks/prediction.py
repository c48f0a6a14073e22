"""A forest of 100 trees predicting one row and batches, beside runtimes that are built for nothing else.

onnxruntime and tl2cgen get scikit-learn's forest through their usual converters, and float32 input. tl2cgen
compiles each forest to C, which takes minutes for large ones, so it gets only those of up to 30,000 nodes.
"""

import os
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, product
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import linear_model

from benchmarks.datasets import PUBLIC, Continuous, Public
from benchmarks.measure import Race, best_time, mean_ratio, print_races, print_table, seconds, times
from benchmarks.peers import OURS, REFERENCE, THREADS, build, installed

TRAINING_ROWS, BATCH = 3_000, 20_000
SMALL_BATCHES = 100, 175, 300, 1_000
MOST_COMPILED_NODES = 30_000
TABLES = [
    *(Public(name) for name in ("nsl_kdd_20pct", "spambase", "bank_marketing") if name in PUBLIC),
    Continuous(3_000, 10, 4),
]


def with_onnxruntime(forest: Any, sample: np.ndarray) -> Callable[[np.ndarray], Any]:
    import onnxruntime

    for name in ("PassiveAggressiveClassifier", "PassiveAggressiveRegressor"):  # skl2onnx 1.20 imports these
        vars(linear_model).setdefault(name, type(name, (), {}))
    from skl2onnx import to_onnx

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # or it slows the next to be timed
    model = to_onnx(forest, sample, options={"zipmap": False}).SerializeToString()
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    return lambda X: session.run(["probabilities"], {"X": X})


def with_tl2cgen(forest: Any, folder: str) -> Callable[[np.ndarray], Any]:
    import tl2cgen
    import treelite

    library = Path(tempfile.mkdtemp(dir=folder)) / "forest.so"
    model = treelite.sklearn.import_model(forest)
    tl2cgen.export_lib(model, "gcc", library, {"parallel_comp": 4 * THREADS}, nthread=THREADS)
    predictor = tl2cgen.Predictor(library, nthread=min(THREADS, os.cpu_count() or 1))
    return lambda X: predictor.predict(tl2cgen.DMatrix(X))


def fitted(data: Public | Continuous, n_trees: int) -> tuple[Any, Any, np.ndarray]:
    """weald's forest, scikit-learn's, and a batch of rows that they did not see."""
    table, settings = data.load(), {"n_estimators": n_trees}
    X, n_rows = table.X.astype(np.float32), min(TRAINING_ROWS, len(table.y) * 4 // 5)
    ours, theirs = (
        build(library, "RandomForest", False, X.shape, settings).fit(X[:n_rows], table.y[:n_rows])
        for library in (OURS, REFERENCE)
    )
    return ours, theirs, X[np.random.default_rng(0).integers(n_rows, len(X), BATCH)]


def races(folder: str, runtimes: list[str]) -> Iterator[tuple[str, list[Race]]]:
    for data in TABLES:
        ours, theirs, X = fitted(data, 100)
        calls = {OURS: ours.predict_proba, REFERENCE: theirs.predict_proba}
        if "onnxruntime" in runtimes:
            calls["onnxruntime"] = with_onnxruntime(theirs, X[:1])
        if "tl2cgen" in runtimes and sum(tree.tree_.node_count for tree in theirs) <= MOST_COMPILED_NODES:
            calls["tl2cgen"] = with_tl2cgen(theirs, folder)
        own_races = []
        for batch in (X[:1], X):
            theirs.n_jobs = 1 if len(batch) == 1 else THREADS  # threads cost it 10 ms a call
            took = {name: best_time(partial(call, batch), 0.15, 3) for name, call in calls.items()}
            own_races.append((took.pop(OURS), took))
        yield data.name, own_races


def small_batches() -> Iterator[list[str]]:
    """Each call gets other rows, or the processor would learn by heart the way that they take."""
    all_ratios = []
    for data, n_trees in product(TABLES, (50, 100)):
        ours, theirs, X = fitted(data, n_trees)
        calls, line, ratios = (ours.predict_proba, with_onnxruntime(theirs, X[:1])), [], []
        for size in SMALL_BATCHES:
            own, peer = (time_a_batch(call, X, size) for call in calls)
            line, ratios = [*line, seconds(own), times(peer / own)], [*ratios, peer / own]
        all_ratios.append(ratios)
        yield [f"{data.name}, {n_trees} trees", *line]
    yield ["**Geometric mean**", *chain(*(["", mean_ratio(column)] for column in zip(*all_ratios, strict=True)))]


def time_a_batch(call: Callable[[np.ndarray], Any], X: np.ndarray, size: int) -> float:
    batches = np.split(X[: 10 * size], 10)
    return best_time(lambda: list(map(call, batches)), 0.05, 3) / len(batches)


def main() -> None:
    runtimes = installed(["onnxruntime", "tl2cgen"])
    with tempfile.TemporaryDirectory() as folder:
        print_races("predict_proba", ["One row", f"{BATCH:,} rows"], races(folder, runtimes))
    if "onnxruntime" in runtimes:
        headings = ([f"{size:,} rows", "vs onnxruntime"] for size in SMALL_BATCHES)
        print_table(["predict_proba", *chain(*headings)], small_batches())
