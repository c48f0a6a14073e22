"""Keep a wild target, such as one 999 among small numbers, from deciding a fit by squared error."""

from dataclasses import replace

import numpy as np
from scipy.special import gammaincc

from weald.arrays import Array
from weald.data.targets import Target
from weald.data.wild import wild_tiers
from weald.training.data import TrainingData
from weald.training.refined.forests import target_forest
from weald.training.refined.problem import RowGroups, ranked_problem

_UNLIKELY = 0.01  # the significance level, by convention


def tamed(data: TrainingData, groups: RowGroups, random: np.random.Generator, n_threads: int) -> TrainingData:
    """Clip wild targets to the range of the others, unless the columns foretell them: then they are real."""
    targets = data.target.values[:, 0]
    for wild in wild_tiers(targets):
        problem = ranked_problem(data, groups, n_threads)
        if _are_foretold(wild, problem.loss.targets[0], target_forest(problem, random).held_out[0]):
            break
        others = np.delete(targets, wild)
        data = replace(data, target=Target(data.target.values.clip(others.min(), others.max())))
    return data


def _are_foretold(wild: Array, centred_targets: Array, held_out: Array) -> bool:
    """Whether the wild rows' held-out predictions rank as far out as chance cannot explain, by Fisher's method."""
    others = np.sort(np.delete(held_out, wild))
    n_above = len(others) - others.searchsorted(held_out[wild], "left")
    n_below = others.searchsorted(held_out[wild], "right")
    probabilities = (np.where(centred_targets[wild] > 0, n_above, n_below) + 1) / (len(others) + 1)
    return bool(gammaincc(len(wild), -np.log(probabilities).sum()) < _UNLIKELY)
