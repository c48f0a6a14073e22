"""`weald.baseline`: the run of the command, as an object that prints, displays in a notebook and saves."""

import html
import io
import os
from collections.abc import Iterable
from dataclasses import fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from weald.data.conventions import ReadConventions
from weald.data.frames import declared_orders, is_frame, to_polars
from weald.data.tables import ReadOptions, Source, match_columns, read_source, write_csv
from weald.data.tables.names import near_miss
from weald.data.tables.values.missing import (
    check_columns_named,
    texts_by_column,
    without_missing_values,
    without_values,
)
from weald.data.tables.values.offsets import in_given_zone
from weald.errors import InputError
from weald.evaluation.baseline.options import Options
from weald.evaluation.baseline.result import Result
from weald.evaluation.baseline.run import run_baseline
from weald.files import PathLike, write_together
from weald.heap import release_freed_memory
from weald.learners import FOREST, REFINED, RULES, TREE
from weald.model.file import to_bytes
from weald.model.model import Model
from weald.progress import Update
from weald.report import terminal
from weald.report.findings import findings
from weald.report.folder import (
    FOLDER,
    METRICS,
    PREDICTIONS,
    REPORT,
    check_folder,
    checksums,
    earlier_models,
    own_checksum,
)
from weald.report.page import render_page
from weald.report.provenance import Provenance, record
from weald.report.records import metrics_json, metrics_record, predictions_table
from weald.workflows.experiment import make_experiment


class Baseline:
    """The result of a baseline run. Print it for the summary; in a notebook it shows the report.

    `weald.baseline` makes one, from the run's `result` and the `provenance` that says how to repeat it.
    """

    def __init__(self, result: Result, provenance: Provenance) -> None:
        self.result = result
        self.provenance = provenance
        self.findings = findings(result)

    @cached_property
    def metrics(self) -> dict[str, Any]:
        """What metrics.json holds. `save` adds `outputs`, the checksums of the other files."""
        return metrics_record(self.result, self.findings, self.provenance)

    @cached_property
    def predictions(self) -> pl.DataFrame:
        """What predictions.csv holds."""
        return predictions_table(self.result)

    @property
    def tree(self) -> Model:
        return self.result.models[TREE.name]

    @property
    def forest(self) -> Model:
        return self.result.models[FOREST.name]

    @property
    def refined(self) -> Model | None:
        """The refined forest; None beyond 50 classes."""
        return self.result.models.get(REFINED.name)

    @property
    def rules(self) -> Model | None:
        """The rule list; None without `max_fpr`."""
        return self.result.models.get(RULES.name)

    def to_html(self) -> str:
        return render_page(self.result, self.findings, self.provenance)

    def save(self, folder: PathLike = FOLDER, *, force: bool = False) -> None:
        """Write the report, the figures, the predictions and the models. If one fails, none is replaced.

        Only an earlier run's unchanged files are replaced, unless `force` is true.
        """
        folder = Path(folder).expanduser()
        source = self.result.experiment.source
        check_folder(folder, [file.path for file in source.files], self.result.options, force)
        release_freed_memory(source.frame.height * source.frame.width)
        predictions = io.BytesIO()
        write_csv(self.predictions, predictions)
        contents = {REPORT: self.to_html().encode(), PREDICTIONS: predictions.getvalue()}
        for name, model in self.result.models.items():
            contents[f"{name}.weald"] = to_bytes(model, self.result.options.n_jobs)
        self.metrics["outputs"] = checksums(contents)
        self.metrics["checksum"] = own_checksum(self.metrics)
        contents[METRICS] = metrics_json(self.metrics).encode()
        folder.mkdir(parents=True, exist_ok=True)
        outdated = [path for path in earlier_models(folder) if path.name not in contents]
        write_together({folder / name: content for name, content in contents.items()})
        for path in outdated:  # it would pass for one of this run's models
            path.unlink()

    def __repr__(self) -> str:
        return terminal.summary(self.result, self.findings)

    def _repr_html_(self) -> str:
        frame = 'title="weald baseline" sandbox="allow-scripts" style="width:100%;height:46rem;border:0"'
        return f'<iframe {frame} srcdoc="{html.escape(self.to_html())}"></iframe>'


