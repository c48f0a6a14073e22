"""Every choice of settings and threshold. Only training rows come in, so none is made on test rows."""

from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from weald.evaluation import intervals, splits
from weald.evaluation.intervals import Estimate
from weald.evaluation.learners import Fitted, Settings, fit
from weald.evaluation.metrics import Array
from weald.evaluation.options import Options
from weald.evaluation.problem import FOLDS, Rows
from weald.evaluation.splits import Fold
from weald.evaluation.target import Target
from weald.evaluation.thresholds import choose_threshold

LOOKAHEAD = 8
ENOUGH_ROWS = 20_000  # to compare settings on
ENOUGH_FALSE_ALARMS = 100  # to place a threshold on
LEAVES_PER_TREE = 20_000  # a cap that keeps a forest's size in step with the table's
NEGATIVE_WEIGHTS = (1, 4, 16, 64)


class Rehearsal(NamedTuple):
    """Training rows, each scored by a model that did not see it."""

    rows: Array
    truth: Array
    scores: Array
    units: Array
    is_out_of_bag: bool


class Trial(NamedTuple):
    settings: Settings
    loss: float
    behind_best: Estimate
    is_chosen: bool


@dataclass(frozen=True)
class Learned:
    fitted: Fitted
    settings: Settings
    threshold: float | None = None
    rehearsal: Rehearsal | None = None
    trials: tuple[Trial, ...] = ()


def decide(scores: Array, target: Target, threshold: float | None) -> Array:
    """Predictions in the terms of `target.values`, by the rule that a saved model follows."""
    if target.classes is None:
        return scores
    if threshold is None or target.positive is None:
        return np.asarray(scores.argmax(axis=1))
    return np.where(scores[:, target.positive] > threshold, target.positive, 1 - target.positive)


def losses(truth: Array, predicted: Array, target: Target, options: Options) -> Array:
    """What is compared: squared errors, mistakes, or under a false-positive budget, misses."""
    if target.classes is None:
        return np.asarray((truth - predicted) ** 2)
    wrong = (truth != predicted).astype(float)
    if options.max_fpr is None:
        return np.asarray(wrong)
    is_positive = truth == target.positive
    return np.asarray(wrong * is_positive * len(truth) / max(is_positive.sum(), 1))


def learn(name: str, rows: Rows, options: Options, *, rehearse: bool = False) -> Learned:
    """Choose settings and a threshold, and fit. `rehearse` asks for training-fold scores in any case."""
    choices = candidates(name, rows, options)
    if len(choices) == 1 and not rehearse and options.max_fpr is None:
        return Learned(fit(name, rows, choices[0], options), choices[0])
    alone = _rows_out_of_bag(rows) if name == "forest" else None
    folds = _inner_folds(rows, options) if alone is None else []
    tried: list[tuple[Rehearsal, float | None]] = []
    fitted = None
    for settings in choices:
        if alone is None:
            rehearsal = _rehearse(name, rows, settings, folds, options)
        else:
            fitted = fit(name, rows, {**settings, "oob_score": True}, options)
            assert fitted.out_of_bag is not None
            rehearsal = Rehearsal(
                alone, rows.target.values[alone], fitted.out_of_bag[alone], rows.units[alone], True
            )
        tried.append((rehearsal, _threshold(rehearsal, rows.target, options)))
    trials = _compare(choices, tried, rows.target, options)
    index = next(index for index, trial in enumerate(trials) if trial.is_chosen)
    rehearsal, threshold = tried[index]
    if fitted is None or index != len(choices) - 1:
        fitted = fit(name, rows, choices[index], options)
    if threshold is not None and name != "forest":
        # The final leaves are not those of the folds' trees, so check the budget on their own rows too.
        own = Rehearsal(
            np.arange(len(rows)), rows.target.values, fitted.score(rows.features), rows.units, False
        )
        threshold = max(threshold, _threshold(own, rows.target, options) or 0)
    if threshold is not None and fitted.model is not None and fitted.model.positive is not None:
        fitted = replace(fitted, model=replace(fitted.model, threshold=threshold))
    return Learned(fitted, choices[index], threshold, rehearsal, trials)


