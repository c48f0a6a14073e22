"""One model's held-out predictions, with their figures and intervals."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from weald.arrays import Array
from weald.data.tasks import MOST_SCORED_CLASSES
from weald.evaluation.baseline.contenders import DUMMY, Contender
from weald.evaluation.baseline.fitting import Settings
from weald.evaluation.baseline.options import Options
from weald.evaluation.baseline.selection import Selected, decide, select_and_fit
from weald.evaluation.baseline.splits import DataSplit
from weald.evaluation.dataset import Dataset
from weald.evaluation.scores import intervals
from weald.evaluation.scores.calibration import squared_errors
from weald.evaluation.scores.catalogue import METRICS
from weald.evaluation.scores.intervals import Estimate
from weald.evaluation.scores.metrics import Metrics, class_metrics, regression_metrics
from weald.evaluation.scores.survival import survival_estimates
from weald.evaluation.target import TargetColumn
from weald.model.model import MOST_SCORES

Estimates = dict[str, Estimate | None]

COVERAGE = 0.9  # of the prediction intervals that are tested


@dataclass(frozen=True)
class HeldOut:
    scores: Array  # for many classes, one column: the score of the class that was predicted
    predicted: Array
    metrics: Metrics
    estimates: Estimates
    bounds: Array | None = None  # rows by low and high, from a model that gives intervals

    @property
    def confidence(self) -> Array:
        """Each row's score for the class that was predicted."""
        return np.asarray(self.scores[np.arange(len(self.scores)), self.predicted if self.scores.shape[1] > 1 else 0])


def score_folds(rows: Dataset, split: DataSplit, models: Iterable[Selected]) -> HeldOut:
    """Score each fold's held-out rows with that fold's model. One model is in memory at a time."""
    scores = []
    predicted = []
    bounds = []
    n_classes = len(rows.target.names)
    for fold, selected in zip(split.folds, models, strict=True):
        step = MOST_SCORES // max(n_classes, 1)
        for start in range(0, len(fold.test), step):
            part = rows.take(fold.test[start : start + step])
            scored = selected.fitted.score_rows(part)
            predicted.append(decide(scored, rows.target, selected.threshold))
            scores.append(scored.max(axis=1, keepdims=True) if n_classes > MOST_SCORED_CLASSES else scored)
            if (model := selected.fitted.model) and model.spread and model.spread.supports(COVERAGE):
                bounds.append(model.predict_interval(part.features, COVERAGE))
    truth = rows.target.take(split.held_out)
    groups = rows.groups[split.held_out]
    whole = assess(truth, groups, np.concatenate(scores), np.concatenate(predicted))
    has_bounds = sum(map(len, bounds)) == len(groups)
    if has_bounds:
        whole = with_bounds(whole, np.concatenate(bounds), truth.values, groups)
    return _widened(whole, split.widening)


def score_fixed(contender: Contender, settings: Settings, rows: Dataset, split: DataSplit, options: Options) -> HeldOut:
    """Fit these very settings in each fold, and score its held-out rows."""
    fits = (contender.fit(rows.take(fold.train), settings, options) for fold in split.folds)
    score = score_dummy if contender is DUMMY else score_folds
    return score(rows, split, (Selected(fitted, settings) for fitted in fits))


def score_selected(contender: Contender, rows: Dataset, split: DataSplit, options: Options) -> HeldOut:
    """Choose the settings and threshold inside each fold, and score its held-out rows."""
    return score_folds(rows, split, (select_and_fit(contender, rows.take(fold.train), options) for fold in split.folds))


def score_dummy(rows: Dataset, split: DataSplit, dummies: Iterable[Selected]) -> HeldOut:
    """Score the dummy, with one score for all folds.

    The folds' small differences would otherwise rank rows, and worse than chance.
    """
    scored = score_folds(rows, split, dummies)
    if rows.target.positive is None:
        return scored
    scores = np.broadcast_to(scored.scores.mean(axis=0), scored.scores.shape)
    scored = assess(rows.target.take(split.held_out), rows.groups[split.held_out], scores, scored.predicted)
    return _widened(scored, split.widening)


def skill(scored: HeldOut) -> float:
    """0 for guessing and 1 for perfection, however unequal the classes."""
    if "concordance" in scored.metrics:
        return float(2 * (scored.metrics["concordance"] or 0.5) - 1)
    if "r2" in scored.metrics:
        return float(1 - np.sqrt(1 - (scored.metrics["r2"] or 0)))
    chance = 1 / max(2, sum(row["rows"] > 0 for row in scored.metrics["per_class"].values()))
    return float((scored.metrics["balanced_accuracy"] - chance) / (1 - chance))


def _widened(scored: HeldOut, factor: float) -> HeldOut:
    if factor == 1:
        return scored
    estimates = {
        name: estimate and estimate.widened(factor, METRICS[name].lowest, METRICS[name].highest)
        for name, estimate in scored.estimates.items()
    }
    return replace(scored, estimates=estimates)


def with_bounds(scored: HeldOut, bounds: Array, truth: Array, groups: Array) -> HeldOut:
    low, high = bounds.T
    is_covered = (low <= truth) & (truth <= high)
    metrics = scored.metrics | {"coverage": float(is_covered.mean()), "interval_width": float(np.median(high - low))}
    estimates = scored.estimates | {"coverage": intervals.share(is_covered, groups)}
    return replace(scored, metrics=metrics, estimates=estimates, bounds=bounds)


def assess(target: TargetColumn, groups: Array, scores: Array, predicted: Array) -> HeldOut:
    truth = target.values
    if target.timing:
        found = survival_estimates(target.timing, scores, groups)
        return HeldOut(scores, predicted, {name: one and one.value for name, one in found.items()}, found)
    if target.task.is_quantity:
        return HeldOut(scores, predicted, regression_metrics(truth, predicted), _errors(truth, predicted, groups))
    metrics = class_metrics(truth, predicted, target.classes, target.positive)
    estimates = {
        "accuracy": intervals.share(truth == predicted, groups),
        "balanced_accuracy": intervals.mean_recall(truth, predicted, groups),
    }
    if target.positive is not None:
        positive = truth == target.positive
        alerted = predicted == target.positive
        area = intervals.auc(positive, scores[:, target.positive], groups)
        metrics["auc"] = area and area.value
        estimates |= {
            "precision": intervals.share(positive[alerted], groups[alerted]),
            "recall": intervals.share(alerted[positive], groups[positive]),
            "f1": intervals.f1_score(positive, alerted, groups),
            "false_positive_rate": intervals.share(alerted[~positive], groups[~positive]),
            "auc": area,
        }
    has_all_scores = scores.shape[1] == len(target.classes)
    brier = None
    if has_all_scores:
        brier = intervals.loss_ratio(squared_errors(target, scores), np.ones(len(truth)), groups)
    metrics["brier"] = brier and brier.value
    estimates["brier"] = brier and brier._replace(high=min(brier.high, 2.0 if target.positive is None else 1.0))
    return HeldOut(scores, predicted, metrics, estimates)


def _errors(truth: Array, predicted: Array, groups: Array) -> Estimates:
    errors = predicted - truth
    ones = np.ones(len(truth))
    squared = intervals.loss_ratio(errors**2, ones, groups)
    left = intervals.loss_ratio(errors**2, (truth - truth.mean()) ** 2, groups) if np.ptp(truth) else None
    return {
        "r2": left and Estimate(1 - left.value, 1 - left.high, 1 - left.low),
        "rmse": squared and Estimate(*(bound**0.5 for bound in squared)),
        "mae": intervals.loss_ratio(np.abs(errors), ones, groups),
    }
