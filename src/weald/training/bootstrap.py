"""Which rows each tree of a forest is grown from."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral

import numpy as np

from weald.arrays import Array
from weald.errors import InputError
from weald.kernels import state
from weald.kernels.grow.sampling import Counts, DrawLists, count_draws, list_draws
from weald.training.parameters import UNLIMITED

_ROWS_A_LISTED_DRAW = 16  # with more, sorting a tree's draws is quicker than a pass over all rows


@dataclass(frozen=True, eq=False)
class Bootstrap:
    rows: Array  # those that can be drawn
    weights: Array | None  # of each of them, in any unit; None if all are equal
    n_draws: int
    replaces: bool = True  # or a tree draws no row twice

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Bootstrap, (self.rows, self.weights, self.n_draws, self.replaces)

    @cached_property
    def sample(self) -> state.Sample:
        count = len(self.rows)
        cumulative = state.NO_FLOATS
        guide = state.NO_INTEGERS
        absences = state.NO_FLOATS
        if self.weights is not None:
            absences = _absences(self.weights / self.weights.mean())
            cumulative = np.cumsum(self.weights / (1 - absences))
            cumulative /= cumulative[-1]
            guide = np.searchsorted(cumulative, (np.arange(count) - 0.5) / count).astype(np.int32)
        is_weighted = self.weights is not None
        return state.Sample(count, self.rows, state.NO_FLOATS, is_weighted, self.n_draws, cumulative, guide, absences)

    def counts(self, seed: int) -> Array:
        """How often the tree with this seed draws each of `rows`."""
        if not self.replaces:
            return np.bincount(self.draws(np.array([seed]))[0], minlength=len(self.rows))
        out = Counts(np.empty(len(self.rows), np.int32))
        count_draws(self.sample, int(seed), out)
        return out.counts

    def draws(self, seeds: Array) -> Array:
        """Trees by draws: places in `rows`."""
        if not self.replaces and self.weights is not None:  # the first to arrive, each at its own rate
            waits = (np.random.default_rng(seed).exponential(1 / self.weights) for seed in seeds)
            return np.array([wait.argpartition(self.n_draws - 1)[: self.n_draws].astype(np.int32) for wait in waits])
        draws = np.empty((len(seeds), self.n_draws), np.int32)
        marks = np.zeros(len(self.rows), np.int32)
        list_draws(self.sample, DrawLists(len(seeds), seeds.astype(np.int64), self.replaces, marks, draws.ravel()))
        return draws

    def sample_for(self, seeds: Array) -> state.Sample:
        """What the grower needs for a batch of trees with these seeds."""
        if self.replaces and len(self.rows) < _ROWS_A_LISTED_DRAW * self.n_draws:
            return self.sample
        rows = self.rows[np.sort(self.draws(seeds))].ravel()
        nothing = state.NO_FLOATS
        return state.Sample(self.n_draws, rows, nothing, False, 0, nothing, state.NO_INTEGERS, nothing, is_listed=True)


def _absences(relative_weights: Array) -> Array:
    """A row of many times the mean weight would be in every bag, and never scored out of bag.

    So it sits out up to a quarter of the trees, and the others draw it that much more often. Every row is then out
    of an eighth of the bags or more.
    """
    return np.asarray(np.clip((relative_weights - 2) / 4, 0, 1 / 4))


def bootstrap_of(rows: Array, weights: Array | None, n_draws: int, replaces: bool = True) -> Bootstrap:
    own = None if weights is None else weights[rows]
    are_equal = own is None or own.min() == own.max()
    return Bootstrap(rows, None if are_equal else own, n_draws if replaces else min(n_draws, len(rows)), replaces)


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