def candidates(name: str, rows: Rows, options: Options) -> list[Settings]:
    """The settings to try, the default first."""
    has_classes, n_rows = rows.target.classes is not None, len(rows)
    grid: dict[str, tuple[object, ...]] = {}
    if name == "tree":
        leaf = 10 if options.plain else min(10, max(1, n_rows // 10))
        grid = {"max_depth": (4,), "min_samples_leaf": (leaf,)}
        if options.tune:
            grid = {
                "max_depth": (4, 3, 2),
                "min_samples_leaf": (leaf, 3 * leaf),
                "max_features": (None, "sqrt"),
            }
    elif name == "forest":
        leaf = max(1, n_rows // LEAVES_PER_TREE)
        grid = {"n_estimators": (100,), "min_samples_leaf": (leaf,)}
        if options.tune:
            grid |= {
                "min_samples_leaf": (leaf, 5 * leaf),
                "max_features": ("sqrt" if has_classes else 1.0, 0.5),
            }
    if grid and options.tune and has_classes:
        grid = {"criterion": ("gini", "entropy"), **grid}
    choices = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    if name == "tree" and not options.plain:
        choices.append({**choices[0], "lookahead": LOOKAHEAD})
    if name == "tree" and options.max_fpr is not None:
        usual = [choices[0], *(settings for settings in choices if "lookahead" in settings)]
        choices += [{**settings, "negative_weight": w} for w in NEGATIVE_WEIGHTS[1:] for settings in usual]
    return choices


def _rows_out_of_bag(rows: Rows) -> Array | None:
    """The rows whose out-of-bag score is fair; None if twins, groups or time make that too few."""
    alone = np.flatnonzero(np.bincount(rows.units)[rows.units] == 1)
    return alone if rows.times is None and len(alone) >= 0.99 * len(rows) > 10 else None


def _inner_folds(rows: Rows, options: Options) -> list[Fold]:
    """Folds of the same kind as the outer split, and no more of them than the choice needs."""
    if rows.times is None:
        folds = splits.cross_folds(rows.target, rows.units, FOLDS, options.seed)
    else:
        folds = splits.forward_folds(rows.times, 3)
    folds = folds or splits.cross_folds(rows.target, np.arange(len(rows)), FOLDS, options.seed)
    if not folds:  # a single row
        return [Fold(np.arange(len(rows)), np.arange(len(rows)))]
    scored = np.cumsum([len(fold.test) for fold in folds])
    is_enough = scored >= ENOUGH_ROWS
    if options.max_fpr is not None:
        negatives = scored * np.mean(rows.target.values != rows.target.positive)
        is_enough &= negatives * options.max_fpr >= ENOUGH_FALSE_ALARMS
    return folds[: np.count_nonzero(~is_enough) + 1]


def _rehearse(name: str, rows: Rows, settings: Settings, folds: list[Fold], options: Options) -> Rehearsal:
    scores = [
        fit(name, rows.take(train), settings, options).score(rows.features[test]) for train, test in folds
    ]
    scored = np.concatenate([fold.test for fold in folds])
    return Rehearsal(scored, rows.target.values[scored], np.concatenate(scores), rows.units[scored], False)


def _threshold(rehearsal: Rehearsal, target: Target, options: Options) -> float | None:
    if options.max_fpr is None:
        return None
    negative = rehearsal.truth != target.positive
    if not negative.any():
        return 1.0
    independent = len(np.unique(rehearsal.units[negative]))
    return choose_threshold(rehearsal.scores[negative, target.positive], options.max_fpr, independent)


def _compare(
    choices: list[Settings], tried: list[tuple[Rehearsal, float | None]], target: Target, options: Options
) -> tuple[Trial, ...]:
    """The default is chosen unless another beats it by more than chance would; then the best is."""
    row_losses = [losses(one.truth, decide(one.scores, target, cut), target, options) for one, cut in tried]
    best = int(np.argmin([loss.mean() for loss in row_losses]))
    gaps = [intervals.mean(loss - row_losses[best], tried[0][0].units) for loss in row_losses]
    chosen = 0 if gaps[0].may_be_zero else best
    return tuple(
        Trial(settings, float(row_losses[i].mean()), gaps[i], i == chosen)
        for i, settings in enumerate(choices)
    )
