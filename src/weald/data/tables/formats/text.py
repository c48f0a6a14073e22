"""A file's bytes as numbered lines of text, whatever its encoding, line ending and compression."""

import gzip
import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Self

from weald.data.tables.formats.encodings import code_page, is_unicode, unicode_encoding
from weald.data.tables.formats.foreign import refuse_foreign_bytes
from weald.data.tables.limits import LONGEST_LINE
from weald.data.tables.options import ReadOptions
from weald.errors import InputError
from weald.files import check_unpacked

_GZIP = b"\x1f\x8b"
_CHUNK = 1 << 16
_ENCODING_NAMES = {"ascii": "UTF-8", "utf-8": "UTF-8", "utf-8-sig": "UTF-8", "utf-16": "UTF-16"}


class TextFile:
    """A text file that can be read from its start as often as needed."""

    def __init__(self, path: Path, stream: IO[bytes], options: ReadOptions) -> None:
        self.path = path
        self._stream = stream
        self.size = stream.seek(0, io.SEEK_END)
        stream.seek(0)
        self._packed = stream.read(2) == _GZIP
        sample = self._survey()
        found = options.encoding or unicode_encoding(sample, path) or options.usual_encoding
        found = found or code_page(self._chunks(), path)
        self.code_page = None if is_unicode(found) else found
        self.rewrite: Callable[[str], str] = str  # applied to whole lines
        self.encoding = "utf-8-sig" if found.lower() in ("utf-8", "utf8") else found
        self._name = _ENCODING_NAMES.get(found, found)
        self.notes = ["gzip", self._name] if self._packed else [self._name]

    def _bytes(self) -> IO[bytes]:
        self._stream.seek(0)
        return gzip.GzipFile(fileobj=self._stream, mode="rb") if self._packed else self._stream  # type: ignore[return-value]

    def _chunks(self) -> Iterator[bytes]:
        stream = self._bytes()
        while chunk := stream.read(_CHUNK):
            yield chunk

    def _survey(self) -> bytes:
        """Check the unpacked size, and return the first stretch that says anything about the encoding."""
        stream = self._bytes()
        try:
            sample = stream.read(_CHUNK)
            refuse_foreign_bytes(sample, self.path)
            while (self._packed or sample.isascii()) and (chunk := stream.read(_CHUNK)):
                check_unpacked(stream.tell(), self.size, self.path)
                if sample.isascii() and not chunk.isascii():
                    sample = chunk + stream.read(_CHUNK)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{self.path}: the gzip file is cut short or damaged ({error})") from None
        return sample

    @contextmanager
    def lines(self, first: int = 1) -> Iterator["Lines"]:
        try:
            text = io.TextIOWrapper(self._bytes(), self.encoding)
        except LookupError:
            raise InputError(f"--encoding {self.encoding}: no such text encoding") from None
        try:
            lines = Lines(text, self.path, self.rewrite)
            while lines.count + 1 < first and next(lines, None):
                pass
            yield lines
        except UnicodeError as error:
            near = b""
            if isinstance(error, UnicodeDecodeError):
                near = error.object[max(0, error.start - 30) : error.end + 10]
            raise InputError(
                f"{self.path}: not all of it is {self._name} text (near {near!r}); pass its --encoding"
            ) from None
        finally:
            if not text.closed:
                text.detach()


class Lines:
    """Lines, one or a block at a time. `count` is how many have been taken."""

    def __init__(self, text: IO[str], path: Path, rewrite: Callable[[str], str]) -> None:
        self._text = text
        self._rewrite = rewrite
        self._path = path
        self._returned: list[str] = []
        self.count = 0

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        line = self._returned.pop() + "\n" if self._returned else self._rewrite(self._text.readline(LONGEST_LINE))
        if not line:
            raise StopIteration
        self.count += 1
        if len(line) >= LONGEST_LINE:
            raise self._too_long(self.count)
        return line

    def block(self, size: int) -> bytes:
        """About `size` characters as UTF-8, in whole lines. Add them to `count`, or put them back."""
        step = min(size, _CHUNK)  # small pieces stay in the cache
        pieces = [self._text.read(step).encode() for _ in range(size // step)]
        rest = self._text.readline(LONGEST_LINE)
        block = b"".join([*pieces, rest.encode()])
        if len(rest) >= LONGEST_LINE:
            raise self._too_long(self.count + block.count(b"\n", 0, -1) + 1)
        if self._rewrite is not str:
            block = self._rewrite(block.decode()).encode()
        return block if not block or block.endswith(b"\n") else block + b"\n"

    def put_back(self, block: bytes) -> int:
        """Have a block come again line by line. Returns the number of its last line."""
        self._returned = block.decode().split("\n")[-2::-1]
        return self.count + len(self._returned)

    def _too_long(self, line: int) -> InputError:
        return InputError(f"{self._path}, line {line}: longer than the limit of {LONGEST_LINE:,} characters")
