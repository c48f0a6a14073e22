"""The measures by which models can be ranked, each as a loss that two models can be compared on row by row."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from weald.arrays import Array
from weald.errors import InputError
from weald.evaluation.scores import intervals
from weald.evaluation.scores.calibration import squared_errors
from weald.evaluation.scores.intervals import Estimate
from weald.evaluation.scores.metrics import placements
from weald.evaluation.target import TargetColumn
from weald.wording import listed

MOST_SCORED_CLASSES = 50  # beyond this, a score for each row and class would outweigh the table and the models


class Loss(NamedTuple):
    """Lower is better."""

    value: float
    terms: Array  # each row's part in its error of estimation

    def excess_over(self, other: "Loss", groups: Array, comparisons: int = 1) -> Estimate:
        """By how much this loss is the higher, on the same rows. The interval widens with the `comparisons` made."""
        gap = self.value - other.value
        half = intervals.margin(self.terms - other.terms, groups, comparisons)
        return Estimate(gap, gap - half, gap + half)


def loss_of(metric: str, truth: TargetColumn, scores: Array, predicted: Array) -> Loss:
    return _LOSSES[metric](truth, scores, predicted)


def choose_metric(target: TargetColumn, asked: str | None, has_budget: bool) -> str:
    """The metric that was asked for, if it fits the target; or else the usual one."""
    if has_budget:
        if asked not in (None, "recall"):
            raise InputError("under --max-fpr, models are ranked by recall; leave out --metric")
        return "recall"
    fitting = _fitting_metrics(target)
    if asked is not None and asked not in fitting:
        raise InputError(f"for the target {target.name!r}, --metric is one of {listed(fitting, 9)}, not {asked!r}")
    return asked or fitting[0]


def _fitting_metrics(target: TargetColumn) -> list[str]:
    """The usual one is first. For two classes it is not accuracy, which a rare class hardly moves."""
    if target.task == "regression":
        return ["r2", "rmse", "mae"]
    if target.positive is not None:
        return ["auc", "brier", "accuracy", "balanced_accuracy", "f1"]
    return ["accuracy", "balanced_accuracy"] + ["brier"] * (len(target.classes) <= MOST_SCORED_CLASSES)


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


def _misranked_pairs(truth: TargetColumn, scores: Array, _: Array) -> Loss:
    """One less the AUC, with DeLong's terms."""
    if np.ptp(truth.values) == 0:
        return Loss(0.5, np.zeros(len(scores)))
    placed = placements(truth.values == truth.positive, scores[:, truth.positive])
    loss = _mean_over_classes(1 - placed, truth.values)
    return Loss(loss.value, 2 * loss.terms)  # each class has a whole share in every pair


def _misses(truth: TargetColumn, _: Array, predicted: Array) -> Loss:
    is_positive = truth.values == truth.positive
    return _ratio(is_positive & (predicted != truth.values), is_positive)


def _f1_shortfall(truth: TargetColumn, _: Array, predicted: Array) -> Loss:
    positives_and_alerts = (truth.values == truth.positive).astype(int) + (predicted == truth.positive)
    return _ratio(predicted != truth.values, positives_and_alerts)


def _squared_error(truth: TargetColumn, _: Array, predicted: Array) -> Loss:
    return _mean((predicted - truth.values) ** 2)


_LOSSES: dict[str, Callable[[TargetColumn, Array, Array], Loss]] = {
    "auc": _misranked_pairs,
    "brier": lambda truth, scores, _: _mean(squared_errors(truth, scores)),
    "accuracy": lambda truth, _, predicted: _mean(predicted != truth.values),
    "balanced_accuracy": lambda truth, _, predicted: _mean_over_classes(predicted != truth.values, truth.values),
    "f1": _f1_shortfall,
    "recall": _misses,
    "r2": _squared_error,
    "rmse": _squared_error,
    "mae": lambda truth, _, predicted: _mean(np.abs(predicted - truth.values)),
}
