"""Excel workbooks: one sheet's cells as the text that a CSV file would hold."""

import re
import zipfile
import zlib
from collections.abc import Collection, Iterator
from datetime import timedelta
from io import SEEK_END
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from weald.data.tables.cells import OpenTable
from weald.data.tables.layout import HEAD_ROWS, Row, find_layout
from weald.data.tables.limits import MOST_EMPTY_SHEET_CELLS
from weald.data.tables.names import find_column, listing
from weald.data.tables.options import ReadOptions
from weald.errors import InputError
from weald.files import check_unpacked

_FILLED_CELL = re.compile(rb"""\sr=["']([A-Za-z]+)([0-9]{1,18})["'][^<>]*(?<!/)>(?!</)""")
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, OSError)


def open_workbook(path: Path, stream: IO[bytes], options: ReadOptions, known: Collection[str]) -> OpenTable:
    try:
        if stream.read(2) == b"PK":
            _check_size(path, stream)
        stream.seek(0)
        sheet = _choose_sheet(CalamineWorkbook.from_filelike(stream), path, options.sheet)
    except (CalamineError, *_ZIP_FAULTS) as error:
        raise InputError(f"{path}: not a workbook, or a damaged or locked one ({error})") from None
    rows = _rows(sheet, options)
    head = list(islice(rows, HEAD_ROWS))
    layout = find_layout(head, path, options, known)
    cells = layout.to_cells((row for row in chain(head, rows) if row.line >= layout.first_line), path)
    notes = [f"sheet {sheet.name!r}", *layout.notes]
    return OpenTable(path, iter([cells]), notes, layout.header, layout.unnamed, stores_fractions=True)


def _check_size(path: Path, stream: IO[bytes]) -> None:
    """The reader sets aside the whole rectangle around a sheet's cells, so measure that first."""
    with zipfile.ZipFile(stream) as archive:
        if not any(name.startswith("xl/") for name in archive.namelist()):
            raise InputError(f"{path}: a zip archive but not an Excel workbook; unpack the table first")
        check_unpacked(sum(part.file_size for part in archive.infolist()), stream.seek(0, SEEK_END), path)
        for part in archive.infolist():
            filled = height = width = 0
            with archive.open(part) as xml:
                while chunk := xml.read(1 << 20):
                    if found := _FILLED_CELL.findall(chunk + xml.readline(200)):
                        letters, numbers = zip(*found, strict=True)
                        filled += len(found)
                        height = max(height, *map(int, set(numbers)))
                        width = max(width, *map(_column_number, set(letters)))
            if height * width - filled > max(MOST_EMPTY_SHEET_CELLS, 10 * filled):
                raise InputError(
                    f"{path}: a sheet spans {height:,} rows by {width:,} columns, past the limit of "
                    f"{MOST_EMPTY_SHEET_CELLS:,} empty cells; delete the stray cells far from the table"
                )


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters.upper()[:-8:-1]))


def _choose_sheet(book: CalamineWorkbook, path: Path, wanted: str | None) -> CalamineSheet:
    if wanted is not None:
        if (name := find_column(wanted, book.sheet_names)) is None:
            raise InputError(f"{path} has no sheet {wanted!r}; its sheets are {listing(book.sheet_names)}")
        return book.get_sheet_by_name(name, load_merged_cells=False)
    sheets = [
        book.get_sheet_by_name(about.name, load_merged_cells=False)
        for about in book.sheets_metadata
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
    ]
    filled = [sheet for sheet in sheets if sheet.height]
    tables = [sheet for sheet in filled if sheet.height > 1 and sheet.width > 1] or filled
    if not tables:
        raise InputError(f"{path}: the file is empty")
    if len(tables) > 1:
        names = listing(sheet.name for sheet in tables)
        raise InputError(f"{path}: several sheets hold a table ({names}); choose one with --sheet")
    return tables[0]


def _rows(sheet: CalamineSheet, options: ReadOptions) -> Iterator[Row]:
    top = sheet.start[0] if sheet.start else 0
    for line, values in enumerate(sheet.to_python(), top + 1):
        if not options.skips(line) and any(cells := list(map(_as_text, values))):
            yield Row(line, cells)


def _as_text(value: Any) -> str:
    if isinstance(value, float):
        text = str(int(value)) if value.is_integer() and abs(value) < 2**63 else repr(value)
        # A fourth decimal keeps 1.234 from ever being read as thousands.
        return text + "0" if re.fullmatch(r"-?[1-9][0-9]{0,2}\.[0-9]{3}", text) else text
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value).upper() if isinstance(value, bool) else str(value)
