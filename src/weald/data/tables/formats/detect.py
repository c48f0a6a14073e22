"""Opening a table by what its bytes are, whatever its name."""

import re
import shutil
import tempfile
import zipfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from io import SEEK_END
from itertools import islice
from pathlib import Path
from typing import IO

from weald.data.tables.cells import OpenTable
from weald.data.tables.formats.arff import is_arff, open_arff
from weald.data.tables.formats.columnar import FEATHER_MAGIC, PARQUET_MAGIC, open_columnar
from weald.data.tables.formats.delimited import open_delimited
from weald.data.tables.formats.foreign import refuse_foreign_text
from weald.data.tables.formats.json_lines import is_json_lines, open_json_lines
from weald.data.tables.formats.quoting import has_quoted_rows, unquote_rows
from weald.data.tables.formats.table_start import HEAD_LINES
from weald.data.tables.formats.text import TextFile
from weald.data.tables.formats.workbook import ZIP_FAULTS, is_workbook, open_workbook
from weald.data.tables.options import ReadOptions
from weald.errors import InputError
from weald.files import check_unpacked, naming_errors
from weald.wording import listing

_ZIP = b"PK\x03\x04"
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_BESIDE_A_TABLE = re.compile(
    r"(^|/)(\.[^./]|__MACOSX/|~\$)"  # hidden files, and Excel's locks
    r"|(^|/)((readme|licen[cs]e)(\.txt)?|thumbs\.db|desktop\.ini)$"
    r"|(/|\.md|\.pdf|\.names)$",
    re.IGNORECASE,
)
_TELLING_LINES = 20


@contextmanager
def open_table(
    path: Path, options: ReadOptions, known: Collection[str] = (), *, verbatim: bool = False
) -> Iterator[OpenTable]:
    """Open a table of any format.

    `known` holds names to expect in a header. With `verbatim`, every cell of a text file stays text.
    """
    with ExitStack() as stack:
        stream: IO[bytes] = stack.enter_context(open(path, "rb"))
        if not stream.seekable():  # a pipe
            stream = _copied(stream, stack)
        notes: list[str] = []
        if _start(stream).startswith(_ZIP):
            stream, notes = _unzipped(path, stream, stack)
        table = _open(path, stream, options, known, verbatim)
        table.notes[:0] = notes
        yield table


def _open(path: Path, stream: IO[bytes], options: ReadOptions, known: Collection[str], verbatim: bool) -> OpenTable:
    start = _start(stream)
    if start.startswith((PARQUET_MAGIC, FEATHER_MAGIC)):
        return open_columnar(path, stream, "Parquet" if start.startswith(PARQUET_MAGIC) else "Feather", known)
    if start.startswith((_ZIP, _OLD_EXCEL)):
        return open_workbook(path, stream, options, known)
    file = TextFile(path, stream, options)
    table = _open_text(file, options, known, verbatim)
    table.code_page = file.code_page
    return table


def _open_text(file: TextFile, options: ReadOptions, known: Collection[str], verbatim: bool) -> OpenTable:
    if is_arff(file):
        return open_arff(file, options)
    with file.lines() as lines:
        kept = (line.strip() for line in islice(lines, HEAD_LINES) if not options.skips(lines.count))
        first = list(islice(filter(None, kept), _TELLING_LINES))
    if not options.separator:
        if first and is_json_lines(first[0]):
            return open_json_lines(file, options, known)
        refuse_foreign_text(first, file.path)
    if not options.quote and has_quoted_rows(first):
        file.rewrite = unquote_rows
        file.notes.append("quotes around whole rows removed, unless you pass --quote")
    return open_delimited(file, options, known, verbatim)


def _start(stream: IO[bytes]) -> bytes:
    stream.seek(0)
    start = stream.read(8)
    stream.seek(0)
    return start


def _copied(source: IO[bytes], stack: ExitStack) -> IO[bytes]:
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    with naming_errors(tempfile.gettempdir()):
        shutil.copyfileobj(source, copy)
        copy.flush()
    return copy


def _unzipped(path: Path, stream: IO[bytes], stack: ExitStack) -> tuple[IO[bytes], list[str]]:
    """The one table in an archive, and a note of its name. A workbook, which is an archive too, stays whole."""
    try:
        with zipfile.ZipFile(stream) as archive:
            if is_workbook(archive):
                return stream, []
            parts = [part for part in archive.infolist() if not _BESIDE_A_TABLE.search(part.filename)]
            if len(parts) != 1:
                names = listing(archive.namelist(), most=5)
                raise InputError(f"{path} is a zip archive of {names}, not of one table; unpack the table first")
            check_unpacked(parts[0].file_size, stream.seek(0, SEEK_END), path)
            with archive.open(parts[0]) as packed:
                return _copied(packed, stack), [f"{listing([parts[0].filename])} in a zip archive"]
    except ZIP_FAULTS as error:
        raise InputError(f"{path}: not a workbook or a zip archive, or a damaged or locked one ({error})") from None
