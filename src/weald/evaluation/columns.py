"""What a column's values look like, whatever its name."""

import numpy as np
import polars as pl

from weald.arrays import Array

# The limits are set by judgement.
_FIRST_YEAR = 1950
_TIME_SPANS = (_FIRST_YEAR, 2050), (19500101, 20501231), (6e8, 2.2e9)  # years, days, and seconds since 1970
_GLANCE = 500  # rows
_NEARLY_ALL = 0.95


def is_text(column: pl.Series) -> bool:
    return column.dtype in (pl.String, pl.Categorical, pl.Enum)


def is_learnable(column: pl.Series) -> bool:
    dtype = column.dtype
    return dtype.is_numeric() or not (dtype.is_nested() or dtype in (pl.Binary, pl.Object))


def is_whole(column: pl.Series) -> bool:
    return column.dtype.is_integer() or (column.dtype.is_float() and bool((column == column.floor()).all()))


def is_moment(column: pl.Series) -> bool:
    return column.dtype in (pl.Date, pl.Datetime)


def looks_like_time(column: pl.Series) -> bool:
    """Whether it holds dates, or whole numbers that are nearly all years, days like 20240131, or Unix times."""
    if not is_moment(column):
        if not column.dtype.is_numeric() or not (column.to_numpy() >= _FIRST_YEAR).any():
            return False
        sample = column.gather_every(len(column) // _GLANCE + 1).drop_nulls()
        if not (len(sample) and is_whole(sample)):
            return False
        values = sample.to_numpy()
        shares = [np.mean((low <= values) & (values <= high)) for low, high in _TIME_SPANS]
        if max(shares) <= _NEARLY_ALL:
            return False
    return column.drop_nulls().n_unique() > 2


def level_codes(column: pl.Series) -> Array:
    """A number for each distinct value, in ascending order from 1; 0 where the value is missing."""
    if column.dtype == pl.String:  # sorting only the distinct labels is several times as fast
        numbers = column.cast(pl.Enum(column.drop_nulls().unique().sort())).to_physical().cast(pl.Int64)
        return (numbers + 1).fill_null(0).to_numpy().astype(np.intp)
    return column.rank("dense").fill_null(0).to_numpy().astype(np.intp)


def label_by_code(codes: Array, labels: Array) -> Array:
    """For each code, the label of one of its rows. A code is pure if all its rows have that label."""
    found = np.zeros(codes.max() + 1, labels.dtype)
    found[codes] = labels
    return found


def as_floats(column: pl.Series) -> Array:
    """An ordered column as numbers, with NaN for missing."""
    return (column.to_physical() if column.dtype.is_temporal() else column).cast(pl.Float64).to_numpy()


def count_runs(values: Array) -> int:
    return int(np.count_nonzero(values[1:] != values[:-1])) + 1


def some_rows(n_rows: int, most: int, seed: int | np.random.Generator = 0) -> Array:
    """Draw up to `most` row numbers, in a random order."""
    return np.random.default_rng(seed).choice(n_rows, min(n_rows, most), replace=False)
