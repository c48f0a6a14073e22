"""What trees are grown to predict."""

from dataclasses import dataclass

import numpy as np

from weald.arrays import Array
from weald.data.frames import factorize
from weald.data.tasks import CLASSIFICATION, REGRESSION, Task
from weald.errors import InputError

_MOST_COUNTED_LABEL = 2**16  # small whole numbers are counted, which is faster than sorting them


@dataclass(frozen=True)
class Target:
    values: Array  # rows by outputs: numbers, or indexes into `classes`
    classes: tuple[Array, ...] = ()  # for each output

    @property
    def task(self) -> Task:
        return CLASSIFICATION if self.classes else REGRESSION

    @property
    def n_outputs(self) -> int:
        return int(self.values.shape[1])

    def as_numbers(self, rows: Array | slice = slice(None)) -> Array:
        """The outputs themselves or, for classes, one indicator for each class of each output."""
        if self.task.is_quantity:
            return self.values[rows]
        indicators = [self.values[rows, o, None] == np.arange(len(c)) for o, c in enumerate(self.classes)]
        return np.hstack(indicators).astype(np.float64)


def numeric_target(y: Array) -> Target:
    """Make the target of a regression. `y` has a column for each output."""
    try:
        values = np.ascontiguousarray(y, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"y must be numbers for regression: {error}") from None
    if not np.isfinite(values).all():
        raise InputError(f"Input y contains {'NaN' if np.isnan(values).any() else 'infinity'}")
    return Target(values)


def check_counts(values: Array, in_forest: bool) -> None:
    """Refuse a target that the Poisson criterion cannot take. The words are scikit-learn's, which programs match."""
    if values.min() < 0:
        raise InputError("Some value(s) of y are negative which is not allowed for Poisson regression.")
    if not values.any():
        wanted = "strictly positive" if in_forest else "positive"
        raise InputError(f"Sum of y is not {wanted} which is necessary for Poisson regression.")


def class_target(y: Array) -> Target:
    """Make the target of a classification. `y` has a column for each output."""
    codes = np.empty(y.shape, np.int32)
    classes = []
    for output in range(y.shape[1]):
        labels, codes[:, output] = _classes_and_codes(y[:, output])
        classes.append(labels)
    return Target(codes, tuple(classes))


def _classes_and_codes(labels: Array) -> tuple[Array, Array]:
    if labels.dtype.kind in "iu" and labels.min() >= 0 and labels.max() < _MOST_COUNTED_LABEL:
        is_present = np.bincount(labels.astype(np.intp, copy=False)) > 0
        code_of = np.cumsum(is_present, dtype=np.int32) - 1
        return np.flatnonzero(is_present).astype(labels.dtype), code_of[labels]
    try:
        indexes, seen = factorize(labels)
        classes = np.array(seen, dtype=labels.dtype)
        order = np.argsort(classes)
    except TypeError:
        raise InputError("Unknown label type: y mixes kinds of label, or has missing ones") from None
    if indexes.min() < 0:
        raise InputError(f"Input y contains NaN or None, first in row {int(indexes.argmin())}")
    return classes[order], np.argsort(order)[indexes]
