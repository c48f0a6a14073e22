"""CSV and its relatives.

The standard library's parser defines what a file means. It is slow, so a block of lines that is regular
(quotes only around whole cells, every row of the table's width) goes to polars, which reads it alike.
"""

import csv
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from weald.data.tables.cells import Cells, OpenTable
from weald.data.tables.formats.quoting import find_quote, standard_quoting
from weald.data.tables.formats.table_start import HEAD_LINES, HEAD_ROWS, Row, TableLayout, find_layout
from weald.data.tables.formats.text import Lines, TextFile
from weald.data.tables.limits import LONGEST_CELL, LONGEST_LINE
from weald.data.tables.options import SEPARATOR_NAMES, ReadOptions
from weald.data.tables.values.numbers import DOTTED_CODE, FIRST_ROWS
from weald.errors import InputError

BLOCK = 8_000_000  # characters
# How much of a file's start is judged. These bound the time and memory that a wide file takes.
_HEAD_CELLS = 500_000
_CHARACTERS_A_CELL = 20  # so that a long cell counts as several
_SNIFFED_LINES = 50
_SNIFFED_LINE = 3_000  # characters
_SNIFFED_TEXT = 12_000
_QUOTE_LINES = 1_000

_NEWLINE = ord("\n")
_QUOTE = ord('"')
_WHOLE = re.compile("-?[0-9]{1,15}")
_DECIMAL = re.compile(r"-?[0-9]{1,15}(\.[0-9]+)?([eE][+-]?[0-9]+)?")
_SURE_POINT = re.compile(r"\.(?![0-9]{3}$)|^-?0\.")  # unlike 1.234, which may be thousands

Types = dict[str, pl.DataType]


def open_delimited(file: TextFile, options: ReadOptions, known: Collection[str], verbatim: bool) -> OpenTable:
    separator = options.separator_character or _sniff(file, options)
    quote = options.quote or _sniff_quote(file, options, separator)
    head: list[Row] = []
    with file.lines() as lines:
        size = 0
        for row in parse_rows(lines, file, options, HEAD_LINES, **_dialect(separator, quote)):
            if any(map(str.strip, row.cells)):
                head.append(row)
                size += len(row.cells) + sum(map(len, row.cells)) // _CHARACTERS_A_CELL
            if len(head) == HEAD_ROWS or size > _HEAD_CELLS:
                break
    layout = find_layout(head, file.path, options, known)
    data = [row.cells for row in head if row.line >= layout.first_line and len(row.cells) == layout.row_width]
    columns = [] if verbatim else zip(*data[:FIRST_ROWS], strict=True)
    hopes = dict(zip(layout.names, map(_likely_type, columns), strict=False))
    notes = [*file.notes, f"{SEPARATOR_NAMES.get(separator, repr(separator))}-separated"]
    if quote == "'":
        notes.append("single quotes")
    notes += layout.notes
    batches = _batches(file, options, separator, quote, layout, hopes)
    return OpenTable(file.path, batches, notes, layout.header, layout.unnamed)


