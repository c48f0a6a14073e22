"""Learn how far each row's prediction may be off, on each side, from the errors on rows that were left out."""

from dataclasses import replace

import numpy as np

from weald.arrays import Array
from weald.model.interval import Spread
from weald.model.trees import Trees
from weald.training.refined.parts import Part, Table, bagged, grow, records_reached, summed, sums_by_record, with_values
from weald.training.refined.recipe import Blend

_MOST_ERRORS = 999


def fit_spread(table: Table, blend: Blend, unit: float, random: np.random.Generator) -> Spread:
    """`unit` is what a raw score of one stands for."""
    errors, weights = (table.loss.targets - blend.held_out)[0], table.loss.weights
    forest = _scale_forest(table, errors, blend.held_out[0], random)
    errors = errors / np.where(errors > 0, forest.held_out[1], forest.held_out[0]) * blend.error_factor
    order, count = errors.argsort(kind="stable"), min(len(errors), _MOST_ERRORS)
    shares = weights[order].cumsum() / (weights.sum() + weights.mean())
    kept = np.sort(np.interp(np.arange(1, count + 1) / (count + 1), shares, errors[order]))
    trees = replace(summed([forest], unit), n_outputs=2)
    targets = table.ranked.data.target.values
    return Spread(trees, tuple(kept.tolist()), float(targets.min()), float(targets.max()))


def _scale_forest(table: Table, errors: Array, predictions: Array, random: np.random.Generator) -> Part:
    """Leaves hold the usual size of an error below the prediction, and of one above it.

    An error is a noisy sign of a row's difficulty. The prediction is often a steadier one, so splits follow both.
    """
    weights = table.loss.weights
    usual = np.average(np.abs(errors), weights=weights) or 1e-9
    sizes = np.abs(errors) + 0.02 * usual
    guides = np.column_stack([_standard(np.sqrt(sizes)), 0.4 * _standard(predictions)])
    amounts = np.array([np.ones(len(sizes)), sizes, np.minimum(errors, 0) ** 2, np.maximum(errors, 0) ** 2]) * weights

    least_rows = max(5, int(np.sqrt(len(sizes)) / 11))
    grower = table.grower(guides, column_share=0.5, at_random=False, min_samples_leaf=least_rows)

    def grow_on(rows: Array, random: np.random.Generator) -> Trees:
        drawn = rows[random.random(len(rows)) < 0.7] if len(rows) > 50 else rows
        tree = grow(grower, table.sample(drawn), n_trees=1, random=random)
        sums = sums_by_record(tree, records_reached(tree, table.matrix[rows]), amounts.take(rows, axis=1))
        return with_values(tree, sums[1] / sums[0] + np.sqrt(sums[2:] / sums[0]), is_sparse=False)

    return bagged(table, grow_on, random, n_folds=5, n_deals=4)


def _standard(numbers: Array) -> Array:
    return np.asarray((numbers - numbers.mean()) / (numbers.std() or 1))
