"""Permutation importance: how much worse a model does on rows that it did not learn from, when a column is shuffled.

Impurity importance is not used: it favours columns with many values, even random ones.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from weald.arrays import Array
from weald.data.encoding import is_sparse
from weald.data.follow_up import follow_up_from
from weald.data.related import related_rows
from weald.data.targets import class_target, numeric_target
from weald.data.text import without_text_columns
from weald.errors import InputError
from weald.evaluation.scores import intervals
from weald.evaluation.scores.intervals import Estimate
from weald.evaluation.scores.survival import rises_in_brier
from weald.evaluation.target import Timing, class_indexes
from weald.evaluation.timing import timing_for
from weald.model.model import Model, as_model, hazard_of
from weald.model.permutation import rises_in_error
from weald.wording import listing

ENOUGH_SHUFFLED = 5_000  # rows times repeats
MOST_REPEATS = 5


def importances(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    out_of_bag: bool = False,
    n_repeats: int | None = None,
    random_state: int | None = 0,
    n_jobs: int | None = -1,
) -> pl.DataFrame:
    """Measure permutation importance: how much worse a model gets when each column is shuffled.

    An importance is the rise in squared error (for classes, that of their probabilities), divided by the error of a
    model that knows nothing. It can be above 1. If its interval holds zero, the column may be of no use.
    For a survival model, the error is the integrated Brier score.

    Parameters
    ----------
    model : fitted estimator or Model
        One of weald's estimators, or what `load` returns.
    X : frame or array
        Rows that the model was not fitted on.
    y : array-like or None, default=None
        Their targets. An isolation forest needs none: its own scores are the truth.
    out_of_bag : bool, default=False
        Whether X and y are instead a random forest's training rows. Each is then judged by the trees that drew neither
        it nor a duplicate or near-duplicate of it.
    n_repeats : int or None, default=None
        How many shuffles to average. None is 5 for up to 1,000 rows, falling to 1 above 2,500.
    random_state : int or None, default=0
        The seed of the shuffles.
    n_jobs : int or None, default=-1
        The number of threads; -1 is one for each core. It never changes the result.

    Returns
    -------
    polars.DataFrame
        A row for each column, the most important first: `column`, `importance`, and its 95% interval from `low` to
        `high`.

    Examples
    --------
    >>> import weald
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> forest = weald.RandomForestClassifier(n_estimators=20, random_state=0).fit(X[::2], y[::2])
    >>> weald.importances(forest, X[1::2], y[1::2]).columns
    ['column', 'importance', 'low', 'high']
    """
    fitted = model
    model = as_model(model)
    matrix = model.encode(X)
    matrix = matrix.tocsr() if is_sparse(matrix) else matrix
    if n_repeats is not None and n_repeats < 1:
        raise InputError(f"n_repeats must be 1 or more, not {n_repeats}")
    if model.hazard:
        if out_of_bag:
            raise InputError("out_of_bag is for a random forest; for a survival forest, pass held-out rows")
        return _as_table(_for_survival(model, matrix, y, n_repeats, np.random.default_rng(random_state), n_jobs))
    wanted = _wanted(model, y, matrix.shape[0]) if model.task.has_target else model.scores(matrix, n_jobs)
    groups = related_rows(without_text_columns(model.schema, matrix))
    votes = _without_relatives(_votes_out_of_bag(fitted, model, matrix), groups) if out_of_bag else None
    if votes is not None and not (is_judged := votes.any(axis=0)).all():
        matrix = matrix[is_judged]
        wanted = wanted[is_judged]
        groups = groups[is_judged]
        votes = votes[:, is_judged]
    if not len(wanted) or not np.ptp(wanted, axis=0).any():
        raise InputError("importances need rows that differ in their target, or for anomalies in their score")
    n_repeats = n_repeats or repeats_for(len(wanted))
    rises = mean_rises(model, matrix, wanted, n_repeats, np.random.default_rng(random_state), n_jobs, votes)
    return _as_table(as_shares(rises, model.schema.inputs.names, wanted.var(axis=0).sum(), groups))


def _for_survival(
    model: Model, matrix: Array, y: Any, n_repeats: int | None, random: np.random.Generator, n_jobs: int | None
) -> dict[str, Estimate]:
    follow_up = follow_up_from(y)
    if len(follow_up) != len(matrix):
        raise InputError(f"X has {len(matrix):,} rows, but y has {len(follow_up):,}")
    timing = timing_for(Timing(follow_up, "", None, "1", "0"), follow_up, hazard_of(model).longest, None)
    rises = rises_in_brier(model, matrix, timing, n_repeats or repeats_for(len(matrix)), random, n_jobs)
    return as_shares(rises, model.schema.inputs.names, 1.0, related_rows(matrix))


def _as_table(found: dict[str, Estimate]) -> pl.DataFrame:
    rows = [(name, *estimate) for name, estimate in found.items()]
    return pl.DataFrame(rows, schema=["column", "importance", "low", "high"], orient="row")


def repeats_for(n_rows: int, enough: int = ENOUGH_SHUFFLED) -> int:
    return int(np.clip(enough // n_rows, 1, MOST_REPEATS))


def mean_rises(
    model: Model,
    matrix: Any,
    wanted: Array,
    n_repeats: int,
    random: np.random.Generator,
    n_jobs: int | None,
    votes: Array | None = None,
) -> Array:
    """`rises_in_error`, averaged over shuffles."""
    shuffles = (random.permutation(len(wanted)) for _ in range(n_repeats))
    return np.asarray(sum(rises_in_error(model, matrix, own, wanted, n_jobs, votes) for own in shuffles) / n_repeats)


def as_shares(rises: Array, names: list[str], spread: float, groups: Array) -> dict[str, Estimate]:
    """Each column's mean rise as a share of `spread`, the error of knowing nothing; largest first."""
    found = {name: intervals.mean(rise / spread, groups) for name, rise in zip(names, rises, strict=True)}
    return dict(sorted(found.items(), key=lambda item: -item[1].value))


