"""Permutation importance: on held-out rows against scikit-learn, and out of bag, fit included, against pyfru."""

from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
from sklearn import ensemble
from sklearn.inspection import permutation_importance

import weald
from benchmarks import peers
from benchmarks.datasets import PUBLIC, Continuous, Public
from benchmarks.measure import best_time, print_table, seconds, times

TABLES = [Public(name) for name in ("spambase", "adult", "covertype_50k") if name in PUBLIC] or [Continuous(8000, 20)]
MOST_ROWS = 12_000  # a third are held out


def pyfru_time(X: np.ndarray, y: np.ndarray) -> float:
    import pyfru

    frame, labels = pd.DataFrame(X).rename(columns=str), pd.Series(y.astype(str), dtype="category")
    settings = {"save_forest": False, "calculate_importance": True, "threads": peers.THREADS}
    return best_time(lambda: pyfru.RandomForestClassifier(100, **settings).fit(frame, labels), 0.3, 2)


def race(data: Any) -> list[str]:
    table, threads = data.load(), {"n_jobs": peers.THREADS}
    X, y = np.nan_to_num(table.X[:MOST_ROWS], nan=-1), table.y[:MOST_ROWS]
    n = len(y) * 2 // 3
    ours, theirs = (home.RandomForestClassifier(**threads).fit(X[:n], y[:n]) for home in (weald, ensemble))
    reference = best_time(lambda: permutation_importance(theirs, X[n:], y[n:]), 0)
    usual = best_time(lambda: weald.importances(ours, X[n:], y[n:], **threads), 0.3, 2)
    five = best_time(lambda: weald.importances(ours, X[n:], y[n:], n_repeats=5, **threads), 0.3)
    bagged = best_time(lambda: weald.importances(ours.fit(X, y), X, y, out_of_bag=True, **threads), 0.3, 2)
    pyfru = times(pyfru_time(X, y) / bagged) if find_spec("pyfru") else ""
    return [data.name, seconds(usual), times(reference / usual), times(reference / five), seconds(bagged), pyfru]


def main() -> None:
    headings = ["Table", "Held out", "vs scikit-learn", "with its 5 repeats", "Fit and out of bag", "vs pyfru"]
    print_table(headings, map(race, TABLES))
