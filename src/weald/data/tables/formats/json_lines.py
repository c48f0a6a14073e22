"""JSON Lines: one object a row. Its values become the text that a CSV file would hold."""

import json
import re
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from weald.data.tables.cells import Cells, OpenTable
from weald.data.tables.formats.text import TextFile
from weald.data.tables.limits import check_width
from weald.data.tables.names import distinct_names
from weald.data.tables.options import ReadOptions
from weald.data.tables.values.numbers import as_cell
from weald.errors import InputError
from weald.files import check_unpacked
from weald.wording import listing

_BATCH_CELLS = 500_000
_PLAIN_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?")
_PADDED = re.compile(r"^0[0-9]|\.[0-9]+0$")  # as 01234 and 1.10 are


class _Quoting:
    """Which keys have numbers in quotes, and whether their writer meant those as text."""

    def __init__(self) -> None:
        self._bare: set[str] = set()
        self._quoted: set[str] = set()
        self._padded: set[str] = set()

    def see(self, row: dict[str, Any]) -> None:
        for key, value in row.items():
            if type(value) in (int, float):
                self._bare.add(key)
            elif isinstance(value, str) and _PLAIN_NUMBER.fullmatch(value):
                self._quoted.add(key)
                if _PADDED.search(value):
                    self._padded.add(key)

    def means_text(self, key: str) -> bool:
        """Whether a key's quotes mean text. They do, unless every number is quoted and no digit would be lost."""
        return key in self._quoted and key not in self._bare and (bool(self._bare) or key in self._padded)


def is_json_lines(first_line: str) -> bool:
    return re.fullmatch(r'\{\s*".*\}', first_line) is not None


def open_json_lines(file: TextFile, options: ReadOptions, known: Collection[str]) -> OpenTable:
    """Open JSON Lines. A key may first appear in the last row, so the file is read twice."""
    keys: dict[str, None] = {}
    quoting = _Quoting()
    height = 0
    is_flat = False
    for line, row in _rows(file, options):
        keys |= dict.fromkeys(row)
        quoting.see(row)
        height += 1
        is_flat = is_flat or not any(isinstance(value, list | dict) for value in row.values())
        check_width(len(keys), f"{file.path}, line {line}")
    if height == 1 and not is_flat:
        raise InputError(f"{file.path} is one JSON document; save it as JSON Lines, with one object for each row")
    check_unpacked(height * len(keys), file.size, file.path)
    names = dict(zip(keys, distinct_names([_as_text(key) or "" for key in keys]), strict=True))
    notes = ["JSON Lines", *file.notes]
    labels = [] if options.decimal else [names[key] for key in keys if quoting.means_text(key)]
    if labels and not known:
        notes.append(f"numbers in quotes read as labels, unless you pass --decimal . ({listing(labels, most=3)})")
    return OpenTable(
        file.path,
        _batches(file, options, names),
        notes,
        kinds=dict.fromkeys(labels, "category"),
        keeps_empty_rows=True,
        stores_fractions=True,
        has_own_nulls=True,
    )


def _rows(file: TextFile, options: ReadOptions) -> Iterator[tuple[int, dict[str, Any]]]:
    with file.lines() as lines:
        for line in lines:
            if line.strip() and not options.skips(lines.count):
                try:
                    row = json.loads(line)
                except (ValueError, RecursionError):
                    row = None
                if not isinstance(row, dict):
                    raise InputError(
                        f"{file.path}, line {lines.count}: not one JSON object. "
                        f"Correct the line, or pass --skip-lines {lines.count}"
                    )
                yield lines.count, row


def _batches(file: TextFile, options: ReadOptions, names: dict[str, str]) -> Iterator[Cells]:
    """Read the rows as text, in batches. `names` has each key's column."""
    rows = _rows(file, options)
    while batch := list(islice(rows, _BATCH_CELLS // max(1, len(names)))):
        columns = {name: [_as_text(row.get(key)) for _, row in batch] for key, name in names.items()}
        yield Cells(pl.DataFrame(columns, dict.fromkeys(columns, pl.String)), np.array([line for line, _ in batch]))


def _as_text(value: Any) -> str | None:
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()  # half a surrogate pair
    if isinstance(value, float):
        return as_cell(value) if value == value else None
    if value is None:
        return None
    return str(value) if type(value) is int else _as_text(json.dumps(value))
