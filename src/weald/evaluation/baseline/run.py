"""The baseline run: every model learns from the same rows and is scored on the same others."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from weald.evaluation.baseline import importance
from weald.evaluation.baseline.ablation import Ablation, Ablator
from weald.evaluation.baseline.decisive import NEARLY_ALL, decisive_columns, dominant_column
from weald.evaluation.baseline.design import Dataset, Design
from weald.evaluation.baseline.diagnosis import Diagnosis
from weald.evaluation.baseline.learners import (
    DUMMY,
    FOREST,
    LEARNERS,
    MOST_REFINED_CLASSES,
    REFINED,
    RULES,
    TREE,
    Learner,
)
from weald.evaluation.baseline.options import Options
from weald.evaluation.baseline.regrouping import BothWays, score_both_ways
from weald.evaluation.baseline.scoring import HeldOut, score_dummy, score_folds, skill
from weald.evaluation.baseline.selection import Selected, select_and_fit
from weald.evaluation.baseline.splits import DataSplit, Fold
from weald.evaluation.columns import is_text, level_codes
from weald.evaluation.scores import intervals
from weald.evaluation.scores.intervals import Estimate
from weald.evaluation.scores.losses import Loss, loss_of
from weald.evaluation.shift import with_summary
from weald.evaluation.target import TargetColumn
from weald.model.model import Model
from weald.progress import Update

_TRIED_WITH_LEAKS = TREE, FOREST
WIDEST_TIE = 0.05  # of the dummy's loss or, for rates, of all; a wider gap that may be chance is unsettled, and no tie
_FLAWLESS = {"classification": 0.9995, "regression": 0.97}  # the latter is an R² of 0.999


@dataclass(frozen=True)
class Result:
    """Held-out arrays follow `design.split.held_out`."""

    design: Design
    options: Options
    final: dict[str, Selected]  # fitted on the training rows; after cross-validation, on all rows
    held_out: dict[str, HeldOut]
    with_leaks: dict[str, HeldOut]
    importances: dict[str, Estimate]
    decisive: dict[str, HeldOut]  # columns that nearly settle the target alone
    dominant: str | None = None  # a column that dwarfs the others
    ablations: dict[tuple[str, ...], Ablation] = field(default_factory=dict)  # by the sorted names left out
    in_turn: list[str] = field(default_factory=list)  # the top column, and those that stand in for it in turn
    with_log_target: Ablation | None = None  # if that clearly helps
    both_ways: list[BothWays] = field(default_factory=list)  # for each grouping that was guessed

    @property
    def suspected(self) -> list[str]:
        """The columns that stayed in and may leak, the most important first."""
        doubts = [doubt for doubt in self.design.doubts if not doubt.may_be_blanks]
        names = {s.column for s in [*self.design.overruled, *doubts] if s.reason != "constant"}
        names.update(self.decisive, filter(None, [self.dominant]))
        return [
            name for name in dict.fromkeys([*self.importances, *self.design.rows.features.columns]) if name in names
        ]

    @property
    def may_flatter(self) -> bool:
        """Whether the score owes anything to the suspected columns."""
        ablation = self.ablations.get(tuple(sorted(self.suspected)))
        return ablation is not None and not (ablation.cost.value <= 0 or self.is_tie(ablation.cost))

    @cached_property
    def truth(self) -> TargetColumn:
        return self.design.target.take(self.design.split.held_out)

    @cached_property
    def models(self) -> dict[str, Model]:
        """Those that are saved."""
        models = {name: selected.fitted.model for name, selected in self.final.items() if selected.fitted.model}
        design, features = self.design, self.design.rows.features
        trained = features if design.split.is_cross_validation else features[design.split.folds[0].train]
        return {
            name: with_summary(replace(model, conventions=design.source.conventions), trained, design.split_by)
            for name, model in models.items()
        }

    @cached_property
    def diagnosis(self) -> Diagnosis:
        return Diagnosis(self)

    @cached_property
    def losses(self) -> dict[str, Loss]:
        """By the metric that ranks the models."""
        metric = self.design.metric
        return {name: loss_of(metric, self.truth, one.scores, one.predicted) for name, one in self.held_out.items()}

    def lead(self, name: str, over: str) -> Estimate:
        """By how much one model's loss is lower than another's, on the same rows."""
        return self.losses[over].excess_over(self.losses[name], self.diagnosis.evidence)

    def is_tie(self, gap: Estimate) -> bool:
        """Whether a gap in loss is small, and may be chance."""
        is_rate = self.truth.task == "classification" and self.design.metric != "brier"
        scale = 1.0 if is_rate else self.losses[DUMMY.name].value
        return gap.may_be_zero and abs(gap.value) <= WIDEST_TIE * scale

    def breaks_budget(self, name: str) -> bool:
        """Whether its held-out false alarms exceed the budget by more than chance explains."""
        budget, alarms = self.options.max_fpr, self.held_out[name].estimates.get("false_positive_rate")
        return bool(budget and alarms and alarms.low > budget)

    def beats_chance(self, name: str) -> bool:
        """Under a budget, whether it alerts on more of the positives than of the negatives; else, than the dummy."""
        if self.options.max_fpr is None:
            return self.lead(name, over=DUMMY.name).low > 0
        is_positive = self.truth.values == self.truth.positive
        alerted, share = self.held_out[name].predicted == self.truth.positive, is_positive.mean()
        together = (alerted - alerted.mean()) * (is_positive - share)
        return intervals.mean(together, self.diagnosis.evidence, len(self.held_out) - 1).low > 0

    @cached_property
    def ranking(self) -> list[str]:
        """The models other than the dummy, best first. Under a budget, a useful one that keeps it comes first."""

        def place(name: str) -> tuple[bool, bool, float]:
            is_useless = self.options.max_fpr is not None and not self.beats_chance(name)
            return is_useless, self.breaks_budget(name), self.losses[name].value

        return sorted(list(self.held_out)[1:], key=place)

    @cached_property
    def answer(self) -> str:
        """The model that the verdict speaks of: the best, but the refined forest only where it is clearly better."""
        first, second = self.ranking[:2]
        is_second_enough = second in self.leaders and self.beats_chance(second) >= self.beats_chance(first)
        return second if first == REFINED.name and is_second_enough else first

    @property
    def rival(self) -> str:
        """The forest that the readable model is set against."""
        return REFINED.name if self.answer == REFINED.name else FOREST.name

    @cached_property
    def readable(self) -> str:
        """The better of the models that a person can read."""
        return next(name for name in self.ranking if name in (TREE.name, RULES.name))

    @cached_property
    def leaders(self) -> list[str]:
        """The best model, and every one that it does not clearly beat."""
        best = self.ranking[0]
        if self.options.max_fpr is not None and not self.beats_chance(best):
            return list(self.held_out)
        rivals = [name for name in self.held_out if self.breaks_budget(name) <= self.breaks_budget(best)]
        return [name for name in rivals if self.lead(best, over=name).low <= 0]

    def never_alerts(self, name: str) -> bool:
        """Whether the saved model has no rule, or a threshold above the highest score that its leaves can give."""
        model = self.models.get(name)
        if model is None or model.rule_counts:
            return name == RULES.name and not (model and model.rule_counts and model.rule_counts.caught)
        if model.threshold is None:
            return False
        unanimous = model.output.raw_scores(model.trees.leaf_values() * len(model.trees))  # as if every tree said so
        return not (model.class_indexes_from_raw(unanimous) == model.positive).any()

    @property
    def is_flawless(self) -> bool:
        return bool(self.importances) and skill(self.held_out[self.ranking[0]]) > _FLAWLESS[self.truth.task]


def run_baseline(design: Design, options: Options, progress: Update | None = None) -> Result:
    rows, split = design.rows, design.split
    learners = [learner for learner in LEARNERS.values() if learner.is_wanted(options)]
    if len(rows.target.names) > MOST_REFINED_CLASSES:
        learners.remove(REFINED)
    steps_a_fold = len(learners) + 1 + len(_TRIED_WITH_LEAKS) * bool(design.leaks)
    steps = len(split.folds) * steps_a_fold + len(learners) * split.is_cross_validation + 2
    run = _Run(design, options, progress or (lambda **_: None), steps)

    training = rows if split.is_cross_validation else rows.take(split.folds[0].train)
    final = {one.name: run.select_and_fit(one, training) for one in learners}
    shuffled = []

    def fit_in_fold(learner: Learner, fold: Fold) -> Selected:
        selected = (
            run.select_and_fit(learner, rows.take(fold.train)) if split.is_cross_validation else final[learner.name]
        )
        if learner is FOREST:
            run.step("Shuffling columns")
            test = rows.take(fold.test)
            shuffled.append(importance.shuffle_columns(selected.fitted, test, len(split.folds), options))
        return selected

    held_out = {}
    for learner in learners:
        score = score_dummy if learner is DUMMY else score_folds
        held_out[learner.name] = score(rows, split, map(partial(fit_in_fold, learner), split.folds))
    ranked = importance.importances(shuffled, rows.features.columns, rows.target)
    may_be_decided = not options.plain and skill(held_out[FOREST.name]) >= NEARLY_ALL / 2
    may_be_late = [name for name in ranked if name not in rows.calendar_only]  # a weekday is known in advance
    decisive = decisive_columns(may_be_late, rows, split, options) if may_be_decided else {}
    result = Result(design, options, final, held_out, run.with_leaks(held_out), ranked, decisive)
    run.step("Trying without the top columns")
    result = _with_ablations(result)
    run.step("Trying other ways to split")
    both_ways = score_both_ways(design, held_out[FOREST.name], options)
    return replace(result, both_ways=list(both_ways))


def _with_ablations(result: Result) -> Result:
    """The scores without the top columns, without all that may leak, and without those whose zeros may be blanks."""
    design, options = result.design, result.options
    metric = "auc" if options.max_fpr is not None else design.metric  # a quick forest has no threshold of its own
    forest = FOREST.name
    ablator = Ablator(design.rows, design.split, result.final[forest], result.held_out[forest], metric, options)
    first = list(result.importances)[:1]
    if first and not options.plain and first[0] not in design.rows.calendar_only:
        in_turn = ablator.in_turn(first[0]) if result.beats_chance(forest) else first
        result = replace(result, in_turn=in_turn, dominant=dominant_column(result.importances, ablator.without(first)))
    zeros = [doubt.column for doubt in design.doubts if doubt.may_be_blanks and doubt.column not in result.suspected]
    sets = [names for names in (first, result.suspected, zeros, result.in_turn) if names]
    return replace(
        result,
        ablations={tuple(sorted(names)): ablator.without(names) for names in sets},
        with_log_target=None if options.log_target else ablator.with_log_target(),
    )


@dataclass
class _Run:
    design: Design
    options: Options
    progress: Update
    steps: int
    done: int = 0

    def step(self, label: str) -> None:
        self.progress(done=self.done, total=self.steps, label=label)
        self.done += 1

    def select_and_fit(self, learner: Learner, rows: Dataset) -> Selected:
        self.step(f"Fitting the {learner.title}")
        return select_and_fit(learner, rows, self.options)

    def with_leaks(self, honest: dict[str, HeldOut]) -> dict[str, HeldOut]:
        """The scores that one would have believed, on the same rows, had the leaks and ids stayed in."""
        design = self.design
        if not design.leaks:
            return {}
        leaks = [_shared_labels(design.table[suspect.column], design.split) for suspect in design.leaks]
        if not (leaks := [leak for leak in leaks if leak.n_unique() > 1]):
            return {learner.name: honest[learner.name] for learner in _TRIED_WITH_LEAKS}
        timed = tuple(name for name in design.rows.calendar_only if all(name != leak.name for leak in leaks))
        rows = replace(design.rows, features=design.rows.features.with_columns(leaks), calendar_only=timed)
        return {
            learner.name: score_folds(
                rows, design.split, (self.select_and_fit(learner, rows.take(fold.train)) for fold in design.split.folds)
            )
            for learner in _TRIED_WITH_LEAKS
        }


def _shared_labels(column: pl.Series, split: DataSplit) -> pl.Series:
    """Text with one label for all that are never on both sides of the split: those leak nothing, and waste a tree."""
    if not is_text(column):
        return column
    codes = level_codes(column)
    shared = np.concatenate([np.intersect1d(codes[train], codes[test]) for train, test in split.folds])
    merged = pl.Series(column.name, np.where(np.isin(codes, shared), codes, 0))
    return merged.cast(pl.String).str.zfill(len(str(codes.max()))).set(column.is_null(), None)
