"""A column written 56% in one table and 56 in another, which would be read 100 times apart."""

from collections.abc import Collection

import polars as pl

from weald.data.conventions import ReadConventions


def not_fractions(frame: pl.DataFrame, percentages: Collection[str]) -> tuple[str, ...]:
    """The columns of a training table that are neither percentages nor, being within ±1, fractions."""
    plain = frame.select(pl.selectors.numeric()).drop(percentages, strict=False)
    is_beyond_one = plain.select((pl.all().cast(pl.Float64).abs() > 1).any())
    return tuple(column.name for column in is_beyond_one if column[0])


def scale_clash(
    typed: pl.DataFrame, percentages: Collection[str], trained: ReadConventions, stores_fractions: bool
) -> tuple[str, int, str] | None:
    """The first column and row whose scale is not that of training, with the complaint.

    `percentages` are the columns that had the sign here. Zero is the same on either scale.
    """
    for name in percentages:
        if name in trained.not_fractions and (row := _first_beyond(typed[name], 0)) is not None:
            complaint = "is a percentage, but the training table had plain numbers here, so it would be 100 times"
            return name, row, f"{complaint} too small. Remove the % signs"
    for name in trained.percentages:
        if name in typed.columns and name not in percentages and typed[name].dtype.is_numeric():
            row = _first_beyond(typed[name], 1 if stores_fractions else 0)
            if row is not None:
                complaint = "has no % sign, but the training table had percentages here, so it may be 100 times"
                return name, row, f"{complaint} too large. Write the column as text like 56%"
    return None


def _first_beyond(values: pl.Series, bound: int) -> int | None:
    rows = (values.abs() > bound).arg_true()
    return rows[0] if len(rows) else None
