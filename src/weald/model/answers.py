"""A model's predictions as the columns of a table."""

from typing import Any

import polars as pl

from weald.data.tables.names import distinct_names
from weald.model.model import Model
from weald.model.rule_list import first_rule


def answers(model: Model, features: pl.DataFrame, n_jobs: int, coverage: float | None = None) -> pl.DataFrame:
    """The columns that a model adds to rows. With several outputs, each has its number in its names."""
    matrix = model.encode(features)
    raw = model.raw_scores(matrix, n_jobs)
    if hazard := model.hazard:
        probabilities = zip(hazard.probability_names, hazard.event_probabilities(raw).T, strict=True)
        return pl.DataFrame({"prediction": model.predictions_from_raw(raw), **dict(probabilities)})
    n_outputs = model.trees.n_outputs
    marks = [""] if n_outputs == 1 else [f"_{output + 1}" for output in range(n_outputs)]
    names = [f"prediction{mark}" for mark in marks]
    columns: list[Any] = list(model.predictions_from_raw(raw).reshape(len(raw), -1).T)
    if model.kind == "rules":  # its scores would only repeat the prediction
        names.append("rule")
        columns.append(pl.Series(first_rule(model, matrix, n_jobs)).replace(0, None))
    else:
        classes_by_output: Any = model.classes_by_output or [()] * n_outputs
        outputs = zip(classes_by_output, marks, strict=True)
        if score_names := [name for classes, mark in outputs for name in model.task.score_columns(classes, mark)]:
            names += score_names
            columns += list(model.output.linked(raw).T)
    if coverage is not None:
        names += ["low", "high"]
        columns += list(model.interval(matrix, coverage, n_jobs).T)
    plain = [column.astype(str) if column.dtype == object else column for column in columns]
    return pl.DataFrame(dict(zip(distinct_names(names), plain, strict=True)))
