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

from weald.data.conventions import MISSING_VALUE
from weald.data.tables.cells import Cells
from weald.data.tables.formats.name_rows import joined_names, looks_unlike, spans_columns, stands_out
from weald.data.tables.limits import check_width
from weald.data.tables.names import distinct_names, find_columns, plain_name
from weald.data.tables.options import ReadOptions
from weald.errors import InputError

HEAD_ROWS = 100
HEAD_LINES = 200_000  # blank lines and comments included
_JUDGED_COLUMNS = 60  # half at each end of a wide table
_MOST_RENAMINGS_NOTED = 3
_LONGEST_VALUE = 100  # characters; the pattern would be slow on prose
_MOST_WIDE_TITLES = 2  # lines of three cells or more, above a table
_MOST_PAIRED_TITLES = 4  # lines of two or more, such as "Author:", "Ann"
_FEWEST_ROWS_TO_COMPARE = 3  # below a row that may be names
_FEWEST_ROWS_BELOW_TWO = 6  # below two such rows
_MOST_CHANCE_RISES = 3  # a row of data may well rise so many times running
# Loosely a number, a date or a time: enough to tell data from a name.
_VALUE = re.compile(
    r"[-+\u2212(]?[$€£¥₹]? ?-?[.,]?\d[\d.,:/'T+ \xa0\u202f-]*(?:e[-+]?\d+)? ?(?:[%$€£¥₹)Z]|[AP]M)?|[-+]?inf"
    r"|\d\d?[ -][a-z]{3,9}[ -]\d{2,4}|[a-z]{3,9} \d\d?, \d{4}",
    re.IGNORECASE,
)
_YEAR = re.compile(r"(19|20)\d\d")
_KEY_NAME = re.compile(r"(?i)(id|\bno\.?|nr|number|index|name|key|code|#)$")
_ORANGE_TYPES = {"continuous", "discrete", "string", "time"}


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class TableLayout:
    names: list[str]
    header: list[str] | None
    unnamed: frozenset[str]
    first_line: int  # of the data
    row_width: int  # differs from the header's only by separators with nothing after them
    notes: list[str]
    pads_rows: bool = False

    def to_cells(self, rows: Iterable[Row], path: Path) -> Cells:
        """Rows as columns of text. A row of the wrong length is an error, unless short ones are to be padded."""
        width = len(self.names)
        table = []
        lines = []
        for line, cells in rows:
            if len(cells) != width:
                fits = len(cells) == self.row_width or (self.pads_rows and len(cells) < width)
                if any(map(str.strip, cells)) and (not fits or "".join(cells[width:]).strip()):
                    padding = "--pad-rows if short rows lack only their last cells, " if len(cells) < width else ""
                    raise InputError(
                        f"{path}, line {line}: a row of {len(cells)} where the table has {width} columns. "
                        f"Correct the file, or pass {padding}--skip-lines {line} "
                        "if the line is no case, or the right --separator"
                    )
                cells = (cells + [""] * width)[:width]
            table.append(cells)
            lines.append(line)
        columns = zip(*table, strict=True) if table else [()] * width
        series = [pl.Series(name, cells, pl.String) for name, cells in zip(self.names, columns, strict=True)]
        return Cells(pl.DataFrame(series).select(pl.all().replace("", None)), np.array(lines, dtype=np.int64))


def find_layout(head: Sequence[Row], path: Path, options: ReadOptions, known: Collection[str]) -> TableLayout:
    """Judge the first rows. `known` holds the names that a model expects, if there is one."""
    rows = [Row(line, [cell.strip() for cell in cells]) for line, cells in head if any(map(str.strip, cells))]
    if not rows:
        raise InputError(f"{path}: the file is empty (or opens with {HEAD_LINES:,} blank lines)")
    for row in rows:
        check_width(len(row.cells), f"{path}, line {row.line}")
    body = _Body(rows)
    start = _titles(rows, body, options.header)
    _refuse_table_as_title(rows[:start], path)
    n_header_rows = options.header_rows or 1
    is_spanned = start > 0 and _heads_groups(rows[start - 1], rows[start]) and options.header is not False
    is_open = not options.header_rows and options.header is None
    top = start - 1 if is_spanned else start
    if is_open and _names_take_two_rows(rows[top:], body, is_spanned, path, known):
        n_header_rows = 2
    if is_spanned:
        start -= min(start, n_header_rows - 1)
    notes = [f"{_span(rows[:start])} taken as a title"] if start else []
    first = rows[start]
    rest = rows[start + n_header_rows :]
    if n_header_rows > 1:
        header_rows = rows[start : start + n_header_rows]
        first = Row(header_rows[-1].line, joined_names([row.cells for row in header_rows]))
        notes.append(f"names from {_span(header_rows)}")
    has_header = True if options.header_rows or n_header_rows > 1 else options.header
    if has_header is None:
        has_header = _is_header(first, rest, body, path, known)
    if not has_header:
        width = max(len(row.cells) for row in rows[start:]) if options.pad_rows else body.width
        names = [f"c{place + 1}" for place in range(width)]
        notes.append(f"no header (c1 to c{width})")
        return TableLayout(names, None, frozenset(names), first.line, width, notes, options.pad_rows)
    return _layout_with_header(first, rest, body, notes, path, options, n_header_rows)


