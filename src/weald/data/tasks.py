"""What a model is for. Each task is one value, which knows what differs between tasks.

A task is also its own name, so `model.task == "regression"` holds and it prints and saves as that word.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from weald.arrays import Array

MOST_SCORED_CLASSES = 50  # beyond this, a score for each row and class would outweigh the table and the models
_NUMERIC_STRATA = 10


class Task(str):
    """`values` below are a target's: an index into the classes, or a number, for each row."""

    has_classes = False  # the target is one of a few labels
    is_quantity = False  # the target is a number
    has_target = True
    has_follow_up = False  # the target is a time to an event, which may be censored
    criteria: tuple[str, ...] = ("squared_error",)  # that a search of settings tries; the first is the usual one
    forest_features: str | float = 1.0  # a random forest's usual `max_features`

    def __reduce__(self) -> tuple[Any, ...]:
        return task_named, (str(self),)

    def strata(self, values: Array) -> Array:
        """A number for each row. Each fold gets its share of each."""
        return np.zeros(len(values), np.intp)

    def dummy(self, values: Array, n_classes: int) -> Array:
        """The scores of a model that gives every row the same."""
        raise NotImplementedError(f"{self} has no dummy")

    def dummy_loss(self, values: Array) -> float:
        """That model's mean squared error, which is what knowing nothing costs."""
        raise NotImplementedError(f"{self} has no dummy")

    def ranking_metrics(self, n_classes: int) -> list[str]:
        """Those by which models can be ranked; the usual one is first."""
        return []

    def shown_metrics(self, n_classes: int) -> list[str]:
        """Those by which a model is shown."""
        return []

    def group_metrics(self, n_classes: int) -> list[str]:
        """Those by which a part of the rows is shown."""
        return []

    def score_columns(self, classes: Sequence[object], mark: str = "") -> list[str]:
        """The names of the scores that are written beside a prediction. `mark` tells several outputs apart."""
        return []


class _Classification(Task):
    has_classes = True
    criteria = ("gini", "entropy")
    forest_features = "sqrt"

    def strata(self, values: Array) -> Array:
        return values

    def dummy(self, values: Array, n_classes: int) -> Array:
        return np.asarray(np.bincount(values, minlength=n_classes) / len(values))

    def dummy_loss(self, values: Array) -> float:
        return float(1 - np.sum(self.dummy(values, 0) ** 2))

    def ranking_metrics(self, n_classes: int) -> list[str]:
        if n_classes == 2:  # accuracy is not first, as a rare class hardly moves it
            return ["auc", "brier", "accuracy", "balanced_accuracy", "f1"]
        if n_classes <= MOST_SCORED_CLASSES:
            return ["accuracy", "balanced_accuracy", "brier"]
        return ["accuracy", "balanced_accuracy"]

    def shown_metrics(self, n_classes: int) -> list[str]:
        if n_classes == 2:
            return [
                "accuracy",
                "precision",
                "recall",
                "f1",
                "false_positives",
                "false_negatives",
                "false_positive_rate",
            ]
        return ["accuracy", "balanced_accuracy", "macro_f1"]

    def group_metrics(self, n_classes: int) -> list[str]:
        if n_classes == 2:
            return ["accuracy", "recall", "false_positive_rate", "auc"]
        return ["accuracy", "balanced_accuracy"]

    def score_columns(self, classes: Sequence[object], mark: str = "") -> list[str]:
        return [f"p{mark}_{label}" for label in classes]


class _Regression(Task):
    is_quantity = True

    def strata(self, values: Array) -> Array:
        edges = np.quantile(values, np.arange(1, _NUMERIC_STRATA) / _NUMERIC_STRATA)
        return np.asarray(np.searchsorted(edges, values))

    def dummy(self, values: Array, n_classes: int) -> Array:
        return np.asarray(values.mean())

    def dummy_loss(self, values: Array) -> float:
        return float(values.var())

    def ranking_metrics(self, n_classes: int) -> list[str]:
        return ["r2", "rmse", "mae"]

    def shown_metrics(self, n_classes: int) -> list[str]:
        return ["r2", "rmse", "mae"]

    def group_metrics(self, n_classes: int) -> list[str]:
        return ["mae", "rmse", "r2"]  # a group's own spread sways R², so that comes last


class _Anomaly(Task):
    has_target = False

    def score_columns(self, classes: Sequence[object], mark: str = "") -> list[str]:
        return ["anomaly_score"]


class _Survival(Task):
    """`values` are 1 for an event and 0 for censoring."""

    has_follow_up = True

    def strata(self, values: Array) -> Array:
        return values

    def ranking_metrics(self, n_classes: int) -> list[str]:
        return ["concordance", "integrated_brier"]

    def shown_metrics(self, n_classes: int) -> list[str]:
        return ["concordance", "integrated_brier", "horizon_brier"]

    def group_metrics(self, n_classes: int) -> list[str]:
        return self.shown_metrics(n_classes)


CLASSIFICATION = _Classification("classification")
REGRESSION = _Regression("regression")
ANOMALY = _Anomaly("anomaly")
SURVIVAL = _Survival("survival")
TASKS: dict[str, Task] = {str(task): task for task in (CLASSIFICATION, REGRESSION, ANOMALY, SURVIVAL)}


def task_named(name: str) -> Task:
    return TASKS[name]
