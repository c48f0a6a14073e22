"""Quantiles around a regression's predictions."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from weald.arrays import Array
from weald.errors import InputError
from weald.model.prediction import Predictor
from weald.model.trees import Trees

_ROUNDING = 1e-9  # (1 - 0.9) / 2 is a little less than 0.05


@dataclass(frozen=True, eq=False)
class Spread:
    """A row's error is taken to be one of `errors`, times that row's scale for the error's side.

    If the model learned the target's logarithm, the errors are of that. `lowest` and `highest` never are.
    """

    trees: Trees  # whose leaves add up to two scales: for errors below the prediction, and above it
    errors: tuple[float, ...]  # ascending; the i-th of n, from 1, is their quantile i / (n + 1)
    lowest: float  # of the training targets
    highest: float

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.trees)

    def supports(self, coverage: float) -> bool:
        """Whether there are enough errors for an interval of this coverage."""
        return len(self.errors) >= errors_needed(central_levels(coverage)[0])

    def quantiles(self, matrix: Any, predictions: Array, levels: Any, is_logarithm: bool, n_threads: int) -> Array:
        """The quantiles, as rows by levels. None lies beyond both the training targets and the row's own prediction."""
        levels = _checked(levels)
        count = len(self.errors)
        if (needed := max(map(errors_needed, levels.tolist()), default=0)) > count:
            raise InputError(_too_few(levels, needed, count))
        errors = np.interp(levels * (count + 1), np.arange(1, count + 1), self.errors)
        sides = (errors > 0).astype(int)
        scales = self._predictor.sums(matrix, n_threads)[:, sides]
        middles = predictions[:, None]
        with np.errstate(over="ignore"):  # the bounds below take care of it
            quantiles = middles * np.exp(errors * scales) if is_logarithm else middles + errors * scales
        return np.asarray(quantiles.clip(np.minimum(middles, self.lowest), np.maximum(middles, self.highest)))


def errors_needed(level: float) -> int:
    """The fewest errors that show this quantile: a new error is beyond all of n others once in n + 1 times."""
    tail = max(min(level, 1 - level), np.finfo(float).tiny)
    return math.ceil((1 - _ROUNDING) / tail) - 1


def _too_few(levels: Array, needed: int, count: int) -> str:
    tail = float(np.minimum(levels, 1 - levels).min())
    widest = math.floor(10_000 * (count - 1) / (count + 1)) / 100  # in percent, rounded down to two decimals
    return (
        f"a {100 - 200 * tail:.10g}% interval, or the quantiles {tail:.10g} and {1 - tail:.10g}, takes the errors of "
        f"{needed:,} independent rows or groups, and this model has {count:,}; ask for at most {widest:g}%"
    )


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
