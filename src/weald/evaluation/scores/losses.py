"""The measures by which models can be ranked, each as a loss that two models can be compared on row by row."""

from typing import NamedTuple

import numpy as np

from weald.arrays import Array
from weald.evaluation.scores import intervals
from weald.evaluation.scores.calibration import squared_errors
from weald.evaluation.scores.intervals import Estimate
from weald.evaluation.scores.metrics import placements
from weald.evaluation.target import TargetColumn


class Loss(NamedTuple):
    """Lower is better."""

    value: float
    terms: Array  # each row's part in its error of estimation

    def excess_over(self, other: "Loss", groups: Array, comparisons: int = 1) -> Estimate:
        """By how much this loss is the higher, on the same rows. The interval widens with the `comparisons` made."""
        gap = self.value - other.value
        half = intervals.margin(self.terms - other.terms, groups, comparisons)
        return Estimate(gap, gap - half, gap + half)


def _ratio(parts: Array, wholes: Array) -> Loss:
    total = float(wholes.sum()) or 1.0
    value = float(parts.sum()) / total
    return Loss(value, (parts - value * wholes) / total)


def _mean(losses: Array) -> Loss:
    return _ratio(losses, np.ones(len(losses)))


def _mean_over_classes(losses: Array, classes: Array) -> Loss:
    sizes = np.bincount(classes)
    means = np.bincount(classes, losses) / np.maximum(sizes, 1)
    n_classes = np.count_nonzero(sizes)
    return Loss(float(means.sum() / n_classes), (losses - means[classes]) / (sizes[classes] * n_classes))


def misranked_pairs(truth: TargetColumn, scores: Array, _: Array) -> Loss:
    """One less the AUC, with DeLong's terms."""
    if np.ptp(truth.values) == 0:
        return Loss(0.5, np.zeros(len(scores)))
    placed = placements(truth.values == truth.positive, scores[:, truth.positive])
    loss = _mean_over_classes(1 - placed, truth.values)
    return Loss(loss.value, 2 * loss.terms)  # each class has a whole share in every pair


def misses(truth: TargetColumn, _: Array, predicted: Array) -> Loss:
    is_positive = truth.values == truth.positive
    return _ratio(is_positive & (predicted != truth.values), is_positive)


def f1_shortfall(truth: TargetColumn, _: Array, predicted: Array) -> Loss:
    positives_and_alerts = (truth.values == truth.positive).astype(int) + (predicted == truth.positive)
    return _ratio(predicted != truth.values, positives_and_alerts)


def squared_error(truth: TargetColumn, _: Array, predicted: Array) -> Loss:
    return _mean((predicted - truth.values) ** 2)


def absolute_error(truth: TargetColumn, _: Array, predicted: Array) -> Loss:
    return _mean(np.abs(predicted - truth.values))


def brier_score(truth: TargetColumn, scores: Array, _: Array) -> Loss:
    return _mean(squared_errors(truth, scores))


def mistakes(truth: TargetColumn, _: Array, predicted: Array) -> Loss:
    return _mean(predicted != truth.values)


def mistakes_by_class(truth: TargetColumn, _: Array, predicted: Array) -> Loss:
    return _mean_over_classes(predicted != truth.values, truth.values)
