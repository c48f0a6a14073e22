"""All that a baseline run found."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from weald.evaluation.baseline.ablation import Ablation
from weald.evaluation.baseline.diagnosis import Diagnosis
from weald.evaluation.baseline.ranking import Ranking
from weald.evaluation.baseline.regrouping import BothWays
from weald.evaluation.baseline.scoring import HeldOut, skill
from weald.evaluation.baseline.selection import Selected
from weald.evaluation.scores.intervals import Estimate
from weald.evaluation.shift import with_summary
from weald.learners import RULES
from weald.model.model import Model

_FLAWLESS_WITH_CLASSES = 0.9995  # a skill
_FLAWLESS_WITHOUT = 0.97  # which is an R² of 0.999


@dataclass(frozen=True)
class Result(Ranking):
    final: dict[str, Selected]  # fitted on the training rows; after cross-validation, on all rows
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
        doubts = [doubt for doubt in self.experiment.doubts if not doubt.may_be_missing]
        names = {s.column for s in [*self.experiment.overruled, *doubts] if s.reason != "constant"}
        names.update(self.decisive, filter(None, [self.dominant]))
        by_importance = dict.fromkeys([*self.importances, *self.experiment.rows.features.columns])
        return [name for name in by_importance if name in names]

    @property
    def may_flatter(self) -> bool:
        """Whether the score owes anything to the suspected columns."""
        ablation = self.ablations.get(tuple(sorted(self.suspected)))
        return ablation is not None and not (ablation.cost.value <= 0 or self.is_tie(ablation.cost))

    @cached_property
    def models(self) -> dict[str, Model]:
        """The models that are saved, each with a summary of its training rows."""
        models = {name: selected.fitted.model for name, selected in self.final.items() if selected.fitted.model}
        experiment = self.experiment
        features = self.experiment.rows.features
        trained = features if experiment.split.is_cross_validation else features[experiment.split.folds[0].train]
        return {
            name: with_summary(replace(model, conventions=experiment.source.conventions), trained, experiment.split_by)
            for name, model in models.items()
        }

    @cached_property
    def diagnosis(self) -> Diagnosis:
        return Diagnosis(self, self.models)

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
        flawless = _FLAWLESS_WITH_CLASSES if self.truth.task.has_classes else _FLAWLESS_WITHOUT
        return bool(self.importances) and skill(self.held_out[self.ranking[0]]) > flawless
