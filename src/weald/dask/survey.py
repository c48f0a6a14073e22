"""What is true of the whole table: its columns, classes and categories."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from weald.arrays import Array
from weald.data.encoding import learn_schema
from weald.data.schema import Column, Schema
from weald.data.targets import Target, class_target
from weald.errors import InputError

MOST_CLASSES = 2_000
MOST_LEVELS = 1_000_000


@dataclass(frozen=True)
class Survey:
    """Of some partitions. A regression has one class."""

    schema: Schema
    is_filled: Array  # for each column, whether it has any value
    classes: Array | None
    counts: Array  # partitions by classes

    @property
    def n_rows(self) -> int:
        return int(self.counts.sum())


def survey_rows(features: Any, target: Target, categorical_features: Any) -> Survey:
    """The survey of one partition that has rows."""
    schema, matrix = learn_schema(features, categorical_features)
    values, classes = target.values[:, 0], target.classes[0] if target.classes else None
    labels, width = (np.zeros(len(values), np.intp), 1) if classes is None else (values, len(classes))
    _check_sizes(schema.columns, width)
    return Survey(schema, ~np.isnan(matrix).all(axis=0), classes, np.bincount(labels)[None])


def merge(surveys: Sequence[Survey | None]) -> Survey | None:
    """One survey of several. None stands for no rows, and adds no line to `counts`."""
    parts = [part for part in surveys if part is not None]
    if not parts:
        return None
    classes, places = _merge_classes(parts)
    width = 1 if classes is None else len(classes)
    columns = tuple(_merge_column(parts, j) for j in range(len(parts[0].schema.columns)))
    _check_sizes(columns, width)
    counts = np.vstack([_widened(part.counts, own, width) for part, own in zip(parts, places, strict=True)])
    is_filled = np.any([part.is_filled for part in parts], axis=0)
    return Survey(replace(parts[0].schema, columns=columns), is_filled, classes, counts)


def _widened(counts: Array, places: Array, width: int) -> Array:
    wide = np.zeros((len(counts), width), np.int64)
    wide[:, places] = counts
    return wide


def _merge_classes(parts: list[Survey]) -> tuple[Array | None, list[Array]]:
    """All the classes, and the places of each part's among them."""
    own = [part.classes for part in parts if part.classes is not None]
    if not own:
        return None, [np.zeros(1, np.intp)] * len(parts)
    target = class_target(np.concatenate(own)[:, None])
    return target.classes[0], np.split(target.values[:, 0], np.cumsum([len(each) for each in own])[:-1])


def _merge_column(parts: list[Survey], j: int) -> Column:
    own = [part.schema.columns[j] for part in parts]
    filled = [column for column, part in zip(own, parts, strict=True) if part.is_filled[j]] or own[:1]
    if len(kinds := sorted({column.kind for column in filled})) > 1:
        raise InputError(
            f"column {own[0].name!r} is a {kinds[0]} in some partitions and a {kinds[1]} in others; give it one type"
        )
    if any(column.is_ordered for column in filled) and len(set(filled)) > 1:
        raise InputError(f"column {own[0].name!r} has different ordered categories in two partitions; give it one type")
    if kinds != ["category"] or filled[0].is_ordered:
        return filled[0]
    labels = np.array([None, *(label for column in own for label in column.categories)], object)
    return replace(filled[0], categories=learn_schema(labels[:, None], [0])[0].columns[0].categories)


def _check_sizes(columns: Sequence[Column], n_classes: int) -> None:
    if n_classes > MOST_CLASSES:
        raise InputError(f"the target has over {MOST_CLASSES:,} classes, the limit on a cluster; is it a quantity?")
    for column in columns:
        if len(column.categories) > MOST_LEVELS:
            raise InputError(
                f"column {column.name!r} has over {MOST_LEVELS:,} categories, the limit on a cluster; "
                "if it is an id, drop it"
            )
