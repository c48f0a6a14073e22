"""scikit-learn's linear models, on scaled numbers and one-hot labels: the references of --also."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from weald.arrays import Array
from weald.evaluation.baseline.design import Dataset
from weald.evaluation.baseline.summaries import commonest
from weald.evaluation.columns import as_floats, is_moment, is_text

Scorer = Callable[[pl.DataFrame], Array]  # the predicted number, or a score for each class among the training rows

_COMMONEST_LEVELS = 50
_RIDGE_PENALTIES = np.logspace(-3, 4, 15)
_MOST_ITERATIONS = 1_000


def fit_ridge(rows: Dataset, targets: Array) -> Scorer:
    """With the penalty that leave-one-out errors choose."""
    from sklearn.linear_model import RidgeCV

    pipeline, design = _fitted(RidgeCV(_RIDGE_PENALTIES), rows, targets)
    return lambda frame: np.asarray(pipeline.predict(design(frame)))


def fit_logistic(rows: Dataset) -> Scorer:
    from sklearn.linear_model import LogisticRegression

    pipeline, design = _fitted(LogisticRegression(max_iter=_MOST_ITERATIONS), rows, rows.target.values)
    return lambda frame: np.asarray(pipeline.predict_proba(design(frame)))


def fit_perceptron(rows: Dataset, seed: int) -> Scorer:
    from sklearn.linear_model import Perceptron

    pipeline, design = _fitted(Perceptron(random_state=seed), rows, rows.target.values)

    def score(frame: pl.DataFrame) -> Array:
        margins = pipeline.decision_function(design(frame))
        margins = margins if margins.ndim == 2 else np.column_stack([-margins, margins])
        return np.asarray((1 + margins / (1 + np.abs(margins))) / 2)

    return score


def _fitted(model: Any, rows: Dataset, targets: Array) -> tuple[Any, Callable[[pl.DataFrame], Array]]:
    """A fitted pipeline, and the function that makes its input from a frame."""
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    labelled = _with_weekdays_and_months(rows.features, rows.calendar_only)
    levels = {column.name: commonest(column).head(_COMMONEST_LEVELS) for column in labelled if is_text(column)}

    def design(frame: pl.DataFrame) -> Array:
        parts = [np.zeros(frame.height)]
        for column in _with_weekdays_and_months(frame, rows.calendar_only):
            own = [column == level for level in levels[column.name]] if is_text(column) else [column]
            parts += map(as_floats, own)
        matrix = np.column_stack(parts)
        return np.where(np.isfinite(matrix), matrix, np.nan)

    imputer = SimpleImputer(strategy="median", keep_empty_features=True)
    pipeline = make_pipeline(imputer, StandardScaler(), model)
    return pipeline.fit(design(rows.features), targets), design


def _with_weekdays_and_months(frame: pl.DataFrame, calendar_only: tuple[str, ...]) -> pl.DataFrame:
    """The trees get each date's weekday and month, so a fair reference does too."""
    parts = [
        column.dt.strftime(code).alias(f"{column.name}\0{code}")
        for column in frame
        if is_moment(column)
        for code in ("%u", "%m")
    ]
    return frame.with_columns(parts).drop(calendar_only, strict=False)
