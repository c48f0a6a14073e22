"""Put each category column's levels in the order that the trees will see.

A forest that tried every subset at every node would overfit columns with many levels, so it orders the levels
once, by their targets, and cuts that order like numbers. The order is learned from all rows, out-of-bag ones
too, so it must not learn noise: a level leaves the middle only on enough evidence.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from weald.arrays import Array
from weald.data.schema import Schema
from weald.data.targets import Target
from weald.training.data import unit_for

RARE = 20  # levels with fewer rows must show among themselves that they differ
_SIGMAS = 4  # how far the spread between levels must exceed that of chance
_LEAST_RELIABILITY = 0.5  # the part of a level's own mean that must be signal


@dataclass(frozen=True)
class LevelSums:
    """All that a column's order is learned from. The last level is the missing value."""

    counts: Array  # of the rows that have weight
    weights: Array
    squared_weights: Array
    centred: Array  # levels by targets: weighted sums about the overall mean
    losses: Array  # weighted sums of squares about it

    @property
    def means(self) -> Array:
        return np.asarray(self.centred / np.where(self.counts > 0, self.weights, 1)[:, None])

    @property
    def sizes(self) -> Array:
        """With uneven weights, a level's mean is as steady as that of this many equal rows."""
        return np.asarray(self.weights**2 / np.where(self.counts > 0, self.squared_weights, 1))


def arrange_categories(
    schema: Schema, matrix: Array, target: Target, rows: Array, weights: Array | None, by_target: bool
) -> Schema:
    """Drop the levels that none of `rows` has and order the rest; `matrix` is recoded in place."""
    if not schema.categorical:
        return schema
    columns, summer = list(schema.columns), _Summer(target, weights)
    for j in schema.categorical:
        n_levels = len(columns[j].categories)
        codes = _codes(matrix[:, j], n_levels)
        counts = np.bincount(codes[rows], minlength=n_levels + 1)
        levels = np.flatnonzero(counts[:-1])
        if by_target and len(levels) > 2:
            levels = order_levels(summer.sums(codes, counts))
        elif len(levels) == n_levels:
            continue
        new_codes = np.full(n_levels + 1, np.nan)
        new_codes[levels] = np.arange(len(levels))
        matrix[:, j] = new_codes[codes]
        columns[j] = replace(columns[j], categories=tuple(columns[j].categories[i] for i in levels))
    return replace(schema, columns=tuple(columns))


def order_levels(sums: LevelSums) -> Array:
    """The levels that have rows, by their targets."""
    levels = np.flatnonzero(sums.counts[:-1])
    if len(levels) <= 2:
        return levels
    trust, axis = _trust_and_axis(sums)
    return levels[np.argsort((sums.means @ axis * trust).round(9)[levels], kind="stable")]


