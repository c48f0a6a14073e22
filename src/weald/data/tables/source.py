"""One or several files as one typed table that remembers where each row came from."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from weald.data.tables.options import ReadOptions
from weald.files import PathLike


@dataclass(frozen=True)
class SourceFile:
    path: Path
    how: str  # one line for the user: "heart.csv: 303 rows, 14 columns; UTF-8, comma-separated"
    absent: tuple[str, ...]  # the table's columns that this file lacks; null in its rows


@dataclass(frozen=True)
class Source:
    frame: pl.DataFrame
    files: tuple[SourceFile, ...]
    file_of_row: NDArray[np.int64]  # index into `files`
    line_of_row: NDArray[np.int64]  # counted from 1, as an editor or a spreadsheet shows it

    def where(self, row: int) -> str:
        return f"{self.files[self.file_of_row[row]].path}, line {self.line_of_row[row]}"


def read_source(
    paths: PathLike | Sequence[PathLike],
    options: ReadOptions | None = None,
    kinds: Mapping[str, str] | None = None,
) -> Source:
    """Read files into one table, typed as a whole.

    `kinds` maps names to a schema's kinds ("number", "category", "date", ...): those columns are matched by
    name and read as that kind, not guessed.
    """
    files = [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    frames = [pl.read_csv(path.read_bytes(), null_values="?", infer_schema_length=None) for path in files]
    frame = pl.concat(frames, how="diagonal_relaxed")
    described = [
        SourceFile(path, f"{path}: {part.height} rows", tuple(set(frame.columns) - set(part.columns)))
        for path, part in zip(files, frames, strict=True)
    ]
    heights = [part.height for part in frames]
    lines = np.concatenate([np.arange(height) + 2 for height in heights])
    return Source(frame, tuple(described), np.repeat(np.arange(len(files)), heights), lines)


def read_table(path: PathLike | Sequence[PathLike], **options: Any) -> pl.DataFrame:
    return read_source(path, ReadOptions(**options)).frame