def _wanted(model: Model, y: Any, n_rows: int) -> Array:
    """The scores of a model that is always right."""
    values = np.asarray(y)
    n_outputs = model.trees.n_outputs
    is_one_column = n_outputs == 1 and values.shape == (n_rows,)
    if not is_one_column and values.shape != (n_rows, n_outputs):
        raise InputError(f"y must hold the target of each of the {n_rows:,} rows of X, but has shape {values.shape}")
    if model.task.is_quantity:
        return numeric_target(values.reshape(n_rows, -1)).values
    target = class_target(values.reshape(n_rows, -1))
    parts = []
    for codes, labels, classes in zip(target.values.T, target.classes, model.classes_by_output, strict=True):
        own = model if n_outputs == 1 else replace(model, classes_by_output=(classes,))
        places = class_indexes(own, [str(label) for label in labels])
        if None in places and (len(classes) == 2 or set(places) == {None}):  # among more, a rare class may be new
            new = labels.tolist()[places.index(None)]
            raise InputError(f"y holds {new!r}, but the model's classes are {listing(classes.tolist())}")
        parts.append(np.array(places, float)[codes, None] == np.arange(len(classes)))
    return np.hstack(parts).astype(np.float64)


def _votes_out_of_bag(fitted: Any, model: Model, matrix: Any) -> Array:
    """Trees by rows: whether the tree did not draw the row."""
    bags = getattr(fitted, "estimators_samples_", None)
    n_rows = matrix.shape[0]
    if bags is None or not (fitted.bootstrap or not model.task.has_target):
        raise InputError("out_of_bag needs a forest fitted here with bootstrap=True; for any other, pass held-out rows")
    votes = np.ones((len(bags), max(n_rows, *(bag.max() + 1 for bag in bags))), bool)
    for own, bag in zip(votes, bags, strict=True):
        own[bag] = False
    first = model.member(0)
    if votes.shape[1] == n_rows:  # the rows that a tree drew must fill its leaves as they did
        sizes = np.bincount(first.predictor.leaves(matrix[~votes[0]])[:, 0], minlength=len(first.trees.nodes))
        if np.array_equal(sizes, first.tree().n_node_samples * first.tree().is_leaf):
            return votes
    raise InputError("out_of_bag needs the rows that the forest was fitted on, in the same order")


def _without_relatives(votes: Array, groups: Array) -> Array:
    """The votes of the trees that drew no row of the row's group."""
    if groups.max() + 1 == len(groups):
        return votes
    fair = np.array([(np.bincount(groups, ~own) == 0)[groups] for own in votes])
    if fair.any(axis=0).sum() < votes.any(axis=0).sum() / 2:
        raise InputError(
            "most rows have so many duplicates that every tree drew one, so none is out of bag; pass held-out rows"
        )
    return fair
