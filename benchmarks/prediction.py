"""A forest of 100 trees predicting one row and a batch, beside runtimes that are built for nothing else.

onnxruntime and tl2cgen get scikit-learn's forest through their usual converters, and float32 input. tl2cgen
compiles each forest to C, which takes minutes for large ones, so the forests here see at most 3,000 rows.
"""

import os
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.datasets import PUBLIC, Continuous, Public
from benchmarks.measure import Race, best_time, print_races
from benchmarks.peers import OURS, REFERENCE, THREADS, build

TRAINING_ROWS, BATCH = 3_000, 20_000
TABLES = [
    *(Public(name) for name in ("nsl_kdd_20pct", "spambase", "bank_marketing") if name in PUBLIC),
    Continuous(3_000, 10, 4),
]


def with_onnxruntime(forest: Any, sample: np.ndarray) -> Callable[[np.ndarray], Any]:
    import onnxruntime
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


def races(folder: str) -> Iterator[tuple[str, list[Race]]]:
    for data in TABLES:
        table = data.load()
        X = table.X.astype(np.float32)
        ours, theirs = (
            build(library, "RandomForest", False, X.shape, {}).fit(X[:TRAINING_ROWS], table.y[:TRAINING_ROWS])
            for library in (OURS, REFERENCE)
        )
        peers = {"onnxruntime": with_onnxruntime(theirs, X[:1]), "tl2cgen": with_tl2cgen(theirs, folder)}
        own_races = []
        for batch in (X[-1:], X[np.random.default_rng(0).integers(TRAINING_ROWS, len(X), BATCH)]):
            theirs.n_jobs = 1 if len(batch) == 1 else THREADS  # threads cost it 10 ms a call
            calls = {OURS: ours.predict_proba, REFERENCE: theirs.predict_proba} | peers
            took = {name: best_time(partial(call, batch), 0.3, 3) for name, call in calls.items()}
            own_races.append((took.pop(OURS), took))
        yield data.name, own_races


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        print_races("predict_proba", ["One row", f"{BATCH:,} rows"], races(folder))
