"""The user's own ways to write a missing value: TEXT in every column, COL=TEXT in one."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import cast

import numpy as np
import polars as pl

from weald.data.conventions import ReadConventions
from weald.data.encoding import encode
from weald.data.frames import frame_of
from weald.data.schema import TIMES, Column, Kind, Schema
from weald.data.tables.names import find_column, match_column
from weald.data.tables.values import dates, numbers, units
from weald.data.tables.values.offsets import zone_of
from weald.data.zones import is_local


def texts_by_column(given: Sequence[str], columns: Sequence[str]) -> dict[str, list[str]]:
    scoped = {text: scope for text in given if (scope := _scope(text, columns))}
    for_all = [text for text in given if text not in scoped]
    texts = {name: list(for_all) for name in columns}
    for name, text in scoped.values():
        texts[name].append(text)
    return texts


def check_columns_named(given: Sequence[str], cells: pl.DataFrame, where: str) -> None:
    """Refuse a COL=TEXT whose column is mistyped. A text such as <=5, or one in the table, names no column."""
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


def with_missing(columns: Sequence[Column], conventions: ReadConventions) -> list[Column]:
    """The columns, each with its texts for a missing value and the encoded values that those spell."""
    texts = texts_by_column(conventions.missing, [column.name for column in columns])
    found = []
    for column in columns:
        own = tuple(dict.fromkeys(texts[column.name]))
        values = {value for text in own for value in _values_spelled(text, column, conventions)}
        found.append(replace(column, missing_texts=own, missing_values=tuple(sorted(values))))
    return found


def without_missing_values(frame: pl.DataFrame, conventions: ReadConventions) -> pl.DataFrame:
    """A typed table with null for each value that a model of it will take as missing, however it was written."""
    if not conventions.missing:
        return frame
    view = frame_of(frame)
    columns = [Column(series.name, cast(Kind, view.kind(j)), zone=zone_of(series)) for j, series in enumerate(frame)]
    changed = []
    for column in with_missing(columns, conventions):
        if column.missing_values:
            series = frame[column.name]
            is_missing = np.isin(encode(Schema((column,)), series.to_frame())[:, 0], column.missing_values)
            changed.append(series.clone().scatter(np.flatnonzero(is_missing), None))
    return frame.with_columns(changed)


def _values_spelled(text: str, column: Column, conventions: ReadConventions) -> list[float]:
    if column.kind in TIMES:
        return _times_spelled(text, column, conventions)
    if column.kind != "number":
        return []
    # $0 or 0% says nothing of the zeros in other columns.
    is_for_all = text in conventions.missing and not (text.endswith("%") and column.name in conventions.percentages)
    text = units.without_unit(pl.Series([text]), conventions.unit_of(column.name))[0]
    number = _number_spelled(text, conventions.decimal or ".", takes_units=not is_for_all)
    if number is None or np.isnan(number):
        return []
    with np.errstate(over="ignore"):
        rounded = float(np.float32(number))  # as a column of float32 holds it
    if number.is_integer() or not np.isfinite(rounded) or not rounded:
        return [number]
    return [number, rounded]


@lru_cache
def _number_spelled(text: str, decimal: str, takes_units: bool) -> float | None:
    written = pl.Series([text])
    if not numbers.is_number(written).all() or (numbers.signs(written).count() and not takes_units):
        return None
    digits = numbers.with_point(numbers.bare(written), decimal)
    values = digits.cast(pl.Float64, strict=False)
    number: float | None = (numbers.hundredths(values, digits) if text.endswith("%") else values)[0]
    return number


def _times_spelled(text: str, column: Column, conventions: ReadConventions) -> list[float]:
    written = pl.Series(column.name, [text])
    if column.kind in ("time", "duration"):
        readings = [dates.parse_times(written) if column.kind == "time" else dates.parse_durations(written)]
    else:
        orders = [conventions.date_order] if conventions.date_order else ["dmy", "mdy"]
        readings = [dates.parse_dates(written, order, conventions.last_year) for order in orders]
    times = pl.concat(readings).drop_nulls().unique()
    if len(times) != 1:
        return []
    if is_local(column.zone) and not dates.offsets_in(written).count():
        times = times.dt.replace_time_zone(column.zone, ambiguous="earliest", non_existent="null").drop_nulls()
    return list(encode(Schema((Column(column.name, column.kind),)), times.to_frame())[:, 0].tolist())


def _scope(text: str, columns: Sequence[str]) -> tuple[str, str] | None:
    """The column and the text of COL=TEXT. Either may hold a = of its own."""
    for sign in re.finditer("=", text):
        if sign.start() and (name := find_column(text[: sign.start()], columns)) is not None:
            return name, text[sign.end() :].strip()
    return None
