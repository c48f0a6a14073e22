"""The baseline run: every model learns from the same rows and is scored on the same others."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from weald.evaluation.baseline import importance
from weald.evaluation.baseline.ablation import Ablator
from weald.evaluation.baseline.contenders import DUMMY, FOREST, TREE, Contender, contenders_for
from weald.evaluation.baseline.decisive import NEARLY_ALL, decisive_columns, dominant_column
from weald.evaluation.baseline.experiment import Experiment
from weald.evaluation.baseline.options import Options
from weald.evaluation.baseline.regrouping import score_both_ways
from weald.evaluation.baseline.result import Result
from weald.evaluation.baseline.scoring import HeldOut, score_dummy, score_folds, skill
from weald.evaluation.baseline.selection import Selected, select_and_fit
from weald.evaluation.baseline.splits import DataSplit, Fold
from weald.evaluation.columns import is_text, level_codes
from weald.evaluation.dataset import Dataset
from weald.progress import Update

_TRIED_WITH_LEAKS = TREE, FOREST


def run_baseline(experiment: Experiment, options: Options, progress: Update | None = None) -> Result:
    rows = experiment.rows
    split = experiment.split
    contenders = contenders_for(rows.target, options)
    steps_a_fold = len(contenders) + 1  # and one to shuffle the columns
    if experiment.leaks:
        steps_a_fold += len(_TRIED_WITH_LEAKS)
    steps = len(split.folds) * steps_a_fold + 2  # and the ablations, and the other splits
    if split.is_cross_validation:
        steps += len(contenders)  # the final fits, on all rows
    run = _Run(experiment, options, progress or (lambda **_: None), steps)

    training = rows if split.is_cross_validation else rows.take(split.folds[0].train)
    final = {one.name: run.select_and_fit(one, training) for one in contenders}
    shuffled = []

    def fit_in_fold(contender: Contender, fold: Fold) -> Selected:
        selected = final[contender.name]
        if split.is_cross_validation:
            selected = run.select_and_fit(contender, rows.take(fold.train))
        if contender.name == FOREST.name:
            run.step("Shuffling columns")
            test = rows.take(fold.test)
            shuffled.append(importance.shuffle_columns(selected.fitted, test, len(split.folds), options))
        return selected

    held_out = {}
    for contender in contenders:
        score = score_dummy if contender is DUMMY else score_folds
        held_out[contender.name] = score(rows, split, map(partial(fit_in_fold, contender), split.folds))
    ranked = importance.importances(shuffled, rows.features.columns, rows.target)
    may_be_decided = not options.plain and skill(held_out[FOREST.name]) >= NEARLY_ALL / 2
    may_be_late = [name for name in ranked if name not in rows.calendar_only]  # a weekday is known in advance
    decisive = decisive_columns(may_be_late, rows, split, options) if may_be_decided else {}
    result = Result(experiment, options, held_out, final, run.with_leaks(held_out), ranked, decisive)
    run.step("Trying without the top columns")
    result = _with_ablations(result)
    run.step("Trying other ways to split")
    both_ways = score_both_ways(experiment, held_out[FOREST.name], options)
    return replace(result, both_ways=list(both_ways))


def _with_ablations(result: Result) -> Result:
    """Add the scores without the top columns, the suspected leaks, and those whose zeros may be missing values."""
    experiment = result.experiment
    options = result.options
    metric = "auc" if options.max_fpr is not None else experiment.metric  # a quick forest has no threshold of its own
    forest = FOREST.name
    ablator = Ablator(experiment.rows, experiment.split, result.final[forest], result.held_out[forest], metric, options)
    first = list(result.importances)[:1]
    if first and not options.plain and first[0] not in experiment.rows.calendar_only:
        in_turn = ablator.in_turn(first[0]) if result.beats_chance(forest) else first
        result = replace(result, in_turn=in_turn, dominant=dominant_column(result.importances, ablator.without(first)))
    zeros = [
        doubt.column for doubt in experiment.doubts if doubt.may_be_missing and doubt.column not in result.suspected
    ]
    sets = [names for names in (first, result.suspected, zeros, result.in_turn) if names]
    return replace(
        result,
        ablations={tuple(sorted(names)): ablator.without(names) for names in sets},
        with_log_target=None if options.log_target else ablator.with_log_target(),
    )


@dataclass
class _Run:
    experiment: Experiment
    options: Options
    progress: Update
    steps: int
    done: int = 0

    def step(self, label: str) -> None:
        self.progress(done=self.done, total=self.steps, label=label)
        self.done += 1

    def select_and_fit(self, contender: Contender, rows: Dataset) -> Selected:
        self.step(f"Fitting the {contender.title}")
        return select_and_fit(contender, rows, self.options)

    def with_leaks(self, honest: dict[str, HeldOut]) -> dict[str, HeldOut]:
        """The scores that one would have believed, on the same rows, had the leaks and ids stayed in."""
        experiment = self.experiment
        if not experiment.leaks:
            return {}
        leaks = [_shared_labels(experiment.table[suspect.column], experiment.split) for suspect in experiment.leaks]
        if not (leaks := [leak for leak in leaks if leak.n_unique() > 1]):
            return {contender.name: honest[contender.name] for contender in _TRIED_WITH_LEAKS}
        timed = tuple(name for name in experiment.rows.calendar_only if all(name != leak.name for leak in leaks))
        rows = replace(experiment.rows, features=experiment.rows.features.with_columns(leaks), calendar_only=timed)
        scores = {}
        for contender in _TRIED_WITH_LEAKS:
            fits = (self.select_and_fit(contender, rows.take(fold.train)) for fold in experiment.split.folds)
            scores[contender.name] = score_folds(rows, experiment.split, fits)
        return scores


def _shared_labels(column: pl.Series, split: DataSplit) -> pl.Series:
    """Text with one label for all that are never on both sides of the split: those leak nothing, and waste a tree."""
    if not is_text(column):
        return column
    codes = level_codes(column)
    shared = np.concatenate([np.intersect1d(codes[train], codes[test]) for train, test in split.folds])
    merged = pl.Series(column.name, np.where(np.isin(codes, shared), codes, 0))
    return merged.cast(pl.String).str.zfill(len(str(codes.max()))).set(column.is_null(), None)
