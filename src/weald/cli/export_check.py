"""weald export --check: the model reads a file as `weald predict` does, and the export gets the file's own cells."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

import polars as pl
import typer

from weald.cli.reading import read_for_model
from weald.cli.terminal import notice
from weald.data.schema import Column
from weald.data.tables import ReadOptions
from weald.data.tables.by_schema import TypedBatch
from weald.export.programs.cells import as_spelled_in_training, imported, misread
from weald.export.programs.dialects import SQLite, dialect_named
from weald.export.programs.program import Program
from weald.export.programs.verify import Runner
from weald.model.model import Model

DISAGREES = 1
_MOST_EXAMPLES = 5
_ROUNDING_OF_A_POWER = 1e-14  # relative: libraries differ in the last bit of `exp`


class Check:
    def __init__(self, model: Model, runner: Runner, file: Path, to: str, dialect: str) -> None:
        self._model = model
        self._runner = runner
        self._file = file
        self._to = to
        self._dialect = dialect_named(dialect) if to == "sql" else None
        self._tested = list(dict.fromkeys(feature.source for feature in Program(model).features.values()))
        self._texts = {model.schema.names[j] for j in model.schema.texts}
        self._faults: dict[str, str] = {}  # by column

    def run(self, reading: ReadOptions) -> None:
        n_rows = n_different = 0
        for batch in read_for_model(self._file, self._model, reading):
            self._check_names(batch)
            own = self._model.predict(batch.frame, -1).tolist()
            found = self._exported(batch)
            rows = [row for row, pair in enumerate(zip(own, found, strict=True)) if not self._agree(*pair)]
            for row in rows[: max(0, _MOST_EXAMPLES - n_different)]:
                where = f"{self._file}, line {batch.cells.lines[row]}"
                notice(f"{where}: the model predicts {own[row]!r}, and the export {found[row]!r}")
            if rows:
                self._faults = dict(self._misread_cells(batch, rows)) | self._faults
            n_rows += len(own)
            n_different += len(rows)
        notice(f"The export agrees with the model on {n_rows - n_different:,} of {n_rows:,} rows of {self._file}.")
        if n_different:
            self._fail()

    def _agree(self, own: Any, exported: Any) -> bool:
        if self._model.output.link == "exp" and exported is not None:
            return math.isclose(own, exported, rel_tol=_ROUNDING_OF_A_POWER)
        return bool(own == exported)

    def _check_names(self, batch: TypedBatch) -> None:
        identity = self._dialect.identity if self._dialect else str
        for column in self._tested if self._model.schema.is_named else []:
            if identity(source := batch.sources[column.name]) != identity(column.name):
                notice(f"The export needs the column {column.name!r}, which {self._file} calls {source!r}; rename it.")
                self._fail()

    def _cells(self, batch: TypedBatch, column: Column) -> pl.Series:
        cells = batch.cells.frame[batch.sources[column.name]].alias(column.name)
        return as_spelled_in_training(column, cells) if self._to == "onnx" and column.name not in self._texts else cells

    def _exported(self, batch: TypedBatch) -> list[object]:
        columns = []
        for column in self._tested:
            cells = self._cells(batch, column)
            is_filled = cells != "" if cells.dtype == pl.String else cells.is_not_null()
            if is_filled.any():
                keeps_text = isinstance(self._dialect, SQLite)  # as its import does
                columns.append(imported(column, cells, keeps_text))
            else:
                columns.append(batch.frame[column.name].clear(len(cells)))
        try:
            return self._runner(batch.frame.with_columns(columns))
        except (TypeError, ValueError) as error:
            notice(f"The export cannot read {self._file}. {error}")
            self._faults |= self._misread_cells(batch, list(range(batch.frame.height)), columns)
            self._fail()

    def _misread_cells(
        self, batch: TypedBatch, rows: list[int], given: list[pl.Series] | None = None
    ) -> Iterator[tuple[str, str]]:
        """Word one misread cell of each column. With the columns `given` to an export that stopped, unreadable too."""
        for place, column in enumerate(self._tested):
            cells = batch.cells.frame[batch.sources[column.name]][rows]
            read = batch.frame[column.name][rows]
            is_wrong = misread(column, self._cells(batch, column)[rows], read)
            if given and column.kind not in ("category", "text") and given[place].dtype == pl.String:
                is_wrong |= read.is_null() & (cells != "")
            if len(wrong := is_wrong.arg_true()):
                row = wrong[0]
                meant = read[row]
                if meant is None:
                    meant = "missing"
                elif column.kind in ("category", "text"):
                    meant = repr(meant)
                where = f"Column {column.name!r}, line {batch.cells.lines[rows[row]]}"
                yield column.name, f"{where}: weald reads {str(cells[row])[:80]!r} as {meant}, and the export does not."

    def _fail(self) -> NoReturn:
        for fault in self._faults.values():
            notice(fault)
        if self._faults:
            notice("An export needs plain numbers, ISO dates, empty cells where missing, and labels as in training.")
        notice("Nothing was written.")
        raise typer.Exit(DISAGREES)
