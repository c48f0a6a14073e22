"""Zeros that stand for blanks: a spike at 0, far from the other values of a measurement."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from weald.evaluation.audit.suspects import MIN_ROWS, Suspect

_FEWEST_ZEROS = 5
_MOST_ZEROS = 0.6  # of the rows; where most have none of a thing, 0 means none
_MOST_ROWS = 20_000
_LOWEST_LEVELS = 10


def find_zeros_for_missing(frame: pl.DataFrame) -> Iterator[Suspect]:
    sample = frame.gather_every(frame.height // _MOST_ROWS + 1)
    for column in sample.select(pl.selectors.numeric()):
        if column.min() == 0 and _has_lone_spike(column) and not _is_explained(column == 0, sample):
            evidence = "is 0 in some rows, far below its other values"
            yield Suspect(column.name, "doubt", evidence, may_be_missing=True)


def _has_lone_spike(column: pl.Series) -> bool:
    values = column.drop_nulls().to_numpy()
    others = values[(values > 0) & np.isfinite(values)].astype(float)
    if not _FEWEST_ZEROS <= (zeros := np.sum(values == 0)) <= _MOST_ZEROS * len(values):
        return False
    if len(levels := np.unique(others)) < MIN_ROWS:
        return False
    # Counts and amounts run down to 0 in their usual steps; a measurement thins out well above it.
    is_apart = levels[0] > 5 * np.median(np.diff(levels[:_LOWEST_LEVELS])) and levels[0] > np.median(others) / 10
    near_the_least = np.sum(others <= levels[0] + (np.median(others) - levels[0]) / 10)
    return bool(is_apart and near_the_least < min(2 * zeros, len(others) / 20))


def _is_explained(is_zero: pl.Series, frame: pl.DataFrame) -> bool:
    """Whether another column has a value for just these rows, as "no garage" is for a garage's area."""
    zeros = int(is_zero.sum())
    for other in frame.drop(is_zero.name):
        there = other.filter(is_zero)
        if there.head(_FEWEST_ZEROS).n_unique() <= 2 and len(usual := there.drop_nulls().mode()):
            has_it = other == usual.sort()[0]
            if int((has_it != is_zero).sum()) <= zeros / 10 and other.n_unique() <= 2 * MIN_ROWS:
                return True
    return False