def forget_own_targets(schema: Schema, matrix: Array, target: Target, weights: Array | None) -> None:
    """Recode each row of a rare level, in place, to where its level would stand without that row.

    Otherwise the row's own target would help to place it, and flatter its out-of-bag score.
    """
    summer = _Summer(target, weights)
    for j in schema.categorical:
        n_levels = len(schema.columns[j].categories)
        codes = _codes(matrix[:, j], n_levels)
        counts = np.bincount(codes[summer.weights > 0], minlength=n_levels + 1)
        if n_levels <= 2 or counts[:-1].min() >= RARE:
            continue
        sums = summer.sums(codes, counts)
        trust, axis = _trust_and_axis(sums)
        rows = np.flatnonzero(((counts < RARE) & (trust > 0))[codes] & (codes < n_levels) & (summer.weights > 0))
        own, own_weights = codes[rows], summer.weights[rows]
        others = (sums.centred @ axis)[own] - own_weights * summer.along(axis, rows)
        lesser_trust = _if_enough(trust[own] * (counts[own] - 1) / (counts[own] - trust[own]))
        scores = lesser_trust * others / np.maximum(sums.weights[own] - own_weights, 1e-9 * own_weights)
        places = (sums.means @ axis * trust).round(9)[:-1]
        order = np.argsort(places, kind="stable")
        first, stop = (np.searchsorted(places[order], scores.round(9), side) for side in ("left", "right"))
        matrix[rows, j] = order[np.minimum((first + stop) // 2, n_levels - 1)]


def _codes(column: Array, n_levels: int) -> Array:
    return np.fmin(column, n_levels).astype(np.intp)  # NaN becomes the last level


def _trust_and_axis(sums: LevelSums) -> tuple[Array, Array]:
    """How far each level's mean is believed, and the direction among the targets in which levels differ most."""
    is_rare = sums.counts < RARE
    witnesses = is_rare.copy()  # without the most striking one, which two outliers could make by chance
    witnesses[np.argmax(is_rare * sums.sizes * (sums.means**2).sum(axis=1))] = False
    reliabilities = np.where(is_rare, _reliabilities(sums, witnesses), _reliabilities(sums, sums.counts > 0))
    trust = _if_enough(reliabilities) * (sums.counts > 1)
    if not trust.any():
        return trust, np.zeros(sums.centred.shape[1])
    shrunk = sums.means * trust[:, None]
    axis = np.linalg.eigh(shrunk.T @ (shrunk * sums.sizes[:, None]))[1][:, -1].round(9)
    return trust, axis * np.sign(axis[np.abs(axis).argmax()]) / np.sqrt(sums.losses.sum() / sums.weights.sum())


def _if_enough(reliabilities: Array) -> Array:
    return np.where(reliabilities >= _LEAST_RELIABILITY, reliabilities, 0)


def _reliabilities(sums: LevelSums, among: Array) -> Array:
    """The part of each level's mean that is signal, by an analysis of variance among some; 0 if chance explains it."""
    among, sizes = among & (sums.counts > 0), sums.sizes
    if (n_levels := np.count_nonzero(among)) < 2:
        return np.zeros(len(sizes))
    weight = sums.weights[among].sum()
    mean, overall = sums.centred[among].sum(axis=0) / weight, sums.losses[among].sum() / weight
    variance = max(overall - mean @ mean, 1e-9 * overall)
    excess = sizes[among] @ ((sums.means[among] - mean) ** 2).sum(axis=1) - variance * (n_levels - 1)
    if excess <= _SIGMAS * variance * np.sqrt(2 * (n_levels - 1)):
        return np.zeros(len(sizes))
    signal = excess / sizes[among].sum()
    return np.asarray(sizes * signal / (sizes * signal + max(variance - signal, 1e-9 * variance)))


def centre_classes(sums: Array) -> tuple[Array, Array]:
    """`LevelSums.centred` and `losses`, from the weight of each level in each class."""
    shares = sums.sum(axis=0) / sums.sum()
    return sums - sums.sum(axis=1)[:, None] * shares, sums @ (1 - 2 * shares + shares @ shares)


class _Summer:
    """Sums up the targets by the levels of any column."""

    def __init__(self, target: Target, weights: Array | None) -> None:
        self._target, self._given_weights = target, None if weights is None else weights / unit_for(weights)
        self._n_classes = len(target.classes[0]) if target.classes is not None and target.n_outputs == 1 else 0

    @cached_property
    def weights(self) -> Array:
        given = self._given_weights
        return np.ones(len(self._target.values)) if given is None else given / given.max()

    @cached_property
    def _centred(self) -> Array:
        values = self._target.as_numbers()
        values = values - np.average(values, axis=0, weights=self.weights)
        return np.asarray(values / (np.abs(values).max() or 1))

    def sums(self, codes: Array, counts: Array) -> LevelSums:
        def by_level(amounts: Array) -> Array:
            return np.bincount(codes, amounts, len(counts))

        weights = self.weights
        is_even = self._given_weights is None
        totals, squares = (1.0 * counts, 1.0 * counts) if is_even else (by_level(weights), by_level(weights**2))
        if self._n_classes:
            cells = codes * self._n_classes + self._target.values[:, 0]
            tally = np.bincount(cells, weights, len(counts) * self._n_classes).reshape(len(counts), -1)
            return LevelSums(counts, totals, squares, *centre_classes(tally))
        centred = np.stack([by_level(weights * column) for column in self._centred.T], axis=1)
        return LevelSums(counts, totals, squares, centred, by_level(weights * (self._centred**2).sum(axis=1)))

    def along(self, axis: Array, rows: Array) -> Array:
        """These rows' targets, about the overall mean and in one direction."""
        if not self._n_classes:
            return np.asarray(self._centred[rows] @ axis)
        values = axis[self._target.values[:, 0]]
        return np.asarray(values[rows] - np.average(values, weights=self.weights))
