"""What each column holds, and how the target varies along it."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from weald.arrays import Array
from weald.evaluation.columns import count_runs, is_text, level_codes

MOST_LEVELS = 8


class ColumnSummary(NamedTuple):
    name: str
    kind: str
    missing_share: float
    distinct: int
    typical: list[Any]  # least, median and greatest; for text, the commonest values


def summarise(column: pl.Series) -> ColumnSummary:
    filled = column.drop_nulls()
    missing_share = 1 - len(filled) / len(column)
    if not len(filled):
        return ColumnSummary(column.name, "empty", missing_share, 0, [])
    if is_text(column):
        levels = commonest(column)
        return ColumnSummary(column.name, "category", missing_share, len(levels), levels.head(3).to_list())
    values = filled.to_physical().to_numpy()
    ordered = np.sort(values)
    typical = [filled[int(np.argmax(values == value))] for value in ordered[[0, len(ordered) // 2, -1]]]
    kind = "time" if column.dtype.is_temporal() else "number"
    return ColumnSummary(column.name, kind, missing_share, count_runs(ordered), typical)


def commonest(column: pl.Series) -> pl.Series:
    """A text column's values, commonest first."""
    counts = column.cast(pl.String).drop_nulls().alias("level").value_counts()
    return counts.sort("count", "level", descending=[True, False])["level"]


class Bins(NamedTuple):
    of_row: Array  # -1 where the value is missing
    spans: list[tuple[Any, Any]]  # each bin's least and greatest value; None for "every other category"


def bin_column(column: pl.Series) -> Bins:
    """The commonest categories; or ranges of about as many rows each, which suit skewed columns too."""
    if is_text(column):
        levels = commonest(column)
        shown = levels.head(MOST_LEVELS).to_list()
        bins = column.cast(pl.String).replace_strict(shown, range(len(shown)), default=len(shown))
        spans = [(level, level) for level in shown]
        if len(levels) > len(shown):
            spans.append((None, None))
        return Bins(np.where(column.is_null().to_numpy(), -1, bins.to_numpy()), spans)
    codes = level_codes(column)
    counts = np.bincount(codes)[1:]
    group = np.arange(len(counts))
    if len(counts) > MOST_LEVELS:
        middles = (counts.cumsum() - counts / 2) / counts.sum()
        group = np.unique((middles * MOST_LEVELS).astype(int), return_inverse=True)[1]
    levels = column.drop_nulls().unique().sort()
    starts = np.flatnonzero(np.diff(group, prepend=-1))
    ends = np.flatnonzero(np.diff(group, append=len(group) + 1))
    return Bins(np.append(-1, group)[codes], list(zip(levels[starts], levels[ends], strict=True)))
