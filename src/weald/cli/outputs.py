"""What a command may replace: its own earlier output, or with --force any file but an input."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, BinaryIO

import typer

from weald.errors import InputError
from weald.files import atomic_write
from weald.model.file import ModelFileError, load
from weald.receipts import has_receipt, keep_receipt

Force = Annotated[bool, typer.Option("--force", help="Replace a file that weald did not write, or that was edited.")]

TABLE_SUFFIXES = (
    *(".csv", ".tsv", ".tab", ".data", ".arff", ".jsonl", ".ndjson"),
    *(".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".feather", ".zip"),
)


def check_not_a_table(output: Path, what: str, suffix: str) -> None:
    """Refuse to write `what`, whose file usually has this `suffix`, under a name that looks like a table's."""
    if output.name.lower().removesuffix(".gz").endswith(TABLE_SUFFIXES):
        raise InputError(f"{output} is the name of a table; write {what} to a name that ends in {suffix}")


def check_model_may_replace(output: Path, force: bool) -> None:
    """Refuse to replace anything but a model. It needs no receipt, since it holds its own checksum."""
    if force or not _holds_something(output):
        return
    try:
        load(output)
    except ModelFileError:
        raise _refusal(output, "it is not a model that this weald can open") from None


def check_may_replace(output: Path, kind: str, force: bool) -> None:
    """Refuse to replace anything but what `own_output` wrote as this `kind`, such as "predictions"."""
    if not force and _holds_something(output) and not has_receipt(output, kind):
        raise _refusal(output, f"weald has no record of writing it as {kind}, or it has changed since")


@contextmanager
def own_output(output: Path, kind: str) -> Iterator[BinaryIO]:
    """Write a file whole or not at all, so that a later run may replace it."""
    with atomic_write(output) as stream:
        yield stream
    keep_receipt(output, kind)


def _holds_something(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _refusal(output: Path, reason: str) -> InputError:
    return InputError(f"{output} already exists, and {reason}; choose another name, or pass --force to replace it")
