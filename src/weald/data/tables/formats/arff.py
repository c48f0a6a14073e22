"""Weka's ARFF: declared columns, then comma-separated rows."""

import re
from collections.abc import Iterator
from itertools import islice

from weald.data.tables.cells import Cells, OpenTable
from weald.data.tables.formats.delimited import parse_rows
from weald.data.tables.formats.table_start import HEAD_LINES, TableLayout
from weald.data.tables.formats.text import TextFile
from weald.data.tables.limits import check_width
from weald.data.tables.names import distinct_names
from weald.data.tables.options import ReadOptions
from weald.errors import InputError

_ATTRIBUTE = re.compile(r"""@attribute\s+(?:'((?:[^'\\]|\\.)*)'|"([^"]*)"|([^\s{]+))\s*(\S)""", re.IGNORECASE)
_CELL = r"""[ \t]*+(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")?+[^,%]*+"""
_BEFORE_COMMENT = re.compile(f"{_CELL}(?:,{_CELL})*+(?=%)")
_BATCH_CELLS = 2_000_000
_QUOTE_LINES = 1_000  # that are searched for the kind of quote


def is_arff(file: TextFile) -> bool:
    with file.lines() as lines:
        return next(filter(_is_content, islice(lines, HEAD_LINES)), "").lstrip().lower().startswith("@relation")


def open_arff(file: TextFile, options: ReadOptions) -> OpenTable:
    written = []
    is_nominal = []
    quote = "'"
    with file.lines() as lines:
        for line in map(str.strip, filter(_is_content, lines)):
            if line.lower().startswith("@data"):
                break
            if declared := _ATTRIBUTE.match(line):
                written.append((declared[1] or declared[2] or declared[3] or "").replace("\\'", "'"))
                is_nominal.append(declared[4] == "{")
                check_width(len(written), file.path)
        first_line = lines.count + 1
        for line in filter(_is_content, islice(lines, _QUOTE_LINES)):
            if line.lstrip().startswith("{"):
                raise InputError(f"{file.path}, line {lines.count}: sparse ARFF is not read; save it dense")
            if opening := re.search(r"""(?:^|,)\s*(['"])""", _without_comment(line)):
                quote = opening[1]
                break
    if not written:
        raise InputError(f"{file.path}: an ARFF file with no @attribute line")
    names = distinct_names(written)
    layout = TableLayout(names, None, frozenset(), first_line, len(names), [])
    kinds = {name: "category" for name, declared_so in zip(names, is_nominal, strict=True) if declared_so}
    batches = _batches(file, options, layout, quote)
    return OpenTable(file.path, batches, ["ARFF", *file.notes], kinds=kinds, has_own_nulls=True)


def _batches(file: TextFile, options: ReadOptions, layout: TableLayout, quote: str) -> Iterator[Cells]:
    with file.lines(layout.first_line) as lines:
        rows = parse_rows(lines, file, options, tidy=_without_comment, delimiter=",", quotechar=quote, escapechar="\\")
        while batch := list(islice(rows, _BATCH_CELLS // len(layout.names))):
            yield layout.to_cells(batch, file.path)


def _without_comment(line: str) -> str:
    """Cut off a comment, which any % outside quotes starts."""
    row = _BEFORE_COMMENT.match(line) if "%" in line else None
    return row[0].strip().removesuffix(",") + "\n" if row else line


def _is_content(line: str) -> bool:
    return line.lstrip()[:1] not in ("", "%")
