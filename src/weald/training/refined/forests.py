"""The two forests of extra trees: the first on the target, and the last on what boosting leaves of it."""

import numpy as np

from weald.arrays import Array
from weald.model.trees import Trees
from weald.training.refined.parts import (
    LOG_ODDS_STEP,
    N_FOLDS,
    Part,
    bagged,
    grow,
    on_grid,
    own_folds,
    records_reached,
    sketch,
    sums_by_record,
    with_values,
)
from weald.training.refined.problem import Problem

# All are set by judgement.
_FEWEST_TREES = 4  # for each fold of each deal
_ROWS_IN_ALL = 10_000  # a small table gets up to twice as many, within so many rows: it still exports as SQL
_COLUMN_SHARE = 0.4  # that a node looks at; twice that for a numeric target itself
_LEAF_PENALTY = 0.4  # added to a leaf's Hessian
_NEARLY_RIGHT = 0.05  # a probability that is off by less needs no leaf of its own
_ROWS_FOR_NOISE = 10  # so many more rows does a node need to be split, if none of the target is explained
_STEPS_IN_AN_ERROR = 256  # leaves are rounded to this part of the usual error
_STEP_FOR_CLASSES = 4 * LOG_ODDS_STEP  # or, for classes, to this


def _trees_at_once(problem: Problem) -> int:
    return int(np.clip(_ROWS_IN_ALL // len(problem.matrix), _FEWEST_TREES, 2 * _FEWEST_TREES))


def target_forest(problem: Problem, random: np.random.Generator) -> Part:
    """Grow full extra trees, whose leaves hold the mean target or the classes' shares."""
    targets = problem.loss.targets
    if problem.has_classes:
        grower = problem.grower(None, _COLUMN_SHARE, at_random=True)
    else:
        grower = problem.grower(targets.T, 2 * _COLUMN_SHARE, at_random=True)

    def grow_on(rows: Array, _: int, random: np.random.Generator) -> Trees:
        trees = grow(grower, problem.sample(rows), _trees_at_once(problem), random)
        return with_values(trees, trees.leaf_values().T[-len(targets) :], is_sparse=len(targets) > 1)

    return bagged(problem, grow_on, [problem.deal(N_FOLDS, random) for _ in range(2)], random)


def residual_forest(problem: Problem, folds: Array, raw: Array, random: np.random.Generator) -> Part:
    """Grow extra trees whose leaves take a Newton step from `raw`, the scores of each fold's boosted chain.

    A fold's trees and its chain saw the same rows, so no held-out answer owes anything to the row's own target.
    """
    loss = problem.loss
    unexplained = min(1.0, loss.squared_error(own_folds(raw, folds)) / (loss.squared_error(loss.prior) or 1))
    least_rows = 2 + int(_ROWS_FOR_NOISE * unexplained)
    error_step = np.sqrt(unexplained) / _STEPS_IN_AN_ERROR or 1.0
    step = _STEP_FOR_CLASSES if problem.has_classes else error_step

    def grow_on(rows: Array, fold: int, random: np.random.Generator) -> Trees:
        means = loss.means(raw[fold])
        residuals = loss.targets - means
        negative_gradients = (residuals * loss.weights).take(rows, axis=1)
        hessians = (loss.hessians(means) * loss.weights).take(rows, axis=1)
        if problem.has_classes:
            residuals[np.abs(residuals) < _NEARLY_RIGHT] = 0
        grower = problem.grower(sketch(residuals, random), _COLUMN_SHARE, at_random=True, min_samples_split=least_rows)
        trees = grow(grower, problem.sample(rows), _trees_at_once(problem), random)
        records = records_reached(trees, problem.matrix.take(rows, axis=0))
        leaf_hessians = sums_by_record(trees, records, hessians) + _LEAF_PENALTY
        values = loss.limited(sums_by_record(trees, records, negative_gradients) / leaf_hessians)
        return with_values(trees, on_grid(values, step), is_sparse=len(means) > 1)

    return bagged(problem, grow_on, [folds] * 2, random)
