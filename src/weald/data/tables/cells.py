"""What every format's reader hands to the typing step: named cells, in batches, with their line numbers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from weald.data.tables.limits import LONGEST_CELL
from weald.errors import InputError

_MOST_LISTED_HEADERS = 20  # in a message


class Cells(NamedTuple):
    frame: pl.DataFrame
    lines: NDArray[np.int64]


@dataclass
class OpenTable:
    path: Path
    batches: Iterator[Cells]
    notes: list[str]  # how it is being read, in a few words each
    header: list[str] | None = None  # as written, to recognise it further down
    unnamed: frozenset[str] = frozenset()
    kinds: Mapping[str, str] = field(default_factory=dict)  # those that the file itself declares
    keeps_empty_rows: bool = False  # where a row of nulls is a case, not a gap in the layout
    stores_fractions: bool = False  # where 40% is kept as the number 0.4
    has_own_nulls: bool = False  # where a text such as NA is therefore a label
    code_page: str | None = None  # the encoding of a text file that is not Unicode
    empty_rows: int = field(default=0, init=False)

    def __iter__(self) -> Iterator[Cells]:
        """The batches without their empty rows; never a table of none."""
        rows = 0
        for batch in self.batches:
            kept = batch if self.keeps_empty_rows else self._without_empty_rows(batch)
            self._check_cell_lengths(kept)
            self._check_no_second_header(kept)
            rows += kept.frame.height
            if kept.frame.height:
                yield kept
        if not rows:
            raise InputError(f"{self.path}: no rows of data")

    def _without_empty_rows(self, cells: Cells) -> Cells:
        blank = r"^[\s-]*$" if cells.frame.width > 1 else r"^\s*$"  # a row of dashes is a rule, not data
        empty = np.arange(cells.frame.height)
        for column in sorted(cells.frame, key=lambda column: column.dtype == pl.String):
            suspects = column if len(empty) == len(column) else column.gather(empty)
            if suspects.dtype == pl.String:
                empty = empty[suspects.str.contains(blank).fill_null(True).to_numpy()]
            else:
                empty = empty[suspects.is_null().to_numpy()]
            if not len(empty):
                return cells
        self.empty_rows += len(empty)
        kept = np.ones(cells.frame.height, dtype=bool)
        kept[empty] = False
        return Cells(cells.frame.filter(kept), cells.lines[kept])

    def _check_cell_lengths(self, cells: Cells) -> None:
        for longest in cells.frame.select(pl.col(pl.String).str.len_bytes().max()):
            if (longest[0] or 0) > LONGEST_CELL:
                row = cells.frame.get_column(longest.name).str.len_bytes().arg_max()
                raise InputError(
                    f"{self.path}, line {cells.lines[row or 0]}, column {longest.name!r}: "
                    f"a cell of {longest[0]:,} bytes; the limit is {LONGEST_CELL:,}"
                )

    def _check_no_second_header(self, cells: Cells) -> None:
        named = [(place, name) for place, name in enumerate(self.header or []) if name]
        if len(named) < 2 or any(cells.frame.to_series(place).dtype != pl.String for place, _ in named):
            return
        repeats = np.arange(cells.frame.height)
        for place, name in named:
            column = cells.frame.to_series(place)
            suspects = column if len(repeats) == len(column) else column.gather(repeats)
            repeats = repeats[suspects.str.strip_chars().str.strip_chars("\ufeff").eq_missing(name).to_numpy()]
            if not len(repeats):
                return
        lines = ",".join(_with_its_title(cells, int(row)) for row in repeats[:_MOST_LISTED_HEADERS])
        raise InputError(
            f"{self.path}, line {cells.lines[repeats[0]]}: the header is repeated, so a second table "
            f"may start here. If the rows belong together, pass --skip-lines {lines}"
        )


def _with_its_title(cells: Cells, row: int) -> str:
    """The line of a second header, from that of the title above it if there is one."""
    is_titled = row > 0 and cells.frame.width > 2 and sum(map(bool, cells.frame.row(row - 1))) == 1
    return f"{cells.lines[row - 1]}-{cells.lines[row]}" if is_titled else str(cells.lines[row])
