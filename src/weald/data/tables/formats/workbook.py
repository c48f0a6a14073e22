"""Workbooks (xlsx, xlsb, xls and ods): one sheet's cells as the text that a CSV file would hold."""

import lzma
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator
from datetime import timedelta
from io import SEEK_END, BytesIO
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import ParseError
from xml.parsers import expat

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from weald.data.tables.cells import OpenTable
from weald.data.tables.formats.formulas import refuse_uncalculated
from weald.data.tables.formats.table_start import HEAD_ROWS, Row, find_layout
from weald.data.tables.limits import MOST_EMPTY_SHEET_CELLS
from weald.data.tables.names import find_column
from weald.data.tables.options import ReadOptions
from weald.data.tables.values.numbers import as_cell
from weald.errors import InputError
from weald.files import check_unpacked
from weald.wording import listing

_FILLED_CELL = re.compile(rb"""\sr=["']([A-Za-z]+)([0-9]{1,18})["'][^<>]*(?<!/)>(?!</)""")
_EMPTY_CELLS_A_VALUE = 10  # which a large sheet may always have
_CHUNK = 1 << 20  # bytes of XML at a time
_LONGEST_TAG = 200  # bytes that are read on, so that a chunk seldom ends inside a cell
_MOST_LETTERS = 7  # of a column's name; Excel's have three
ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError, RuntimeError, OSError)


def is_workbook(archive: zipfile.ZipFile) -> bool:
    names = archive.namelist()
    return any(name.startswith("xl/") for name in names) or _is_ods(names)


def _is_ods(names: list[str]) -> bool:
    return "content.xml" in names and not {"mimetype", "META-INF/manifest.xml"}.isdisjoint(names)


def open_workbook(path: Path, stream: IO[bytes], options: ReadOptions, known: Collection[str]) -> OpenTable:
    try:
        if is_zip := stream.read(2) == b"PK":
            _check_size(path, stream)
            stream = _with_mimetype(stream)
        stream.seek(0)
        sheet = _choose_sheet(CalamineWorkbook.from_filelike(stream), path, options.sheet)
        if is_zip:
            refuse_uncalculated(path, stream, sheet.name, options)
    except (CalamineError, expat.ExpatError, ParseError, *ZIP_FAULTS) as error:
        raise InputError(f"{path}: not a workbook, or a damaged or locked one ({error})") from None
    values = sheet.to_python()
    rows = _rows(values, sheet.start[0] if sheet.start else 0, options)
    head = list(islice(rows, HEAD_ROWS))
    layout = find_layout(head, path, options, known)
    cells = layout.to_cells((row for row in chain(head, rows) if row.line >= layout.first_line), path)
    notes = [f"sheet {sheet.name!r}", *layout.notes]
    columns = zip(layout.names, zip(*values, strict=True), strict=False)
    kinds = {name: "duration" for name, column in columns if timedelta in map(type, column)}
    return OpenTable(path, iter([cells]), notes, layout.header, layout.unnamed, kinds, stores_fractions=True)


def _with_mimetype(stream: IO[bytes]) -> IO[bytes]:
    """The workbook, or a copy of an ods file with the member that some writers omit and the reader insists on."""
    with zipfile.ZipFile(stream) as archive:
        names = archive.namelist()
    if "mimetype" in names or not _is_ods(names):
        return stream
    stream.seek(0)
    copy = BytesIO(stream.read())
    with zipfile.ZipFile(copy, "a") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
    return copy


def _check_size(path: Path, stream: IO[bytes]) -> None:
    """Refuse a sheet that spans too many cells: the reader sets aside the whole rectangle around them."""
    with zipfile.ZipFile(stream) as archive:
        if not is_workbook(archive):
            raise InputError(f"{path}: a zip archive within a zip archive; unpack the table first")
        check_unpacked(sum(part.file_size for part in archive.infolist()), stream.seek(0, SEEK_END), path)
        for part in archive.infolist():
            with archive.open(part) as xml:
                filled, height, width = _ods_extent(xml) if part.filename == "content.xml" else _excel_extent(xml)
            if height * width - filled > max(MOST_EMPTY_SHEET_CELLS, _EMPTY_CELLS_A_VALUE * filled):
                raise InputError(
                    f"{path}: a sheet spans {height:,} rows by {width:,} columns, past the limit of "
                    f"{MOST_EMPTY_SHEET_CELLS:,} empty cells; delete the stray cells far from the table"
                )


def _excel_extent(xml: IO[bytes]) -> tuple[int, int, int]:
    """How many values a sheet spells out, and the last row and column that hold one."""
    filled = height = width = 0
    while chunk := xml.read(_CHUNK):
        if found := _FILLED_CELL.findall(chunk + xml.readline(_LONGEST_TAG)):
            letters, numbers = zip(*found, strict=True)
            filled += len(found)
            height = max(height, *map(int, set(numbers)))
            width = max(width, *map(_column_number, set(letters)))
    return filled, height, width


def _ods_extent(xml: IO[bytes]) -> tuple[int, int, int]:
    """Measure as `_excel_extent` does, over all sheets of an ods file, where one row or cell may stand for many."""
    filled = height = width = row = column = 0

    def enter(tag: str, attributes: dict[str, str]) -> None:
        nonlocal filled, height, width, row, column
        repeats = attributes.get("table:number-rows-repeated") or attributes.get("table:number-columns-repeated", "")
        count = int(repeats[:18]) if repeats.isdecimal() else 1
        if tag == "table:table":
            row = 0
        elif tag == "table:table-row":
            row += count
            column = 0
        elif tag.endswith("table-cell"):
            column += count
            if any(name.startswith("office:") for name in attributes):
                filled += 1
                height = max(height, row)
                width = max(width, column)

    parser = expat.ParserCreate()
    parser.StartElementHandler = enter
    parser.ParseFile(xml)
    return filled, height, width


def _column_number(letters: bytes) -> int:
    """The number of a column such as AB, from 1."""
    number = 0
    for letter in letters.upper()[-_MOST_LETTERS:]:
        number = 26 * number + letter - ord("A") + 1
    return number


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


def _rows(sheet: list[list[Any]], top: int, options: ReadOptions) -> Iterator[Row]:
    for line, values in enumerate(sheet, top + 1):
        if not options.skips(line) and any(cells := list(map(_as_text, values))):
            yield Row(line, cells)


def _as_text(value: Any) -> str:
    if isinstance(value, float):
        return as_cell(value)
    if isinstance(value, timedelta):
        minutes, seconds = divmod(abs(value) // timedelta(seconds=1), 60)
        fraction = f".{abs(value).microseconds:06}".rstrip(".0")
        sign = "-" if value.days < 0 else ""
        return f"{sign}{minutes // 60}:{minutes % 60:02}:{seconds:02}{fraction}"
    return str(value).upper() if isinstance(value, bool) else str(value)
