"""The options that every command which reads a table shares."""

import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from weald.cli.terminal import notice, option
from weald.data.schema import Column
from weald.data.tables import ReadOptions, Source, read_source
from weald.data.tables.by_schema import SchemaReader, TypedBatch
from weald.data.tables.values.missing import check_columns_named
from weald.progress import progress

if TYPE_CHECKING:
    from weald.model.model import Model

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A .weald file.")]
TableFile = Annotated[Path, typer.Argument(metavar="FILE", help="CSV, Excel, Parquet or another table.")]
Jobs = Annotated[int | None, typer.Option(metavar="N", min=1, help="Threads; by default, one a core.")]

_OPTIONS: dict[str, tuple[Any, str, str | None, str]] = {
    "categorical": (list[str], "--categorical", "COLS", "Read these columns as categories, as written."),
    "missing": (list[str], "--missing", "[COL=]TEXT", "One more way to write a missing value; repeatable."),
    "separator": (str, "--separator", "CHAR", "The separator; also 'tab' or 'space'."),
    "quote": (str, "--quote", "CHAR", "The quote around cells: \", ' or 'none'."),
    "decimal": (Literal[".", ","], "--decimal", ".|,", "The decimal mark, for numbers like 1,234."),
    "date_order": (Literal["dmy", "mdy", "ymd"], "--date-order", "dmy|mdy|ymd", "Day, month or year first."),
    "last_year": (int, "--last-year", "YEAR", "The latest year that two digits stand for; 2039 by default."),
    "time_zone": (str, "--time-zone", "NAME", "The local time zone, such as Europe/Berlin."),
    "header": (bool, "--header/--no-header", None, "Whether the first row holds the names."),
    "header_rows": (int, "--header-rows", "N", "Join the names from so many rows."),
    "pad_rows": (bool, "--pad-rows", None, "Take the last cells of short rows as missing."),
    "skip_lines": (str, "--skip-lines", "LINES", "Leave out these lines of the file, as in 1,125-127."),
    "encoding": (str, "--encoding", "NAME", "The text encoding, such as cp1252."),
    "sheet": (str, "--sheet", "NAME", "The sheet of a workbook."),
}


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Turn a command's parameter `reading: ReadOptions` into one command-line option for each field."""
    signature = inspect.signature(command, eval_str=True)
    parameters = [parameter for name, parameter in signature.parameters.items() if name != "reading"]
    for name, (kind, flag, metavar, text) in _OPTIONS.items():
        annotation = Annotated[kind | None, option(text, metavar, flag)]  # type: ignore[valid-type]
        keyword = inspect.Parameter.KEYWORD_ONLY
        parameters.append(inspect.Parameter(name, keyword, default=None, annotation=annotation))

    @wraps(command)
    def run(**arguments: Any) -> None:
        given = {name: value for name in _OPTIONS if (value := arguments.pop(name)) is not None}
        command(reading=ReadOptions(**given), **arguments)

    run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def read_aloud(paths: Path | Sequence[Path], options: ReadOptions, unused: Sequence[str] = ()) -> Source:
    """Read files into one table, and say in a line each how they were read."""
    with progress("Reading"):
        source = read_source(paths, options, unused=unused)
    for file in source.files:
        notice(file.how)
    return source


def read_for_model(
    path: Path, model: "Model", options: ReadOptions, target: Column | None = None, shows_progress: bool = True
) -> Iterator[TypedBatch]:
    """A file's rows as a model expects them; after the last, say how it was read and what was new in it."""
    reader = SchemaReader(path, model.schema, options, model.conventions, target)
    rows = 0
    with progress(f"Reading {path.name}", is_shown=shows_progress and sys.stderr.isatty()) as update:
        for batch in reader:
            if not rows:
                check_columns_named(options.missing_texts, batch.cells.frame, str(path))
            yield batch
            rows += batch.frame.height
            update(done=rows, label=f"{rows:,} rows")
    for line in reader.notices:
        notice(line)
