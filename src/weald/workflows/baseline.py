"""`weald.baseline`: the run of the command, as an object that prints, displays in a notebook and saves."""

import html
import io
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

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
from weald.errors import InputError, names_keywords
from weald.evaluation.baseline.options import Options
from weald.evaluation.baseline.result import Result
from weald.evaluation.baseline.run import run_baseline
from weald.evaluation.target import Positive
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
    """The result of `baseline`. You do not make one yourself.

    Print it for the summary. In a notebook it shows the report.

    Examples
    --------
    >>> import weald
    >>> from weald.demo import DEMO
    >>> run = weald.baseline(DEMO, target="disease", test_size=0.2)
    >>> run.forest.kind
    'forest'
    >>> run.save("results")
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
        """The small tree."""
        return self.result.models[TREE.name]

    @property
    def forest(self) -> Model:
        """The random forest."""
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
        """Render the report as the text of one HTML page."""
        return render_page(self.result, self.findings, self.provenance)

    @names_keywords
    def save(self, folder: PathLike = FOLDER, *, force: bool = False) -> None:
        """Write the report, the metrics, the predictions and the models. If one fails, none is replaced.

        Parameters
        ----------
        folder : str or path, default="weald-baseline"
            Where to write.
        force : bool, default=False
            Whether to replace files that are not an earlier run's, or that were edited since.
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


@names_keywords
def baseline(
    data: Any,
    target: str | None = None,
    *,
    test: Any = None,
    positive: Positive = None,
    task: str | None = None,
    duration: str | None = None,
    entry: str | None = None,
    horizon: float | None = None,
    drop: str | Sequence[str] = (),
    keep: str | Sequence[str] = (),
    text: str | Sequence[str] = (),
    time: str | None = None,
    group: str | None = None,
    by: str | None = None,
    folds: int | None = None,
    test_size: float | str | None = None,
    max_fpr: float | str | None = None,
    base_rate: float | str | None = None,
    tune: bool = False,
    metric: str | None = None,
    log_target: bool = False,
    also: str | Sequence[str] = (),
    plain: bool = False,
    impute: str | None = None,
    seed: int = 42,
    n_jobs: int = -1,
    categorical: str | Sequence[str] = (),
    missing: str | Sequence[str] | Mapping[str, Any] = (),
    separator: str | None = None,
    quote: Literal['"', "'", "none"] | None = None,
    decimal: Literal[".", ","] | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    last_year: int | None = None,
    time_zone: str | None = None,
    header: bool | None = None,
    header_rows: int | None = None,
    pad_rows: bool = False,
    skip_lines: str | Sequence[int] = (),
    encoding: str | None = None,
    sheet: str | None = None,
    **others: Any,
) -> Baseline:
    """Check a table for leaks, and compare a dummy, a small tree and two forests on held-out rows.

    This is the command `weald baseline`, but it writes nothing until you call `save`. A rate may be a share such as
    0.01, or text such as "1%". The keywords from `categorical` on are those of `read_table`.

    Parameters
    ----------
    data : path, list of paths or frame
        The table. A frame may be pandas', polars' or Arrow's.
    target : str or None, default=None
        The column to predict. None is the last.
    test : path, list of paths, frame or None, default=None
        Rows to score on, in the same form as `data`. None holds out some of `data`.
    positive : label, list or None, default=None
        The class to detect. A list, or a comparison such as ">0", merges the target's values into two classes.
    task : {"classification", "regression"} or None, default=None
        None takes text, and up to 20 whole numbers that repeat, as classes.
    duration : str or None, default=None
        The column of times to the event or to censoring. `target` then says whether the event happened, and the models
        are Kaplan-Meier, a survival tree and a survival forest.
    entry : str or None, default=None
        The column of times from which each row was observed, if some came in late.
    horizon : float or None, default=None
        The time by which the probability of the event is given and judged. None is about the median duration.
    drop : str or list of str, default=()
        Columns to leave out.
    keep : str or list of str, default=()
        Columns to use even if they look like leaks or ids.
    text : str or list of str, default=()
        Columns to read as free text, and learn the words of. Others are read so if their words help.
    time : str or None, default=None
        A column of dates or numbers. The latest rows by it are held out.
    group : str or None, default=None
        A column such as a patient's id. Rows that share its value stay on one side of the split.
    by : str or None, default=None
        A column for each of whose values the scores are also given.
    folds : int or None, default=None
        Cross-validate with this many folds. None does so with 5 for a small table.
    test_size : float, str or None, default=None
        Hold out this share of the rows, once. None holds out 20% of a large table.
    max_fpr : float, str or None, default=None
        The highest false-positive rate to allow. It adds a rule list, and gives each other model a threshold.
    base_rate : float, str or None, default=None
        The share of positives where the model will be used, to which precision is converted.
    tune : bool, default=False
        Whether to search the tree's and the forest's settings, on training rows only.
    metric : str or None, default=None
        What ranks the models: "auc", "brier", "accuracy", "balanced_accuracy", "f1", "r2", "rmse" or "mae". None is AUC
        for two classes, accuracy for more, and R² for a number. With `duration` it is "concordance", the default, or
        "integrated_brier".
    log_target : bool, default=False
        Whether to learn the logarithm of a skewed amount, such as a price. Answers stay in its own unit.
    also : str or list of str, default=()
        Linear models to compare with: "linear" or "perceptron".
    plain : bool, default=False
        Whether to skip the check for leaks, and split as scikit-learn's `train_test_split` does.
    impute : "median" or None, default=None
        Fill missing numbers with the training median. None leaves them to the trees.
    seed : int, default=42
        The seed of the split and of the models.
    n_jobs : int, default=-1
        The number of threads; -1 is one for each core. It never changes the result.
    categorical : str or list of str, default=()
        Columns to read as categories, exactly as they are written.
    missing : str, list of str or dict, default=()
        More ways to write a missing value: `"unknown"` in any column, or `{"chol": 0}` in one.
    separator : str or None, default=None
        The character between cells, or "tab" or "space". None finds out.
    quote : str or None, default=None
        The quote around cells, or "none" if quotes are part of the text. None finds out.
    decimal : {".", ","} or None, default=None
        The decimal mark, which settles what 1,234 means. None finds out.
    date_order : {"dmy", "mdy", "ymd"} or None, default=None
        Whether the day, the month or the year comes first. None finds out.
    last_year : int or None, default=None
        The latest year that a two-digit year may mean. None is 2039.
    time_zone : str or None, default=None
        The time zone of the table's clock, such as "Europe/Berlin".
    header : bool or None, default=None
        Whether the first row holds the columns' names. None finds out.
    header_rows : int or None, default=None
        How many rows to join into the columns' names.
    pad_rows : bool, default=False
        Whether a short row's absent last cells are missing values. Otherwise it is an error.
    skip_lines : str or list of int, default=()
        Lines of the file to leave out, counted from 1, such as "2,125-127".
    encoding : str or None, default=None
        The text encoding, such as "cp1252". None finds out.
    sheet : str or None, default=None
        The sheet of a workbook.
    **others
        `jobs`, the command's name for `n_jobs`. Any other keyword is an `InputError` that suggests the right one.

    Returns
    -------
    Baseline
        The scores, the report and the fitted models.

    Examples
    --------
    >>> import weald
    >>> from weald.demo import DEMO
    >>> run = weald.baseline(DEMO, target="disease", test_size=0.2)
    >>> run.metrics["models"]["forest"]["auc"] > 0.8
    True
    """
    settings = dict(locals())
    for name in "data", "target", "test", "others":
        del settings[name]
    _check_keywords(others)
    settings |= others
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
