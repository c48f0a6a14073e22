"""Which levels of each category column the trees will see, and in which order.

A forest cuts a drawn category column like a number, so an order that follows the target saves it many splits,
most of all in nodes too small for the grower's gate to test. That order is learned from all rows, out-of-bag ones too,
so it rests only on levels with enough rows for one row not to matter, and only where they differ beyond chance.
"""

from dataclasses import dataclass, replace

import numpy as np

from weald.arrays import Array
from weald.data.targets import Target
from weald.training.data import TrainingData
from weald.training.parameters import Parameters

LEAST_ROWS = 20  # of a level that leaves the middle
_SIGMAS = 4


@dataclass(frozen=True)
class LevelSums:
    """Of the common levels, which have `LEAST_ROWS`. Missing counts as the last level."""

    weights: Array
    squared_weights: Array
    centred: Array  # levels by targets: weighted sums about the overall mean
    variance: float  # of all rows' targets


def with_arranged_levels(data: TrainingData, weights: Array | None, parameters: Parameters) -> TrainingData:
    """A copy, unless nothing changes. A level that no row has is dropped: it is as new as any other.

    With no target, the rarest levels come last, where a random cut soon sets them apart.
    """
    orders = {}
    weights = None if weights is None else weights / weights.max()
    for j in data.schema.categorical:
        n_levels = len(data.schema.columns[j].categories)
        codes = _codes(data.matrix[:, j], n_levels)
        counts = np.bincount(codes if weights is None else codes[weights > 0], minlength=n_levels + 1)
        levels = np.flatnonzero(counts[:-1])
        if not parameters.is_supervised:
            levels = levels[np.argsort(-counts[levels], kind="stable")]
        elif parameters.gates(data.schema.columns[j]) and len(levels) > 2:
            levels = order_levels(counts, _sum_levels(data.target, weights, codes, counts))
        if not np.array_equal(levels, np.arange(n_levels)):
            orders[j] = levels
    return _recoded(data, orders) if orders else data


def a_row_of_each_level(data: TrainingData, rows: Array) -> Array:
    """Places in `rows`. The grower takes a level's rank for its code, so a part of a table must have every level."""
    places = [np.empty(0, np.intp)]
    for j in data.schema.categorical:
        n_levels = len(data.schema.columns[j].categories)
        places.append(np.zeros(n_levels + 1, np.intp))
        places[-1][_codes(data.matrix[:, j], n_levels)[rows]] = np.arange(len(rows))
    return np.concatenate(places)


def _recoded(data: TrainingData, orders: dict[int, Array]) -> TrainingData:
    columns = list(data.schema.columns)
    matrix = data.matrix.copy("K")
    for j, levels in orders.items():
        new_codes = np.full(len(columns[j].categories) + 1, np.nan)
        new_codes[levels] = np.arange(len(levels))
        matrix[:, j] = new_codes[_codes(matrix[:, j], len(new_codes) - 1)]
        columns[j] = replace(columns[j], categories=tuple(columns[j].categories[i] for i in levels))
    return replace(data, schema=replace(data.schema, columns=tuple(columns)), matrix=matrix)


def _codes(column: Array, n_levels: int) -> Array:
    return np.fmin(column, n_levels).astype(np.intp)  # NaN becomes the last level


def order_levels(counts: Array, sums: LevelSums) -> Array:
    """The levels that have rows, by their keys. Rare ones stay in the middle."""
    keys = np.zeros(len(counts))
    levels = np.flatnonzero(counts[:-1])
    if len(sums.weights) > 1 and len(levels) > 2:
        keys[counts >= LEAST_ROWS] = _keys(sums)
    return levels[keys[levels].round(9).argsort(kind="stable")]


def _keys(sums: LevelSums) -> Array | float:
    """Each level's shrunk mean, along the direction among the targets in which levels differ most."""
    means = sums.centred / sums.weights[:, None]
    variance = sums.variance
    freedom = len(sums.weights) - 1
    sizes = sums.weights**2 / sums.squared_weights  # a mean is as steady as that of so many equal rows
    excess = sizes @ (means**2).sum(axis=1) - variance * freedom
    if not excess > _SIGMAS * variance * np.sqrt(2 * freedom):
        return 0.0
    signal = excess / sizes.sum()
    trust = sizes * signal / (sizes * signal + max(variance - signal, 1e-9 * variance))
    shrunk = means * np.where(trust >= 1 / 2, trust, 0)[:, None] / np.sqrt(variance)
    axis = np.linalg.svd(shrunk * np.sqrt(sizes)[:, None], full_matrices=False)[2][0].round(9)
    return np.asarray(shrunk @ axis * np.sign(axis[np.abs(axis).argmax()]))


def centre_classes(tally: Array) -> tuple[Array, float]:
    """`LevelSums.centred` and `variance`, from the weight of each level in each class."""
    shares = tally.sum(axis=0) / tally.sum()
    return tally - tally.sum(axis=1)[:, None] * shares, float(1 - shares @ shares)


def _sum_levels(target: Target, weights: Array | None, codes: Array, counts: Array) -> LevelSums:
    is_common = counts >= LEAST_ROWS
    n_slots = int(is_common.sum()) + 1
    slots = np.where(is_common, is_common.cumsum() - 1, n_slots - 1)[codes]  # the rare levels share the last
    totals: Array = np.bincount(slots, weights, n_slots)
    squares = totals if weights is None else np.bincount(slots, weights**2, n_slots)
    if target.task.has_classes and target.n_outputs == 1:
        width = len(target.classes[0])
        tally = np.bincount(slots * width + target.values[:, 0], weights, n_slots * width)
        centred, variance = centre_classes(tally.reshape(n_slots, width))
    else:
        values = target.as_numbers() - np.average(target.as_numbers(), axis=0, weights=weights)
        values /= np.abs(values).max() or 1
        amounts = values if weights is None else values * weights[:, None]
        centred = np.stack([np.bincount(slots, column, n_slots) for column in amounts.T], axis=1)
        variance = float((amounts * values).sum() / totals.sum())
    return LevelSums(totals[:-1], squares[:-1], centred[:-1], variance)