def _layout_with_header(
    first: Row,
    rest: Sequence[Row],
    body: "_Body",
    notes: list[str],
    path: Path,
    options: ReadOptions,
    n_header_rows: int,
) -> TableLayout:
    """Name the columns after the row `first`, and find where the data start among the `rest`."""
    if _lacks_name_for_row_names(first, rest):
        first = Row(first.line, ["", *first.cells])
        notes.append("the first column taken as row names, as R writes them")
    last_header_line = first.line
    if rest and set(rest[0].cells) <= _ORANGE_TYPES and len(rest) > 2:
        last_header_line = rest[0 if body.values_in(rest[1]) else 1].line
        notes.append(f"lines {rest[0].line}-{last_header_line} taken as Orange's column types")
    elif rest and body.words_in(rest[0]) > 1 and not body.values_in(rest[0]):
        raise InputError(
            f"{path}, line {rest[0].line}: words where the rows below hold numbers. If these are units, pass "
            f"--skip-lines {rest[0].line}; if the names, --skip-lines {first.line}; "
            f"if part of the names, --header-rows {n_header_rows + 1}"
        )
    names = distinct_names(first.cells)
    unnamed = frozenset(name for name, cell in zip(names, first.cells, strict=True) if not plain_name(cell))
    renamings = [
        f"column {cell!r} named {name!r}"
        for name, cell in zip(names, first.cells, strict=True)
        if name not in unnamed and name != plain_name(cell)
    ]
    notes += renamings[:_MOST_RENAMINGS_NOTED]
    row_width = body.width if not any(first.cells[body.width :]) else len(names)
    first_line = next((row.line for row in rest if row.line > last_header_line), last_header_line + 1)
    return TableLayout(names, first.cells, unnamed, first_line, row_width, notes, options.pad_rows)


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
            cells = _column(late, place)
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
    n_candidates = 0 if header is False else min(len(rows) - 1, HEAD_ROWS // 2)
    for place, row in enumerate(rows[:n_candidates]):
        if len(row.cells) == body.width and body.values_in(row) > max(1, body.words_in(row)):
            break  # the data have begun
        could_be_names = 2 * filled[place] > max(filled) and (body.is_wordy(row) or not body.valued)
        is_next_fuller = filled[place + 1] > filled[place]
        is_short = len(row.cells) < body.width - 1
        gives_way = is_next_fuller and (body.is_wordy(rows[place + 1]) or is_short)
        above = max(filled[:place], default=0)
        if could_be_names and not gives_way and filled[place] > above:
            return place if body.valued or above <= 2 else 0
    for place, row in enumerate(rows[:-1]):
        lone_words = filled[place] == 1 and body.width > 1 and row.cells[0] and not _is_value(row.cells[0])
        if not (lone_words and (len(row.cells) != body.width or 0 in body.valued)):
            return place
    return len(rows) - 1


def _refuse_table_as_title(titles: Sequence[Row], path: Path) -> None:
    """Refuse a title that may be a table of its own. A real one has a few lines, or lines of one cell."""
    filled = [sum(map(bool, row.cells)) for row in titles if not row.cells[0].startswith(("#", "%", "//"))]
    n_wide = sum(count > 2 for count in filled)
    n_paired = sum(count > 1 for count in filled)
    if n_wide > _MOST_WIDE_TITLES or n_paired > _MOST_PAIRED_TITLES:
        last = titles[-1].line
        raise InputError(
            f"{path}, {_span(titles)}: these may be a table of their own, above another. Pass --skip-lines "
            f"1-{last} to read the lower one, or save each table in its own file"
        )


def _heads_groups(upper: Row, names: Row) -> bool:
    return upper.line + 1 == names.line and spans_columns(upper.cells, names.cells)


def _names_take_two_rows(
    rows: Sequence[Row], body: _Body, is_spanned: bool, path: Path, known: Collection[str]
) -> bool:
    """Whether a model's names show that the header has two rows. Where only their look suggests it, ask."""
    if len(rows) < 3:
        return False
    upper, lower, *rest = rows
    n_joined = len(find_columns(known, joined_names([upper.cells, lower.cells])))
    n_alone = max(len(find_columns(known, row.cells)) for row in (upper, lower))
    if n_joined or n_alone:
        return n_joined > n_alone
    if body.values_in(lower) or (body.values_in(upper) and not is_spanned) or set(lower.cells) <= _ORANGE_TYPES:
        return False
    oddities = [_oddities(row, rest, body) for row in (upper, lower)]
    fills_gap = any(cell and not above for above, cell in zip(upper.cells[1:], lower.cells[1:], strict=False))
    if fills_gap:
        are_odd = all(any(odd) for odd in oddities)
    else:
        are_odd = all(2 * sum(odd) > max(2, len(odd)) for odd in oddities)
    if is_spanned or (are_odd and len(rest) >= _FEWEST_ROWS_BELOW_TWO and body.words_in(lower) < 2):
        raise InputError(
            f"{path}, {_span([upper, lower])}: both may hold names. Pass --header-rows 2 to join them, "
            f"--skip-lines {upper.line} or {lower.line} to leave one out"
            + ("" if is_spanned else f", or --header if line {lower.line} is a case")
        )
    return False


def _oddities(row: Row, rest: Sequence[Row], body: _Body) -> list[bool]:
    """Whether each filled cell of a row stands out from those below it."""
    return [stands_out(cell, _column(rest, place)) for place in body.judged for cell in _present(row, [place])]


def _lacks_name_for_row_names(header: Row, rest: Sequence[Row]) -> bool:
    """Whether the header has no cell for the row names, as R writes it. One that names its key lacks another name."""
    if not rest or any(len(row.cells) != len(header.cells) + 1 for row in rest) or _KEY_NAME.search(header.cells[0]):
        return False
    keys = {row.cells[0] for row in rest if row.cells[0].isdigit() or not _is_value(row.cells[0])}
    return len(keys) == len(rest) and any(row.cells[-1] for row in rest)


def _is_header(first: Row, rest: Sequence[Row], body: _Body, path: Path, known: Collection[str]) -> bool:
    """Whether the row `first` holds names. Where it may as well be data, ask."""
    if 2 * len(find_columns(known, first.cells)) > len(known) or body.is_wordy(first):
        return True
    others = [row for row in rest if row.cells != first.cells]
    below = {place: _column(others, place) for place in body.judged}
    is_new = {place: cell not in below[place] for place in body.judged for cell in _present(first, [place])}
    question = InputError(f"{path}, line {first.line}: this may be names or data; pass --header or --no-header")
    if not body.valued:
        is_numbered = bool(known) and all(re.fullmatch(r"c\d+", name) for name in known)
        if is_numbered or 2 * sum(is_new.values()) <= len(is_new):
            return False
        is_odd = [looks_unlike(first.cells[place], below[place]) for place in is_new]
        n_repeated = len(is_new) - sum(is_new.values())
        if known or len(others) < _FEWEST_ROWS_TO_COMPARE or sum(is_odd) > n_repeated:
            return True
        raise question
    # What is left is mostly numbers: data, or names such as years, wavelengths or a frame's 0, 1, 2.
    new_words = [place for place, new in is_new.items() if new and not _is_value(first.cells[place])]
    has_stray_word = any(place in body.valued for place in new_words)
    has_odd_label = any(0 < 2 * len(set(below[place])) <= len(below[place]) for place in new_words)
    steps = _rising_steps(first, body) if len(rest) >= _FEWEST_ROWS_TO_COMPARE else []
    counts_up = set(steps) == {1} and all(_rising_steps(row, body) != steps for row in rest)
    if counts_up and (len(steps) > _MOST_CHANCE_RISES or has_stray_word or (has_odd_label and len(steps) > 1)):
        return True
    are_years = [
        _YEAR.fullmatch(cell) and not any(map(_YEAR.fullmatch, below[place]))
        for place in body.valued
        for cell in _present(first, [place])
    ]
    if steps and all(are_years):
        return True
    rises_alone = len(steps) > _MOST_CHANCE_RISES and not any(_rising_steps(row, body) for row in rest)
    if has_stray_word or rises_alone or (counts_up and len(steps) > 1):
        raise question
    return False


def _rising_steps(row: Row, body: _Body) -> list[float]:
    """The steps between a row's first numbers, if every one rises."""
    leading = [place for place in body.valued if place < _JUDGED_COLUMNS // 2]
    numbers = [float(cell) for cell in _present(row, leading) if re.fullmatch(r"[0-9]+(\.[0-9]+)?", cell)]
    steps = [after - before for before, after in pairwise(numbers)]
    return steps if all(step > 0 for step in steps) else []


def _column(rows: Iterable[Row], place: int) -> list[str]:
    return [cell for row in rows for cell in _present(row, [place])]


def _present(row: Row, places: Iterable[int]) -> list[str]:
    cells = (row.cells[place] for place in places if place < len(row.cells))
    return [cell for cell in cells if cell.lower() not in MISSING_VALUE]


def _is_value(cell: str) -> bool:
    return len(cell) < _LONGEST_VALUE and _VALUE.fullmatch(cell) is not None


def _span(rows: Sequence[Row]) -> str:
    return f"line {rows[0].line}" if len(rows) == 1 else f"lines {rows[0].line}-{rows[-1].line}"
