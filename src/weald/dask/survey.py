"""What is true of the whole table: its columns, classes and categories, from sums that add across partitions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from weald.arrays import Array
from weald.data.derived import with_derived_values
from weald.data.encoding import learn_schema
from weald.data.schema import Column, Schema
from weald.data.targets import Target, class_target
from weald.data.tasks import Task
from weald.errors import InputError
from weald.training.categories import LEAST_ROWS, LevelSums, centre_classes, order_levels

MOST_CLASSES = 2_000
MOST_LEVELS = 1_000_000
MOST_SUMS = 20_000_000  # levels times classes, in one column


@dataclass(frozen=True)
class Survey:
    """The counts and sums of some partitions. A regression has one class, and measures its target from `mean`."""

    schema: Schema
    is_filled: Array  # for each column, whether it has any value
    task: Task
    classes: Array
    counts: Array  # partitions by classes
    tallies: dict[int, Array]  # for each category column: its levels, then missing, by classes
    sums: dict[int, Array]  # for each category column of a regression: by level, the sum of targets
    mean: float = 0.0
    spread: float = 0.0  # the root of the targets' sum of squares, and the unit of `sums`

    @property
    def n_rows(self) -> int:
        return int(self.counts.sum())

    def ordered_schema(self, class_weights: Array) -> Schema:
        """The schema that a forest has when it is fitted on all the rows."""
        columns = list(self.schema.columns)
        for j in self.schema.categorical:
            levels = order_levels(*self._level_sums(j, class_weights / class_weights.max()))
            columns[j] = replace(columns[j], categories=tuple(columns[j].categories[i] for i in levels))
        return replace(self.schema, columns=tuple(columns))

    def _level_sums(self, j: int, weights: Array) -> tuple[Array, LevelSums]:
        tally = self.tallies[j]
        counts = tally[:, weights > 0].sum(axis=1)
        common = counts >= LEAST_ROWS
        if self.task.is_quantity:
            centred = self.sums[j][:, None]
            variance = 1 / self.n_rows
        else:
            centred, variance = centre_classes(tally * weights)
        return counts, LevelSums(tally[common] @ weights, tally[common] @ weights**2, centred[common], variance)


def survey_rows(features: Any, target: Target, categorical_features: Any, derived: Sequence[Column] = ()) -> Survey:
    """The survey of one partition that has rows."""
    schema, matrix = learn_schema(features, categorical_features)
    if derived:
        schema = replace(schema, columns=(*schema.columns, *derived))
        matrix = with_derived_values(schema, matrix, features)
    values = target.values[:, 0]
    mean = 0.0
    spread = 0.0
    if target.task.is_quantity:
        labels = np.zeros(len(values), np.intp)
        classes = np.zeros(1)
        mean = float(values.mean())
        spread = float(np.hypot.reduce(values - mean, initial=0))
    else:
        labels = values
        classes = target.classes[0]
    width = len(classes)
    _check_sizes(schema.columns, width)
    tallies = {}
    sums = {}
    for j in schema.categorical:
        size = len(schema.columns[j].categories) + 1
        codes = np.nan_to_num(matrix[:, j], nan=size - 1).astype(np.intp)
        tallies[j] = np.bincount(codes * width + labels, minlength=size * width).reshape(size, width)
        if target.task.is_quantity:
            sums[j] = np.bincount(codes, (values - mean) / (spread or 1), size)
    is_filled = ~np.isnan(matrix).all(axis=0)
    return Survey(schema, is_filled, target.task, classes, np.bincount(labels)[None], tallies, sums, mean, spread)


def merge(surveys: Sequence[Survey | None]) -> Survey | None:
    """One survey of several. None stands for no rows, and adds no line to `counts`."""
    parts = [part for part in surveys if part is not None]
    if not parts:
        return None
    classes, places = _merge_classes(parts)
    width = len(classes)
    sizes = np.array([part.n_rows for part in parts])
    means = np.array([part.mean for part in parts])
    mean = float(means[0] + (means - means[0]) @ (sizes / sizes.sum()))
    within = [part.spread for part in parts]
    between = np.sqrt(sizes) * (means - mean)
    spread = float(np.hypot.reduce([*within, *between]))
    columns = []
    tallies = {}
    sums = {}
    for j in range(len(parts[0].schema.columns)):
        column, levels = _merge_column(parts, j)
        _check_sizes([column], width)
        columns.append(column)
        if column.kind == "category" and not column.is_ordered:
            size = len(column.categories) + 1
            tallies[j] = np.zeros((size, width), np.int64)
            sums[j] = np.zeros(size)
            for part, rows, own in zip(parts, levels, places, strict=True):
                # A column with nothing in it may have passed for numbers: all of its rows are missing.
                tally = part.tallies.get(j, part.counts.sum(axis=0)[None])
                tallies[j][np.ix_(rows, own)] += tally
                from_own_mean = part.sums.get(j, 0) * part.spread
                shift = tally[:, 0] * (part.mean - mean)
                sums[j][rows] += (from_own_mean + shift) / (spread or 1)
    counts = [np.zeros((len(part.counts), width), np.int64) for part in parts]
    for wide, part, own in zip(counts, parts, places, strict=True):
        wide[:, own] = part.counts
    schema = replace(parts[0].schema, columns=tuple(columns))
    is_filled = np.any([part.is_filled for part in parts], axis=0)
    return Survey(schema, is_filled, parts[0].task, classes, np.vstack(counts), tallies, sums, mean, spread)


def _merge_classes(parts: list[Survey]) -> tuple[Array, list[Array]]:
    """All the classes, and the places of each part's among them."""
    own = [part.classes for part in parts]
    target = class_target(np.concatenate(own)[:, None])
    return target.classes[0], np.split(target.values[:, 0], np.cumsum([len(each) for each in own])[:-1])


