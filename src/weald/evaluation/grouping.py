"""Which of a table's rows belong together: by --group, by an id, or by their values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from weald.arrays import Array
from weald.data.linking import first_rows, largest_group, link_rows
from weald.data.related import Relations, find_relations
from weald.evaluation.columns import as_floats, is_text, label_by_code, level_codes

# The limits are set by judgement.
_MOSTLY = 0.8  # of a group's rows agree on a column that the group is said to share
_MOST_PAIRS = 2_000


class Guess(NamedTuple):
    """A way to group the rows that weald found by itself."""

    groups: Array
    ids: list[str]  # the columns that name the groups, if any do
    shared: list[str]  # or else those on which their rows agree, the most varied first; none for duplicates


@dataclass(frozen=True)
class Grouping:
    """Each grouping numbers the rows from 0, and holds the one before it."""

    given: Array  # by --group alone
    sure: Guess  # on strong evidence: these rows stay on one side of a split
    cautious: Guess  # on any evidence: a budget must hold for new groups of these
    relations: Relations | None  # of the rows' values; None where they were not searched

    @property
    def duplicates(self) -> Array:
        return self.relations.duplicates if self.relations else np.arange(len(self.given))


def group_rows(
    table: pl.DataFrame,
    relations: Relations | None,
    features: Sequence[str],
    given: Sequence[str],
    ids: Sequence[str],
    possible_ids: Sequence[str],
) -> Grouping:
    """Group the rows by what was given, by strong evidence, and by any evidence.

    `given` is the column of --group, if there is one. `ids` surely name patients or the like, and others may.
    """

    def guess(start: Array, names: Sequence[str], found: Array | None) -> Guess:
        named = link_rows(table.height, [start, *(_without_placeholders(table[name]) for name in names)])
        groups = named if found is None else link_rows(table.height, [named, found])
        if named.max() < start.max():
            return Guess(groups, list(names), [])
        return Guess(groups, [], _shared_columns(table[list(features)], groups, start, relations))

    by_option = link_rows(table.height, [level_codes(table[name]) - 1 for name in given])
    sure = guess(by_option, ids, relations.groups if relations else None)
    cautious = guess(sure.groups, possible_ids, relations.alike if relations else None)
    return Grouping(by_option, sure, cautious, relations)


def relations_of(features: pl.DataFrame) -> Relations:
    """The duplicates and near-duplicates among a frame's rows."""
    matrix = np.empty((features.height, features.width), order="F")
    for j, column in enumerate(features):
        if is_text(column) or column.dtype.is_temporal():
            codes = level_codes(column.cast(pl.String) if is_text(column) else column)
            matrix[:, j] = np.where(codes > 0, codes, np.nan)
        else:
            matrix[:, j] = as_floats(column)
    return find_relations(matrix)


def count_conflicts(duplicates: Array, answers: Array) -> int:
    """How many rows have a duplicate with another answer."""
    is_odd = label_by_code(duplicates, answers)[duplicates] != answers
    return int(np.sum(np.bincount(duplicates, is_odd)[duplicates] > 0))


def _without_placeholders(ids: pl.Series) -> Array:
    """The ids as a key for `link_rows`. A value that very many rows have, such as "unknown", names no one."""
    codes = level_codes(ids)
    return np.where(np.bincount(codes)[codes] <= largest_group(len(codes)), codes - 1, -1)


def _shared_columns(features: pl.DataFrame, groups: Array, start: Array, relations: Relations | None) -> list[str]:
    """Name the columns that agree in the rows which `groups` joins and `start` does not; none for duplicates."""
    if relations is None or groups.max() == start.max():
        return []
    leaders = first_rows(groups)
    is_joined = start != start[leaders]
    is_near = is_joined & (relations.duplicates != relations.duplicates[leaders])
    if is_near.sum() < is_joined.sum() / 2:
        return []
    rows = np.flatnonzero(is_near)
    rows = rows[:: len(rows) // _MOST_PAIRS + 1]
    varieties = {}
    for column in features:
        own = column.gather(rows)
        if ((own == column.gather(leaders[rows])).mean() or 0) >= _MOSTLY:  # type: ignore[operator]
            varieties[column.name] = own.n_unique()
    return sorted(varieties, key=lambda name: -varieties[name])
