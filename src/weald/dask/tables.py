"""Parquet files on a cluster, read by the rules that the commands follow on one machine."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import dask
import numpy as np
import polars as pl

from weald.arrays import Array
from weald.dask.client import map_in_order, shared
from weald.dask.fit import ForestRequest, fit_partitions
from weald.dask.parquet import Slice
from weald.dask.plan import Budget
from weald.data.conventions import ReadConventions
from weald.data.encoding import learn_schema
from weald.data.labels import caseless
from weald.data.schema import Column, Schema
from weald.data.tables import ReadOptions, Source, match_column, match_columns
from weald.data.tables.by_schema import SchemaReader, unseen_notice
from weald.data.tables.source import stack
from weald.data.tables.values.infer import TypeInference
from weald.data.tables.values.missing import check_columns_named, without_missing_values
from weald.data.tables.values.offsets import as_in_training
from weald.data.tasks import Task
from weald.errors import InputError
from weald.evaluation.shift import RowSample
from weald.evaluation.target import TargetColumn
from weald.model.answers import answers
from weald.model.model import Model
from weald.training.backends import Parcel, pack
from weald.training.fit import Fit, draw_seeds
from weald.training.parameters import Parameters
from weald.wording import counted, listing

_SAMPLE_ROWS = 100_000
_SAMPLE_CELLS = 4_000_000
_MOST_LABELS = 1_000  # distinct values of a target that is to be classes
_NOT_IN_SAMPLE = -2  # the code of a target's cell that the sample did not have


class RemoteTable:
    """A table that only workers read."""

    def __init__(self, client: Any, slices: Sequence[Slice], options: ReadOptions, say: Callable[[str], Any]) -> None:
        self._client = client
        self._slices = slices
        self._options = options
        self._say = say
        self._n_rows = sum(part.n_rows for part in slices)
        n_files = len({part.path for part in slices})
        shape = f"{self._n_rows:,} rows, {len(slices[0].names):,} columns"
        say(f"Found {shape} in {counted(n_files, 'Parquet file')}.")

    def sample(self, target: str) -> Source:
        """Sample rows from everywhere, in order and with every class, to settle kinds and the task, and to audit."""
        names = self._slices[0].names
        first = str(self._slices[0].path)
        target = match_column(target, names, first)
        share = min(_SAMPLE_ROWS, _SAMPLE_CELLS // len(names)) / self._n_rows
        frames = []
        places = []
        seen = set[Any]()
        samples = map_in_order(self._client, _sample, enumerate(self._slices), target, share)
        for index, (frame, rows, is_kept) in enumerate(samples):
            for row, label in enumerate(frame[target]):
                if len(seen) <= 2 * _MOST_LABELS and label not in seen:
                    is_kept[row] = True
                    seen.add(label)
            frames.append(frame.filter(is_kept))
            places.append(np.stack([np.full(is_kept.sum(), index), rows[is_kept]]))
        cells = stack(frames)
        parts, rows = np.hstack(places)
        categorical = match_columns(self._options.categorical, names, first)
        inference = TypeInference(
            self._options, lambda row: self._slices[parts[row]].where(rows[row]), {}, categorical, has_own_nulls=True
        )
        check_columns_named(self._options.missing_texts, cells, first)
        frame = inference.type_frame(cells)
        self._written_target = cells[target]
        self._conventions = inference.conventions_to_keep()
        if share < 1:
            self._say(f"The task, the columns' kinds and the audit go by a sample of {frame.height:,} rows.")
        frame = without_missing_values(frame, self._conventions)
        return Source(frame, (), parts, rows, names[-1], self._conventions)

    def fit(
        self, features: pl.DataFrame, truth: TargetColumn, parameters: Parameters, seed: int, most_rows: int | None
    ) -> Fit:
        """Fit on all rows, given the sample's features and target. `most_rows` are a tree's."""
        seeds = draw_seeds(seed, parameters.n_estimators)
        schema, _ = learn_schema(features, calendar=True)
        derived = schema.columns[features.width :]
        request = ForestRequest(truth.task, truth.name, parameters, seeds, derived=derived)
        known = truth.known
        labels = truth.labels
        budget = Budget(rows_per_tree=most_rows)
        written = self._written_target.clear()
        codes = np.full(len(known), -1)
        classes = truth.classes
        if truth.task.has_classes:
            classes, codes[known] = np.unique(labels, return_inverse=True)
            written = self._written_target
        firsts = written.arg_unique().to_numpy()
        reading = _TrainingReader(
            self._options, schema.inputs, self._conventions, truth.task, written[firsts], codes[firsts], classes
        )
        reader = shared(pack(reading))
        partitions = [dask.delayed(_read_rows)(shared(pack(part)), reader) for part in self._slices]
        fit, n_used = fit_partitions(partitions, request, budget, self._say, sys.stderr.isatty())
        if n_used < self._n_rows:
            self._say(f"Left out {self._n_rows - n_used:,} of {self._n_rows:,} rows, which have no {written.name!r}.")
        return fit

    def answered(
        self, model: Model, sample: RowSample, coverage: float | None
    ) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        """All rows in order, a slice at a time: as they are written, and the model's answers. Fills `sample`."""
        parcel = self._client.compute(shared(pack(model)))
        unseen = Counter[str]()
        parts = map_in_order(self._client, _answer, self._slices, parcel, self._options, coverage)
        for written, added, new, some in parts:
            unseen.update(new)
            sample.merge(some)
            yield written, added
        for name, count in unseen.items():
            self._say(f"{unseen_notice(model.schema, name, count, self._n_rows)}.")


