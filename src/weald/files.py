"""Handling files safely: unpacked within a limit, written whole or not at all, and never over an input."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from weald.errors import InputError

PathLike = str | os.PathLike[str]

UNPACKED_FLOOR = 256_000_000  # bytes that any packed file may grow to
UNPACKED_RATIO = 250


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


def refuse_overwrite(output: PathLike, inputs: Iterable[PathLike]) -> None:
    """Refuse an output that is one of the inputs, by whatever name or link."""
    for given in inputs:
        if os.path.isfile(output) and os.path.exists(given) and os.path.samefile(output, given):
            raise InputError(f"writing {output} would overwrite the input {given}; choose another name")


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` when the block ends, and vanishes if the block fails."""
    check_output(path)
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device cannot be replaced
        with open(path, "wb") as stream:
            yield stream
        return
    final = Path(os.path.realpath(path))
    draft = final.with_name(f".weald-{secrets.token_hex(8)}.tmp")
    try:
        with open(draft, "xb") as stream:
            if final.exists():
                shutil.copymode(final, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(draft, final)
    except OSError as error:
        if error.filename == str(draft):
            error.filename = os.fspath(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: PathLike, content: str | bytes) -> None:
    """Write bytes, or text as UTF-8."""
    with atomic_write(path) as stream:
        stream.write(content.encode() if isinstance(content, str) else content)
