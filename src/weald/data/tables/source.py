"""One or several files as one typed table that remembers where each row came from."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from weald.data.conventions import ReadConventions
from weald.data.frames import Orders
from weald.data.tables.cells import Cells, OpenTable
from weald.data.tables.formats.detect import open_table
from weald.data.tables.formats.name_rows import find_second_header
from weald.data.tables.names import find_columns, match_columns, split_names
from weald.data.tables.options import ReadOptions
from weald.data.tables.values.infer import TypeInference
from weald.data.tables.values.missing import check_columns_named, without_missing_values
from weald.data.tables.values.totals import find_summary
from weald.data.tables.values.units import not_fractions
from weald.errors import InputError, names_keywords
from weald.files import PathLike
from weald.wording import counted


@dataclass(frozen=True)
class SourceFile:
    path: Path
    how: str  # one line for the user: "Read heart.csv: 303 rows, 14 columns; UTF-8; comma-separated"
    absent: tuple[str, ...]  # the table's columns that this file lacks; null in its rows


@dataclass(frozen=True)
class Source:
    frame: pl.DataFrame
    files: tuple[SourceFile, ...]
    file_of_row: NDArray[np.int64]  # index into `files`
    line_of_row: NDArray[np.int64]  # counted from 1, as an editor or a spreadsheet shows it
    last_column: str  # of the first file
    read_by: ReadConventions = field(default_factory=ReadConventions)
    orders: Orders = field(default_factory=dict)  # only a frame declares any

    @cached_property
    def conventions(self) -> ReadConventions:
        """What a model keeps, to read new rows alike."""
        return replace(self.read_by, not_fractions=not_fractions(self.frame, self.read_by.percentages))

    def where(self, row: int) -> str:
        return f"{self.files[self.file_of_row[row]].path}, line {self.line_of_row[row]}"


@names_keywords
def read_table(
    path: PathLike | Sequence[PathLike],
    *,
    categorical: str | Sequence[str] = (),
    missing: str | Sequence[str] | Mapping[str, Any] = (),
    separator: str | None = None,
    quote: Literal['"', "'", "none"] | None = None,
    decimal: Literal[".", ","] | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    last_year: int | None = None,
    time_zone: str | None = None,
    header: bool | None = None,
    header_rows: int | None = None,
    pad_rows: bool = False,
    skip_lines: str | Sequence[int] = (),
    encoding: str | None = None,
    sheet: str | None = None,
) -> pl.DataFrame:
    r"""Read a table as people save it: delimited text, Excel, ods, Parquet, Feather, JSON Lines or ARFF.

    The format is found from the content. Where the file is ambiguous, an `InputError` names the line and the keyword
    that settles it.

    Parameters
    ----------
    path : path or list of paths
        The file. Several files are stacked, with their columns matched by name.
    categorical : str or list of str, default=()
        Columns to read as categories, exactly as they are written.
    missing : str, list of str or dict, default=()
        More ways to write a missing value: `"unknown"` in any column, or `{"chol": 0}` in one.
    separator : str or None, default=None
        The character between cells, or "tab" or "space". None finds out.
    quote : str or None, default=None
        The quote around cells, or "none" if quotes are part of the text. None finds out.
    decimal : {".", ","} or None, default=None
        The decimal mark, which settles what 1,234 means. None finds out.
    date_order : {"dmy", "mdy", "ymd"} or None, default=None
        Whether the day, the month or the year comes first. None finds out.
    last_year : int or None, default=None
        The latest year that a two-digit year may mean. None is 2039.
    time_zone : str or None, default=None
        The time zone of the table's clock, such as "Europe/Berlin".
    header : bool or None, default=None
        Whether the first row holds the columns' names. None finds out.
    header_rows : int or None, default=None
        How many rows to join into the columns' names.
    pad_rows : bool, default=False
        Whether a short row's absent last cells are missing values. Otherwise it is an error.
    skip_lines : str or list of int, default=()
        Lines of the file to leave out, counted from 1, such as "2,125-127".
    encoding : str or None, default=None
        The text encoding, such as "cp1252". None finds out.
    sheet : str or None, default=None
        The sheet of a workbook.

    Returns
    -------
    polars.DataFrame
        Numbers, dates and times have their types, the rest is text, and missing values are null. A file with no header
        gets the names c1, c2 and so on.

    Examples
    --------
    >>> import weald
    >>> from pathlib import Path
    >>> _ = Path("prices.csv").write_text("item;price\ntea;1,50\ncake;?\nsoup;4,25\n")
    >>> weald.read_table("prices.csv")["price"].to_list()
    [1.5, None, 4.25]
    """
    options = dict(locals())
    return read_source(options.pop("path"), ReadOptions(**options)).frame


def read_source(
    paths: PathLike | Sequence[PathLike],
    options: ReadOptions | None = None,
    kinds: Mapping[str, str] | None = None,
    *,
    unused: str | Sequence[str] = (),
) -> Source:
    """Read files into one table, typed as a whole.

    `kinds` maps names to a schema's kinds ("number", "category", "date", ...): those columns are matched by
    name and read as that kind, not guessed. An `unused` column that would raise a question is left as text.
    """
    options = options or ReadOptions()
    kinds = kinds or {}
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    if not given:
        raise InputError("no file to read")
    tables, parts = zip(*_read_files([Path(path).expanduser() for path in given], options, kinds), strict=True)
    cells = stack([part.frame for part in parts])
    file_of_row = np.repeat(np.arange(len(parts)), [part.frame.height for part in parts])
    lines = np.concatenate([part.lines for part in parts])

    named = set(kinds)
    for table, part in zip(tables, parts, strict=True):
        named |= set(part.frame.columns) - table.unnamed
    cells = pl.DataFrame([column for column in cells if column.name in named or _is_filled(column)])
    categorical = match_columns(options.categorical, cells.columns, str(tables[0].path))
    check_columns_named(options.missing_texts, cells, str(tables[0].path))
    declared = {name: kind for table in tables for name, kind in table.kinds.items()}
    for name in find_columns(split_names(unused, cells.columns), cells.columns).values():
        try:
            TypeInference(options, str, declared, categorical).type_frame(cells[name].to_frame())
        except InputError:
            declared[name] = "text"
    inference = TypeInference(
        options,
        lambda row: f"{tables[file_of_row[row]].path}, line {lines[row]}",
        {**declared, **kinds},
        categorical,
        has_own_nulls=all(table.has_own_nulls for table in tables),
    )
    frame = inference.type_frame(cells)

    files = []
    for table, part in zip(tables, parts, strict=True):
        present = set(part.frame.columns)
        absent = tuple(name for name in frame.columns if name not in present)
        findings = inference.summary() if table is tables[-1] else []
        how = describe(table, part.frame.height, frame.width - len(absent), options, findings)
        files.append(SourceFile(table.path, how, absent))
    read_by = replace(
        inference.conventions_to_keep(),
        headerless=() if named else tuple(frame.columns[-1:]),
        code_page=next((table.code_page for table in tables if table.code_page), None),
    )
    frame = without_missing_values(frame, read_by)
    own_columns = [name for name in frame.columns if name not in files[0].absent] or frame.columns
    source = Source(frame, tuple(files), file_of_row, lines, own_columns[-1], read_by)
    _refuse_totals(source)
    if options.header is not False and not options.header_rows:
        _refuse_second_table(source)
    return source


def describe(table: OpenTable, height: int, width: int, options: ReadOptions, findings: list[str]) -> str:
    """The one line that says how a file was read."""
    notes = [f"{counted(height, 'row')}, {counted(width, 'column')}", *table.notes]
    if table.empty_rows:
        notes.append(f"{counted(table.empty_rows, 'empty row')} left out")
    if options.skipped:
        notes.append("some lines skipped as asked")
    return f"Read {table.path}: {'; '.join(notes + findings)}"


def stack(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Frames one below the other. A column that is text in any of them becomes text in all."""
    return frames[0] if len(frames) == 1 else pl.concat(frames, how="diagonal_relaxed")


