"""Every choice of settings and threshold. Only training rows come in, so none is made on test rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from weald.arrays import Array
from weald.evaluation.baseline import splits
from weald.evaluation.baseline.contenders import Contender
from weald.evaluation.baseline.fitting import Fitted, Settings
from weald.evaluation.baseline.options import Options
from weald.evaluation.baseline.splits import FOLDS, Fold
from weald.evaluation.dataset import Dataset
from weald.evaluation.scores.catalogue import choose_metric, loss_of
from weald.evaluation.scores.intervals import Estimate
from weald.evaluation.scores.thresholds import choose_threshold, shortest_between
from weald.evaluation.target import TargetColumn
from weald.model.model import choose_classes

# The limits are set by judgement.
FEWER_FOLDS = 3
ENOUGH_ROWS = 20_000  # to compare settings on
ENOUGH_CELLS = 500_000
PLENTY_OF_ROWS = 100_000  # to tell whether looking ahead helps
ENOUGH_FALSE_ALARMS = 100  # to place a threshold on
_NEARLY_ALL = 0.99  # of the rows must be in no group, for out-of-bag scores to be used
_FEWEST_OUT_OF_BAG = 10
_FEWEST_TO_COMPARE = 500  # rows, however wide the table


class OutOfFold(NamedTuple):
    """Training rows, each scored by a model that did not see it."""

    truth: Array
    scores: Array
    groups: Array


class Trial(NamedTuple):
    settings: Settings
    metric: str
    loss: float
    behind_best: Estimate
    is_chosen: bool


@dataclass(frozen=True)
class Selected:
    fitted: Fitted
    settings: Settings
    threshold: float | None = None
    out_of_fold: OutOfFold | None = None  # that set the threshold
    trials: tuple[Trial, ...] = ()


def decide(scores: Array, target: TargetColumn, threshold: float | None) -> Array:
    """Predictions in the terms of `target.values`, by the rule that a saved model follows."""
    if target.timing:
        return scores[:, 0]
    return choose_classes(scores, target.positive, threshold) if target.task.has_classes else scores


def select_and_fit(contender: Contender, rows: Dataset, options: Options) -> Selected:
    """Choose settings and, under a budget, a threshold; and fit."""
    if options.max_fpr is None or not contender.has_scores:
        return _choose(contender, rows, options, needs_threshold=False)
    if contender.is_stable:
        selected = _choose(contender, rows, options, needs_threshold=True)
    else:
        # A tree that is fitted again gets other leaves, which breaks a threshold. So half of the rows grow it. The
        # others have no say in its settings either, or the choice would fall on the threshold with the most luck.
        train, test = _halves(rows, options)
        selected = _choose(contender, rows.take(train), options, needs_threshold=False)
        unseen = OutOfFold(rows.target.values[test], selected.fitted.score(rows.features[test]), rows.groups[test])
        selected = replace(selected, out_of_fold=unseen)
    assert selected.out_of_fold is not None
    fitted = selected.fitted
    threshold = _threshold(selected.out_of_fold, rows.target, options)
    if fitted.model is not None and fitted.model.positive is not None:
        fitted = replace(fitted, model=replace(fitted.model, threshold=threshold))
    return replace(selected, fitted=fitted, threshold=threshold)


def _choose(contender: Contender, rows: Dataset, options: Options, *, needs_threshold: bool) -> Selected:
    choices = contender.candidates(rows, options)
    if len(choices) == 1 and not needs_threshold:
        return Selected(contender.fit(rows, choices[0], options), choices[0])
    out_of_folds, models = zip(*_score_choices(contender, rows, choices, options), strict=True)
    if len(choices) == 1:
        return Selected(models[0] or contender.fit(rows, choices[0], options), choices[0], None, out_of_folds[0])
    trials = _compare(choices, out_of_folds, rows.target, options)
    index = next(index for index, trial in enumerate(trials) if trial.is_chosen)
    fitted = models[index] or contender.fit(rows, choices[index], options)
    return Selected(fitted, choices[index], None, out_of_folds[index], trials)


def _score_choices(
    contender: Contender, rows: Dataset, choices: list[Settings], options: Options
) -> Iterator[tuple[OutOfFold, Fitted | None]]:
    """Each choice's scores on rows that it did not see, with its final model where that is already fitted."""

    def scored(which: Array, scores: Array) -> OutOfFold:
        return OutOfFold(rows.target.values[which], scores, rows.groups[which])

    if contender.has_out_of_bag and (alone := _rows_out_of_bag(rows)) is not None:
        for settings in choices:
            forest = contender.fit(rows, {**settings, "oob_score": True}, options)
            assert forest.out_of_bag is not None
            yield scored(alone, forest.out_of_bag[alone]), forest if settings is choices[0] else None
        return
    folds = _inner_folds(contender, rows, options)
    for settings in choices:
        scores = [
            contender.fit(rows.take(train), settings, options).score(rows.features[test]) for train, test in folds
        ]
        yield scored(np.concatenate([fold.test for fold in folds]), np.concatenate(scores)), None