def parse_rows(
    lines: Lines,
    file: TextFile,
    options: ReadOptions,
    last: float = np.inf,
    tidy: Callable[[str], str] = str,
    **dialect: Any,
) -> Iterator[Row]:
    """The rows that start on the lines up to `last`."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
    separator = dialect["delimiter"]
    quote = dialect["quotechar"]
    requoted = standard_quoting(separator, quote) if quote else str

    def tidied() -> Iterator[str]:
        for line in lines:
            if options.skipped and options.skips(lines.count):
                yield ""
            elif separator == " ":
                yield requoted(line.replace("\t", " ").strip() + "\n")
            else:
                yield requoted(tidy(line))

    start = lines.count + 1
    try:
        for cells in csv.reader(tidied(), skipinitialspace=True, strict=True, **dialect):
            if cells:
                yield Row(start, cells)
            start = lines.count + 1
            if start > last:
                return
    except csv.Error as error:
        if "field limit" in str(error):
            fault = f"a cell is longer than the limit of {LONGEST_CELL:,} characters, or a quote is not closed"
        else:
            fault = "a quote is not closed, or text follows the closing quote"
        raise InputError(
            f"{file.path}, line {start}: {fault}. Correct the line, or pass --skip-lines {start}, "
            "or --quote none if quotes are part of the text"
        ) from None


def _dialect(separator: str, quote: str) -> dict[str, Any]:
    if quote == "none":
        return {"delimiter": separator, "quotechar": None, "quoting": csv.QUOTE_NONE}
    return {"delimiter": separator, "quotechar": quote}


def _sniff_quote(file: TextFile, options: ReadOptions, separator: str) -> str:
    sample = ""
    with file.lines() as lines:
        for line in islice(lines, _QUOTE_LINES):
            sample += "" if options.skips(lines.count) else line
            if len(sample) > _HEAD_CELLS:
                break
    return find_quote(sample, separator) if "'" in sample else '"'


def _sniff(file: TextFile, options: ReadOptions) -> str:
    from clevercsv import Detector

    sample = ""
    with file.lines() as lines:
        for line in islice(lines, HEAD_LINES):
            if line.strip() and not options.skips(lines.count):
                spaced = re.sub(" +", " ", line[:_SNIFFED_LINE].strip(" \n"))
                sample += re.sub(" ?([,;|]) ", r"\1", spaced) + "\n"
            if sample.count("\n") == _SNIFFED_LINES or len(sample) > _SNIFFED_TEXT:
                break
    dialect = Detector().detect(sample.replace("\0", ""), delimiters=list(SEPARATOR_NAMES))
    return str((dialect and dialect.delimiter) or ",")


def _likely_type(cells: Sequence[str]) -> pl.DataType:
    """Choose the type to parse a column as: a number, which is much faster, where its text has no more to tell."""
    filled = [cell for cell in cells if cell]
    if filled and all(map(_WHOLE.fullmatch, filled)):
        return pl.Int64()
    if all(map(DOTTED_CODE.fullmatch, filled)):  # 250.1 and 250.10 may be two codes
        return pl.String()
    proves_point = all(map(_DECIMAL.fullmatch, filled)) and any(map(_SURE_POINT.search, filled))
    return pl.Float64() if proves_point else pl.String()


def _batches(
    file: TextFile, options: ReadOptions, separator: str, quote: str, layout: TableLayout, hopes: Types
) -> Iterator[Cells]:
    with file.lines(layout.first_line) as lines:
        while spaced := lines.block(BLOCK):
            block = spaced.lstrip(b"\n")
            lines.count += len(spaced) - len(block)
            if not block:
                continue
            is_standard = separator != " " and quote == '"'
            plain = is_standard and all(skipped.stop <= lines.count + 1 for skipped in options.skipped)
            if plain and (regular := _read_regular(block, separator, layout, hopes)):
                frame, offsets, line_count = regular
                yield Cells(frame, offsets + lines.count + 1)
                lines.count += line_count
            else:
                rows = parse_rows(lines, file, options, lines.put_back(block), **_dialect(separator, quote))
                yield layout.to_cells(rows, file.path)


def _read_regular(
    data: bytes, separator: str, layout: TableLayout, hopes: Types
) -> tuple[pl.DataFrame, NDArray[np.int64], int] | None:
    """A regular block's cells, the line on which each row starts, and the number of lines; otherwise None."""
    codes = np.frombuffer(data, np.uint8)
    newlines = np.flatnonzero(codes == _NEWLINE)
    separators = codes == ord(separator)
    last_lines = np.arange(len(newlines))
    if b'"' in data:
        is_quote = codes == _QUOTE
        quotes = np.flatnonzero(is_quote)
        before_opening = codes[quotes[::2] - 1]
        after_closing = codes[quotes[1::2] + 1]
        outer = np.concatenate([before_opening, after_closing])
        if len(quotes) % 2 or not np.isin(outer, [ord(separator), _NEWLINE, _QUOTE]).all():
            return None
        quoted = np.logical_xor.accumulate(is_quote)
        separators &= ~quoted
        last_lines = last_lines[~quoted[newlines]]
    lengths = np.diff(newlines[last_lines], prepend=-1) - 1
    # polars refuses a long row and pads a short one, which the count of separators gives away.
    expected = np.count_nonzero(lengths) * (len(layout.names) - 1)
    if np.count_nonzero(separators) != expected or lengths.max() >= LONGEST_LINE:
        return None
    text: Types = dict.fromkeys(layout.names, pl.String())
    if pl.Int64 in hopes.values() and _has_padded_number(codes, separator):
        hopes = {name: dtype for name, dtype in hopes.items() if dtype != pl.Int64}
    for schema in [text | hopes, text] if hopes else [text]:
        with suppress(pl.exceptions.PolarsError):
            frame = pl.read_csv(data, has_header=False, separator=separator, schema=schema)
            if frame.height == len(lengths):
                starts = np.concatenate([[0], last_lines[:-1] + 1])
                return frame.filter(lengths > 0), starts[lengths > 0], len(newlines)
    return None


def _has_padded_number(codes: NDArray[np.uint8], separator: str) -> bool:
    """Whether a cell may start like 007."""
    step = 1 << 17  # fits the cache
    for start in range(0, len(codes), step):
        part = codes[start : start + step + 2]
        before = part[:-2]
        opens_cell = (before <= ord(",")) | (before == ord(separator))  # line ends, spaces and quotes too
        is_zero = part[1:-1] == ord("0")
        has_next_digit = part[2:] - ord("0") < 10  # smaller bytes wrap round
        if (opens_cell & is_zero & has_next_digit).any():
            return True
    return bool(codes[0] == ord("0") and codes[1:2].tobytes().isdigit())
