"""A file's own cells, as a plain import hands them to an export, with none of weald's tidying."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta
from typing import Any

import polars as pl

from weald.data.schema import Column, has_number_labels
from weald.data.text import folded_texts
from weald.export.programs.onnx import graph_spellings, new_label


def _number(cell: str) -> float:
    return float({"true": "1", "false": "0"}.get(cell.lower(), cell))


def _moment(cell: str) -> datetime:
    moment = datetime.fromisoformat(re.sub(" ?UTC$", "Z", cell))
    return moment.astimezone(UTC) if moment.tzinfo else moment


_READERS: dict[str, Callable[[str], Any]] = {
    "number": _number,
    "date": _moment,
    "datetime": _moment,
    "time": time.fromisoformat,
    "duration": lambda cell: timedelta(seconds=float(cell)),
}


def imported(column: Column, cells: pl.Series, keeps_text: bool) -> pl.Series:
    """Type a column as a plain import would: only if every cell is empty, a plain number or ISO 8601."""
    if cells.dtype.is_decimal() or cells.dtype == pl.UInt64:  # which not every driver takes
        cells = cells.cast(pl.String)
    if cells.dtype != pl.String or column.kind in ("category", "text") or keeps_text:
        return cells
    values = _plain_values(column, cells)
    return values if values.count() == (cells != "").sum() else cells


def as_spelled_in_training(column: Column, cells: pl.Series) -> pl.Series:
    """Take out the labels that only a rule can match: an ONNX graph looks text up as it is."""
    if has_number_labels(column):
        return cells
    text = cells.cast(pl.String)
    unknown = None if column.new_code is None else new_label(column)
    return text.set(~text.is_in(list(graph_spellings(column))).fill_null(True), unknown)


def misread(column: Column, cells: pl.Series, read: pl.Series) -> pl.Series:
    """Which cells do not plainly say what weald read in them."""
    if column.kind == "category":
        codes = [pl.Series(map(column.code_of, labels), dtype=pl.Int64) for labels in (cells, read)]
        return codes[0].ne_missing(codes[1])
    if column.kind == "text":
        texts = [pl.Series(folded_texts(own.to_list(), column)[:-1]) for own in (cells, read)]
        return texts[0] != texts[1]
    values = _plain_values(column, cells) if cells.dtype == pl.String else cells
    is_other = values.cast(read.dtype if read.dtype.is_temporal() else pl.Float64, strict=False).ne_missing(read)
    if column.missing_texts:
        is_other &= ~cells.cast(pl.String).is_in(column.missing_texts).fill_null(False)
    return is_other


def _plain_values(column: Column, cells: pl.Series) -> pl.Series:
    values = {}
    for cell in cells.drop_nulls().unique():
        with suppress(ValueError, OverflowError):
            values[cell] = _READERS[column.kind](cell.strip(" "))
    if len({getattr(value, "tzinfo", None) for value in values.values()}) > 1:  # no one type holds both
        values = {cell: value for cell, value in values.items() if value.tzinfo}
    return pl.Series(cells.name, [values.get(cell) for cell in cells], None if values else pl.Float64)
