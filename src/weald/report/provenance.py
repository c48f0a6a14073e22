"""What it takes to get the same result again."""

import hashlib
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from importlib.metadata import version
from pathlib import Path
from typing import Any

from weald import __version__
from weald.data.tables import ReadOptions, SourceFile
from weald.demo import DEMO
from weald.evaluation.baseline.options import Options, flag

_LIBRARIES = ("numpy", "polars", "scikit-learn")
_REPEATED = ("drop", "keep", "categorical", "missing")


@dataclass(frozen=True)
class Provenance:
    command: str
    versions: dict[str, str]
    hashes: dict[str, str | None]  # None for a pipe, which cannot be read twice
    skipped: str | Sequence[int]  # lines of the files, as they were asked for


def record(files: Sequence[SourceFile], n_test: int, options: Options, reading: ReadOptions) -> Provenance:
    """Record the command, the versions and the files' hashes.

    The last `n_test` files are test files. With no files, the table was a frame and `n_test` is 0 or 1.
    """
    settings = dict([*_changed(options), *_changed(reading)])
    names = [DEMO.name if file.path == DEMO else str(file.path) for file in files]
    if files:
        cut = len(files) - n_test
        words = ["--demo"] if [file.path for file in files[:cut]] == [DEMO] else names[:cut]
        words += [word for name in names[cut:] for word in ("--test", name)]
        words += [word for name, value in settings.items() for word in _words(name, value)]
        command = shlex.join(["weald", "baseline", *words])
    else:
        arguments = ["data", "test=test"] if n_test else ["data"]
        arguments += [f"{name}={value!r}" for name, value in settings.items()]
        command = f"weald.baseline({', '.join(arguments)})"
    hashes = {name: _sha256(file.path) for name, file in zip(names, files, strict=True)}
    versions = {"weald": __version__} | {name: version(name) for name in _LIBRARIES}
    return Provenance(command, versions, hashes, reading.skip_lines)


def _changed(options: Options | ReadOptions) -> Iterator[tuple[str, Any]]:
    for field in fields(options):
        if (value := getattr(options, field.name)) != field.default and value != [] and field.name != "n_jobs":
            yield field.name, value


def _words(name: str, value: Any) -> list[str]:
    if isinstance(value, bool) and name != "positive":
        return [flag(name if value else f"no_{name}")]
    items = list(map(str, value)) if isinstance(value, list | tuple) else [str(value)]
    if name not in _REPEATED:
        items = [",".join(items)]
    return [word for item in items for word in (flag(name), item)]


def _sha256(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
