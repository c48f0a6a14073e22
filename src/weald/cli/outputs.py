"""Keeping models, exports and predictions from taking the place of a user's table."""

from pathlib import Path

from weald.data.tables import ReadOptions
from weald.data.tables.formats.detect import open_table
from weald.errors import InputError

TABLE_SUFFIXES = (
    ".csv",
    ".tsv",
    ".tab",
    ".data",
    ".xlsx",
    ".xlsm",
    ".xls",
    ".ods",
    ".parquet",
    ".arff",
    ".feather",
    ".jsonl",
    ".ndjson",
    ".zip",
)


def check_not_a_table(output: Path, what: str, suffix: str) -> None:
    """`what` is about to be written, and usually has this `suffix`."""
    advice = f"write {what} to a name that ends in {suffix}"
    if output.name.lower().removesuffix(".gz").endswith(TABLE_SUFFIXES):
        raise InputError(f"{output} is the name of a table; {advice}")
    if output.suffix.lower() != suffix and _table_columns(output):
        raise InputError(f"{output} holds a table, which would be lost; {advice}")


def check_only_predictions_are_replaced(output: Path) -> None:
    if (names := _table_columns(output)) and not {"prediction", "prediction_1"} & set(names):
        raise InputError(f"{output} holds a table that is not predictions, which would be lost; choose another name")


def _table_columns(path: Path) -> list[str]:
    """None, unless the file holds a table."""
    if not path.is_file():
        return []
    try:
        with open_table(path, ReadOptions(header_rows=1)) as table:  # a doubtful header is still a table
            first = next(iter(table)).frame
    except InputError:
        return []
    return first.columns if first.width > 1 and first.height > 1 else []
