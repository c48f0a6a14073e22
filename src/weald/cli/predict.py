"""weald predict: every input row, in order, with the model's answer."""

import gzip
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, BinaryIO, cast

import polars as pl

from weald.cli.cluster import Cluster, on_cluster
from weald.cli.follow_up import Horizons
from weald.cli.outputs import TABLE_SUFFIXES, Force, check_may_replace, own_output
from weald.cli.reading import Jobs, ModelFile, TableFile, read_for_model, with_reading_options
from weald.cli.terminal import notice, option
from weald.cli.threshold import Threshold, load_at
from weald.data.tables import ReadOptions, match_columns, write_csv
from weald.data.tables.by_schema import TypedBatch
from weald.data.tables.names import distinct_names
from weald.errors import InputError
from weald.evaluation.scores.outcomes import parse_rate
from weald.evaluation.shift import RowSample, find_shifts, important_first
from weald.files import check_output
from weald.model.answers import answers
from weald.model.model import Model
from weald.wording import listing

_KIND = "predictions"
_NOT_CSV = {*TABLE_SUFFIXES, ".json", ".weald"} - {".csv", ".data"}
_ALWAYS_WRITTEN = ("prediction", "low", "high")
_GZIP_LEVEL = 3  # low, for speed


@with_reading_options
def run(
    reading: ReadOptions,
    model_file: ModelFile,
    file: TableFile,
    output: Annotated[
        Path | None, option("A .csv or .csv.gz file; by default, standard output.", "OUT", "-o", "--output")
    ] = None,
    force: Force = False,
    columns: Annotated[
        list[str] | None, option("Write only these columns and the prediction, as in id or id,p_1.", "COLS")
    ] = None,
    as_target: Annotated[bool, option("Give the prediction column the target's name.", None, "--as-target")] = False,
    threshold: Threshold = None,
    interval: Annotated[
        str | None, option("Add `low` and `high`, between which this share of true values lie.", "90%")
    ] = None,
    horizons: Horizons = None,
    jobs: Jobs = None,
    cluster: Cluster = None,
) -> None:
    """Write every row of FILE as CSV, in order, with `prediction` and a `p_<class>` for each class.

    A rule list gives the number of the `rule` that fired instead, and an isolation forest an `anomaly_score`.
    A survival model's prediction is a risk, and it gives a `p_event_by_<T>` for each horizon.
    Columns are matched by name. A file may be larger than the memory, or a folder of Parquet files.

    \b
    Examples:
      weald predict forest.weald new.csv -o scored.csv
      weald predict forest.weald test.csv --columns id --as-target -o submission.csv
      weald predict forest.weald new.xlsx --threshold 0.8
      weald predict refined.weald houses.csv --interval 90%
    """
    if output is not None:
        check_output(output, [model_file, file])
        if output.suffix.lower() in _NOT_CSV:
            raise InputError(f"predictions are written as CSV; name {output} with .csv or .csv.gz")
        check_may_replace(output, _KIND, force)
    model = load_at(model_file, threshold, n_jobs=jobs).with_horizons(horizons or ())
    coverage = None if interval is None else _coverage(interval, model)
    new_names = _target_as_name(model) if as_target else {}
    if model.is_weighted and model.task.has_classes:
        notice("This model was trained with weights, so its p_ columns are weighted scores and not probabilities.")
    with on_cluster(cluster, [file], reading, output, jobs) as remote, _destination(output) as stream:
        if cluster and not remote:
            raise InputError(f"workers read Parquet only, which {file} is not; leave out --cluster")
        shows_progress = bool(output) or not sys.stdout.isatty()
        sample = RowSample(model)
        if remote:
            parts = remote.answered(model, sample, coverage)
        else:
            parts = _answered(read_for_model(file, model, reading, None, shows_progress), model, sample, coverage, jobs)
        for index, (written, added) in enumerate(parts):
            if columns:
                written, added = _only(columns, written, added, file)
            write_csv(_beside(written, added.rename(new_names), index == 0), stream, header=index == 0)
    if shifts := find_shifts(model, sample):
        from weald.report.failures import shift_notice  # which brings in SciPy

        notice(shift_notice(important_first(model, shifts)))
    if output is not None:
        notice(f"Wrote {output}")


def _coverage(interval: str, model: Model) -> float:
    if model.spread is None:
        raise InputError("--interval needs a refined forest that predicts a number; see `weald fit --model refined`")
    if not 0 < (coverage := parse_rate(interval, "--interval")) < 1:
        raise InputError(f"--interval must be above 0 and below 100%, such as 90%, not {interval}")
    return coverage


def _target_as_name(model: Model) -> dict[str, str]:
    if model.task.has_follow_up:
        raise InputError(f"this model predicts a risk, and not {model.target!r} itself; leave out --as-target")
    if model.target is None or model.trees.n_outputs > 1:
        raise InputError("--as-target needs a model that was trained on one named column; leave it out")
    return {"prediction": model.target}


def _only(
    columns: list[str], written: pl.DataFrame, added: pl.DataFrame, file: Path
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Keep the named columns, the predictions and any interval. A name that both have means the model's column."""
    own = [name for name in written.columns if name not in added.columns]
    named = match_columns(columns, own + added.columns, f"{file}, with its predictions,")
    answered = [name for name in added.columns if name in named or name.startswith(_ALWAYS_WRITTEN)]
    return written.select([written[name] for name in named if name in own]), added[answered]


def _answered(
    batches: Iterator[TypedBatch], model: Model, sample: RowSample, coverage: float | None, jobs: int | None
) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    step = model.rows_at_once
    for batch in batches:
        sample.add(batch.frame, batch.as_read)
        for written, typed in zip(batch.cells.frame.iter_slices(step), batch.frame.iter_slices(step), strict=True):
            yield written, answers(model, typed, jobs or -1, coverage)


def _beside(written: pl.DataFrame, added: pl.DataFrame, says_so: bool) -> pl.DataFrame:
    """Put the answers beside the file's columns. Where it already has one such as `prediction`, its own is renamed."""
    names = distinct_names(added.columns + written.columns)[added.width :]
    if changed := {old: new for old, new in zip(written.columns, names, strict=True) if old != new}:
        if says_so:
            notice(f"The file's own {listing(changed)} became {listing(changed.values())}.")
        written = written.rename(changed)
    return pl.DataFrame([*written, *added])


@contextmanager
def _destination(output: Path | None) -> Iterator[BinaryIO]:
    if output is None:
        yield sys.stdout.buffer
        return
    with own_output(output, _KIND) as stream:
        if output.suffix.lower() == ".gz":
            with gzip.GzipFile("", "wb", _GZIP_LEVEL, stream, mtime=0) as packed:
                yield cast(BinaryIO, packed)
        else:
            yield stream
