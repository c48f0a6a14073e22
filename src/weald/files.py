"""Handling files safely: unpacked within a limit, written whole or not at all, and never over an input."""

import errno
import os
import re
import secrets
import shutil
import signal
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import current_thread, main_thread
from typing import BinaryIO

from weald.errors import InputError

PathLike = str | os.PathLike[str]

UNPACKED_FLOOR = 256_000_000  # bytes that any packed file may grow to
UNPACKED_RATIO = 250  # or so many times its size; a zip bomb reaches 1,000
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_DRAFT_NAME = re.compile(r"\.weald-[0-9a-f]{16}\.tmp$")
_STOP_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]


def check_unpacked(unpacked: int, packed: int, where: PathLike) -> None:
    if unpacked > max(UNPACKED_FLOOR, UNPACKED_RATIO * packed):
        raise InputError(
            f"{where}: unpacks past the limit, which is {UNPACKED_FLOOR // 10**6} MB or {UNPACKED_RATIO} "
            "times the file's size, whichever is more; if it is genuine, save it without compression"
        )


def check_output(output: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse, before the work starts, an output that has nowhere to go or that is one of the inputs."""
    path = Path(output)
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file to write")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    refuse_overwrite(path, inputs)
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"{path} is read-only; choose another name")


def refuse_overwrite(output: PathLike, inputs: Iterable[PathLike]) -> None:
    """Refuse an output that is one of the inputs, by whatever name or link."""
    for given in inputs:
        if os.path.isfile(output) and os.path.exists(given) and os.path.samefile(output, given):
            raise InputError(f"writing {output} would overwrite the input {given}; choose another name")


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Open a binary file that takes the place of `path` when the block ends, and vanishes if the block fails."""
    check_output(path)
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device cannot be replaced
        with naming_errors(path), open(path, "wb") as stream:
            yield stream
        return
    draft = _Draft(path)
    with _tidying(draft.discard), naming_errors(path):
        with draft.open() as stream:
            yield stream
        os.replace(draft.new, draft.final)


def write_atomically(path: PathLike, content: str | bytes) -> None:
    """Write bytes, or text as UTF-8."""
    with atomic_write(path) as stream:
        stream.write(content.encode() if isinstance(content, str) else content)


def write_together(contents: Mapping[Path, bytes]) -> None:
    """Write all of the files or, if one cannot be written or replaced, leave all as they were."""
    drafts = [_Draft(path) for path in contents]
    begun: list[_Draft] = []

    def tidy() -> None:
        if any(draft.new.exists() for draft in drafts):
            for draft in begun:
                draft.undo()
        begun.clear()
        for draft in drafts:
            draft.discard()

    with _tidying(tidy):
        for draft, (path, content) in zip(drafts, contents.items(), strict=True):
            with naming_errors(path), draft.open() as stream:
                stream.write(content)
        for draft, path in zip(drafts, contents, strict=True):
            begun.append(draft)
            with naming_errors(path):
                if draft.final.exists():
                    os.replace(draft.final, draft.old)  # on Windows, fails if another program has it open
                os.replace(draft.new, draft.final)


@contextmanager
def naming_errors(path: PathLike) -> Iterator[None]:
    """Put `path` in an error that names a draft or, as a full disk's does, no file."""
    try:
        yield
    except OSError as error:
        if _DRAFT_NAME.search(str(error.filename)) or (not error.filename and error.errno in _NO_ROOM):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise


class _Draft:
    """Hidden names beside a file: one for its new contents, and one for the old while they may be needed."""

    def __init__(self, path: PathLike) -> None:
        self.final = Path(os.path.realpath(path))
        self.new = self._hidden_name()
        self.old = self._hidden_name()

    def _hidden_name(self) -> Path:
        return self.final.with_name(f".weald-{secrets.token_hex(8)}.tmp")

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        with open(self.new, "xb") as stream:
            if self.final.exists():
                shutil.copymode(self.final, self.new)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())

    def undo(self) -> None:
        """Take back as much of a replacement as was done. Doing so twice does no harm."""
        if not self.new.exists():
            os.replace(self.final, self.new)
        if self.old.exists():
            os.replace(self.old, self.final)

    def discard(self) -> None:
        for path in self.old, self.new:
            with suppress(OSError):
                path.unlink()


@contextmanager
def _tidying(tidy: Callable[[], None]) -> Iterator[None]:
    """Call `tidy` when the block ends, even if by a signal that would end the process on the spot."""

    def stop(number: int, _: object) -> None:
        tidy()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
        raise SystemExit(128 + number)  # a container's first process outlives the signal

    may_handle = current_thread() is main_thread()
    handled = [number for number in _STOP_SIGNALS if may_handle and signal.getsignal(number) == signal.SIG_DFL]
    for number in handled:
        signal.signal(number, stop)
    try:
        yield
    finally:
        try:
            tidy()
        finally:
            for number in handled:
                signal.signal(number, signal.SIG_DFL)
