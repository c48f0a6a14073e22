"""Machine code kept on disk between runs. Whatever goes wrong here costs a compilation and nothing else.

A file is named after all that its code depends on, and starts with a checksum of that name and of its contents.
There is no index, so processes that compile at once have nothing to agree on.
"""

import hashlib
import pickle
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import caching, compiler, serialize
from numba.misc.appdirs import user_cache_dir

from weald import kernels
from weald.files import write_atomically

_KERNELS = Path(kernels.__file__).parent
_STALE_AFTER = 7 * 24 * 3600  # seconds; not at once, since another installation may share the folder
_CHECKSUM_BYTES = 32


def _digest(*parts: bytes) -> bytes:
    return hashlib.sha256(b"\0".join(parts)).digest()


# All sources count, since an entry holds the code of its callees.
_SOURCES = sorted(_KERNELS.rglob("[!.]*.py"))
_TOOLS = f"{numba.__version__} {llvmlite.__version__} {sys.version}"
_BUILD = _digest(_TOOLS.encode(), *(source.read_bytes() for source in _SOURCES)).hex()[:12]


class DiskCache(caching.NullCache):  # type: ignore[misc]
    """Takes the place of Numba's cache for one entry. `mode` names the way in which it is compiled."""

    def __init__(self, function: Callable[..., Any], mode: str) -> None:
        self._function = function
        self._mode = mode

    def load_overload(self, signature: Any, target: Any) -> Any:
        for folder in _folders():
            with suppress(Exception):
                name = self._file_name(signature, target)
                stored = (folder / name).read_bytes()
                checksum = stored[:_CHECKSUM_BYTES]
                contents = stored[_CHECKSUM_BYTES:]
                if checksum == _digest(name.encode(), contents):
                    return compiler.CompileResult._rebuild(target, *pickle.loads(contents))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        for folder in _folders():
            with suppress(Exception):
                if compiled.library.has_dynamic_globals:  # addresses that hold in this process only
                    return
                name = self._file_name(signature, compiled.target_context)
                contents = serialize.dumps(compiled._reduce())
                folder.mkdir(parents=True, exist_ok=True)
                _remove_stale_files(folder)
                write_atomically(folder / name, _digest(name.encode(), contents) + contents)
                return

    def _file_name(self, signature: Any, target: Any) -> str:
        processor = target.codegen().magic_tuple()
        key = _digest(f"{self._function.__module__} {signature} {processor}".encode()).hex()[:16]
        return f"{_BUILD}-{self._mode}-{self._function.__name__}-{key}.kernel"


def _folders() -> list[Path]:
    """Code is read from any of these, and written to the first that takes it."""
    if not _SOURCES:  # imported from an archive: nothing would tell one release's code from another's
        return []
    chosen = numba.config.CACHE_DIR  # type: ignore[attr-defined, unused-ignore]
    places = [chosen] if chosen else [_KERNELS / "__pycache__", user_cache_dir("numba", appauthor=False)]
    return [Path(place, "weald-kernels") for place in places]


def _remove_stale_files(folder: Path) -> None:
    """Those of other builds, and the drafts of processes that were killed."""
    for path in [*folder.glob("*.kernel"), *folder.glob("*.tmp")]:
        with suppress(OSError):
            if not path.name.startswith(_BUILD) and path.stat().st_mtime < time.time() - _STALE_AFTER:
                path.unlink()
