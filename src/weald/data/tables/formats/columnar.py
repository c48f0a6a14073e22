"""Parquet and Feather, whose columns come with their types."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from weald.data.tables.cells import Cells, OpenTable
from weald.data.tables.limits import check_width
from weald.data.tables.names import distinct_names
from weald.errors import InputError
from weald.files import check_unpacked

PARQUET_MAGIC = b"PAR1\x15"  # with the byte that opens its first record, since PAR1 can be a column's name
FEATHER_MAGIC = b"ARROW1\0"
_BATCH_CELLS = 8_000_000


class _AnyZone:
    """polars opens a file with a zone such as +05:30 only under a switch, which all threads share."""

    _SWITCH = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._readers = 0
        self._is_ours = False

    def __enter__(self) -> None:
        with self._lock:
            self._readers += 1
            if self._SWITCH not in os.environ:
                os.environ[self._SWITCH], self._is_ours = "1", True

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._readers -= 1
            if self._is_ours and not self._readers:
                del os.environ[self._SWITCH]
                self._is_ours = False


_ANY_ZONE = _AnyZone()


def open_columnar(path: Path, stream: IO[bytes], form: str) -> OpenTable:
    """`form` is "Parquet" or "Feather"."""
    batches = _batches(path, stream, form)
    return OpenTable(path, batches, [form], keeps_empty_rows=True, stores_fractions=True, has_own_nulls=True)


def _batches(path: Path, stream: IO[bytes], form: str) -> Iterator[Cells]:
    size = stream.seek(0, os.SEEK_END)
    stream.seek(0)
    with reading_columnar(path, form):
        table = offsets_as_utc(pl.scan_parquet(stream) if form == "Parquet" else pl.scan_ipc(stream))
        written = table.collect_schema().names()
        check_width(len(written), path)
        height = table.select(pl.len()).collect().item()
    check_unpacked(2 * height * len(written), size, path)  # the least that a CSV file would take
    names = distinct_names(written)
    step = _BATCH_CELLS // max(1, len(names))
    for start in range(0, height, step):
        with reading_columnar(path, form):
            frame = table.slice(start, step).collect()
        frame.columns = names
        yield Cells(frame, np.arange(frame.height) + start + 1)


def offsets_as_utc(table: pl.LazyFrame) -> pl.LazyFrame:
    """The same instants in UTC where the zone is an offset, with which polars cannot work."""
    zones = (getattr(dtype, "time_zone", None) or "" for dtype in table.collect_schema().dtypes())
    places = [place for place, zone in enumerate(zones) if zone.startswith(("+", "-"))]
    return table.with_columns(pl.nth(places).dt.convert_time_zone("UTC")) if places else table


@contextmanager
def reading_columnar(path: Path, form: str = "Parquet") -> Iterator[None]:
    """Turn what polars raises at a broken file into a message."""
    try:
        with _ANY_ZONE:
            yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{path}: the {form} file is cut short or damaged ({reason})") from None
