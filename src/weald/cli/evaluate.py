"""weald evaluate: score a saved model against the truth."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import polars as pl
import typer

from weald.arrays import Array
from weald.cli.reading import Jobs, ModelFile, TableFile, read_for_model, with_reading_options
from weald.cli.terminal import notice
from weald.cli.threshold import Threshold, load_at
from weald.data.related import related_rows
from weald.data.schema import Column
from weald.data.tables import ReadOptions, match_column
from weald.data.tables.names import find_column, find_columns, split_names
from weald.data.tables.values.infer import TypeInference
from weald.errors import InputError
from weald.evaluation.baseline.scoring import COVERAGE, HeldOut, assess
from weald.evaluation.baseline.subgroups import assess_part, partition
from weald.evaluation.scores.calibration import Calibration, calibrate, find_lean
from weald.evaluation.scores.losses import MOST_SCORED_CLASSES
from weald.evaluation.scores.metrics import Metrics
from weald.evaluation.shift import RowSample, find_shifts, important_first
from weald.evaluation.target import TargetColumn, class_indexes, positive_class, prepare_target
from weald.export.rule_list import rule_table, rule_texts
from weald.model.model import Model
from weald.model.rule_list import count_firsts, first_rule
from weald.report import failures
from weald.report.phrases import TITLES, figure, group_metrics, interval, percent, shown, task_metrics
from weald.report.records import figures_record
from weald.wording import listing, printable

_WIDEST_CONFUSION = 8
_MOST_NEW_CLASSES = 100
_MEANINGLESS = {"rules": ("auc", "brier"), "isolation": ("brier",)}  # since their scores are no probabilities


class _Rows(NamedTuple):
    """Those that have a truth."""

    truth: pl.Series
    scores: Array
    predicted: Array  # for classes, an index
    details: Array  # a rule list's first rule, or an interval's two ends; else no columns
    lines: Array
    by: pl.Series | None
    groups: Array  # duplicates and near-duplicates share a number, and are one piece of evidence


@with_reading_options
def run(
    reading: ReadOptions,
    model_file: ModelFile,
    file: TableFile,
    target: Annotated[str | None, typer.Option(metavar="COL", help="The truth; by default as in training.")] = None,
    positive: Annotated[str | None, typer.Option(metavar="LABEL", help="Which of two classes is the alert.")] = None,
    by: Annotated[str | None, typer.Option(metavar="COL", help="Give the scores for each of its values.")] = None,
    threshold: Threshold = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    jobs: Jobs = None,
) -> None:
    """Score a model on a table that holds the truth. Use rows that it was not trained on.

    \b
    Examples:
      weald evaluate forest.weald next_month.csv
      weald evaluate forest.weald other_site.xlsx --target outcome --by ward --json
      weald evaluate odd.weald traffic.csv --target label --positive attack
    """
    model = load_at(model_file, threshold, positive, jobs)
    name = target or model.target
    if model.trees.n_outputs > 1:
        raise InputError(f"{model_file} has several outputs; score what `weald predict` writes instead")
    if name is None:
        raise InputError(f"{model_file} names no target; pass --target with the column of the truth")
    if find_column(name, model.schema.names) == name:
        raise InputError(f"{name!r} is one of the model's inputs; name the column of the truth with --target")
    sample = RowSample(model)
    rows = _score_rows(model, file, name, by, reading, sample, jobs or -1)
    truth, rows = _beside_truth(model, rows, file, positive)
    scores = rows.scores
    record: Metrics = {"target": name, "rows": len(rows.lines)}
    if truth.names:
        record["positive"] = None if truth.positive is None else truth.names[truth.positive]
    scored = _meaningful(assess(truth, rows.groups, scores, rows.predicted), model)
    parts = {} if rows.by is None else partition(rows.by)
    groups = {label: _meaningful(assess_part(truth, scored, rows.groups, part), model) for label, part in parts.items()}
    shifts = important_first(model, find_shifts(model, sample))
    is_weighted = bool(truth.names and model.is_weighted)
    estimates_truth = not is_weighted and model.kind not in _MEANINGLESS
    lean = find_lean(truth, scores, rows.groups) if estimates_truth else None
    calibration = calibrate(truth, scores, rows.predicted, rows.groups) if truth.names and estimates_truth else None
    own_record, own_lines = _particulars(model, truth, rows.details)
    if is_weighted:
        notice("This model was trained with weights, so its scores are not probabilities.")
    record |= figures_record(scored) | {"shifted": failures.shift_records(shifts), "lean": failures.lean_record(lean)}
    record |= own_record
    if calibration:
        record["calibration"] = failures.calibration_record(calibration)
    if rows.by is not None:
        record["by"] = {
            rows.by.name: {label: {"rows": len(parts[label])} | figures_record(one) for label, one in groups.items()}
        }
    blocks = [
        *_summary(record, scored),
        own_lines,
        _calibration(calibration, truth) if calibration else [],
        _groups(rows.by.name, groups, truth) if rows.by is not None else [],
        [failures.plain(failures.lean_sentence(lean, "model"))] if lean else [],
        [failures.shift_notice(shifts)] if shifts else [],
    ]
    print(json.dumps(record, indent=2) if as_json else printable("\n\n".join(map("\n".join, filter(None, blocks)))))


def _score_rows(
    model: Model, file: Path, name: str, by: str | None, reading: ReadOptions, sample: RowSample, n_jobs: int
) -> _Rows:
    has_classes = model.task != "regression"
    truths, answers, lines, cells, matrices = [], [], [], [], []
    for batch in read_for_model(file, model, reading, Column(name, "category" if has_classes else "number")):
        if by is not None:
            cells.append(batch.cells.frame[match_column(by, batch.cells.frame.columns, str(file))])
        truths.append(batch.frame[name].cast(pl.String if has_classes else pl.Float64))
        lines.append(batch.cells.lines)
        sample.add(batch.frame, batch.as_read)
        for part in batch.frame.drop(name).iter_slices(model.rows_at_once):
            matrices.append(model.encode(part))
            answers.append(_answer(model, matrices[-1], n_jobs))
    truth = pl.concat(truths)
    if not truth.count():
        raise InputError(f"{file}: {name!r} is blank in every row, so there is nothing to score against")
    if truth.has_nulls():
        notice(f"Left out {truth.null_count():,} of {len(truth):,} rows, which have no {name!r}.")
    known = truth.is_not_null().to_numpy()
    scores, predicted, details = (np.concatenate(parts)[known] for parts in zip(*answers, strict=True))
    kept_lines = np.concatenate(lines)[known]
    by_column = None
    if cells:
        written = pl.concat([part.to_frame() for part in cells], how="vertical_relaxed").filter(known)
        by_column = _typed(written, model, reading, lambda row: f"{file}, line {kept_lines[row]}")
    groups = related_rows(np.concatenate(matrices)[known])
    return _Rows(truth.drop_nulls(), scores, predicted, details, kept_lines, by_column, groups)


def _answer(model: Model, matrix: Any, n_jobs: int) -> tuple[Array, Array, Array]:
    """The `scores`, `predicted` and `details` of some `_Rows`."""
    raw, details = model.raw_scores(matrix, n_jobs), np.empty((matrix.shape[0], 0))
    if model.rule_counts is not None:
        details = first_rule(model, matrix, n_jobs)
    elif model.spread is not None and model.spread.supports(COVERAGE):
        details = model.interval(matrix, COVERAGE, n_jobs)
    linked = model.output.linked(raw)
    if model.task != "classification":
        return linked[:, 0], model.predictions_from_raw(raw), details
    scores = linked.max(axis=1, keepdims=True) if raw.shape[1] > MOST_SCORED_CLASSES else linked
    return scores, model.class_indexes_from_raw(raw), details


def _beside_truth(model: Model, rows: _Rows, file: Path, positive: str | None) -> tuple[TargetColumn, _Rows]:
    """The truth, and the rows with their scores and predictions in its terms."""
    truth = TargetColumn(rows.truth.name, np.ones(len(rows.truth), bool), rows.truth.to_numpy())
    if model.task == "classification":
        actual, names = _actual_classes(model, rows.truth, file, rows.lines)
        truth = replace(truth, values=actual, classes=np.array(names), positive=positive_class(model, positive))
        if len(model.classes) <= MOST_SCORED_CLASSES:
            rows = rows._replace(scores=np.pad(rows.scores, [(0, 0), (0, len(names) - len(model.classes))]))
    elif model.task == "anomaly":  # an odd row is an alert
        numbers = rows.truth.cast(pl.Float64, strict=False)
        truth = prepare_target(rows.truth if not numbers.is_finite().fill_null(False).all() else numbers, positive)
        if (alert := truth.positive) is None:
            raise InputError(f"say which values of {truth.name!r} should be flagged as odd, with --positive")
        scores = np.where(np.arange(2) == alert, rows.scores[:, None], 1 - rows.scores[:, None])
        rows = rows._replace(scores=scores, predicted=np.where(rows.predicted < 0, alert, 1 - alert))
    return truth, rows


def _meaningful(scored: HeldOut, model: Model) -> HeldOut:
    def kept(figures: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in figures.items() if key not in _MEANINGLESS.get(model.kind, ())}

    return replace(scored, metrics=kept(scored.metrics), estimates=kept(scored.estimates))


def _particulars(model: Model, truth: TargetColumn, details: Array) -> tuple[Metrics, list[str]]:
    """Each rule's counts, or how often intervals hold the truth: for the JSON, and as lines."""
    if model.rule_counts is not None:
        counts, texts = count_firsts(model.rule_counts, details, truth.values == model.positive), rule_texts(model)
        by_rule = zip(texts, counts.caught, counts.false_alarms, strict=True)
        records = [{"rule": text, "caught": caught, "false_alarms": alarms} for text, caught, alarms in by_rule]
        return {"rules": records}, rule_table(counts, texts)
    if model.spread is None or not model.spread.supports(COVERAGE):
        return {}, []
    low, high = details.T
    held, width = float(np.mean((low <= truth.values) & (truth.values <= high))), float(np.median(high - low))
    line = f"Its {COVERAGE:.0%} intervals hold the truth in {percent(held)} of these rows; their median width is"
    return {"coverage": held, "interval_width": width}, [f"{line} {figure('mae', width)}."]