def _read_files(paths: list[Path], options: ReadOptions, kinds: Mapping[str, str]) -> Iterator[tuple[OpenTable, Cells]]:
    schema: dict[str, pl.DataType] = {}
    for path in paths:
        with open_table(path, options, list(kinds), verbatim=bool(kinds or options.categorical)) as table:
            batches = list(table)
        frame = stack([batch.frame for batch in batches])
        known_as = {own: known for known, own in find_columns({**kinds, **schema}, frame.columns).items()}
        frame.columns = [known_as.get(name, name) for name in frame.columns]
        if schema and not schema.keys() & set(frame.columns):
            raise InputError(f"{path} shares no column with {paths[0]}; they cannot make one table")
        for name, dtype in frame.schema.items():
            earlier = schema.setdefault(name, dtype)
            if dtype != earlier and not all(each.is_numeric() for each in (dtype, earlier)):
                frame = frame.cast({name: pl.String})
        yield table, Cells(frame, np.concatenate([batch.lines for batch in batches]))


def _refuse_totals(source: Source) -> None:
    """Refuse a row of totals or averages at the foot of a file, which would be learned from as a case."""
    for index, file in enumerate(source.files):
        start, stop = np.searchsorted(source.file_of_row, [index, index + 1])
        if found := find_summary(source.frame[start:stop]):
            row, what = found
            first, last = source.line_of_row[[start + row, stop - 1]]
            lines = str(first) if first == last else f"{first}-{last}"
            raise InputError(
                f"{file.path}, line {first}: a row of {what}, not a case; delete it, or pass --skip-lines {lines}"
            )


def _refuse_second_table(source: Source) -> None:
    """Refuse a table of text below another, which would pass for more of its rows."""
    follows_gap = (np.diff(source.line_of_row) > 1) & (np.diff(source.file_of_row) == 0)
    if (row := find_second_header(source.frame, np.flatnonzero(follows_gap) + 1)) is not None:
        last = source.line_of_row[source.file_of_row == source.file_of_row[row]][-1]
        raise InputError(
            f"{source.where(row)}: a second table seems to start here. Pass --skip-lines "
            f"{source.line_of_row[row]}-{last} to read the first, or --header-rows 1 or --no-header if all is one table"
        )


def _is_filled(column: pl.Series) -> bool:
    return column.dtype != pl.String or bool((column.str.strip_chars() != "").any())