def _rows_out_of_bag(rows: Dataset) -> Array | None:
    """The rows whose out-of-bag score is fair; None if groups or time make that too few."""
    alone = np.flatnonzero(np.bincount(rows.groups)[rows.groups] == 1)
    are_nearly_all = len(alone) >= _NEARLY_ALL * len(rows) > _FEWEST_OUT_OF_BAG
    return alone if rows.times is None and are_nearly_all else None


def _cross_folds(rows: Dataset, count: int, seed: int) -> list[Fold]:
    """Groups are kept whole, unless all the rows are one group."""
    every_row = np.arange(len(rows))
    folds = splits.cross_folds(rows.target, rows.groups if np.ptp(rows.groups) else every_row, count, seed)
    return folds or [Fold(every_row, every_row)]


def _halves(rows: Dataset, options: Options) -> Fold:
    if rows.times is not None and np.ptp(rows.times):
        return splits.latest_fold(rows.times, 0.5)
    return _cross_folds(rows, 2, options.seed)[0]


def _inner_folds(contender: Contender, rows: Dataset, options: Options) -> list[Fold]:
    """Folds of the same kind as the outer split, and no more of them than the choice needs."""
    folds = [] if rows.times is None else splits.forward_folds(rows.times, FEWER_FOLDS)
    is_costly = contender.is_stable and not contender.has_out_of_bag
    folds = folds or _cross_folds(rows, FEWER_FOLDS if is_costly else FOLDS, options.seed)
    scored = np.cumsum([len(fold.test) for fold in folds])
    enough: float = ENOUGH_ROWS
    if options.max_fpr is not None:
        negative_share = max(float(rows.target.is_negative.mean()), 1e-9)
        enough = max(enough, ENOUGH_FALSE_ALARMS / options.max_fpr / negative_share)
    elif not contender.is_stable and not options.tune:  # looking ahead is slow on a wide or long table
        enough = float(np.clip(ENOUGH_CELLS / rows.features.width, _FEWEST_TO_COMPARE, enough))
        folds = [Fold(*(part[:: len(part) // PLENTY_OF_ROWS + 1] for part in fold)) for fold in folds]
    return folds[: np.count_nonzero(scored < enough) + 1]


def _threshold(out_of_fold: OutOfFold, target: TargetColumn, options: Options) -> float | None:
    if options.max_fpr is None:
        return None
    negative = replace(target, values=out_of_fold.truth).is_negative
    if not negative.any():
        return 1.0
    independent = len(np.unique(out_of_fold.groups[negative]))
    scores = target.alert_scores(out_of_fold.scores)
    least = choose_threshold(scores[negative], options.max_fpr, independent)
    # A threshold is printed and typed again, so it has no more digits than it needs.
    return shortest_between(least, scores[scores > least].min(initial=1.0), fewest_digits=3)


def _compare(
    choices: list[Settings], tried: Sequence[OutOfFold], target: TargetColumn, options: Options
) -> tuple[Trial, ...]:
    """The default is chosen unless another beats it by more than chance would; then the best is."""
    metric = choose_metric(target, options.metric, options.max_fpr is not None)
    if metric == "auc" and options.metric is None:
        metric = "brier"  # a model is also read by its verdicts, which AUC does not see
    truth = replace(target, values=tried[0].truth)
    losses = [
        loss_of(metric, truth, one.scores, decide(one.scores, target, _threshold(one, target, options)))
        for one in tried
    ]
    best = int(np.argmin([loss.value for loss in losses]))
    n_rivals = max(1, len(choices) - 1)
    gaps = [loss.excess_over(losses[best], tried[0].groups, n_rivals) for loss in losses]
    chosen = 0 if gaps[0].may_be_zero else best
    return tuple(Trial(settings, metric, losses[i].value, gaps[i], i == chosen) for i, settings in enumerate(choices))
