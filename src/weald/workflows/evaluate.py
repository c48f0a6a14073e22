"""The work of `weald evaluate`: score a saved model on a file that holds the truth."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from weald.arrays import Array
from weald.data.related import related_rows
from weald.data.schema import Column
from weald.data.tables import ReadOptions, match_column
from weald.data.tables.by_schema import TypedBatch
from weald.data.tables.names import find_column, find_columns, split_names
from weald.data.tables.values.infer import TypeInference
from weald.data.tasks import MOST_SCORED_CLASSES
from weald.data.text import without_text_columns
from weald.errors import InputError
from weald.evaluation.baseline.scoring import COVERAGE, HeldOut, assess, with_bounds
from weald.evaluation.baseline.subgroups import assess_part, partition
from weald.evaluation.evaluated import Evaluated
from weald.evaluation.scores.calibration import calibrate, find_lean
from weald.evaluation.shift import RowSample, find_shifts, important_first
from weald.evaluation.target import TargetColumn, class_indexes, positive_class, prepare_target
from weald.learners import LEARNERS
from weald.model.model import Model
from weald.model.rule_list import count_firsts, first_rule
from weald.wording import listing

_MOST_NEW_CLASSES = 100


class _Table(NamedTuple):
    """The rows whose truth is known, before they are scored."""

    truth: pl.Series
    matrix: Array
    lines: Array
    others: dict[str, pl.Series]  # by the names that were asked for
    groups: Array


class _Rows(NamedTuple):
    """The scored rows: those whose truth is known."""

    truth: pl.Series
    scores: Array
    predicted: Array  # for classes, an index
    details: Array  # a rule list's first rule, or an interval's two ends; else no columns
    lines: Array
    by: pl.Series | None
    groups: Array  # duplicates and near-duplicates share a number, and are one piece of evidence


def truth_column(model: Model, asked: str | None, model_file: Path) -> Column:
    """The column to read beside the model's inputs."""
    name = asked or model.target
    if model.trees.n_outputs > 1 and not model.hazard:
        raise InputError(f"{model_file} has several outputs; score what `weald predict` writes instead")
    if name is None:
        raise InputError(f"{model_file} names no target; pass --target with the column of the truth")
    if find_column(name, model.schema.names) == name:
        raise InputError(f"{name!r} is one of the model's inputs; name the column of the truth with --target")
    return Column(name, "number" if model.task.is_quantity else "category")