def _typed(written: pl.DataFrame, model: Model, reading: ReadOptions, where: Callable[[int], str]) -> pl.Series:
    """The column of --by, read as the model's training table was."""
    conventions, names = model.conventions, written.columns
    labels = find_columns([*split_names(reading.categorical, names), *conventions.categorical], names).values()
    reading = replace(reading, missing=[*reading.missing_texts, *conventions.missing])
    return TypeInference(reading, where, {}, list(labels), conventions).type_frame(written).to_series()


def _actual_classes(model: Model, truth: pl.Series, file: Path, lines: Array) -> tuple[Array, list[str]]:
    """Each row's class, and the classes' names. Beyond two classes, those that the model lacks come last."""
    names = [str(label) for label in model.classes]
    labels = truth.unique(maintain_order=True).to_list()
    places = class_indexes(model, labels)
    new = [label for label, place in zip(labels, places, strict=True) if place is None]
    if new and (len(names) == 2 or len(new) == len(labels) or len(new) > _MOST_NEW_CLASSES):
        raise InputError(
            f"{file}, line {lines[truth.index_of(new[0]) or 0]}, column {truth.name!r}: {new[0]!r} is not "
            f"one of the model's classes, {listing(names)}. Correct it, or pass --missing {new[0]!r} to "
            "leave such rows out"
        )
    if new:
        notice(f"The model has no class {listing(new)}; those rows count as mistakes.")
    indexes = [
        len(names) + new.index(label) if place is None else place for label, place in zip(labels, places, strict=True)
    ]
    return truth.replace_strict(labels, indexes).to_numpy(), names + new


