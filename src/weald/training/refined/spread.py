"""Learn how far each row's prediction may be off, on each side, from the errors on rows that were left out."""

from dataclasses import replace

import numpy as np

from weald.arrays import Array
from weald.model.trees import Trees
from weald.training.refined.calibration import conformal_errors
from weald.training.refined.parts import Part, bagged, grow, records_reached, summed, sums_by_record, with_values
from weald.training.refined.problem import Problem
from weald.training.refined.recipe import Blend

_LARGEST_ERROR = 1e100  # in scales; a file holds finite numbers
_FEWEST_IN_A_LEAF = 10  # distinct rows; in a large table, as many times fewer than the root of their number
_N_DEALS = 10  # into halves, with a tree for each
_LEAST_SIZE = 0.02  # of the usual error: no scale is zero
_PREDICTION_WEIGHT = 0.4  # in choosing splits, where the error's size has 1
_COLUMN_SHARE = 0.5  # that a node looks at; by judgement


def fit_spread(
    problem: Problem, blend: Blend, targets: Array, random: np.random.Generator
) -> tuple[Trees, tuple[float, ...]]:
    """The trees and the errors of a `Spread`. `targets` are those of the user's rows, with wild ones as they were."""
    learned = problem.loss.targets[0]
    predictions = blend.held_out[0].clip(learned.min(), learned.max())
    forest = _scale_forest(problem, learned - predictions, predictions, random)
    rows = slice(len(targets))
    groups = problem.groups.numbers[rows]
    with np.errstate(over="ignore"):
        errors = targets / problem.scale - problem.centre / problem.scale - predictions[rows]
        below, above = forest.held_out[:, rows]
        errors = (errors / np.where(errors > 0, above, below)).clip(-_LARGEST_ERROR, _LARGEST_ERROR)
    # Intervals end at the targets' range, so they miss a row beyond that of the other groups, however small its error.
    whole_range = np.ptp(learned) / np.median(forest.held_out)
    errors[_is_beyond_others(targets, groups)] = max(errors.max(), whole_range)
    errors[_is_beyond_others(-targets, groups)] = min(errors.min(), -whole_range)
    kept = conformal_errors(errors, problem.loss.weights[rows], groups)
    return replace(summed([forest], problem.scale), n_outputs=2), tuple(kept.tolist())


def _is_beyond_others(targets: Array, groups: Array) -> Array:
    """Whether each target is above all those of the other groups."""
    return np.asarray(targets > targets[groups != groups[targets.argmax()]].max())


def _scale_forest(problem: Problem, errors: Array, predictions: Array, random: np.random.Generator) -> Part:
    """Grow trees whose leaves hold the usual size of an error below the prediction, and of one above it.

    An error is a noisy sign of a row's difficulty. The prediction is often a steadier one, so splits follow both.
    Each tree sees half of the groups, so a held-out scale has half of the trees, and is nearly as steady as any.
    """
    weights = problem.loss.weights
    usual = np.average(np.abs(errors), weights=weights) or 1e-9
    sizes = np.abs(errors) + _LEAST_SIZE * usual
    guides = np.column_stack([_standard(np.sqrt(sizes)), _PREDICTION_WEIGHT * _standard(predictions)])
    amounts = np.array([np.ones(len(sizes)), sizes, np.minimum(errors, 0) ** 2, np.maximum(errors, 0) ** 2]) * weights
    n_distinct = problem.groups.n_distinct
    least_distinct = max(_FEWEST_IN_A_LEAF, np.sqrt(n_distinct) / _FEWEST_IN_A_LEAF)
    least_rows = round(least_distinct * len(sizes) / n_distinct)
    grower = problem.grower(guides, _COLUMN_SHARE, at_random=False, min_samples_leaf=least_rows)

    def grow_on(rows: Array, _: int, random: np.random.Generator) -> Trees:
        tree = grow(grower, problem.sample(rows), n_trees=1, random=random)
        sums = sums_by_record(tree, records_reached(tree, problem.matrix[rows]), amounts.take(rows, axis=1))
        mean_size = sums[1] / sums[0]
        size_on_each_side = np.sqrt(sums[2:] / sums[0])
        return with_values(tree, mean_size + size_on_each_side, is_sparse=False)

    return bagged(problem, grow_on, [problem.deal(2, random) for _ in range(_N_DEALS)], random)


def _standard(numbers: Array) -> Array:
    return np.asarray((numbers - numbers.mean()) / (numbers.std() or 1))
