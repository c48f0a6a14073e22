"""Folders of Parquet files as slices of rows, which any worker can read for itself."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import polars as pl

from weald.data.tables.cells import Cells
from weald.data.tables.formats.columnar import PARQUET_MAGIC, UNNAMED_INDEX, reading_columnar, scan_parquet
from weald.data.tables.limits import check_width
from weald.data.tables.names import distinct_names
from weald.errors import InputError
from weald.wording import listing

_CELLS_A_SLICE = 4_000_000
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Slice:
    path: Path
    start: int
    n_rows: int
    keys: dict[str, str | None]  # the columns that the file's folders stand for, as in year=2024/
    names: list[str]  # all columns, in the first file's order

    def read(self) -> Cells:
        with _reading(self.path):
            frame = scan_parquet(self.path).slice(self.start, self.n_rows).collect()
        frame.columns = distinct_names(frame.columns)
        keys = {name: pl.lit(value, pl.String) for name, value in self.keys.items() if name not in frame.columns}
        return Cells(frame.with_columns(**keys).select(self.names), np.arange(frame.height) + self.start + 1)

    def where(self, row: int) -> str:
        return f"{self.path}, line {self.start + row + 1}"


def list_slices(paths: Sequence[Path]) -> list[Slice]:
    """Cut the files into slices of rows. Only their footers are read."""
    slices: list[Slice] = []
    for file, keys in (found for path in paths for found in _find_files(path)):
        with _reading(file):
            written = scan_parquet(file).collect_schema().names()
            height = scan_parquet(file).select(pl.len()).collect().item()
        check_width(len(written), file)
        names = [name for name in dict.fromkeys([*distinct_names(written), *keys]) if not UNNAMED_INDEX.fullmatch(name)]
        if slices and height and (odd := set(names) ^ set(slices[0].names)):
            raise InputError(
                f"only one of {slices[0].path} and {file} has {listing(sorted(odd))}; give all the same columns"
            )
        step = _CELLS_A_SLICE // max(1, len(names))
        if slices:
            names = slices[0].names
        slices += [Slice(file, start, min(step, height - start), keys, names) for start in range(0, height, step)]
    if not slices:
        raise InputError(f"{paths[0]}: no rows of data")
    return slices


def _find_files(path: Path) -> Iterator[tuple[Path, dict[str, str | None]]]:
    """List the Parquet files at a path, each with its keys."""
    if not path.is_dir():
        yield path.resolve(strict=True), {}
        return
    found = [file.relative_to(path) for file in path.rglob("*") if file.is_file()]
    files = [file for file in found if not any(map(_is_writers_own, file.parts))]
    if strays := [file for file in files if not is_parquet(path / file)]:
        # A file of data that is passed over would be rows lost without a word.
        raise InputError(f"{path / min(strays)} is not Parquet; a folder must hold Parquet files only")
    if not files:
        raise InputError(f"{path} holds no Parquet files")
    for file in sorted(files, key=_counting_order):
        pairs = (map(unquote, folder.split("=", 1)) for folder in file.parts[:-1] if "=" in folder)
        yield path.resolve() / file, {name: None if value == _HIVE_NULL else value for name, value in pairs}


def _is_writers_own(name: str) -> bool:
    """Whether a file or folder holds no data, like Spark's _SUCCESS."""
    return name[0] in "._" and "=" not in name


def is_parquet(path: Path) -> bool:
    if not path.is_file():
        return False
    with open(path, "rb") as stream:
        return stream.read(len(PARQUET_MAGIC)) == PARQUET_MAGIC


def _counting_order(file: Path) -> list[str | int]:
    """A key for sorting, under which part.10 follows part.9."""
    return [int(part) if place % 2 else part for place, part in enumerate(re.split("([0-9]+)", file.as_posix()))]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        with reading_columnar(path):
            yield
    except FileNotFoundError:
        raise InputError(f"a worker cannot find {path}; all workers must see the files at the same paths") from None
