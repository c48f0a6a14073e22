"""Where a baseline fails and why: by group, by score, and by how the held-out rows differ from training's."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from weald.arrays import Array
from weald.evaluation.baseline.ranking import ENOUGH_GROUPS, Ranking
from weald.evaluation.baseline.scoring import HeldOut
from weald.evaluation.baseline.subgroups import MOST_LABELS, assess_part, partition
from weald.evaluation.scores.calibration import Calibration, Lean, calibrate, find_lean
from weald.evaluation.scores.survival import HorizonCalibration, calibrate_at_horizon
from weald.evaluation.shift import RowSample, Shift, find_shifts, important_first, plainness, with_summary
from weald.learners import FOREST, LEARNERS
from weald.model.model import Model

ByGroup = dict[str, dict[str, HeldOut]]  # for each group, each model's figures
_GROUPS_FOR_ONE_ODD = 5  # by judgement; see `_stands_out`


@dataclass(frozen=True)
class Diagnosis:
    result: Ranking
    models: dict[str, Model]  # those that are saved

    @cached_property
    def breakdowns(self) -> dict[str, ByGroup]:
        """The scores for each value of the column of --by, and of that of --group if it has few values."""
        named = self.result.experiment.named
        options = ("by", "group") if self.result.has_few_groups else ("by",)
        names = dict.fromkeys(name for option, name in named.items() if option in options)
        return {name: self._scores_by(name) for name in names}

    def _scores_by(self, name: str) -> ByGroup:
        result = self.result
        experiment = self.result.experiment
        groups = self.result.within_groups if name == experiment.named.get("group") else self.result.evidence
        return {
            label: {model: assess_part(result.truth, whole, groups, rows) for model, whole in result.held_out.items()}
            for label, rows in partition(experiment.table[name].gather(experiment.split.held_out)).items()
        }

    @cached_property
    def calibrations(self) -> dict[str, Calibration]:
        """The calibration of each model whose scores are probabilities."""
        result = self.result
        return {
            name: calibrate(
                result.truth, result.held_out[name].scores, result.held_out[name].predicted, self.result.evidence
            )
            for name, model in self.models.items()
            if model.task.has_classes and LEARNERS[name].has_probabilities and not model.is_weighted
        }

    @cached_property
    def horizon_calibrations(self) -> dict[str, HorizonCalibration]:
        """Of each model, if the target is the time to an event."""
        result = self.result
        if (timing := result.truth.timing) is None:
            return {}
        return {
            name: calibrate_at_horizon(timing, one.scores, result.evidence) for name, one in result.held_out.items()
        }

    @cached_property
    def _newcomers(self) -> dict[str | None, Array]:
        """Places among the held-out rows that may be unlike training: all of them, or each sizeable group's."""
        experiment = self.result.experiment
        held_out = experiment.split.held_out
        if experiment.split.kind in ("file", "time"):
            return {None: np.arange(len(held_out))}
        if (name := experiment.named.get("group")) is None:
            return {}
        column = experiment.table[name].gather(held_out)
        counts = column.drop_nulls().alias("level").value_counts()
        large = counts.filter(counts["count"] * MOST_LABELS >= len(experiment.rows))["level"]
        places = np.flatnonzero(column.is_in(large.implode()).fill_null(False).to_numpy())
        return {label: places[rows] for label, rows in partition(column.gather(places), MOST_LABELS).items()}

    @cached_property
    def shifts(self) -> list[Shift]:
        """For each column that has shifted, the plainest change; the columns that the forest relies on first."""
        experiment = self.result.experiment
        forest = self.models[FOREST.name]
        held_out = experiment.split.held_out
        ends = np.cumsum([len(fold.test) for fold in experiment.split.folds])
        trained: dict[int, Model] = {} if experiment.split.is_cross_validation else {0: forest}
        found: list[Shift] = []
        for group, places in self._newcomers.items():
            if (fold := int(ends.searchsorted(places[0], "right"))) not in trained:
                features = experiment.rows.features[experiment.split.folds[fold].train]
                trained[fold] = with_summary(replace(forest, summary=None), features, experiment.split_by)
            sample = RowSample(trained[fold])
            sample.add(experiment.rows.features[held_out[places]])
            found += [one._replace(group=group) for one in find_shifts(trained[fold], sample, len(self._newcomers))]
        counts = Counter(one.column for one in found)
        plainest = {one.column: one for one in sorted(found, key=plainness) if self._stands_out(counts[one.column])}
        return important_first(forest, list(plainest.values()))

    def _stands_out(self, n_groups: int) -> bool:
        """Whether what shows in so many groups is worth a warning.

        Among many groups, what shows in over a fifth is their usual variety, which the scores allow for.
        """
        return len(self._newcomers) < ENOUGH_GROUPS or n_groups <= len(self._newcomers) / _GROUPS_FOR_ONE_ODD

    @cached_property
    def lean(self) -> Lean | None:
        """The bias of the forest that the verdict speaks of: over all held-out rows or, among groups, the strongest."""
        truth = self.result.truth
        scores = self.result.held_out[self.result.rival].scores
        leans = []
        for group, rows in self._newcomers.items():
            if group is not None:
                lean = find_lean(truth.take(rows), scores[rows], self.result.within_groups[rows], len(self._newcomers))
                if lean:
                    leans.append(lean._replace(group=group))
        if leans and self._stands_out(len(leans)):
            return max(leans, key=lambda lean: lean.size)
        return find_lean(truth, scores, self.result.evidence)
