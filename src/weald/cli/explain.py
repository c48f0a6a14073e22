"""weald explain: why a model gave one row its verdict."""

from typing import Annotated

import polars as pl
import typer

from weald.cli.reading import Jobs, ModelFile, TableFile, read_for_model, with_reading_options
from weald.cli.terminal import printable
from weald.data.tables import ReadOptions
from weald.data.tables.by_schema import Batch
from weald.data.tables.names import find_columns
from weald.errors import InputError
from weald.export.explain import explain
from weald.export.program import has_number_labels
from weald.model.file import load
from weald.model.model import Model


@with_reading_options
def run(
    reading: ReadOptions,
    model_file: ModelFile,
    file: TableFile,
    row: Annotated[int, typer.Option(metavar="N", help="Which row; the first below the header is 1.")],
    top: Annotated[int, typer.Option(metavar="N", min=1, help="How many columns to list for a forest.")] = 5,
    jobs: Jobs = None,
) -> None:
    """Print a row's path through a tree, or the columns that moved a forest's score most.

    \b
    Examples:
      weald explain tree.weald new.csv --row 3
      weald explain forest.weald new.csv --row 3 --top 10
    """
    if row < 1:
        raise InputError(f"--row {row}: rows count from 1, which is the first below the header")
    model, n_before = load(model_file), 0
    for batch in read_for_model(file, model, reading):
        if (index := row - 1 - n_before) < batch.frame.height:
            story = explain(model, with_new_labels(model, batch).slice(index, 1), top=top, n_jobs=jobs or -1)[0]
            print(printable(f"Row {row:,} (line {batch.cells.lines[index]:,} of {file.name})\n{story}"))
            return
        n_before += batch.frame.height
    raise InputError(f"--row {row}: {file} has only {n_before:,} rows")


def with_new_labels(model: Model, batch: Batch) -> pl.DataFrame:
    """A batch's typed columns, with the labels that training never saw put back in place of their nulls."""
    columns = {column.name: column for column in model.schema.columns if column.kind == "category"}
    restored = []
    for name, source in find_columns(columns, batch.cells.frame.columns).items():
        written = batch.cells.frame[source].cast(pl.String)
        is_label = written.str.strip_chars() != ""
        if has_number_labels(columns[name]):
            is_label = written.cast(pl.Float64, strict=False).is_not_null()
        is_new = batch.frame[name].is_null() & is_label.fill_null(False)
        restored.append(written.zip_with(is_new, batch.frame[name].cast(pl.String)).alias(name))
    return batch.frame.with_columns(restored)
