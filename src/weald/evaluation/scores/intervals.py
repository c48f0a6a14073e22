"""95% intervals for held-out scores.

Rows that share a group (duplicates, or one patient's visits) are not independent evidence. So each estimate is
written as a sum of one term a row, and its standard error comes from the spread of the groups' totals.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from weald.arrays import Array
from weald.evaluation.scores.metrics import placements

Z = 1.959964  # the normal quantile that leaves TAIL above it
TAIL = 0.025  # on each side of a 95% interval
_WIDEST_LOG_MARGIN = 50  # beyond it, an interval is taken to have no end
CAUTIOUS_WIDENING = 3.09 / Z  # makes a 95% interval one of 99.8%


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    @property
    def may_be_zero(self) -> bool:
        return self.low <= 0 <= self.high

    def widened(self, factor: float, lowest: float = -np.inf, highest: float = np.inf) -> "Estimate":
        low = self.value - factor * (self.value - self.low)
        high = self.value + factor * (self.high - self.value)
        return Estimate(self.value, max(low, lowest), min(high, highest))


def margin(terms: Array, groups: Array, comparisons: int = 1) -> float:
    """Half the width of the interval, for an estimate whose error is the sum of these centred terms."""
    count = np.count_nonzero(np.bincount(groups))
    if count < 2:
        return np.inf
    variance = np.sum(np.bincount(groups, weights=terms) ** 2) * count / (count - 1)
    return float(stdtrit(count - 1, 1 - TAIL / comparisons) * np.sqrt(variance))


def wilson(value: float, n: float) -> Estimate:
    centre = n * value + Z**2 / 2
    half = Z * np.sqrt(n * value * (1 - value) + Z**2 / 4)
    low = (centre - half) / (n + Z**2)
    high = (centre + half) / (n + Z**2)
    return Estimate(value, float(np.clip(low, 0, value)), float(np.clip(high, value, 1)))


def share(hits: Array, groups: Array) -> Estimate | None:
    """Wilson's interval, on as many independent rows as these are worth."""
    if not len(hits):
        return None
    value = float(hits.mean())
    n_groups = int(np.count_nonzero(np.bincount(groups)))
    if n_groups == len(hits) or value in (0, 1):
        return wilson(value, n_groups)
    half = margin((hits - value) / len(hits), groups)
    return wilson(value, min(len(hits), value * (1 - value) * (Z / half) ** 2) if half else n_groups)


def mean_recall(truth: Array, predicted: Array, groups: Array) -> Estimate:
    """The classes' recalls are independent, so their margins add in squares on each side."""
    classes = [truth == label for label in np.unique(truth)]
    recalls = np.array([share(predicted[rows] == truth[rows], groups[rows]) for rows in classes])
    _, below, above = np.linalg.norm(recalls - recalls[:, :1], axis=0) / len(recalls)
    value = float(recalls[:, 0].mean())
    return Estimate(value, max(0.0, value - float(below)), min(1.0, value + float(above)))


def f1_score(is_positive: Array, alerted: Array, groups: Array) -> Estimate | None:
    """F1 is 2J / (1 + J), where J is the share of hits among the rows that are positive or alerted."""
    either = is_positive | alerted
    overlap = share((is_positive & alerted)[either], groups[either])
    return overlap and Estimate(*(2 * j / (1 + j) for j in overlap))


def auc(is_positive: Array, scores: Array, groups: Array) -> Estimate | None:
    """The area under the ROC curve, with DeLong's variance."""
    positives = int(is_positive.sum())
    negatives = int((~is_positive).sum())
    if not (positives and negatives):
        return None
    placed = placements(is_positive, scores)
    value = float(placed[is_positive].mean())
    half = margin((placed - value) / np.where(is_positive, positives, negatives), groups)
    if not 0 < value < 1:
        return wilson(round(value), min(positives, negatives))
    return wilson(value, value * (1 - value) * (Z / half) ** 2) if half else Estimate(value, value, value)


def mean(values: Array, groups: Array, comparisons: int = 1) -> Estimate:
    """A mean. Given each row's difference in loss between two models, it is their paired comparison.

    The best of many looks better than it is, so the interval widens with the number of `comparisons`.
    """
    value = float(values.mean())
    half = margin((values - value) / len(values), groups, comparisons)
    return Estimate(value, value - half, value + half)


def loss_ratio(losses: Array, reference: Array, groups: Array) -> Estimate | None:
    """The ratio of two sums. Losses are skewed, so the interval is made on a log scale."""
    total = float(losses.sum())
    base = float(reference.sum())
    if not (total and base):
        return Estimate(0.0, 0.0, 0.0) if base else None
    half = margin(losses / total - reference / base, groups)
    factor = float(np.exp(half)) if half < _WIDEST_LOG_MARGIN else np.inf
    return Estimate(total / base, total / base / factor, total / base * factor)


def precision_at(base_rate: float, recall: Estimate, false_alarms: Estimate) -> Estimate | None:
    """The share of alerts that are right when `base_rate` of rows are positive.

    Each end pairs the worst or best ends of both rates, so the interval errs on the wide side.
    """
    if not (recall.value or false_alarms.value):
        return None
    pairs = zip(recall, (false_alarms.value, false_alarms.high, false_alarms.low), strict=True)
    ends = []
    for caught, alarms in pairs:
        true_alerts = base_rate * caught
        ends.append(true_alerts / (true_alerts + (1 - base_rate) * alarms))
    return Estimate(*ends)
