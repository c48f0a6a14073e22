"""Put each category column's levels in the order that the trees will see.

A forest that tried every subset at every node would overfit columns with many levels, so it orders the levels
once, by their targets, and cuts that order like numbers. The order is learned from all rows, out-of-bag ones
too, so it must not learn noise: a level leaves the middle only on enough evidence.
"""

from dataclasses import dataclass, replace

import numpy as np

from weald.data.schema import Schema
from weald.data.targets import Target
from weald.kernels.memory import Array

FEWEST_ROWS = 20  # a level with fewer stays in the middle, where it can still be cut from its neighbours
_SIGMAS = 4  # how far the spread between levels must exceed that of chance
_LEAST_RELIABILITY = 0.5  # the part of a level's own mean that must be signal


@dataclass(frozen=True)
class LevelSums:
    """All that a column's order is learned from. The last level is the missing value."""

    counts: Array  # of the rows that have weight
    weights: Array
    squared_weights: Array
    centred: Array  # levels by targets: weighted sums about the overall mean
    whole_loss: float  # the weighted sum of squares about it


def arrange_categories(
    schema: Schema, matrix: Array, target: Target, rows: Array, weights: Array | None, by_target: bool
) -> Schema:
    """Drop the levels that none of `rows` has and order the rest; `matrix` is recoded in place."""
    if not schema.categorical:
        return schema
    columns = list(schema.columns)
    for j in schema.categorical:
        n_levels = len(columns[j].categories)
        codes = np.nan_to_num(matrix[:, j], nan=n_levels).astype(np.intp)
        counts = np.bincount(codes[rows], minlength=n_levels + 1)
        levels = np.flatnonzero(counts[:-1])
        if by_target and len(levels) > 2:
            levels = order_levels(_level_sums(codes, counts, target, weights))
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
    return levels[np.argsort(_level_scores(sums)[levels], kind="stable")] if len(levels) > 2 else levels


def _level_scores(sums: LevelSums) -> Array:
    """Each level's shrunk mean target; with several classes or outputs, along the way that levels differ most."""
    counts, present = sums.counts, sums.counts > 0
    means = np.divide(sums.centred, sums.weights[:, None], out=np.zeros_like(sums.centred), where=present[:, None])
    # With uneven weights a level's mean is as steady as that of this many equal rows.
    sizes = np.divide(sums.weights**2, sums.squared_weights, where=present, out=0.0 * counts)
    n_levels, variance = present.sum(), sums.whole_loss / sums.weights.sum()
    between = float(sizes @ (means**2).sum(axis=1))
    excess = between - variance * (n_levels - 1)
    if excess <= _SIGMAS * variance * np.sqrt(2 * (n_levels - 1)):
        return np.zeros(len(counts))
    signal = excess / sizes.sum()
    reliability = sizes * signal / (sizes * signal + max(variance - signal, 1e-9 * variance))
    is_trusted = (counts >= FEWEST_ROWS) & (reliability >= _LEAST_RELIABILITY)
    shrunk = means * (reliability * is_trusted)[:, None] / np.sqrt(variance)
    axis = np.linalg.eigh(shrunk.T @ (shrunk * sizes[:, None]))[1][:, -1].round(9)
    return np.asarray((shrunk @ (axis * np.sign(axis[np.abs(axis).argmax()]))).round(9))


def _level_sums(codes: Array, counts: Array, target: Target, weights: Array | None) -> LevelSums:
    weights = np.ones(len(codes)) if weights is None else weights / weights.max()
    totals = np.bincount(codes, weights, len(counts)), np.bincount(codes, weights**2, len(counts))
    return LevelSums(counts, *totals, *_centred_sums(codes, len(counts), target, weights))


def centre_classes(sums: Array) -> tuple[Array, float]:
    """`LevelSums.centred` and `whole_loss`, from the weight of each level in each class."""
    shares = sums.sum(axis=0) / sums.sum()
    return sums - sums.sum(axis=1)[:, None] * shares, float(sums.sum() * (1 - shares @ shares))


def _centred_sums(codes: Array, n_levels: int, target: Target, weights: Array) -> tuple[Array, float]:
    if target.classes is not None and target.n_outputs == 1:
        width = len(target.classes[0])
        return centre_classes(
            np.bincount(codes * width + target.values[:, 0], weights, n_levels * width).reshape(-1, width)
        )
    values = target.as_numbers()
    values = values - np.average(values, axis=0, weights=weights)
    values /= np.abs(values).max() or 1
    sums = np.stack([np.bincount(codes, weights * column, n_levels) for column in values.T], axis=1)
    return sums, float(weights @ (values**2).sum(axis=1))
