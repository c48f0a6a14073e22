"""How models that were scored on the same rows rank, and which of them the verdict speaks of."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from weald.arrays import Array
from weald.evaluation.baseline.contenders import DUMMY
from weald.evaluation.baseline.experiment import Experiment
from weald.evaluation.baseline.options import Options
from weald.evaluation.baseline.scoring import HeldOut
from weald.evaluation.scores import intervals
from weald.evaluation.scores.catalogue import loss_of
from weald.evaluation.scores.intervals import Estimate
from weald.evaluation.scores.losses import Loss
from weald.evaluation.target import TargetColumn
from weald.learners import FOREST, LEARNERS, REFINED

ENOUGH_GROUPS = 10  # to tell how the score varies from one to the next
WIDEST_TIE = 0.05  # of the dummy's loss or, for rates, of all; a wider gap that may be chance is unsettled, and no tie


@dataclass(frozen=True)
class Ranking:
    """Held-out arrays follow `experiment.split.held_out`."""

    experiment: Experiment
    options: Options
    held_out: dict[str, HeldOut]  # by model, the dummy first

    @cached_property
    def truth(self) -> TargetColumn:
        return self.experiment.target.take(self.experiment.split.held_out)

    @cached_property
    def has_few_groups(self) -> bool:
        experiment = self.experiment
        name = self.experiment.named.get("group")
        return name is not None and experiment.table[name].gather(experiment.split.held_out).n_unique() < ENOUGH_GROUPS

    @cached_property
    def within_groups(self) -> Array:
        """What counts as one piece of evidence about the very groups at hand: a held-out row, with its relatives."""
        grouping = self.experiment.grouping
        related = grouping.relations.groups if grouping.relations else grouping.duplicates
        return np.asarray(related[self.experiment.split.held_out])

    @cached_property
    def evidence(self) -> Array:
        """What counts as one piece of evidence overall: a group, unless they are too few to compare models by."""
        experiment = self.experiment
        return self.within_groups if self.has_few_groups else experiment.rows.groups[experiment.split.held_out]

    @cached_property
    def losses(self) -> dict[str, Loss]:
        """Each model's loss, by the metric that ranks them."""
        metric = self.experiment.metric
        return {name: loss_of(metric, self.truth, one.scores, one.predicted) for name, one in self.held_out.items()}

    def lead(self, name: str, over: str) -> Estimate:
        """By how much one model's loss is lower than another's, on the same rows."""
        return self.losses[over].excess_over(self.losses[name], self.evidence).widened(self.experiment.split.widening)

    def is_tie(self, gap: Estimate) -> bool:
        """Whether a gap in loss is small, and may be chance."""
        is_rate = self.truth.task.has_classes and self.experiment.metric != "brier"
        scale = 1.0 if is_rate else self.losses[DUMMY.name].value
        return gap.may_be_zero and abs(gap.value) <= WIDEST_TIE * scale

    def breaks_budget(self, name: str) -> bool:
        """Whether its held-out false alarms exceed the budget by more than chance explains."""
        budget = self.options.max_fpr
        alarms = self.held_out[name].estimates.get("false_positive_rate")
        return bool(budget and alarms and alarms.low > budget)

    def beats_chance(self, name: str) -> bool:
        """Under a budget, whether it alerts on more of the positives than of the negatives; else, than the dummy."""
        if self.options.max_fpr is None:
            return self.lead(name, over=DUMMY.name).low > 0
        is_positive = self.truth.values == self.truth.positive
        alerted = self.held_out[name].predicted == self.truth.positive
        share = is_positive.mean()
        together = (alerted - alerted.mean()) * (is_positive - share)
        return intervals.mean(together, self.evidence, len(self.held_out) - 1).low > 0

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
        return next(name for name in self.ranking if name in LEARNERS and LEARNERS[name].is_readable)

    @cached_property
    def leaders(self) -> list[str]:
        """The best model, and every one that it does not clearly beat."""
        best = self.ranking[0]
        if self.options.max_fpr is not None and not self.beats_chance(best):
            return list(self.held_out)
        rivals = [name for name in self.held_out if self.breaks_budget(name) <= self.breaks_budget(best)]
        return [name for name in rivals if self.lead(best, over=name).low <= 0]
