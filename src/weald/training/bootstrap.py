"""Which rows each tree of a forest is grown from."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral

import numpy as np

from weald.arrays import Array
from weald.errors import InputError
from weald.kernels import state
from weald.kernels.grow.sampling import Counts, count_draws
from weald.training.parameters import UNLIMITED


@dataclass(frozen=True, eq=False)
class Bootstrap:
    rows: Array  # those that can be drawn
    chances: Array | None  # of each of them, in any unit; None if all are equal
    n_draws: int

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Bootstrap, (self.rows, self.chances, self.n_draws)

    @cached_property
    def sample(self) -> state.Sample:
        count, cumulative, guide, absences = len(self.rows), state.NO_FLOATS, state.NO_INTEGERS, state.NO_FLOATS
        if self.chances is not None:
            absences = _absences(self.chances / self.chances.mean())
            cumulative = np.cumsum(self.chances / (1 - absences))
            cumulative /= cumulative[-1]
            guide = np.searchsorted(cumulative, (np.arange(count) - 0.5) / count).astype(np.int32)
        is_weighted = self.chances is not None
        return state.Sample(count, self.rows, state.NO_FLOATS, is_weighted, self.n_draws, cumulative, guide, absences)

    def counts(self, seed: int) -> Array:
        """How often the tree with this seed draws each of `rows`."""
        out = Counts(np.empty(len(self.rows), np.int32))
        count_draws(self.sample, int(seed), out)
        return out.counts


def _absences(relative_chances: Array) -> Array:
    """A row of many times the mean weight would be in every bag, and never scored out of bag.

    So it sits out up to a quarter of the trees, and the others draw it that much more often. Every row is then out
    of an eighth of the bags or more.
    """
    return np.asarray(np.clip((relative_chances - 2) / 4, 0, 1 / 4))


def bootstrap_of(rows: Array, weights: Array | None, n_draws: int) -> Bootstrap:
    chances = None if weights is None else weights[rows]
    return Bootstrap(rows, None if chances is None or chances.min() == chances.max() else chances, n_draws)


def bootstrap_size(max_samples: float | None, n_rows: int, weights: Array | None) -> int:
    if max_samples is None or isinstance(max_samples, Integral):
        count = int(max_samples or n_rows)
    else:
        count = max(1, int(max_samples * (n_rows if weights is None else weights.sum())))
        if count < max(10, n_rows ** (1 / 3)):
            message = f"max_samples={max_samples} results in a low number ({count}) of bootstrap samples"
            warnings.warn(f"{message}; a whole number may be what is meant", stacklevel=5)
    if count > UNLIMITED:
        raise InputError(f"max_samples asks for {count:,} draws a tree; the limit is {UNLIMITED:,}")
    return count
