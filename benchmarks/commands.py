"""`weald fit` and `weald predict` on a CSV file, start-up included, beside scripts that do the same with a peer.

The scripts do no audit, and store their forest with joblib, uncompressed, which is the quickest way.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import polars as pl

from benchmarks.datasets import DATA, MOST_ROWS, PUBLIC
from benchmarks.measure import Race, best_time, print_races
from benchmarks.peers import MODULES, REFERENCE, THREADS, installed
from weald.demo import DEMO, DEMO_TARGET

_READ = """
import joblib, pandas as pd
table = pd.read_csv("table.csv")
X = table.drop(columns="target")
X = X.assign(**{name: X[name].astype("category").cat.codes for name in X.select_dtypes(exclude="number")}).fillna(-1)
"""
_FIT = """
from {module}.ensemble import RandomForest{task} as Forest
joblib.dump(Forest(n_jobs={threads}, random_state=0).fit(X, table["target"]), "peer.joblib")
"""
_PREDICT = """
forest = joblib.load("peer.joblib")
if hasattr(forest, "classes_"):
    shares = pd.DataFrame(forest.predict_proba(X), columns=forest.classes_)
    table = table.assign(prediction=forest.classes_[shares.to_numpy().argmax(axis=1)]).join(shares.add_prefix("p_"))
else:
    table["prediction"] = forest.predict(X)
table.to_csv("peer.csv", index=False)
"""


def tables() -> Iterator[tuple[str, str, pl.DataFrame]]:
    yield "heart", "Classifier", pl.read_csv(DEMO, null_values=["", "?"]).rename({DEMO_TARGET: "target"})
    for name, task in ("adult", "Classifier"), ("diamonds", "Regressor"), ("flights_1m", "Classifier"):
        if name in PUBLIC:
            yield name, task, pl.read_parquet(DATA / f"bench/{name}.parquet")[:MOST_ROWS]


def races(folder: Path, peers: list[str]) -> Iterator[tuple[str, list[Race]]]:
    def time_of(*arguments: str) -> float:
        run = partial(subprocess.run, [sys.executable, *arguments], cwd=folder, check=True, capture_output=True)
        return best_time(run, 1.5, 1 + ("weald" in arguments and table.height < 100_000))  # the first may compile

    jobs = ["--jobs", str(THREADS)]
    for name, task, table in tables():
        table.write_csv(folder / "table.csv")
        own_fit = time_of("-m", "weald", "fit", "table.csv", "--target", "target", "-o", "own.weald", *jobs)
        own_predict = time_of("-m", "weald", "predict", "own.weald", "table.csv", "-o", "scored.csv", *jobs)
        fits, predictions = {}, {}
        for peer in peers:
            fits[peer] = time_of("-c", _READ + _FIT.format(module=MODULES[peer], task=task, threads=THREADS))
            predictions[peer] = time_of("-c", _READ + _PREDICT)
        yield f"{name}, {table.height:,} rows", [(own_fit, fits), (own_predict, predictions)]


def main() -> None:
    peers = installed([REFERENCE, "intelex"])
    with tempfile.TemporaryDirectory() as folder:
        print_races("Forest of 100 trees", ["`weald fit`", "`weald predict`"], races(Path(folder), peers))
