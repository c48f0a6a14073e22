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
_MOST_COLUMNS = 40


class Summary(NamedTuple):
    row: int
    what: str  # "totals" or "averages"


class _Match(NamedTuple):
    fits: bool
    is_telling: bool  # no ordinary row would have this value


def find_summary(frame: pl.DataFrame) -> Summary | None:
    """The first of the last few rows that sums up all the rows above it."""
    judged = frame[:, : 4 * _MOST_COLUMNS]
    columns = [column for column in judged if column.dtype.is_numeric()][:_MOST_COLUMNS]
    texts = [column for column in judged if column.dtype == pl.String]
    for row in range(max(2, frame.height - _FOOT), frame.height):
        has_title = any(_TITLE.fullmatch(column[row] or "") for column in texts)
        filled = [column for column in columns if column[row] is not None and math.isfinite(column[row])]
        if has_title or row >= _FEWEST_ABOVE:
            for what in "totals", "averages":
                if _sums_up(filled, row, what, has_title):
                    return Summary(row, what)
    return None


def _sums_up(columns: list[pl.Series], row: int, what: str, has_title: bool) -> bool:
    """With a title, one column is proof enough. Without, nearly all must fit, and two beyond doubt."""
    n_misses, n_telling = 0, 0
    for column in columns:
        above = column.head(row).cast(pl.Float64).drop_nulls().to_numpy()
        match = _match(float(column[row]), above[np.isfinite(above)], what)
        if has_title and match.fits and (match.is_telling or (what == "totals" and column[row])):
            return True
        n_misses += not match.fits
        n_telling += match.is_telling
        if not has_title and n_misses > (len(columns) + 2) // 5:  # as for an id, or a formula that was left out
            return False
    needed = 1 if what == "totals" and len(columns) == 1 and row >= 3 * _FEWEST_ABOVE else 2
    return n_telling >= needed


def _match(cell: float, above: NDArray[np.float64], what: str) -> _Match:
    if not len(above):
        return _Match(fits=False, is_telling=False)
    rounding = 0.5 * 10.0 ** min(0, int(Decimal(repr(cell)).normalize().as_tuple().exponent))
    with np.errstate(over="ignore", invalid="ignore"):
        if what == "totals":
            fits = math.isclose(cell, above.sum(), rel_tol=1e-3)
            return _Match(fits, fits and abs(cell) > np.abs(above).max())
        fits = math.isclose(cell, above.mean(), rel_tol=1e-9, abs_tol=rounding)
        return _Match(fits, fits and rounding < above.std() / 50 and cell not in above)
