"""A model's predictions as the columns of a table."""

import polars as pl

from weald.data.tables.names import distinct_names
from weald.model.model import Model


def answers(model: Model, features: pl.DataFrame, n_jobs: int) -> pl.DataFrame:
    """The columns that a model adds to rows. With several outputs, each has its number in its names."""
    raw = model.raw_scores(model.encode(features), n_jobs)
    n_outputs = model.trees.n_outputs
    marks = [""] if n_outputs == 1 else [f"_{output + 1}" for output in range(n_outputs)]
    names = [f"prediction{mark}" for mark in marks]
    columns = list(model.predictions_from_raw(raw).reshape(len(raw), -1).T)
    if model.task == "classification":
        outputs = zip(marks, model.classes_by_output, strict=True)
        names += [f"p{mark}_{label}" for mark, classes in outputs for label in classes]
        columns += list(model.output.linked(raw).T)
    plain = [column.astype(str) if column.dtype == object else column for column in columns]
    return pl.DataFrame(dict(zip(distinct_names(names), plain, strict=True)))
