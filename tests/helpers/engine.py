"""Helpers for testing the engine: random tables, a forced strategy, and the textbook tree as an oracle."""

from contextlib import contextmanager, nullcontext
from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd
import polars as pl
from hypothesis import strategies as st

import weald
from weald.kernels import state
from weald.textbook import MyDecisionTree

from support import public_data

STRATEGIES = {
    "automatic": state.AUTOMATIC,
    "direct": state.DIRECT,
    "histogram": state.HISTOGRAM,
    "bounded": state.BOUNDED,
    "sorted": state.SORTED,
}
CLASS_CRITERIA, NUMBER_CRITERIA = ["gini", "entropy"], ["squared_error", "poisson", "absolute_error"]
BENCH_SETS = [
    "adult", "bank_marketing", "california_housing", "covertype_50k", "diamonds", "fashion_mnist_30k",
    "flights_1m", "letter", "nsl_kdd_20pct", "sensorless", "soybean", "spambase",
]  # fmt: skip
REGRESSION_SETS = ["california_housing", "diamonds"]
FORESTS = [
    weald.RandomForestClassifier, weald.RandomForestRegressor, weald.ExtraTreesClassifier, weald.ExtraTreesRegressor
]  # fmt: skip
WAYS_TO_PACK = {  # that larger tables take
    "as it comes": nullcontext,
    "with no copy by row": partial(patch, "weald.training.ranks._BYTES_A_LINE", 0),
    "picking values": partial(patch, "weald.training.packing._picks_values", lambda job: job.cuts_at_random),
}
seeds = st.integers(0, 2**32 - 1)


@contextmanager
def forced(strategy):
    with patch("weald.training.ranked.state.Job", partial(_job_with, STRATEGIES[strategy])):
        yield


def _job_with(forced_strategy, job=state.Job, **fields):
    return job(**fields | {"strategy": forced_strategy})


def tree_for(criterion, **parameters):
    kind = weald.DecisionTreeClassifier if criterion in CLASS_CRITERIA else weald.DecisionTreeRegressor
    return kind(criterion=criterion, **parameters)


def column(*values):
    return np.array(values, dtype=float)[:, None]


def random_column(random, n_rows, missing=True):
    """Continuous, coarse, mostly zero or nearly constant; sometimes with holes."""
    values = random.normal(size=n_rows)
    values = [values, values.round(1), values.round(), np.maximum(values - 0.5, 0), 1.0 * (values > 1)][
        random.integers(5)
    ]
    return np.where(random.random(n_rows) < random.choice([0, 0, 0.1, 0.6]) * missing, np.nan, values)


def random_problem(seed, criterion, n_rows, n_columns=3, n_outputs=1, missing=True):
    random = np.random.default_rng(seed)
    X = np.stack([random_column(random, n_rows, missing) for _ in range(n_columns)], axis=1)
    signal = np.nan_to_num(X) @ random.normal(size=(n_columns, n_outputs)) * random.choice([0, 1, 5])
    y = signal + random.normal(size=signal.shape)
    if criterion in CLASS_CRITERIA:
        y = np.floor(y * random.choice([0.3, 1, 2])).astype(int) % random.choice([2, 3, 7])
    elif criterion == "poisson":
        y = np.abs(y).round() + (np.arange(n_rows) == 0)[:, None]
    elif random.random() < 0.3:
        y = y.round()
    weights = [np.ones(n_rows), random.integers(1, 4, n_rows) * 1.0, random.lognormal(size=n_rows)][random.integers(3)]
    return X, y[:, 0] if n_outputs == 1 else y, weights


def loss(criterion, y, weights):
    """Impurity times weight, from the definitions; a mean over outputs."""
    if y.ndim == 2:
        return np.mean([loss(criterion, column, weights) for column in y.T])
    total = weights.sum()
    if criterion in CLASS_CRITERIA:
        shares = np.bincount(y.astype(int), weights) / total
        shares = shares[shares > 0]
        return total * (1 - shares @ shares if criterion == "gini" else -shares @ np.log2(shares))
    if criterion == "absolute_error":
        return (np.abs(y[:, None] - y) @ weights).min()
    mean = weights @ y / total
    if criterion == "poisson":
        return weights @ (y * np.log(np.where(y > 0, y / mean, 1))) if mean > 0 else np.inf
    return weights @ (y - mean) ** 2


class Oracle(MyDecisionTree):
    """The textbook's brute-force search, with any criterion and with weights, which ride in y's last column."""

    def __init__(self, criterion, min_samples_leaf=1):
        super().__init__(min_samples_leaf=min_samples_leaf)
        self.criterion = criterion

    def split_cost(self, left, right):
        return sum(loss(self.criterion, side[:, :-1], side[:, -1]) for side in (left, right))

    def lowest_cost(self, X, y, weights):
        y = np.column_stack([y, weights])
        split = self.make_split(X, y)
        if split is None:
            return None
        left = split.goes_left(np.asarray(X, dtype=object))
        return self.split_cost(y[left], y[~left])


def rows_by_node(tree, X):
    return tree.decision_path(X).toarray().T.astype(bool)


def same_trees(one, other):
    """To the bit."""
    first, second = one.model_.trees.__getstate__(), other.model_.trees.__getstate__()
    return all(np.asarray(first[name]).tobytes() == np.asarray(second[name]).tobytes() for name in first)


def same_splits(one, other):
    first, second = one.tree_, other.tree_
    return all(np.array_equal(getattr(first, a), getattr(second, a)) for a in ("feature", "n_node_samples"))


def bench_set(name, most_rows):
    """The raw frame, the same with integer codes for text, and the target."""
    table = pl.read_parquet(public_data(f"bench/{name}.parquet"))
    table = table.sample(min(most_rows, len(table)), seed=0, shuffle=True)
    frame = table.drop("target")
    coded = frame.with_columns(pl.col(pl.String).rank("dense")).cast(pl.Float32).to_numpy()
    return frame, coded, table["target"].to_numpy()


def with_labels(X, columns):
    """A frame in which these columns are text."""
    frame = pd.DataFrame(X, columns=[f"x{j}" for j in range(X.shape[1])])
    for j in columns:
        frame[f"x{j}"] = pd.Series([None if np.isnan(v) else f"level {v:g}" for v in X[:, j]], dtype=object)
    return frame


def rises_by_predicting(model, matrix, donors, wanted):
    """What `rises_in_error` must give: predict again with each column shuffled."""

    def errors(column):
        shuffled = np.where(np.arange(matrix.shape[1]) == column, matrix[donors], matrix)
        return ((model.scores(shuffled) - wanted) ** 2).sum(axis=1)

    return np.array([errors(column) - errors(None) for column in range(matrix.shape[1])])
