"""weald explain: why a model gave one row its verdict."""

from typing import Annotated

import typer

from weald.cli.follow_up import Horizons
from weald.cli.reading import Jobs, ModelFile, TableFile, read_for_model, with_reading_options
from weald.cli.threshold import Threshold, load_at
from weald.data.tables import ReadOptions
from weald.errors import InputError
from weald.export.explain import explain
from weald.wording import printable


@with_reading_options
def run(
    reading: ReadOptions,
    model_file: ModelFile,
    file: TableFile,
    row: Annotated[int, typer.Option(metavar="N", help="Which row; the first below the header is 1.")],
    top: Annotated[int, typer.Option(metavar="N", min=1, help="How many columns to list for a forest.")] = 5,
    threshold: Threshold = None,
    horizons: Horizons = None,
    jobs: Jobs = None,
) -> None:
    """Print a row's path through a tree, the rule that fired, or the columns that moved a forest's score most.

    \b
    Examples:
      weald explain tree.weald new.csv --row 3
      weald explain forest.weald new.csv --row 3 --top 10
    """
    if row < 1:
        raise InputError(f"--row {row}: rows count from 1, which is the first below the header")
    model = load_at(model_file, threshold).with_horizons(horizons or ())
    n_before = 0
    for batch in read_for_model(file, model, reading):
        if (index := row - 1 - n_before) < batch.frame.height:
            story = explain(model, batch.with_new_labels(model.schema).slice(index, 1), top=top, n_jobs=jobs or -1)[0]
            print(printable(f"Row {row:,} (line {batch.cells.lines[index]:,} of {file.name})\n{story}"))
            return
        n_before += batch.frame.height
    raise InputError(f"--row {row}: {file} has only {n_before:,} rows")