def _merge_column(parts: list[Survey], j: int) -> tuple[Column, list[Array]]:
    """The column and, if it has categories, the places among them of each part's levels and missing value."""
    own = [part.schema.columns[j] for part in parts]
    filled = [column for column, part in zip(own, parts, strict=True) if part.is_filled[j]] or own[:1]
    if len(kinds := sorted({column.kind for column in filled})) > 1:
        raise InputError(
            f"column {own[0].name!r} is a {kinds[0]} in some partitions and a {kinds[1]} in others; give it one type"
        )
    if len({column.zone for column in filled}) > 1:
        raise InputError(f"column {own[0].name!r} has different time zones in two partitions; give it one type")
    if any(column.is_ordered for column in filled) and len(set(filled)) > 1:
        raise InputError(f"column {own[0].name!r} has different ordered categories in two partitions; give it one type")
    if kinds != ["category"] or filled[0].is_ordered:
        return filled[0], []
    if own[0].derived:  # the same levels in every partition
        return own[0], [np.arange(len(own[0].categories) + 1)] * len(own)
    labels = np.array([label for column in own for label in (*column.categories, None)], object)
    schema, codes = learn_schema(labels[:, None], [0])
    categories = schema.columns[0].categories
    places = np.nan_to_num(codes[:, 0], nan=len(categories)).astype(np.intp)
    ends = np.cumsum([len(column.categories) + 1 for column in own])
    return replace(filled[0], categories=categories), np.split(places, ends[:-1])


def _check_sizes(columns: Sequence[Column], n_classes: int) -> None:
    if n_classes > MOST_CLASSES:
        raise InputError(f"the target has over {MOST_CLASSES:,} classes, the limit on a cluster; is it a quantity?")
    most = min(MOST_LEVELS, MOST_SUMS // n_classes)
    for column in columns:
        if len(column.categories) > most:
            raise InputError(
                f"column {column.name!r} has over {most:,} categories, the limit on a cluster; if it is an id, drop it"
            )
