"""The two forests of extra trees: the first on the target, and the last on what the blend leaves of it."""

import numpy as np

from weald.arrays import Array
from weald.model.trees import Trees
from weald.training.refined.parts import (
    LOG_ODDS_STEP,
    Part,
    bagged,
    grow,
    on_grid,
    records_reached,
    sketch,
    sums_by_record,
    with_values,
)
from weald.training.refined.problem import Problem


def target_forest(problem: Problem, random: np.random.Generator) -> Part:
    targets = problem.loss.targets
    if problem.has_classes:
        grower = problem.grower(None, column_share=0.4, at_random=True)
    else:
        grower = problem.grower(targets.T, column_share=0.8, at_random=True)

    def grow_on(rows: Array, random: np.random.Generator) -> Trees:
        trees = grow(grower, problem.sample(rows), n_trees=4, random=random)
        return with_values(trees, trees.leaf_values().T[-len(targets) :], len(targets) > 1)

    return bagged(problem, grow_on, random, n_folds=5, n_deals=2)


def residual_forest(problem: Problem, raw: Array, unexplained: float, random: np.random.Generator) -> Part:
    """Each leaf takes a Newton step from held-out scores. The noisier the target, the larger the leaves."""
    loss = problem.loss
    means = loss.means(raw)
    residuals = loss.targets - means
    slopes, curvatures = residuals * loss.weights, loss.curvatures(means) * loss.weights
    if problem.has_classes:  # rows that are as good as right need no leaves of their own
        residuals[np.abs(residuals) < 0.05] = 0
    penalty, step = (0.4, 4 * LOG_ODDS_STEP) if problem.has_classes else (1.0, np.sqrt(unexplained) / 64 or 1.0)

    def grow_on(rows: Array, random: np.random.Generator) -> Trees:
        least_rows = 2 + int(10 * unexplained)
        grower = problem.grower(sketch(residuals, random), 0.45, at_random=True, min_samples_split=least_rows)
        trees = grow(grower, problem.sample(rows), n_trees=3, random=random)
        records = records_reached(trees, problem.matrix.take(rows, axis=0))
        pull, stiffness = (sums_by_record(trees, records, own.take(rows, axis=1)) for own in (slopes, curvatures))
        return with_values(trees, on_grid(loss.limited(pull / (stiffness + penalty)), step), len(raw) > 1)

    return bagged(problem, grow_on, random, n_folds=10)