@dataclass(frozen=True)
class Evaluation:
    """One run of `weald evaluate`."""

    model: Model
    file: Path
    target: str
    reading: ReadOptions
    tell: Callable[[str], None]  # is given each notice
    positive: str | None = None
    by: str | None = None
    n_jobs: int = -1

    def run(self, batches: Iterable[TypedBatch]) -> Evaluated:
        """Score the model on `batches`, which are the file's rows with the target's column."""
        model = self.model
        sample = RowSample(model)
        truth, rows = self._beside_truth(self._score(batches, sample))
        scored = self._meaningful(assess(truth, rows.groups, rows.scores, rows.predicted))
        if self._gives_intervals:
            scored = with_bounds(scored, rows.details, truth.values, rows.groups)
        parts = {} if rows.by is None else partition(rows.by)
        is_weighted = truth.task.has_classes and bool(model.is_weighted)
        if is_weighted:
            self.tell("This model was trained with weights, so its scores are not probabilities.")
        estimates_truth = LEARNERS[model.kind].has_probabilities and not is_weighted
        has_probabilities = estimates_truth and truth.task.has_classes
        rule_counts = None
        if model.rule_counts:
            rule_counts = count_firsts(model.rule_counts, rows.details, truth.values == model.positive)
        return Evaluated(
            model=model,
            truth=truth,
            scored=scored,
            by=None if rows.by is None else rows.by.name,
            groups={
                name: self._meaningful(assess_part(truth, scored, rows.groups, own)) for name, own in parts.items()
            },
            shifts=important_first(model, find_shifts(model, sample)),
            lean=find_lean(truth, rows.scores, rows.groups) if estimates_truth else None,
            calibration=calibrate(truth, rows.scores, rows.predicted, rows.groups) if has_probabilities else None,
            rule_counts=rule_counts,
        )

    @property
    def _gives_intervals(self) -> bool:
        return self.model.spread is not None and self.model.spread.supports(COVERAGE)

    def _read(self, batches: Iterable[TypedBatch], others: Iterable[str | None], sample: RowSample) -> _Table:
        """Read the rows whose truth is known, with those `others` of the file's columns that are named."""
        truths = []
        lines = []
        matrices: list[Array] = []
        cells: dict[str, list[pl.DataFrame]] = {name: [] for name in others if name is not None}
        for batch in batches:
            written = batch.cells.frame
            for name, parts in cells.items():
                parts.append(written[[match_column(name, written.columns, str(self.file))]])
            truths.append(batch.frame[self.target].cast(pl.Float64 if self.model.task.is_quantity else pl.String))
            lines.append(batch.cells.lines)
            sample.add(batch.frame, batch.as_read)
            matrices += map(self.model.encode, batch.frame.drop(self.target).iter_slices(self.model.rows_at_once))
        truth = pl.concat(truths)
        known = self._known(truth)
        kept_lines = np.concatenate(lines)[known]
        columns = {
            name: self._typed(pl.concat(parts, how="vertical_relaxed").filter(known), kept_lines)
            for name, parts in cells.items()
        }
        matrix = np.concatenate(matrices)[known]
        groups = related_rows(without_text_columns(self.model.schema, matrix))
        return _Table(truth.drop_nulls(), matrix, kept_lines, columns, groups)

    def _score(self, batches: Iterable[TypedBatch], sample: RowSample) -> _Rows:
        truth, matrix, lines, columns, groups = self._read(batches, [self.by], sample)
        step = self.model.rows_at_once
        answers = [self._answer(matrix[start : start + step]) for start in range(0, len(matrix), step)]
        scores, predicted, details = map(np.concatenate, zip(*answers, strict=True))
        return _Rows(truth, scores, predicted, details, lines, None if self.by is None else columns[self.by], groups)

    def _known(self, truth: pl.Series) -> Array:
        """Which rows have a truth. The user is told of the others."""
        if not truth.count():
            raise InputError(
                f"{self.file}: {self.target!r} is missing in every row, so there is nothing to score against"
            )
        if truth.has_nulls():
            self.tell(f"Left out {truth.null_count():,} of {len(truth):,} rows, which have no {self.target!r}.")
        return truth.is_not_null().to_numpy()

    def _answer(self, matrix: Any) -> tuple[Array, Array, Array]:
        """The `scores`, `predicted` and `details` of some `_Rows`."""
        model = self.model
        raw = model.raw_scores(matrix, self.n_jobs)
        details = np.empty((matrix.shape[0], 0))
        if model.rule_counts is not None:
            details = first_rule(model, matrix, self.n_jobs)
        elif self._gives_intervals:
            details = model.interval(matrix, COVERAGE, self.n_jobs)
        linked = model.output.linked(raw)
        if not model.task.has_classes:
            return linked[:, 0], model.predictions_from_raw(raw), details
        scores = linked.max(axis=1, keepdims=True) if raw.shape[1] > MOST_SCORED_CLASSES else linked
        return scores, model.class_indexes_from_raw(raw), details

    def _typed(self, written: pl.DataFrame, lines: Array) -> pl.Series:
        """One of the file's other columns, such as that of --by, read as the model's training table was."""
        conventions = self.model.conventions
        names = written.columns
        labels = find_columns([*split_names(self.reading.categorical, names), *conventions.categorical], names)
        reading = replace(self.reading, missing=[*self.reading.missing_texts, *conventions.missing])
        inference = TypeInference(
            reading, lambda row: f"{self.file}, line {lines[row]}", {}, list(labels.values()), conventions
        )
        return inference.type_frame(written).to_series()

    def _beside_truth(self, rows: _Rows) -> tuple[TargetColumn, _Rows]:
        """The truth, and the rows with their scores and predictions in its terms."""
        model = self.model
        if not model.task.has_target:
            return self._with_odd_as_alert(rows)
        truth = TargetColumn(self.target, model.task, np.ones(len(rows.truth), bool), rows.truth.to_numpy())
        if model.task.has_classes:
            actual, names = self._actual_classes(rows)
            truth = replace(
                truth, values=actual, classes=np.array(names), positive=positive_class(model, self.positive)
            )
            if len(model.classes) <= MOST_SCORED_CLASSES:
                rows = rows._replace(scores=np.pad(rows.scores, [(0, 0), (0, len(names) - len(model.classes))]))
        return truth, rows

    def _with_odd_as_alert(self, rows: _Rows) -> tuple[TargetColumn, _Rows]:
        numbers = rows.truth.cast(pl.Float64, strict=False)
        is_numeric = numbers.is_finite().fill_null(False).all()
        truth = prepare_target(numbers if is_numeric else rows.truth, self.positive)
        if (alert := truth.positive) is None:
            raise InputError(f"say which values of {truth.name!r} should be flagged as odd, with --positive")
        scores = np.where(np.arange(2) == alert, rows.scores[:, None], 1 - rows.scores[:, None])
        return truth, rows._replace(scores=scores, predicted=np.where(rows.predicted < 0, alert, 1 - alert))

    def _actual_classes(self, rows: _Rows) -> tuple[Array, list[str]]:
        """Each row's class, and the classes' names. Beyond two classes, those that the model lacks come last."""
        names = [str(label) for label in self.model.classes]
        labels = rows.truth.unique(maintain_order=True).to_list()
        places = dict(zip(labels, class_indexes(self.model, labels), strict=True))
        new = [label for label, place in places.items() if place is None]
        if new and (len(names) == 2 or len(new) == len(labels) or len(new) > _MOST_NEW_CLASSES):
            line = rows.lines[rows.truth.index_of(new[0]) or 0]
            raise InputError(
                f"{self.file}, line {line}, column {self.target!r}: {new[0]!r} is not one of the model's classes, "
                f"{listing(names)}. Correct it, or pass --missing {new[0]!r} to leave such rows out"
            )
        if new:
            self.tell(f"The model has no class {listing(new)}; those rows count as mistakes.")
        places |= {label: len(names) + index for index, label in enumerate(new)}
        return rows.truth.replace_strict(labels, list(places.values())).to_numpy(), names + new

    def _meaningful(self, scored: HeldOut) -> HeldOut:
        """Drop the metrics that need scores or probabilities, if the model has none."""
        learner = LEARNERS[self.model.kind]
        is_meaningful = {"auc": learner.has_scores, "brier": learner.has_probabilities}

        def kept(figures: dict[str, Any]) -> dict[str, Any]:
            return {key: value for key, value in figures.items() if is_meaningful.get(key, True)}

        return replace(scored, metrics=kept(scored.metrics), estimates=kept(scored.estimates))
