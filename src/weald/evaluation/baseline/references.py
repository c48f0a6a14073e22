"""scikit-learn's linear models, on scaled numbers and one-hot labels: the references of --also."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from weald.arrays import Array
from weald.evaluation.baseline.fitting import Fitted, Settings, fit_dummy, widen
from weald.evaluation.baseline.options import Options
from weald.evaluation.baseline.summaries import commonest
from weald.evaluation.columns import as_floats, is_moment, is_text
from weald.evaluation.dataset import Dataset

_COMMONEST_LEVELS = 50
_RIDGE_PENALTIES = np.logspace(-3, 4, 15)
_MOST_ITERATIONS = 1_000


def fit_linear(rows: Dataset, _: Settings, options: Options) -> Fitted:
    """A logistic regression; or a ridge regression, with the penalty that leave-one-out errors choose."""
    from sklearn.linear_model import LogisticRegression, RidgeCV

    targets = rows.target.values
    if np.ptp(targets) == 0:
        return fit_dummy(rows)
    if rows.target.task.has_classes:
        pipeline, design = _fitted(LogisticRegression(max_iter=_MOST_ITERATIONS), rows, targets)
        return Fitted(lambda frame: widen(pipeline.predict_proba(design(frame)), pipeline.classes_, rows.target))
    if not options.log_target:
        pipeline, design = _fitted(RidgeCV(_RIDGE_PENALTIES), rows, targets)
        return Fitted(lambda frame: pipeline.predict(design(frame)))
    logarithms = np.log(targets)
    pipeline, design = _fitted(RidgeCV(_RIDGE_PENALTIES), rows, logarithms)
    return Fitted(lambda frame: np.exp(pipeline.predict(design(frame)).clip(logarithms.min(), logarithms.max())))


def fit_perceptron(rows: Dataset, _: Settings, options: Options) -> Fitted:
    from sklearn.linear_model import Perceptron

    if np.ptp(rows.target.values) == 0:
        return fit_dummy(rows)
    pipeline, design = _fitted(Perceptron(random_state=options.seed), rows, rows.target.values)

    def score(frame: pl.DataFrame) -> Array:
        margins = pipeline.decision_function(design(frame))
        margins = margins if margins.ndim == 2 else np.column_stack([-margins, margins])
        return widen((1 + margins / (1 + np.abs(margins))) / 2, pipeline.classes_, rows.target)

    return Fitted(score)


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
