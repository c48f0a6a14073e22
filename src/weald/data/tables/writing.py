"""CSV that is safe to open in a spreadsheet."""

from typing import BinaryIO

import polars as pl

# A cell that starts like this is run as a formula, unless it is only a number.
FORMULA = r"^(?:\s*[=+\-@]|[\t\r])"
_NUMBER = r"^\s*[+-](?:[$€£¥]?[0-9.,]*[0-9][0-9.,]*(?:[eE][+-]?[0-9]+)?\s?[%$€£¥]?|inf)?\s*$"


def write_csv(frame: pl.DataFrame, stream: BinaryIO, *, header: bool = True) -> None:
    """Write UTF-8 CSV, with an apostrophe before any text, names included, that a spreadsheet would run."""
    if header:
        names = _escaped(pl.Series(frame.columns, dtype=pl.String))
        stream.write(names.to_frame().transpose().write_csv(include_header=False).encode())
    frame = frame.with_columns(_as_text(column) for column in frame if _is_beyond_csv(column.dtype))
    texts = [column for column in frame if column.dtype in (pl.String, pl.Categorical, pl.Enum)]
    safe = frame.with_columns(_escaped(column.cast(pl.String)) for column in texts)
    stream.write(safe.write_csv(include_header=False).encode())


def _is_beyond_csv(dtype: pl.DataType) -> bool:
    return dtype.is_nested() or dtype in (pl.Duration, pl.Binary)


def _as_text(column: pl.Series) -> pl.Series:
    return pl.Series(column.name, [None if cell is None else str(cell) for cell in column.to_list()], pl.String)


def _escaped(text: pl.Series) -> pl.Series:
    risky = text.str.contains(FORMULA)
    if not risky.any():
        return text
    return ("'" + text).zip_with(risky & ~text.str.contains(_NUMBER), text).alias(text.name)
