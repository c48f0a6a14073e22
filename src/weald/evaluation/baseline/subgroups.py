"""Scores for each value of a column, such as each hospital."""

import numpy as np
import polars as pl

from weald.arrays import Array
from weald.evaluation.baseline.scoring import HeldOut, assess
from weald.evaluation.baseline.summaries import bin_column, commonest
from weald.evaluation.columns import is_text
from weald.evaluation.target import TargetColumn

MOST_LABELS = 50
MOST_NUMBERS = 20  # distinct ones, beyond which a column is cut into ranges


def partition(column: pl.Series, most_numbers: int = MOST_NUMBERS) -> dict[str, Array]:
    """Each group's name and rows, in the column's order, with rare labels and then missing values last."""
    if column.dtype.is_float():
        column = column.fill_nan(None)
    if not is_text(column) and column.drop_nulls().n_unique() > most_numbers:
        of_row, spans = bin_column(column)
        ends = {end for span in spans for end in span}
        digits = next((n for n in range(4, 17) if len({_name(end, n) for end in ends}) == len(ends)), None)
        names = [" to ".join(dict.fromkeys(_name(end, digits) for end in span)) for span in spans]
    else:
        column = column.cast(pl.String) if is_text(column) else column
        levels = (commonest(column).head(MOST_LABELS) if is_text(column) else column.drop_nulls().unique()).sort()
        places = column.replace_strict(levels, range(len(levels)), default=len(levels), return_dtype=pl.Int64)
        of_row = np.where(column.is_null().to_numpy(), -1, places.to_numpy())
        names = [*map(_name, levels), "(all others)"]
    parts: dict[str, Array] = {}
    for index, name in [*enumerate(names), (-1, "(blank)")]:
        if len(rows := np.flatnonzero(of_row == index)):
            parts[name] = np.union1d(parts[name], rows) if name in parts else rows
    return parts


def assess_part(truth: TargetColumn, whole: HeldOut, groups: Array, rows: Array) -> HeldOut:
    renumbered = np.unique(groups[rows], return_inverse=True)[1]
    return assess(truth.take(rows), renumbered, whole.scores[rows], whole.predicted[rows])


def _name(value: object, digits: int | None = None) -> str:
    if not isinstance(value, float):
        return str(value)
    return str(float(f"{value:.{digits}g}") if digits and value % 1 else value).removesuffix(".0")
