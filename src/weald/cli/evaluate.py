"""weald evaluate: score a saved model against the truth."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import polars as pl
import typer

from weald.arrays import Array
from weald.cli.reading import Jobs, ModelFile, TableFile, read_for_model, with_reading_options
from weald.cli.terminal import notice
from weald.data.schema import Column
from weald.data.tables import ReadOptions
from weald.data.tables.names import find_column
from weald.errors import InputError
from weald.evaluation.scores.metrics import Metrics, class_metrics, regression_metrics
from weald.evaluation.target import class_indexes, positive_class
from weald.model.file import load
from weald.model.model import Model
from weald.report.phrases import TITLES, figure, percent, shown, task_metrics
from weald.wording import listing, printable

_WIDEST_CONFUSION = 8
_MOST_NEW_CLASSES = 100


@with_reading_options
def run(
    reading: ReadOptions,
    model_file: ModelFile,
    file: TableFile,
    target: Annotated[str | None, typer.Option(metavar="COL", help="The truth; by default as in training.")] = None,
    positive: Annotated[str | None, typer.Option(metavar="LABEL", help="Which of two classes is the alert.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    jobs: Jobs = None,
) -> None:
    """Score a model on a table that holds the truth. Use rows that it was not trained on.

    \b
    Examples:
      weald evaluate forest.weald next_month.csv
      weald evaluate forest.weald other_site.xlsx --target outcome --json
    """
    model = load(model_file)
    name = target or model.target
    if model.trees.n_outputs > 1:
        raise InputError(f"{model_file} has several outputs; score what `weald predict` writes instead")
    if name is None:
        raise InputError(f"{model_file} does not name its target; pass --target")
    if find_column(name, model.schema.names) == name:
        raise InputError(f"{name!r} is one of the model's inputs; name the column of the truth with --target")
    truth, predicted, lines = _truth_and_predictions(model, file, name, reading, jobs or -1)
    record: Metrics = {"target": name, "rows": len(truth)}
    if model.task != "classification":
        record |= regression_metrics(truth.to_numpy(), predicted)
    else:
        actual, names = _actual_classes(model, truth, file, lines)
        alert = positive_class(model, positive)
        record |= {"positive": None if alert is None else names[alert]}
        record |= class_metrics(actual, predicted, np.array(names), alert)
    print(json.dumps(record, indent=2) if as_json else printable("\n".join(_summary(record))))


def _truth_and_predictions(
    model: Model, file: Path, name: str, reading: ReadOptions, n_jobs: int
) -> tuple[pl.Series, Array, Array]:
    """For the rows that have a truth: that, the prediction (for classes, an index) and the line."""
    has_classes = model.task == "classification"
    column = Column(name, "category" if has_classes else "number")
    numbered = replace(model, classes_by_output=(np.arange(len(model.classes)),)) if has_classes else model
    truths, predictions, lines = [], [], []
    for batch in read_for_model(file, model, reading, column):
        truths.append(batch.frame[name].cast(pl.String if has_classes else pl.Float64))
        predictions.append(numbered.predict(batch.frame.drop(name), n_jobs))
        lines.append(batch.cells.lines)
    truth = pl.concat(truths)
    if not truth.count():
        raise InputError(f"{file}: {name!r} is blank in every row, so there is nothing to score against")
    if truth.has_nulls():
        notice(f"Left out {truth.null_count():,} of {len(truth):,} rows, which have no {name!r}.")
    known = truth.is_not_null().to_numpy()
    return truth.drop_nulls(), np.concatenate(predictions)[known], np.concatenate(lines)[known]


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


def _summary(record: Metrics) -> list[str]:
    lines = [f"{record['rows']:,} rows, target {record['target']!r}"]
    if record.get("positive") is not None:
        lines[0] += f", positive class {record['positive']!r}"
    metrics = task_metrics("per_class" in record, record.get("positive") is not None)
    lines += ["", *_table([[TITLES[metric], figure(metric, record[metric])] for metric in metrics])]
    if "per_class" not in record:
        return lines
    names = [shown(name, 20) for name in record["per_class"]]
    rows: list[list[Any]] = [["Class", "Rows", "Precision", "Recall", "F1"]]
    for name, row in zip(names, record["per_class"].values(), strict=True):
        rows.append([name, f"{row['rows']:,}", *(percent(row[key]) for key in ("precision", "recall", "f1"))])
    lines += ["", *_table(rows)]
    if len(names) <= _WIDEST_CONFUSION:
        counts = [[name, *map("{:,}".format, row)] for name, row in zip(names, record["confusion"], strict=True)]
        lines += ["", *_table([["Truth \\ predicted", *names], *counts])]
    return lines


def _table(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]) for first, *rest in rows]
