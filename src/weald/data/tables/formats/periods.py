"""pandas' periods, which Parquet and Feather store as counts since 1970, as the dates on which they start."""

import json
import re

import polars as pl

_PERIOD = re.compile(r"period\[[0-9]*([A-Za-z]+)(?:-([A-Z]{3}))?\]")  # as in period[M] and period[Q-DEC]
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_MONTHS_IN = {"M": 1, "Q": 3, "Y": 12, "A": 12}
_MICROSECONDS_IN = {
    **dict.fromkeys(["h", "H"], 3_600_000_000),
    **dict.fromkeys(["min", "T"], 60_000_000),
    **dict.fromkeys(["s", "S"], 1_000_000),
    **dict.fromkeys(["ms", "L"], 1_000),
    **dict.fromkeys(["us", "U"], 1),
}
_THURSDAY = 3  # 1 January 1970, counted from Monday
_START_OF_WEEK_0 = -10  # in days since 1970, for weeks that end on Sunday


def periods_as_dates(table: pl.LazyFrame, pandas_metadata: str | bytes | None) -> pl.LazyFrame:
    """The table with each column of periods replaced by their starts."""
    schema = table.collect_schema()
    starts = []
    for name, dtype in _pandas_types(pandas_metadata).items():
        if (period := _PERIOD.fullmatch(dtype)) and schema.get(name) == pl.Int64:
            counts = pl.nth(schema.names().index(name))
            starts.append(_starts(counts, period[1], period[2] or "").alias(name))
    return table.with_columns(starts)


def _pandas_types(metadata: str | bytes | None) -> dict[str, str]:
    try:
        columns = json.loads(metadata or "")["columns"]
        return {str(column["field_name"]): str(column["numpy_type"]) for column in columns}
    except (ValueError, LookupError, TypeError):  # pandas did not write it
        return {}


def _starts(counts: pl.Expr, unit: str, end: str) -> pl.Expr:
    """Find where periods start. `end` is the last month of a year, or the last day of a week."""
    if unit in _MONTHS_IN:
        months_early = 11 - _MONTHS.index(end) if end in _MONTHS else 0
        months = counts * _MONTHS_IN[unit] - months_early
        return pl.date(1970 + months // 12, months % 12 + 1, 1)
    if unit == "W":
        days_late = _WEEKDAYS.index(end) if end in _WEEKDAYS else 0
        return (7 * counts + _START_OF_WEEK_0 + days_late).cast(pl.Date)
    if unit == "B":  # Monday to Friday
        weekends = (counts + _THURSDAY) // 5
        return (counts + 2 * weekends).cast(pl.Date)
    if unit == "D":
        return counts.cast(pl.Date)
    if unit in _MICROSECONDS_IN:
        return (counts * _MICROSECONDS_IN[unit]).cast(pl.Datetime("us"))
    return counts.cast(pl.Datetime("ns"))