def _summary(record: Metrics, scored: HeldOut) -> Iterator[list[str]]:
    has_classes, has_positive = "per_class" in record, record.get("positive") is not None
    alert = f", positive class {record['positive']!r}" if has_positive else ""
    yield [f"{record['rows']:,} rows, target {record['target']!r}{alert}"]
    metrics = task_metrics(has_classes, has_positive) + [key for key in ("auc", "brier") if key in record]
    figures = [[TITLES[key], figure(key, record[key]), interval(key, scored.estimates.get(key))] for key in metrics]
    yield _table([["", "", "95% interval"], *figures])
    if not has_classes:
        return
    names = [shown(name, 20) for name in record["per_class"]]
    rows: list[list[Any]] = [["Class", "Rows", "Precision", "Recall", "F1"]]
    for name, row in zip(names, record["per_class"].values(), strict=True):
        rows.append([name, f"{row['rows']:,}", *(percent(row[key]) for key in ("precision", "recall", "f1"))])
    yield _table(rows)
    if len(names) <= _WIDEST_CONFUSION:
        counts = [[name, *map("{:,}".format, row)] for name, row in zip(names, record["confusion"], strict=True)]
        yield _table([["Truth \\ predicted", *names], *counts])


def _calibration(calibration: Calibration, truth: TargetColumn) -> list[str]:
    return [f"Observed against the scores: {failures.observed_and_expected(calibration, truth.positive is not None)}."]


def _groups(column: str, groups: dict[str, HeldOut], truth: TargetColumn) -> list[str]:
    known = next(iter(groups.values())).metrics
    first, *others = (key for key in group_metrics(bool(truth.names), truth.positive is not None) if key in known)
    rows = [[shown(column, 24), "Rows", TITLES[first], "95% interval", *(TITLES[key] for key in others)]]
    for label, scored in groups.items():
        lead, *rest = (figure(key, scored.metrics[key]) for key in (first, *others))
        bounds = interval(first, scored.estimates[first], compact=True)
        rows.append([shown(label, 24), f"{len(scored.predicted):,}", lead, bounds, *rest])
    return _table(rows)


def _table(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip() for first, *rest in rows]
