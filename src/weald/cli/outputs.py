"""Keeping models and exports from taking the place of a table."""

from pathlib import Path

from weald.data.tables import ReadOptions
from weald.data.tables.formats import open_table
from weald.errors import InputError

_TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".data", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".arff")


def check_not_a_table(output: Path, what: str, suffix: str) -> None:
    """`what` is about to be written, and usually has this `suffix`."""
    advice = f"write {what} to a name that ends in {suffix}"
    if output.name.lower().removesuffix(".gz").endswith(_TABLE_SUFFIXES):
        raise InputError(f"{output} is the name of a table; {advice}")
    if output.suffix.lower() != suffix and _holds_a_table(output):
        raise InputError(f"{output} holds a table, which would be lost; {advice}")


def _holds_a_table(path: Path) -> bool:
    if not path.is_file():
        return False
    try:
        with open_table(path, ReadOptions()) as table:
            first = next(iter(table)).frame
    except InputError:
        return False
    return first.width > 1 and first.height > 1
