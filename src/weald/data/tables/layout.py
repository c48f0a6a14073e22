"""Finding the table among a file's first rows: what is a title, what is the header, where the data start."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from weald.data.tables.cells import MISSING_VALUE, Cells
from weald.data.tables.limits import check_width
from weald.data.tables.names import distinct_names, find_columns, plain_name
from weald.data.tables.options import ReadOptions
from weald.errors import InputError

HEAD_ROWS = 100
HEAD_LINES = 200_000  # blank lines and comments included
_JUDGED_COLUMNS = 60
# Loosely a number, a date or a time: enough to tell data from a name.
_VALUE = re.compile(
    r"[-+\u2212(]?[$€£¥₹]? ?-?[.,]?\d[\d.,:/'T+ \xa0\u202f-]*(?:e[-+]?\d+)? ?(?:[%$€£¥₹)Z]|[AP]M)?|[-+]?inf"
    r"|\d\d?[ -][a-z]{3,9}[ -]\d{2,4}|[a-z]{3,9} \d\d?, \d{4}",
    re.IGNORECASE,
)
_YEAR = re.compile(r"(19|20)\d\d")
_ORANGE_TYPES = {"continuous", "discrete", "string", "time"}


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Layout:
    names: list[str]
    header: list[str] | None
    unnamed: frozenset[str]
    first_line: int  # of the data
    row_width: int  # differs from the header's only by separators with nothing after them
    notes: list[str]

    def to_cells(self, rows: Iterable[Row], path: Path) -> Cells:
        """Rows as columns of text. A row of the wrong length is an error, never padded or cut."""
        width = len(self.names)
        table, lines = [], []
        for line, cells in rows:
            if len(cells) != width:
                if any(map(str.strip, cells)) and (len(cells) != self.row_width or "".join(cells[width:]).strip()):
                    raise InputError(
                        f"{path}, line {line}: a row of {len(cells)} where the table has {width} columns. "
                        f"Correct the line, or pass --skip-lines {line} (or the right --separator)"
                    )
                cells = (cells + [""] * width)[:width]
            table.append(cells)
            lines.append(line)
        columns = zip(*table, strict=True) if table else [()] * width
        series = [pl.Series(name, cells, pl.String) for name, cells in zip(self.names, columns, strict=True)]
        return Cells(pl.DataFrame(series).select(pl.all().replace("", None)), np.array(lines, dtype=np.int64))


def find_layout(head: Sequence[Row], path: Path, options: ReadOptions, known: Collection[str]) -> Layout:
    """Judge the first rows. `known` holds the names that a model expects, if there is one."""
    rows = [Row(line, [cell.strip() for cell in cells]) for line, cells in head if any(map(str.strip, cells))]
    if not rows:
        raise InputError(f"{path}: the file is empty (or opens with {HEAD_LINES:,} blank lines)")
    for row in rows:
        check_width(len(row.cells), f"{path}, line {row.line}")
    body = _Body(rows)
    start = _titles(rows, body, options.header)
    notes = [f"{_span(rows[:start])} taken as a title"] if start else []
    first, rest = rows[start], rows[start + 1 :]
    has_header = _is_header(first, rest, body, path, known) if options.header is None else options.header
    if not has_header:
        names = [f"c{place + 1}" for place in range(body.width)]
        notes.append(f"no header (c1 to c{body.width})")
        return Layout(names, None, frozenset(names), first.line, body.width, notes)

    last_header_line = first.line
    if rest and set(rest[0].cells) <= _ORANGE_TYPES and len(rest) > 2:
        last_header_line = rest[0 if body.values_in(rest[1]) else 1].line
        notes.append(f"lines {rest[0].line}-{last_header_line} taken as Orange's column types")
    elif rest and body.words_in(rest[0]) > 1 and not body.values_in(rest[0]):
        raise InputError(
            f"{path}, line {rest[0].line}: words where the rows below hold numbers. If these are units or a "
            f"second header, pass --skip-lines {rest[0].line}; if the names, --skip-lines {first.line}"
        )
    names = distinct_names(first.cells)
    unnamed = frozenset(name for name, cell in zip(names, first.cells, strict=True) if not plain_name(cell))
    notes += [
        f"column {cell!r} named {name!r}"
        for name, cell in zip(names, first.cells, strict=True)
        if name not in unnamed and name != plain_name(cell)
    ][:3]
    row_width = body.width if not any(first.cells[body.width :]) else len(names)
    first_line = next((row.line for row in rest if row.line > last_header_line), last_header_line + 1)
    return Layout(names, first.cells, unnamed, first_line, row_width, notes)


class _Body:
    """What a row of data looks like, judged from the later half of the first rows."""

    def __init__(self, rows: Sequence[Row]) -> None:
        late = rows[len(rows) // 2 :]
        widths = Counter(len(row.cells) for row in rows)
        self.width = max(widths, key=lambda width: (widths[width], width))
        late = [row for row in late if len(row.cells) == self.width] or late
        half = _JUDGED_COLUMNS // 2
        self.judged = [place for place in range(self.width) if not half <= place < self.width - half]
        self.valued = []
        for place in self.judged:
            cells = [cell for row in late for cell in _present(row, [place])]
            if 2 * sum(map(_is_value, cells)) > len(cells):
                self.valued.append(place)

    def values_in(self, row: Row) -> int:
        return sum(map(_is_value, _present(row, self.valued)))

    def words_in(self, row: Row) -> int:
        return len(_present(row, self.valued)) - self.values_in(row)

    def is_wordy(self, row: Row) -> bool:
        return self.words_in(row) >= max(1, self.values_in(row))


def _titles(rows: Sequence[Row], body: _Body, header: bool | None) -> int:
    """How many of the first rows stand above the table."""
    filled = [sum(map(bool, row.cells)) for row in rows]
    for place, row in enumerate([] if header is False else rows[: min(len(rows) - 1, HEAD_ROWS // 2)]):
        if len(row.cells) == body.width and body.values_in(row) > max(1, body.words_in(row)):
            break  # the data have begun
        could_be_names = 2 * filled[place] > max(filled) and (body.is_wordy(row) or not body.valued)
        gives_way = filled[place + 1] > filled[place] and (
            body.is_wordy(rows[place + 1]) or len(row.cells) < body.width - 1
        )
        above = max(filled[:place], default=0)
        if could_be_names and not gives_way and filled[place] > above:
            return place if body.valued or above <= 2 else 0
    for place, row in enumerate(rows[:-1]):
        lone_words = filled[place] == 1 and body.width > 1 and row.cells[0] and not _is_value(row.cells[0])
        if not (lone_words and (len(row.cells) != body.width or 0 in body.valued)):
            return place
    return len(rows) - 1


def _is_header(first: Row, rest: Sequence[Row], body: _Body, path: Path, known: Collection[str]) -> bool:
    if 2 * len(find_columns(known, first.cells)) > len(known) or body.is_wordy(first):
        return True
    others = [row for row in rest if row.cells != first.cells]
    below = {place: [cell for row in others for cell in _present(row, [place])] for place in body.judged}
    is_new = {place: cell not in below[place] for place in body.judged for cell in _present(first, [place])}
    if not body.valued:
        is_numbered = bool(known) and all(re.fullmatch(r"c\d+", name) for name in known)
        return not is_numbered and 2 * sum(is_new.values()) > len(is_new)
    # What is left is mostly numbers: data, or names such as years, wavelengths or a frame's 0, 1, 2.
    new_words = [place for place, new in is_new.items() if new and not _is_value(first.cells[place])]
    has_stray_word = any(place in body.valued for place in new_words)
    has_odd_label = any(0 < 2 * len(set(below[place])) <= len(below[place]) for place in new_words)
    steps = _rising_steps(first, body) if len(rest) >= 3 else []
    counts_up = set(steps) == {1} and all(_rising_steps(row, body) != steps for row in rest)
    if counts_up and (len(steps) > 3 or has_stray_word or (has_odd_label and len(steps) > 1)):
        return True
    are_years = [
        _YEAR.fullmatch(cell) and not any(map(_YEAR.fullmatch, below[place]))
        for place in body.valued
        for cell in _present(first, [place])
    ]
    if steps and all(are_years):
        return True
    rises_alone = len(steps) > 3 and not any(_rising_steps(row, body) for row in rest)
    if has_stray_word or rises_alone or (counts_up and len(steps) > 1):
        raise InputError(f"{path}, line {first.line}: this may be names or data; pass --header or --no-header")
    return False


def _rising_steps(row: Row, body: _Body) -> list[float]:
    """The steps between a row's first numbers, if every one rises."""
    leading = [place for place in body.valued if place < _JUDGED_COLUMNS // 2]
    numbers = [float(cell) for cell in _present(row, leading) if re.fullmatch(r"[0-9]+(\.[0-9]+)?", cell)]
    steps = [after - before for before, after in pairwise(numbers)]
    return steps if all(step > 0 for step in steps) else []


def _present(row: Row, places: Iterable[int]) -> list[str]:
    cells = (row.cells[place] for place in places if place < len(row.cells))
    return [cell for cell in cells if cell.lower() not in MISSING_VALUE]


def _is_value(cell: str) -> bool:
    return len(cell) < 100 and _VALUE.fullmatch(cell) is not None


def _span(rows: Sequence[Row]) -> str:
    return f"line {rows[0].line}" if len(rows) == 1 else f"lines {rows[0].line}-{rows[-1].line}"
