"""`weald evaluate` for a model of the time to an event."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from weald.arrays import Array
from weald.data.tables.by_schema import TypedBatch
from weald.data.tables.names import find_labels
from weald.data.tasks import SURVIVAL
from weald.errors import InputError
from weald.evaluation.baseline.scoring import assess
from weald.evaluation.baseline.subgroups import assess_part, partition
from weald.evaluation.evaluated import Evaluated
from weald.evaluation.scores.survival import calibrate_at_horizon, model_scores
from weald.evaluation.shift import RowSample, find_shifts, important_first
from weald.evaluation.target import TargetColumn, Timing
from weald.evaluation.timing import read_follow_up, with_scored_times
from weald.model.model import hazard_of
from weald.workflows.evaluate import Evaluation

_AS_NUMBERS = {"true": "1", "false": "0"}


@dataclass(frozen=True)
class SurvivalEvaluation(Evaluation):
    duration: str | None = None  # this and the next are as in training, unless they are given
    entry: str | None = None

    def run(self, batches: Iterable[TypedBatch]) -> Evaluated:
        model = self.model
        hazard = hazard_of(model)
        duration = self.duration or hazard.duration
        entry = self.entry or hazard.entry
        if duration is None:
            raise InputError("the model names no column of times; pass --duration")
        sample = RowSample(model)
        labels, matrix, lines, columns, groups = self._read(batches, [duration, entry, self.by], sample)
        table = pl.DataFrame(columns)
        event = self._events(labels, lines)
        follow_up = read_follow_up(table, event, duration, entry, lambda row: f"line {lines[row]} of {self.file}")
        timing = Timing(follow_up, duration, entry, self.positive or hazard.event_label, hazard.censored_label)
        truth = TargetColumn(self.target, SURVIVAL, np.ones(len(event), bool), event.astype(np.intp), timing=timing)
        truth = with_scored_times(truth, follow_up, hazard.longest, hazard.horizons[0])
        scores = model_scores(model, matrix, truth.timed, self.n_jobs)
        scored = assess(truth, groups, scores, scores[:, 0])
        parts = {} if self.by is None else partition(table[self.by])
        return Evaluated(
            model=model,
            truth=truth,
            scored=scored,
            by=self.by,
            groups={name: assess_part(truth, scored, groups, own) for name, own in parts.items()},
            shifts=important_first(model, find_shifts(model, sample)),
            lean=None,
            calibration=None,
            rule_counts=None,
            horizon_calibration=calibrate_at_horizon(truth.timed, scores, groups),
        )

    def _events(self, labels: pl.Series, lines: Array) -> Array:
        """Read the event as training wrote it, or as --positive says. A third label is never taken for censoring."""
        hazard = hazard_of(self.model)
        event_label = self.positive or hazard.event_label
        censored_label = None if self.positive else hazard.censored_label
        found = labels.unique(maintain_order=True).to_list()
        expected = [_plain(label) for label in (event_label, censored_label) if label is not None]
        places = dict(zip(found, find_labels([_plain(label) for label in found], expected), strict=True))
        unknown = [label for label, place in places.items() if place is None]
        if refused := unknown[censored_label is None :]:
            censored = censored_label or unknown[0]
            raise InputError(
                f"{self.file}, line {lines[labels.index_of(refused[0]) or 0]}, column {self.target!r}: {refused[0]!r} "
                f"is neither the event, {event_label!r}, nor censoring, {censored!r}. Competing risks are not "
                "modelled; if this file names the event otherwise, pass --positive"
            )
        return labels.is_in([label for label, place in places.items() if place == 0]).to_numpy()


def _plain(label: str) -> str:
    return _AS_NUMBERS.get(label.lower(), label)
