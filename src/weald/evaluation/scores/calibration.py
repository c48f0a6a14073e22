"""Whether predictions are right on average: observed against expected, overall and by score."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from weald.arrays import Array
from weald.evaluation.scores import intervals
from weald.evaluation.scores.intervals import Estimate
from weald.evaluation.shift import effect
from weald.evaluation.target import TargetColumn

MOST_BINS = 10
ROWS_A_BIN = 30
LEAST_LEAN = 0.2  # for a quantity: the mean error, in root mean squared errors
_CAUTION = 25  # a lean must show in a 99.8% interval


class Bin(NamedTuple):
    rows: int
    expected: float
    observed: Estimate


class Calibration(NamedTuple):
    """Counts of positive rows; with more than two classes, of rows whose likeliest class is the true one."""

    observed: int
    expected: float
    bins: list[Bin]


class Lean(NamedTuple):
    label: str | None  # the class whose share is off; None for a quantity
    observed: float  # that share, or the mean
    expected: float
    size: float
    group: str | None = None


def squared_errors(truth: TargetColumn, scores: Array) -> Array:
    """Each row's squared error. Their mean is the Brier score: of the positive class, or summed over all."""
    if truth.positive is not None:
        return np.asarray((scores[:, truth.positive] - (truth.values == truth.positive)) ** 2)
    own = scores[np.arange(len(scores)), truth.values]
    return np.asarray(np.maximum(np.einsum("ij,ij->i", scores, scores) - 2 * own + 1, 0))


def brier_floor(truth: TargetColumn) -> float:
    """The Brier score of giving every row the classes' shares."""
    impurity = truth.task.dummy_loss(truth.values)
    return impurity if truth.positive is None else impurity / 2


def calibrate(truth: TargetColumn, scores: Array, predicted: Array, groups: Array) -> Calibration:
    """Compare probabilities with outcomes, in bins of about as many rows each, which never part equal scores."""
    if truth.positive is None:
        probabilities = scores.max(axis=1)
        hits = truth.values == predicted
    else:
        probabilities = scores[:, truth.positive]
        hits = truth.values == truth.positive
    count = int(np.clip(len(hits) // ROWS_A_BIN, 2, MOST_BINS))
    edges = np.sort(probabilities)[np.arange(1, count) * len(hits) // count]
    of_row = edges.searchsorted(probabilities)
    bins = []
    for index in range(count):
        rows = np.flatnonzero(of_row == index)
        if observed := intervals.share(hits[rows], groups[rows]):
            bins.append(Bin(len(rows), float(probabilities[rows].mean()), observed))
    return Calibration(int(hits.sum()), float(probabilities.sum()), bins)


def find_lean(truth: TargetColumn, scores: Array, groups: Array, comparisons: int = 1) -> Lean | None:
    """Find whether the predictions are too high or too low on average.

    For classes the scores are judged, as verdicts miss a rare class by design.
    """
    if truth.timing or len(scores) < ROWS_A_BIN or (truth.names and scores.shape[1] != len(truth.names)):
        return None
    label = None
    actual = truth.values
    said = scores
    if truth.names:
        gaps = np.bincount(actual, minlength=len(truth.names)) / len(actual) - scores.mean(axis=0)
        index = int(np.abs(gaps).argmax()) if truth.positive is None else truth.positive
        label = truth.names[index]
        actual = actual == index
        said = scores[:, index]
        comparisons *= max(len(truth.names) - 1, 1)
    observed = float(actual.mean())
    expected = float(said.mean())
    errors = actual - said
    if intervals.mean(errors, groups, _CAUTION * comparisons).may_be_zero:
        return None
    if label is None:
        size = abs(observed - expected) / float(np.sqrt(np.mean(errors**2)))
        return Lean(label, observed, expected, size) if size >= LEAST_LEAN else None
    # Rows that happen to hold none of a rare class have errors with hardly any spread, so the scores' own counts too.
    spread_by_scores = np.sqrt(np.sum(said * (1 - said)) + 1)
    if abs(errors.sum()) <= ndtri(1 - intervals.TAIL / (_CAUTION * comparisons)) * spread_by_scores:
        return None
    return Lean(label, observed, expected, effect(observed, min(expected, 1)))