def baseline_of(
    source: Source, options: Options, reading: ReadOptions, n_test: int = 0, progress: Update | None = None
) -> Baseline:
    """Run a baseline on a table that was read. Its last `n_test` parts, files or frames, hold the test rows."""
    n_parts = len(source.files) or 1 + n_test
    is_test = source.file_of_row >= n_parts - n_test if n_test else None
    provenance = record(source.files, n_test, options, reading)
    return Baseline(run_baseline(make_experiment(source, options, is_test), options, progress), provenance)


def baseline(data: Any, target: str | None = None, *, test: Any = None, **settings: Any) -> Baseline:
    """Audit a table for leaks, and compare a dummy, a small tree and two forests on held-out rows.

    `data` and `test` are a path, a list of paths, or a polars, pandas or Arrow frame. The keywords are the
    options of `weald baseline`, such as `positive=">0"`, `time="year"` or `max_fpr=0.01`.
    """
    _check_keywords(settings)
    if "jobs" in settings:
        settings["n_jobs"] = settings.pop("jobs")
    reading = ReadOptions(**{f.name: settings.pop(f.name) for f in fields(ReadOptions) if f.name in settings})
    options = Options(target=target, **settings)
    paths = _paths(data)
    test_paths = [] if test is None else _paths(test)
    if test is not None and bool(paths) != bool(test_paths):
        raise InputError("give the data and the test rows in the same form: both as paths, or both as frames")
    if paths:
        source = read_source(paths + test_paths, reading, unused=options.drop)
        n_test = len(test_paths)
    else:
        source = _frames_as_source([data] if test is None else [data, test], reading)
        n_test = int(test is not None)
    return baseline_of(source, options, reading, n_test)


def _check_keywords(given: Iterable[str]) -> None:
    known = ["test", "jobs", *(field.name for kind in (Options, ReadOptions) for field in fields(kind))]
    for name in given:
        if name == "output":
            raise InputError("weald.baseline writes nothing; call save(folder) on its result")
        if name not in known:
            close = "seed" if name == "random_state" else near_miss(name, known)
            advice = f"did you mean {close!r}?" if close else f"it takes {', '.join(sorted(known))}"
            raise InputError(f"weald.baseline has no keyword {name!r}; {advice}")


def _paths(data: Any) -> list[PathLike]:
    items = list(data) if isinstance(data, list | tuple) else [data]
    return items if all(isinstance(item, str | os.PathLike) for item in items) else []


def _frames_as_source(frames: list[Any], reading: ReadOptions) -> Source:
    if others := [type(frame).__name__ for frame in frames if not is_frame(frame)]:
        raise InputError(f"expected a path, a list of paths or a data frame, not {others[0]}")
    parts = [to_polars(frame) for frame in frames]
    frame = pl.concat(parts, how="diagonal_relaxed")
    categories = match_columns(reading.categorical, frame.columns)
    check_columns_named(reading.missing_texts, frame, "the table")
    missing = texts_by_column(reading.missing_texts, frame.columns)
    frame = pl.DataFrame([without_values(column, missing[column.name]) for column in frame])
    read_by = ReadConventions(missing=tuple(reading.missing_texts))
    frame = pl.DataFrame(
        [in_given_zone(column, reading.time_zone) for column in without_missing_values(frame, read_by)]
    )
    read_by = replace(read_by, categorical=tuple(categories))
    orders = {name: grades for name, grades in declared_orders(frames[0]).items() if name not in categories}
    heights = [part.height for part in parts]
    return Source(
        frame.with_columns(frame[name].cast(pl.String) for name in [*categories, *orders]),
        (),
        np.repeat(np.arange(len(parts)), heights),
        np.concatenate([np.arange(height) for height in heights]),
        last_column=parts[0].columns[-1] if parts[0].width else "",
        orders=orders,
        read_by=read_by,
    )
