"""Alert thresholds that keep a false-positive budget. A row is alerted when its score is above the threshold.

The plain quantile of the negatives' scores overshoots the budget half the time. A higher order statistic
keeps it 95 times in 100, whatever the scores' distribution (Neyman-Pearson classification).
"""

from math import ceil, log
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr

from weald.arrays import Array

RISK = 0.05


def negatives_needed(budget: float) -> int:
    """The fewest negatives among which no false alarm at all shows that the budget holds."""
    return ceil(log(RISK) / log(1 - budget))


def provable_budget(n_negatives: int) -> float:
    return float(1 - RISK ** (1 / n_negatives))


def choose_threshold(negative_scores: Array, budget: float, n_independent: int | None = None) -> float:
    """The lowest threshold that keeps the budget with 95% confidence, or else the highest score.

    `n_independent` is how many of the negatives are not repeats of one another.
    """
    n = n_independent or len(negative_scores)
    provable = int(np.sum(bdtr(np.arange(int(n * budget) + 1), n, budget) <= RISK))
    allowed = max(provable - 1, 0) * len(negative_scores) // n
    return float(-np.partition(-negative_scores, allowed)[allowed])


def shortest_between(low: float, high: float, fewest_digits: int = 1) -> float:
    """The shortest decimal from `low` up to, but not at, `high`. As a threshold it alerts on the same rows."""
    ceilings = (ceil(low * 10**digits) / 10**digits for digits in range(1, 16))
    near_enough = low + 10.0 ** (1 - fewest_digits) / 10
    return next((cut for cut in ceilings if low <= cut < min(high, near_enough)), float(low))


class Curve(NamedTuple):
    """What each threshold catches, from the strictest threshold to one that alerts on every row."""

    thresholds: Array
    caught: Array
    false_alarms: Array


def curve(is_positive: Array, scores: Array) -> Curve:
    levels, level_of_row = np.unique(-scores, return_inverse=True)

    def alerted_among(rows: Array) -> Array:
        return np.append(0, np.bincount(level_of_row[rows], minlength=len(levels)).cumsum())

    return Curve(np.append(-levels, -np.inf), alerted_among(is_positive), alerted_among(~is_positive))
