"""Which rows must be left out together, so that a row's answer never comes from its own copy or group."""

from dataclasses import dataclass

import numpy as np

from weald.arrays import Array

_FEW_COPIES = 8


@dataclass(frozen=True)
class Units:
    """Sets of rows that stay together."""

    of_row: Array
    classes: Array  # of one row of each unit; folds get their share of each

    def deal(self, n_folds: int, random: np.random.Generator) -> Array:
        """Each row's fold. There are fewer folds if there are fewer units."""
        order = random.permutation(len(self.classes))
        folds = np.empty(len(order), np.uint8)
        folds[order[self.classes[order].argsort(kind="stable")]] = np.arange(len(order)) % n_folds
        return folds[self.of_row]


def units_of(originals: Array, classes: Array, groups: Array | None) -> Units:
    """Copies follow their original, and whatever would leave one unit is ignored."""
    rows = np.arange(len(originals))
    choices = [keys[originals] for keys in (groups, rows) if keys is not None]
    keys = next((keys for keys in choices if (keys != keys[0]).any()), rows)
    _, firsts, of_row = np.unique(keys, return_index=True, return_inverse=True)
    return Units(of_row, classes[firsts].astype(np.min_scalar_type(classes.max())))


def find_originals(matrix: Array, target: Array) -> Array:
    """For each row, the first row that it is a copy of, which is usually itself.

    Rows that are alike are not copies if new rows would repeat them too: if the columns have so few values that chance
    explains it, or if there are many of them and they disagree, or make up a good part of the table.
    """
    n_rows = len(matrix)
    _, firsts, kinds, sizes = np.unique(_hashes(matrix), return_index=True, return_inverse=True, return_counts=True)
    repeated = np.flatnonzero(sizes > 1)
    if not len(repeated):
        return np.arange(n_rows)
    by_chance = np.full(len(repeated), float(n_rows))
    for column in matrix.T:
        ordered, own = np.sort(column), column[firsts[repeated]]
        by_chance *= (ordered.searchsorted(own, "right") - ordered.searchsorted(own)) / n_rows
    disagree = np.bincount(kinds, target != target[firsts[kinds]]) > 0
    is_usual = (sizes > _FEW_COPIES) & (disagree | (sizes > n_rows / 50))
    is_usual[repeated] |= by_chance > 0.1
    return np.where(is_usual[kinds], np.arange(n_rows), firsts[kinds])


def _hashes(matrix: Array) -> Array:
    hashes = np.zeros(len(matrix), np.uint64)
    for column in matrix.T:
        hashes ^= np.where(np.isnan(column), np.nan, column.astype(np.float64) + 0.0).view(np.uint64)
        hashes ^= hashes >> np.uint64(32)
        hashes *= np.uint64(0x9E3779B97F4A7C15)
    return hashes