def _sample(numbered: tuple[int, Slice], target: str, share: float) -> tuple[pl.DataFrame, Array, Array]:
    """Random rows and the first of each label; their places in the slice; and which are the random ones."""
    number, part = numbered
    frame = part.read().frame
    is_random = np.random.default_rng(number).random(frame.height) < share
    firsts = frame[target].arg_unique().to_numpy()
    rows = np.union1d(np.flatnonzero(is_random), firsts[:_MOST_LABELS])
    return frame[rows], rows, is_random[rows]


@dataclass(frozen=True)
class _TrainingReader:
    options: ReadOptions
    schema: Schema  # of the sample
    conventions: ReadConventions
    task: Task
    written: pl.Series  # the target's distinct cells, if it has classes
    codes: Array  # each one's index into `classes`, or -1 where it is missing
    classes: Array

    def read(self, part: Slice) -> tuple[pl.DataFrame, Array]:
        cells = part.read().frame
        target = self.written.name
        kinds = {column.name: column.kind for column in self.schema.columns}
        if self.task.is_quantity:
            kinds[target] = "number"
        inference = TypeInference(
            self.options, part.where, kinds, self.conventions.categorical, self.conventions, has_own_nulls=True
        )
        frame = inference.type_frame(cells.select(list(kinds)))
        dated = (column for column in self.schema.columns if column.zone)
        zone = self.options.time_zone
        frame = frame.with_columns(as_in_training(frame[column.name], column, part.where, zone) for column in dated)
        labelled = (self.schema.columns[j] for j in self.schema.labelled)
        frame = frame.with_columns(self._respelled(column, frame[column.name]) for column in labelled)
        frame = without_missing_values(frame, self.conventions)
        if self.task.is_quantity:
            values = frame[target].cast(pl.Float64).to_numpy()
            return frame.drop(target).filter(~np.isnan(values)), values[~np.isnan(values)]
        labels = cells[target].cast(self.written.dtype)
        codes = labels.replace_strict(self.written, pl.Series(self.codes), default=_NOT_IN_SAMPLE).to_numpy()
        if (is_new := codes == _NOT_IN_SAMPLE).any():
            raise InputError(
                f"the target {target!r} has too many distinct values to be classes on a cluster, such as "
                f"{listing(labels.filter(is_new), most=1)}; store the classes in a column of their own"
            )
        return frame.filter(codes >= 0), self.classes[codes[codes >= 0]]

    def _respelled(self, column: Column, labels: pl.Series) -> pl.Series:
        """Labels in the spellings that the sample settled on, so that every partition joins Yes and yes alike."""
        if column.name in self.conventions.categorical or labels.dtype != pl.String:
            return labels
        codes = replace(column, ignores_case=True).caseless_spellings
        written = labels.drop_nulls().unique().to_list()
        usual = {label: column.categories[codes[caseless(label)]] for label in written if caseless(label) in codes}
        return labels.replace(usual) if usual else labels


def _read_rows(part: Parcel[Slice], reader: Parcel[_TrainingReader]) -> tuple[pl.DataFrame, Array]:
    return reader.content.read(part.content)


def _answer(
    part: Slice, parcel: Parcel[Model], options: ReadOptions, coverage: float | None
) -> tuple[pl.DataFrame, pl.DataFrame, Counter[str], RowSample]:
    """The cells as written, the answers, for each column the rows whose category is new, and a sample."""
    model = parcel.content
    cells = part.read()
    reader = SchemaReader(part.path, model.schema, options, model.conventions)
    batch = reader.read(cells)
    sample = RowSample(model)
    sample.add(batch.frame, batch.as_read)
    return cells.frame, answers(model, batch.frame, 1, coverage), reader.unseen_rows, sample
