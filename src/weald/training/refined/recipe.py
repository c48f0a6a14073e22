"""The order of the parts, and the weight of each. docs/refined.md gives the recipe in words."""

from dataclasses import dataclass, replace

import numpy as np

from weald.arrays import Array
from weald.training.refined.additive import additive
from weald.training.refined.boosting import boosted
from weald.training.refined.forests import residual_forest, target_forest
from weald.training.refined.parts import Part, Table
from weald.training.refined.stacking import stack

_ROWS_FOR_TWO_FOLDS = 2**19  # half of them is far more than a boosted tree is grown on
_HEAD_START = 0.5  # the share of the additive model that boosting starts from; with all, the two would err alike


@dataclass(frozen=True)
class Blend:
    parts: list[Part]  # each scaled by its weight
    bias: Array
    held_out: Array  # raw scores
    error_factor: float  # what errors on new rows are expected to be, over those of `held_out`


def fit_blend(table: Table, random: np.random.Generator, has_groups: bool) -> Blend:
    loss, prior = table.loss, table.loss.prior
    folds = table.units.deal(4 if len(table.matrix) < _ROWS_FOR_TWO_FOLDS else 2, random)
    forest = target_forest(table, random)
    smooth, starts = additive(table, folds, forest.trees[0], random)
    rounds = boosted(table, folds, prior + _HEAD_START * starts, random)
    answers = [forest.held_out, smooth.held_out, _HEAD_START * smooth.held_out + rounds.held_out]
    (of_forest, of_smooth, of_rounds), bias = stack(loss, prior, answers)
    weighted = [(forest, of_forest), (smooth, of_smooth + _HEAD_START * of_rounds), (rounds, of_rounds)]
    raw, error_factor = prior + bias + sum(weight * part.held_out for part, weight in weighted), 1.0
    unexplained = min(1.0, loss.squared_error(raw) / (loss.squared_error(prior) or 1))
    # Rows left out misjudge the last forest: their neighbours' residuals were shaped by their own targets. So its
    # weight follows the share of the target that is explained, unless neighbours were left out with them.
    if (weight := 1.2 * (1 - unexplained)) > 0.1:
        last = residual_forest(table, raw, unexplained, random)
        if has_groups:
            weight = min(weight, stack(loss, raw, [last.held_out])[0].item())
        else:
            error_factor = _error_factor(weight * last.held_out, loss.targets - raw)
        weighted.append((last, weight))
        raw = raw + weight * last.held_out
    parts = [replace(part, scale=part.scale * weight) for part, weight in weighted if weight > 0 and part.trees]
    parts = parts or [replace(forest, trees=[forest.trees[0][0]], scale=0.0)]  # a model needs a tree
    bias = prior + bias + sum(weight * part.bias for part, weight in weighted)
    return Blend(parts, bias, raw, error_factor)


def _error_factor(corrections: Array, errors: Array) -> float:
    """The more the last forest corrects, the more rows left out overstate the errors. The line is an empirical fit."""
    return float(max(0.7, 0.98 - (np.abs(corrections).sum() / (np.abs(errors).sum() or 1)) ** 2))
