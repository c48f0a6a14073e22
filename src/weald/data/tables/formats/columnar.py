"""Parquet and Feather, whose columns come with their types."""

import os
import re
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from weald.data.tables.cells import Cells, OpenTable
from weald.data.tables.formats.periods import periods_as_dates
from weald.data.tables.limits import check_width
from weald.data.tables.names import distinct_names
from weald.data.zones import known_as
from weald.errors import InputError
from weald.files import check_unpacked

PARQUET_MAGIC = b"PAR1\x15"  # with the byte that opens its first record, since PAR1 can be a column's name
FEATHER_MAGIC = b"ARROW1\0"
UNNAMED_INDEX = re.compile(r"__(null_dask_index|index_level_\d+)__")  # a named one is a column like any other
_BATCH_CELLS = 8_000_000
_LEAST_CELL_BYTES = 2  # in a CSV file


class _AnyZone:
    """Lets polars open a file with a zone such as +05:30, which takes a switch that all threads share."""

    _SWITCH = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._readers = 0
        self._is_ours = False

    def __enter__(self) -> None:
        with self._lock:
            self._readers += 1
            if self._SWITCH not in os.environ:
                os.environ[self._SWITCH] = "1"
                self._is_ours = True

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._readers -= 1
            if self._is_ours and not self._readers:
                del os.environ[self._SWITCH]
                self._is_ours = False


_ANY_ZONE = _AnyZone()


def open_columnar(path: Path, stream: IO[bytes], form: str, known: Collection[str]) -> OpenTable:
    """Open a "Parquet" or "Feather" file. Where a model names the `known` columns, an index stays to mark the rows."""
    notes = [form]
    batches = _batches(path, stream, form, notes, keeps_index=bool(known))
    return OpenTable(path, batches, notes, keeps_empty_rows=True, stores_fractions=True, has_own_nulls=True)


def scan_parquet(source: Path | IO[bytes]) -> pl.LazyFrame:
    """One Parquet file, in types that the rest of weald knows."""
    table = pl.scan_parquet(source, glob=False, hive_partitioning=False)
    return _in_plain_types(table, pl.read_parquet_metadata(source).get("pandas"))


def _batches(path: Path, stream: IO[bytes], form: str, notes: list[str], keeps_index: bool) -> Iterator[Cells]:
    size = stream.seek(0, os.SEEK_END)
    stream.seek(0)
    with reading_columnar(path, form):
        table = scan_parquet(stream) if form == "Parquet" else _read_feather(path, stream, size)
        written = table.collect_schema().names()
        check_width(len(written), path)
        height = table.select(pl.len()).collect().item()
    check_unpacked(_LEAST_CELL_BYTES * height * len(written), size, path)
    names = distinct_names(written)
    index = [] if keeps_index else [name for name in names if UNNAMED_INDEX.fullmatch(name)]
    if index:
        notes.append("pandas' unnamed index left out")
    step = _BATCH_CELLS // max(1, len(names))
    for start in range(0, height, step):
        with reading_columnar(path, form):
            frame = table.slice(start, step).collect()
        frame.columns = names
        yield Cells(frame.drop(index), np.arange(frame.height) + start + 1)


def _read_feather(path: Path, stream: IO[bytes], size: int) -> pl.LazyFrame:
    """Read with Arrow's own reader, since polars refuses the way in which pandas writes a missing category."""
    import pyarrow

    batches = []
    height = 0
    try:
        reader = pyarrow.ipc.open_file(stream)
        check_width(len(reader.schema), path)
        for index in range(reader.num_record_batches):
            batch = reader.get_batch(index)
            height += batch.num_rows
            check_unpacked(_LEAST_CELL_BYTES * height * batch.num_columns, size, path)
            batch.validate(full=True)
            batches.append(batch)
        table = pyarrow.Table.from_batches(batches, reader.schema)
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        raise _damaged(path, "Feather", error) from None
    frame = pl.DataFrame(table.rename_columns(distinct_names(table.column_names)))
    return _in_plain_types(frame.lazy(), (reader.schema.metadata or {}).get(b"pandas"))


def _in_plain_types(table: pl.LazyFrame, pandas_metadata: str | bytes | None) -> pl.LazyFrame:
    """Extension types as what they store, and pandas' periods as their starts."""
    dtypes = table.collect_schema().dtypes()
    extended = [place for place, dtype in enumerate(dtypes) if hasattr(dtype, "ext_storage")]
    table = table.with_columns(pl.nth(place).ext.storage() for place in extended)
    return _offsets_as_zones(periods_as_dates(table, pandas_metadata))


def _offsets_as_zones(table: pl.LazyFrame) -> pl.LazyFrame:
    """Where a column's zone is an offset, with which polars cannot work, the same in a zone that has that offset."""
    zones = (getattr(dtype, "time_zone", None) or "" for dtype in table.collect_schema().dtypes())
    offsets = {place: zone for place, zone in enumerate(zones) if zone.startswith(("+", "-"))}
    return table.with_columns(pl.nth(place).dt.convert_time_zone(known_as(zone)) for place, zone in offsets.items())


@contextmanager
def reading_columnar(path: Path, form: str = "Parquet") -> Iterator[None]:
    """Turn what polars raises at a broken file into a message."""
    try:
        with _ANY_ZONE:
            yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise _damaged(path, form, error) from None


def _damaged(path: Path, form: str, error: BaseException) -> InputError:
    reason = str(error).partition("\n")[0]
    return InputError(f"{path}: the {form} file is cut short or damaged ({reason})")
