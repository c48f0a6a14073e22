"""Threads change no result, and Ctrl-C stops them."""

import subprocess
import sys

import numpy as np
import pytest

from engine import (
    FORESTS,
    random_problem,
    same_trees,
    tree_for,
    with_labels,
)


@pytest.mark.parametrize("kind", FORESTS)
def test_threads_never_change_a_bit_of_a_forest(kind):
    X, y, weights = random_problem(3, "gini", 5000, 6)
    X[:, 0] = np.floor(X[:, 0] * 4)
    frame = with_labels(X, [0])
    one, four = (kind(24, random_state=1, n_jobs=n_jobs).fit(frame, y, weights) for n_jobs in (1, 4))
    assert same_trees(one, four)
    assert (
        one.model_.scores(one.model_.encode(frame), 1).tobytes()
        == four.model_.scores(four.model_.encode(frame), 4).tobytes()
    )


@pytest.mark.parametrize(
    ("criterion", "more"),
    [("gini", {}), ("entropy", {"max_features": 3}), ("squared_error", {"min_impurity_decrease": 1e-4}),
     ("squared_error", {"monotonic_cst": [0, 1, 0, 0, -1, 0], "max_depth": 9}), ("gini", {"splitter": "random"}),
     ("gini", {"lookahead": 4, "max_depth": 3})],
)  # fmt: skip
def test_threads_never_change_a_bit_of_a_tree(criterion, more):
    X, y, weights = random_problem(5, criterion, 150_000, 6)
    X[:, 0] = np.floor(np.random.default_rng(0).normal(size=len(X)) * 3 + y)
    parameters = {"categorical_features": [0], "random_state": 0, **more}
    one, four = (tree_for(criterion, n_jobs=n_jobs, **parameters).fit(X, y, weights) for n_jobs in (1, 4))
    assert one.get_n_leaves() > 4
    assert same_trees(one, four)


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
@pytest.mark.parametrize(
    "more", [{}, {"splitter": "random"}, {"min_weight_fraction_leaf": 1e-4, "min_samples_leaf": 2, "max_features": 3}]
)
def test_threads_never_change_a_bit_of_a_packed_tree(monkeypatch, criterion, more):
    monkeypatch.setattr("weald.training.tree._CELLS_WORTH_SHARING", 0)
    X, y, weights = random_problem(5, criterion, 40_000, 6)
    X[:, 0] = np.floor(np.random.default_rng(0).normal(size=len(X)) * 3 + y) % 12
    parameters = {"categorical_features": [0], "random_state": 0, **more}
    one, four = (tree_for(criterion, n_jobs=n_jobs, **parameters).fit(X, y, np.ceil(weights)) for n_jobs in (1, 4))
    assert one.get_n_leaves() > 100
    assert same_trees(one, four)


_ENDLESS_FIT = """
import signal, threading, numpy as np, weald
from weald.training.grower import Grower
x = np.arange(1_000_000.0)[:, None]  # with alternating classes each split takes off one row: hours of work
model = weald.{}
model.fit(x[:9], x[:9, 0] % 2)
grow, presses = Grower.grow, iter([threading.Timer(0.3, signal.raise_signal, [signal.SIGINT])])
def grow_and_press(self, sample, *arguments, **named):
    if sample.count > 1 and (press := next(presses, None)):
        press.start()  # on a thread of its own, as on Windows, the signal wakes no wait
    return grow(self, sample, *arguments, **named)
Grower.grow = grow_and_press
try:
    model.fit(x, x[:, 0] % 2)
except KeyboardInterrupt:
    print("stopped", flush=True)
"""


@pytest.mark.parametrize(
    "model",
    [
        "DecisionTreeClassifier()",
        "DecisionTreeClassifier(n_jobs=2)",
        "RandomForestClassifier(bootstrap=False, n_jobs=2)",
    ],
)
def test_ctrl_c_stops_one_large_tree(model):
    fit = subprocess.run([sys.executable, "-c", _ENDLESS_FIT.format(model)], capture_output=True, timeout=180)
    assert fit.stdout.split() == [b"stopped"], fit.stderr
