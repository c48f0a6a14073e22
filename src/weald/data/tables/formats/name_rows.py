"""Telling a row of names from a row of text, where no column of numbers settles it."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import accumulate

import numpy as np
import polars as pl
from numpy.typing import NDArray

_RARELY = 20  # one cell in so many may be the only one of its kind
_ROWS_TO_SHOW_LEVELS = 10
_MOST_GAPS = 20  # more are a way of spacing rows
_ROWS_ABOVE = 100  # that a row after a gap is compared with
_LONGEST_CODE = 3  # characters; past it, a length says nothing


def stands_out(cell: str, below: Sequence[str]) -> bool:
    """Whether a cell is new to a column that seldom holds anything new."""
    counts = Counter(below)
    n_single = sum(count == 1 for count in counts.values())
    return bool(below) and cell not in counts and _RARELY * n_single <= len(below)


def looks_unlike(cell: str, below: Sequence[str]) -> bool:
    """Whether a cell stands out by its text, its length or its shape: `code` above `AB` and `CD`."""
    traits: list[Callable[[str], str]] = [_length, _shape]
    if len(below) >= _ROWS_TO_SHOW_LEVELS:
        traits.append(str)
    return any(stands_out(trait(cell), [trait(other) for other in below]) for trait in traits)


def find_second_header(frame: pl.DataFrame, after_gaps: NDArray[np.int64]) -> int | None:
    """The first of these rows that holds names, or a title above names: words that no other row has."""
    if len(after_gaps) > _MOST_GAPS:
        return None
    for start in after_gaps.tolist():
        if any("\n" in str(cell) for cell in frame.row(start - 1)):  # no gap, but a cell of several lines
            continue
        is_title = sum(cell is not None for cell in frame.row(start)) == 1
        row = start + 1 if is_title else start
        filled = [column for column in frame if row + 1 < frame.height and column[row] is not None]
        if len(filled) > 1 and all(each.dtype == pl.String and (each == each[row]).sum() == 1 for each in filled):
            above = [(column[row], column.head(start).tail(_ROWS_ABOVE).drop_nulls().to_list()) for column in filled]
            if sum(len(cells) > 2 and looks_unlike(cell, cells) for cell, cells in above) > 1:
                return int(start)
    return None


def spans_columns(upper: Sequence[str], names: Sequence[str]) -> bool:
    """Whether the row above the names may head groups of them, rather than be a title."""
    n_filled = sum(map(bool, upper))
    if n_filled < 2 or len(upper) != len(names):
        return False
    has_gap = not all(upper[:n_filled])
    filled = [name for name in names if name]
    completes_names = len(set(filled)) < len(filled) or any(a and not b for a, b in zip(upper, names, strict=True))
    return has_gap or completes_names


def joined_names(rows: Sequence[Sequence[str]]) -> list[str]:
    """Join each column's cells into a name. An upper cell also heads the empty ones to its right, as if merged."""
    width = max(map(len, rows))
    padded = [list(row) + [""] * (width - len(row)) for row in rows]
    *uppers, last = padded
    spread = [list(accumulate(row, _own_or_left)) for row in uppers]
    names = [" ".join(dict.fromkeys(filter(None, cells))) for cells in zip(*spread, last, strict=True)]
    is_named = [any(cells) for cells in zip(*padded, strict=True)]
    return [name if named else "" for name, named in zip(names, is_named, strict=True)]


def _own_or_left(left: str, cell: str) -> str:
    return cell or left


def _length(cell: str) -> str:
    return str(len(cell)) if len(cell) <= _LONGEST_CODE else "long"


def _shape(cell: str) -> str:
    """Whether it opens with a capital, and has digits, small letters or the marks of an address."""
    has_digit = bool(re.search("[0-9]", cell))
    is_address = bool(re.search("[@/]", cell))
    return str((cell[:1].isupper(), cell.isupper(), has_digit, is_address))
