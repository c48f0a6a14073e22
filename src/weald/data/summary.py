"""What a model remembers of its training columns: a few shares each, enough to tell when new rows differ."""

from dataclasses import dataclass
from math import isfinite
from typing import Any, NamedTuple, Self

import numpy as np

from weald.arrays import Array
from weald.data.schema import TIMES, Column, Schema

FEWEST_ROWS = 30  # to say anything of a column
MOST_COMMON = 20  # values of one column
_FEWEST_HOLDERS = 10  # rows that must share a value before it is kept
_DECILES = np.arange(1, 10) / 10
_LARGEST_CUT = 1e300  # so that no gap between two cuts overflows

Shares = tuple[tuple[float, float], ...]  # encoded values, ascending, each with a share of the filled rows


class ColumnShares(NamedTuple):
    name: str
    blank: float  # the share of missing values, under its key in the file
    equal_to: Shares = ()
    at_most: Shares = ()


@dataclass(frozen=True)
class TrainingSummary:
    rows: int  # that the shares were taken from
    columns: tuple[ColumnShares, ...]

    def to_json(self) -> dict[str, Any]:
        return {"rows": self.rows, "columns": [column._asdict() for column in self.columns]}

    @classmethod
    def from_json(cls, record: dict[str, Any], schema: Schema) -> Self:
        known = {column.name: column for column in schema.columns}
        columns = tuple(_checked(one, known[one["name"]]) for one in record["columns"])
        if type(rows := record["rows"]) is not int or not FEWEST_ROWS <= rows < 2**53:
            raise ValueError("its summary's number of rows is malformed")
        if not 0 < len(columns) == len({column.name for column in columns}):
            raise ValueError("its summary has no column, or one twice")
        return cls(rows, columns)


def column_shares(column: Column, filled: Array, n_rows: int) -> ColumnShares:
    """Summarise a column from its encoded values that are not missing.

    Of times and texts, only the share of missing values is kept: new rows always have others.
    """
    missing = round(1 - len(filled) / n_rows, 4)
    if len(filled) < FEWEST_ROWS or column.kind in (*TIMES, "text"):
        return ColumnShares(column.name, missing)
    values, counts = np.unique(filled, return_counts=True)
    fewest = max(_FEWEST_HOLDERS, len(filled) / MOST_COMMON)
    common = np.flatnonzero((counts >= fewest) & np.isfinite(values))
    running = np.append(0, counts.cumsum()) / len(filled)
    deciles = values[np.unique(running.searchsorted(_DECILES)) - 1]
    cuts = [] if column.kind == "category" else _round_cuts(deciles)

    def shares(of: Any, amounts: Array) -> Shares:
        return tuple(zip(map(float, of), amounts.round(3).tolist(), strict=True))

    equal_to = shares(values[common], counts[common] / len(filled))
    at_most = shares(cuts, running[values.searchsorted(cuts, "right")])
    return ColumnShares(column.name, missing, equal_to, at_most)


def _round_cuts(deciles: Array) -> list[float]:
    """Round each decile to the digits that tell it from its neighbours, so that it is no row's exact measurement."""
    deciles = deciles[np.abs(deciles) < _LARGEST_CUT]
    if len(deciles) < 2:
        return list(map(float, deciles))
    gaps = np.diff(deciles)
    to_nearest = np.minimum(np.append(gaps[0], gaps), np.append(gaps, gaps[-1]))
    digits = -np.floor(np.log10(to_nearest)).astype(int)
    return sorted(set(map(round, deciles.tolist(), digits.tolist())))


def _checked(record: dict[str, Any], column: Column) -> ColumnShares:
    """Read a column's shares from a model file, and refuse those that are impossible."""
    equal_to = tuple((float(value), float(share)) for value, share in record["equal_to"])
    at_most = tuple((float(value), float(share)) for value, share in record["at_most"])
    missing = float(record["blank"])
    is_sound = 0 <= missing <= 1
    for pairs in equal_to, at_most:
        values = [value for value, _ in pairs]
        is_sound &= len(pairs) <= MOST_COMMON and values == sorted(set(values))
        is_sound &= all(isfinite(value) and 0 <= share <= 1 for value, share in pairs)
    if column.kind == "category":
        is_sound &= not at_most and all(code % 1 == 0 and 0 <= code < len(column.categories) for code, _ in equal_to)
    if not is_sound:
        raise ValueError(f"its summary of {column.name!r} is malformed")
    return ColumnShares(column.name, missing, equal_to, at_most)
