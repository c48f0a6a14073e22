"""Quantiles around a regression's predictions."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from weald.arrays import Array
from weald.errors import InputError
from weald.model.prediction import Predictor
from weald.model.trees import Trees


@dataclass(frozen=True, eq=False)
class Spread:
    """A row's error is taken to be one of `errors`, times that row's scale for the error's side."""

    trees: Trees  # whose leaves add up to two scales: for errors below the prediction, and above it
    errors: tuple[float, ...]  # ascending; the i-th of n, from 1, is their quantile i / (n + 1)
    lowest: float  # of the training targets
    highest: float

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.trees)

    def quantiles(self, matrix: Any, predictions: Array, levels: Any, n_threads: int) -> Array:
        """Rows by levels. None lies further out than both the training targets and the row's own prediction."""
        count = len(self.errors)
        errors = np.interp(_checked(levels) * (count + 1), np.arange(1, count + 1), self.errors)
        scales, middles = self._predictor.sums(matrix, n_threads)[:, (errors > 0) * 1], predictions[:, None]
        bounds = np.minimum(middles, self.lowest), np.maximum(middles, self.highest)
        return np.asarray((middles + errors * scales).clip(*bounds))


def central_levels(coverage: float) -> tuple[float, float]:
    """The two quantiles that leave as much out on each side."""
    if not 0 < coverage < 1:
        raise InputError(f"coverage must be between 0 and 1, such as 0.9, not {coverage}")
    return (1 - coverage) / 2, (1 + coverage) / 2


def _checked(levels: Any) -> Array:
    numbers = np.atleast_1d(np.asarray(levels, np.float64))
    if numbers.ndim != 1 or not ((numbers > 0) & (numbers < 1)).all():
        raise InputError(f"quantiles must be a list of numbers between 0 and 1, such as [0.1, 0.5, 0.9], not {levels}")
    return numbers
