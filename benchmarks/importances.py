"""Permutation importance: on held-out rows against scikit-learn, and out of bag, fit included, against pyfru.

pyfru needs Python 3.12. Set PYFRU_PYTHON to an interpreter that has it, with pandas and PyArrow.
"""

import os
import subprocess
import tempfile
from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.inspection import permutation_importance

import weald
from benchmarks import peers
from benchmarks.datasets import PUBLIC, Continuous, Public
from benchmarks.measure import best_time, print_table, seconds, times

TABLES = [Public(name) for name in ("spambase", "adult", "covertype_50k") if name in PUBLIC] or [Continuous(8000, 20)]
MOST_ROWS = 12_000  # a third are held out
_PYFRU = """
import sys, time, numpy, pandas, pyfru
table = numpy.load(sys.argv[1])
X, y = pandas.DataFrame(table["X"]).rename(columns=str), pandas.Series(table["y"].astype(str), dtype="category")
def run():
    start = time.perf_counter()
    forest = pyfru.RandomForestClassifier(100, save_forest=False, calculate_importance=True, threads=int(sys.argv[2]))
    forest.fit(X, y)
    return time.perf_counter() - start
print(min(run(), run()))
"""


def pyfru_time(X: np.ndarray, y: np.ndarray) -> float:
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := f"{folder}/table.npz", X=X, y=y)
        return float(subprocess.check_output([os.environ["PYFRU_PYTHON"], "-c", _PYFRU, path, str(peers.THREADS)]))


def race(data: Any) -> list[str]:
    table, threads = data.load(), {"n_jobs": peers.THREADS}
    X, y = np.nan_to_num(table.X[:MOST_ROWS], nan=-1), table.y[:MOST_ROWS]
    n = len(y) * 2 // 3
    ours, theirs = (home.RandomForestClassifier(**threads).fit(X[:n], y[:n]) for home in (weald, ensemble))
    reference = best_time(lambda: permutation_importance(theirs, X[n:], y[n:]), 0)
    usual = best_time(lambda: weald.importances(ours, X[n:], y[n:], **threads), 0.3, 2)
    five = best_time(lambda: weald.importances(ours, X[n:], y[n:], n_repeats=5, **threads), 0.3)
    bagged = best_time(lambda: weald.importances(ours.fit(X, y), X, y, out_of_bag=True, **threads), 0.3, 2)
    pyfru = times(pyfru_time(X, y) / bagged) if "PYFRU_PYTHON" in os.environ else ""
    return [data.name, seconds(usual), times(reference / usual), times(reference / five), seconds(bagged), pyfru]


def main() -> None:
    headings = ["Table", "Held out", "vs scikit-learn", "with its 5 repeats", "Fit and out of bag", "vs pyfru"]
    print_table(headings, map(race, TABLES))
