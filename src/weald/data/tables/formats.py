"""Opening a table by what its bytes are, whatever its name."""

import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from io import SEEK_END
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from weald.data.tables.arff import is_arff, open_arff
from weald.data.tables.cells import Cells, OpenTable
from weald.data.tables.delimited import open_delimited
from weald.data.tables.limits import check_width
from weald.data.tables.names import distinct_names
from weald.data.tables.options import ReadOptions
from weald.data.tables.text import TextFile
from weald.errors import InputError
from weald.files import check_unpacked

PARQUET_MAGIC = b"PAR1\x15"  # with the byte that opens its first record, since PAR1 can be a column's name
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARQUET_BATCH_CELLS = 8_000_000


@contextmanager
def open_table(
    path: Path, options: ReadOptions, known: Collection[str] = (), *, verbatim: bool = False
) -> Iterator[OpenTable]:
    """`known` holds names to expect in a header. With `verbatim`, every cell of a text file stays text."""
    with ExitStack() as stack:
        stream: IO[bytes] = stack.enter_context(open(path, "rb"))
        if not stream.seekable():  # a pipe
            pipe, stream = stream, stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(pipe, stream)
            stream.seek(0)
        magic = stream.read(5)
        stream.seek(0)
        if magic.startswith(PARQUET_MAGIC):
            yield OpenTable(
                path, _parquet_batches(path, stream), ["Parquet"], keeps_empty_rows=True, stores_fractions=True
            )
        elif magic.startswith(_WORKBOOKS):
            from weald.data.tables.workbook import open_workbook

            yield open_workbook(path, stream, options, known)
        else:
            file = TextFile(path, stream, options.encoding)
            yield (open_arff(file, options) if is_arff(file) else open_delimited(file, options, known, verbatim))


def _parquet_batches(path: Path, stream: IO[bytes]) -> Iterator[Cells]:
    size = stream.seek(0, SEEK_END)
    stream.seek(0)
    with reading_parquet(path):
        table = pl.scan_parquet(stream)
        written = table.collect_schema().names()
        check_width(len(written), path)
        height = table.select(pl.len()).collect().item()
        check_unpacked(2 * height * len(written), size, path)  # the least that a CSV file would take
        names = distinct_names(written)
        step = _PARQUET_BATCH_CELLS // max(1, len(names))
        for start in range(0, height, step):
            frame = table.slice(start, step).collect()
            frame.columns = names
            yield Cells(frame, np.arange(frame.height) + start + 1)


@contextmanager
def reading_parquet(path: Path) -> Iterator[None]:
    """Turn what polars raises at a broken file into a message."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{path}: the Parquet file is cut short or damaged ({reason})") from None
