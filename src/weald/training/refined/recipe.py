"""The order of the parts, and the weight of each. docs/refined.md gives the recipe in words."""

from dataclasses import dataclass, replace

import numpy as np

from weald.arrays import Array
from weald.training.refined.additive import additive
from weald.training.refined.boosting import boosted
from weald.training.refined.forests import residual_forest, target_forest
from weald.training.refined.parts import Part
from weald.training.refined.problem import Problem
from weald.training.refined.stacking import stack

_ROWS_FOR_TWO_FOLDS = 2**19  # half of them is far more than a boosted tree is grown on
_HEAD_START = 0.5  # the share of the additive model that boosting starts from; with all, the two would err alike


@dataclass(frozen=True)
class Blend:
    parts: list[Part]  # each scaled by its weight
    bias: Array
    held_out: Array  # raw scores


def fit_blend(problem: Problem, random: np.random.Generator) -> Blend:
    """Grow every part, and weigh each by its answers for the rows that it did not see."""
    loss = problem.loss
    prior = loss.prior
    folds = problem.deal(4 if len(problem.matrix) < _ROWS_FOR_TWO_FOLDS else 2, random)
    forest = target_forest(problem, random)
    smooth, starts = additive(problem, folds, forest.trees[0], random)
    rounds = boosted(problem, folds, prior + _HEAD_START * starts, random)
    answers = [forest.held_out, smooth.held_out, _HEAD_START * smooth.held_out + rounds.held_out]
    (of_forest, of_smooth, of_rounds), bias = stack(loss, prior, answers)
    weighted = [(forest, of_forest), (smooth, of_smooth + _HEAD_START * of_rounds), (rounds, of_rounds)]
    raw = prior + bias + sum(weight * part.held_out for part, weight in weighted)
    unexplained = min(1.0, loss.squared_error(raw) / (loss.squared_error(prior) or 1))
    # Rows left out misjudge the last forest: their neighbours' residuals were shaped by their own targets. So its
    # weight follows the share of the target that is explained, and `held_out` errs a little more than new rows do.
    if (weight := 1.2 * (1 - unexplained)) > 0.1:
        last = residual_forest(problem, raw, unexplained, random)
        weighted.append((last, weight))
        raw = raw + weight * last.held_out
    parts = [replace(part, scale=part.scale * weight) for part, weight in weighted if weight > 0 and part.trees]
    parts = parts or [replace(forest, trees=[forest.trees[0][0]], scale=0.0)]  # a model needs a tree
    bias = prior + bias + sum(weight * part.bias for part, weight in weighted)
    return Blend(parts, bias, raw)


def forest_alone(problem: Problem, random: np.random.Generator) -> Blend:
    """For a numeric target with too few rows to weigh the parts by."""
    forest = target_forest(problem, random)
    return Blend([forest], np.zeros((1, 1)), forest.held_out)
