"""The order of the parts, and the weight of each. docs/refined.md gives the recipe in words."""

from dataclasses import dataclass, replace

import numpy as np

from weald.arrays import Array
from weald.training.refined.additive import additive
from weald.training.refined.boosting import boosted
from weald.training.refined.forests import residual_forest, target_forest
from weald.training.refined.parts import N_FOLDS, Part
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
    folds = problem.deal(N_FOLDS if len(problem.matrix) < _ROWS_FOR_TWO_FOLDS else 2, random)
    forest = target_forest(problem, random)
    smooth, starts = additive(problem, folds, forest.trees[0], random)
    rounds, ends = boosted(problem, folds, prior + _HEAD_START * starts, random)
    last = residual_forest(problem, folds, ends, random)
    answers = [forest.held_out, smooth.held_out, _HEAD_START * smooth.held_out + rounds.held_out, last.held_out]
    weights, bias = stack(loss, prior, answers)
    weights[1] += _HEAD_START * weights[2]  # boosting's answers hold some of the additive model
    weighted = list(zip([forest, smooth, rounds, last], weights, strict=True))
    raw = prior + bias + sum(weight * part.held_out for part, weight in weighted)
    parts = [replace(part, scale=part.scale * weight) for part, weight in weighted if weight > 0 and part.trees]
    if not parts:  # a model needs a tree
        parts = [replace(forest, trees=[forest.trees[0][0]], scale=0.0)]
    bias = prior + bias + sum(weight * part.bias for part, weight in weighted)
    return Blend(parts, bias, raw)


def forest_alone(problem: Problem, random: np.random.Generator) -> Blend:
    """Grow only the first forest, for a numeric target with too few rows to weigh the parts by."""
    forest = target_forest(problem, random)
    return Blend([forest], np.zeros((1, 1)), forest.held_out)
