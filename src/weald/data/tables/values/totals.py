"""Rows of totals or averages at the foot of a table, whether or not they are called so."""

import math
import re
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

_TITLE = re.compile(r"((grand )?totals?|sum|mean|average|avg\.?):?", re.IGNORECASE)
_FOOT = 3  # rows
_FEWEST_ABOVE = 8  # with no title: among fewer rows, one is the sum or mean of the others by chance
_FEWEST_ABOVE_IF_ALONE = 3 * _FEWEST_ABOVE  # for one column to prove a total
_MOST_COLUMNS = 40  # of numbers, that are judged
_COLUMNS_A_MISS = 5  # one in so many need not fit: an id, or a formula that was left out
_NEARLY = 1e-3  # relative: a total of numbers that were rounded afterwards
_EXACTLY = 1e-9  # relative: only the rounding of floats
_TELLING_PRECISION = 50  # a cell that is the mean to this part of the standard deviation is seldom so by chance
_CERTAIN_PRECISION = 1e7  # and to this part, never
_UNROUNDED = 1e6  # a cell that is the mean to this part of its last digit was not rounded


class _Match(NamedTuple):
    fits: bool
    is_telling: bool  # no ordinary row would have this value


def find_summary(frame: pl.DataFrame) -> tuple[int, str] | None:
    """The first of the last few rows that sums up all the rows above it, with "totals" or "averages"."""
    judged = frame[:, : 4 * _MOST_COLUMNS]
    columns = [column for column in judged if column.dtype.is_numeric()][:_MOST_COLUMNS]
    texts = [column for column in judged if column.dtype == pl.String]
    for row in range(max(2, frame.height - _FOOT), frame.height):
        has_title = any(_is_title(column, row) for column in texts)
        filled = [column for column in columns if column[row] is not None and math.isfinite(column[row])]
        if has_title or row >= _FEWEST_ABOVE:
            for what in "totals", "averages":
                if _sums_up(filled, row, what, has_title):
                    return row, what
    return None


def _is_title(column: pl.Series, row: int) -> bool:
    """Whether a cell names a summary. Where other rows have it too, "average" is only a rating."""
    return bool(_TITLE.fullmatch(column[row] or "")) and not (column.head(row) == column[row]).any()


def _sums_up(columns: list[pl.Series], row: int, what: str, has_title: bool) -> bool:
    """Whether a row holds the totals or the averages of those above it.

    With a title, one column is proof enough. Without, nearly all must fit, and two beyond doubt.
    """
    n_misses = 0
    n_telling = 0
    for column in columns:
        above = column.head(row).cast(pl.Float64).drop_nulls().to_numpy()
        match = _match(float(column[row]), above[np.isfinite(above)], what, has_title, len(columns) == 1)
        if has_title and match.is_telling:
            return True
        n_misses += not match.fits
        n_telling += match.is_telling
        if not has_title and n_misses > round(len(columns) / _COLUMNS_A_MISS):
            return False
    needed = 1 if what == "totals" and len(columns) == 1 and row >= _FEWEST_ABOVE_IF_ALONE else 2
    return n_telling >= needed


def _match(cell: float, above: NDArray[np.float64], what: str, has_title: bool, is_alone: bool) -> _Match:
    if not len(above):
        return _Match(fits=False, is_telling=False)
    decimals = max(0, -int(Decimal(repr(cell)).normalize().as_tuple().exponent))
    rounding = 0.5 * 10.0**-decimals
    with np.errstate(over="ignore", invalid="ignore"):
        if what == "totals":
            fits = math.isclose(cell, above.sum(), rel_tol=_NEARLY)
            stands_out = abs(cell) > (0 if has_title else 2 * np.abs(above).max())
            is_exact = cell != 0 and math.isclose(cell, above.sum(), rel_tol=_EXACTLY) and cell not in above
            return _Match(fits, fits and (stands_out or (is_exact and not is_alone)))
        fits = math.isclose(cell, above.mean(), rel_tol=_EXACTLY, abs_tol=rounding)
        if not (fits and rounding < above.std() / _TELLING_PRECISION and cell not in above):
            return _Match(fits, is_telling=False)
        # A case can lie at the mean, as an experiment's centre point does, but then exactly, and with no more digits.
        is_finer = decimals > 0 and bool((above.round(decimals - 1) == above).all())
        is_rounded = not math.isclose(cell, above.mean(), abs_tol=rounding / _UNROUNDED)
        return _Match(fits, has_title or is_finer or is_rounded or rounding < above.std() / _CERTAIN_PRECISION)
