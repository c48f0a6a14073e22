"""The user's own ways to write a missing value: TEXT in every column, COL=TEXT in one."""

import re
from collections.abc import Sequence

import polars as pl

from weald.data.tables.names import find_column, match_column


def texts_by_column(given: Sequence[str], columns: Sequence[str]) -> dict[str, list[str]]:
    scoped = {text: scope for text in given if (scope := _scope(text, columns))}
    texts = {name: [text for text in given if text not in scoped] for name in columns}
    for name, text in scoped.values():
        texts[name].append(text)
    return texts


def check_columns_named(given: Sequence[str], cells: pl.DataFrame, where: str) -> None:
    """A mistyped COL would blank nothing, without a word. A text such as <=5, or one in the table, names none."""
    for text in given:
        if re.match(r"[^=]*\w[^=]*=", text) and not _scope(text, cells.columns):
            texts = cells.select(pl.col(pl.String))
            if not any((column.str.strip_chars() == text).any() for column in texts):
                match_column(text.partition("=")[0].strip(), cells.columns, f"--missing {text}: {where}")


def without_values(column: pl.Series, texts: Sequence[str]) -> pl.Series:
    """The column with null for the values that `texts` stand for: 0 is 0.0 too."""
    if not texts:
        return column
    codes = pl.Series(texts, dtype=pl.String)
    if column.dtype.is_numeric():
        precision = pl.Float32 if column.dtype == pl.Float32 else pl.Float64
        is_missing = column.cast(precision).is_in(codes.cast(precision, strict=False).drop_nulls().implode())
    elif column.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Boolean, pl.Date, pl.Datetime, pl.Time):
        spelled = column.cast(pl.String)
        is_missing = spelled.is_in(texts)
        if column.dtype == pl.Datetime:  # which is spelled down to the microsecond
            is_missing |= spelled.str.head(19).is_in(texts) | spelled.str.replace(" [0:.]+$", "").is_in(texts)
    else:
        return column
    return pl.select(pl.when(~is_missing).then(column)).to_series().alias(column.name)


def _scope(text: str, columns: Sequence[str]) -> tuple[str, str] | None:
    """The column and the text of COL=TEXT. Either may hold a = of its own."""
    for sign in re.finditer("=", text):
        if sign.start() and (name := find_column(text[: sign.start()], columns)) is not None:
            return name, text[sign.end() :].strip()
    return None
