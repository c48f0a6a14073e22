"""Shapley values of a model's scores, with absent columns averaged over the training rows at each split."""

import math
from typing import Any

import numpy as np

from weald.arrays import Array
from weald.data.encoding import as_dense, is_sparse
from weald.kernels.fitted.shap import N_WAYS, STEP, ShapBlock, ShapSetup, add_credits
from weald.kernels.jit.lanes import LANES
from weald.kernels.jit.pointers import aligned_zeros
from weald.model.hazard import risks_of
from weald.model.model import Model, as_model
from weald.model.trees import Trees
from weald.threads import count_threads, in_order

_MOST_ROWS = 32  # of a block: enough to share a branch's divisions, few enough to stay in the cache
_MOST_SCRATCH = 2**22  # floats a thread, unless one row needs more


def shap_values(model: Any, X: Any, n_jobs: int | None = -1) -> Array:
    """Compute exact SHAP values: how far each column moves each row's score from `expected_value(model)`.

    Parameters
    ----------
    model : fitted estimator or Model
        One of weald's estimators, or what `load` returns.
    X : frame or array
        Rows with the columns that the model was fitted on.
    n_jobs : int or None, default=-1
        The number of threads; -1 is one for each core. It never changes the result.

    Returns
    -------
    ndarray
        Rows by columns for one number or a risk, and otherwise rows by columns by classes (or targets), as in the shap
        package.

    Notes
    -----
    For a tree or a random forest, the score is the predicted number or each class's probability. For a refined
    classifier of two classes it is each class's log odds. With more classes it is their logits: softmax turns those
    into probabilities, and the difference of two is the log odds of one class against the other.

    For a model of a logarithm the score is that logarithm, so `exp` of a value is a factor of the prediction. The score
    is not kept within a model's bounds, as its prediction is. A survival model's score is its risk.

    Examples
    --------
    >>> import weald
    >>> X = [[1], [2], [7], [8]]
    >>> y = ["low", "low", "high", "high"]
    >>> tree = weald.DecisionTreeClassifier().fit(X, y)
    >>> weald.shap_values(tree, [[7]])
    array([[[ 0.5, -0.5]]])
    """
    model = as_model(model)
    credits = credits_of(model, model.encode(X), n_jobs)
    if model.task.has_follow_up:
        return risks_of(credits)
    credits = _as_log_odds(model, credits)
    return credits[:, :, 0] if not model.task.has_classes and model.trees.n_outputs == 1 else credits


def expected_value(model: Any) -> Array:
    """Compute the mean score of the training rows, from which a row's `shap_values` add up.

    Parameters
    ----------
    model : fitted estimator or Model
        One of weald's estimators, or what `load` returns.

    Returns
    -------
    ndarray
        One value for each class or target.

    Examples
    --------
    >>> import weald
    >>> X = [[1], [2], [7], [8]]
    >>> y = ["low", "low", "high", "high"]
    >>> tree = weald.DecisionTreeClassifier().fit(X, y)
    >>> weald.expected_value(tree)
    array([0.5, 0.5])
    """
    model = as_model(model)
    raw = mean_raw_scores(model)
    return risks_of(raw[None]) if model.task.has_follow_up else _as_log_odds(model, raw)


def mean_raw_scores(model: Model) -> Array:
    sums: Array = np.sum([_mean_score(model.trees[i]) for i in range(len(model.trees))], axis=0)
    return model.output.raw_scores(sums)


def _as_log_odds(model: Model, raw: Array) -> Array:
    """Of two classes under softmax, each one's log odds is its raw score less the other's. The rest stays as it is."""
    has_log_odds = model.output.link == "softmax" and model.trees.n_values == 2
    return raw - raw[..., ::-1] if has_log_odds else raw


def _mean_score(tree: Trees) -> Array:
    uses = np.bincount(tree.records()[tree.nodes["skip"] == 0])
    return np.asarray(np.average(tree.leaf_values(), axis=0, weights=uses * tree.leaf_weights))


def credits_of(model: Model, matrix: Any, n_jobs: int | None = -1) -> Array:
    """Compute SHAP values: encoded rows by input columns by `trees.n_values`.

    A column is credited with those that are derived from it.
    """
    n_rows, n_columns = matrix.shape
    n_threads = count_threads(n_jobs)
    is_binary = model.trees.n_outputs == 1 and model.trees.n_values == 2 and model.trees.holds_shares
    setup, n_depths = _setup(model, width=1 if is_binary else model.trees.n_values)
    affordable = _MOST_SCRATCH // (n_depths * setup.n_points * (setup.width + 1))
    rows_a_thread = math.ceil(n_rows / n_threads)
    step = max(1, min(_MOST_ROWS, affordable, rows_a_thread))
    matrix = matrix.tocsr() if is_sparse(matrix) else matrix
    credits = np.empty((n_rows, n_columns, model.trees.n_values))

    def explain_block(start: int) -> None:
        rows = matrix[start : start + step]
        block = _block(model, setup, n_depths, as_dense(rows))
        add_credits(model.trees.for_kernels, setup, block)
        found = block.credits.reshape(-1, n_columns, setup.width) / model.output.divisor
        # Two shares add up to one, so what one class gains the other loses.
        credits[start : start + step] = np.concatenate([found, 0 - found], axis=2) if is_binary else found

    list(in_order(explain_block, range(0, n_rows, step), n_threads, setup.stop))
    return model.schema.by_input(credits.swapaxes(0, 1)).swapaxes(0, 1)


def _setup(model: Model, width: int) -> tuple[ShapSetup, int]:
    """Prepare what all blocks of rows share, and count the most nodes on a path."""
    weights = []
    depth = 0
    for table in map(model.tree, range(len(model.trees))):
        weights.append(table.weighted_n_node_samples)
        depth = max(depth, table.max_depth)
    most_columns = max(1, min(depth, model.trees.n_features))
    # Gauss-Legendre quadrature is exact with half as many points as the polynomial has terms.
    n_points = LANES * math.ceil(most_columns / (2 * LANES))
    points, point_weights = np.polynomial.legendre.leggauss(n_points)
    stop = np.zeros(1, np.uint8)
    return ShapSetup(np.concatenate(weights), width, n_points, (points + 1) / 2, point_weights / 2, stop), depth + 1


def _block(model: Model, setup: ShapSetup, n_depths: int, rows: Array) -> ShapBlock:
    n_rows, n_columns = rows.shape
    return ShapBlock(
        n_rows=n_rows,
        cells=np.array(rows, np.float64, order="C").ravel(),
        credits=np.zeros(n_rows * n_columns * setup.width),
        path=np.zeros(n_depths, STEP),
        last_test=np.zeros(n_columns, np.int64),
        ways=np.empty(n_depths * n_rows, np.int64),
        factors=aligned_zeros(N_WAYS * setup.n_points),
        changes=aligned_zeros(n_depths * N_WAYS * setup.n_points),
        products=aligned_zeros(n_depths * n_rows * setup.n_points),
        sums=aligned_zeros(n_depths * setup.width * n_rows * setup.n_points),
        has_sums=np.zeros(n_depths * setup.width, np.uint8),
        leaf=np.empty(model.trees.n_values),
    )
