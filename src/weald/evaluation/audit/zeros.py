"""Zeros that stand for missing values: a spike at 0, far from the other values of a measurement."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from weald.evaluation.audit.suspects import MIN_ROWS, Suspect

# The limits are set by judgement.
_FEWEST_ZEROS = 5
_MOST_ZEROS = 0.6  # of the rows; where most have none of a thing, 0 means none
_MOST_ROWS = 20_000
_LOWEST_LEVELS = 10
_STEPS_APART = 5  # between 0 and the least other value
_NEAR = 10  # near is within one part in so many of the way to the median
_THIN = 20  # under one value in so many lies near the least
_ZEROS_FOR_ONE_EXCEPTION = 10  # where another column explains them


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
    least = levels[0]
    median = np.median(others)
    usual_step = np.median(np.diff(levels[:_LOWEST_LEVELS]))
    is_apart = least > _STEPS_APART * usual_step and least > median / _NEAR
    near_the_least = np.sum(others <= least + (median - least) / _NEAR)
    thins_out = near_the_least < min(2 * zeros, len(others) / _THIN)
    return bool(is_apart and thins_out)


def _is_explained(is_zero: pl.Series, frame: pl.DataFrame) -> bool:
    """Whether another column has a value for just these rows, as "no garage" is for a garage's area."""
    zeros = int(is_zero.sum())
    for other in frame.drop(is_zero.name):
        there = other.filter(is_zero)
        if there.head(_FEWEST_ZEROS).n_unique() <= 2 and len(usual := there.drop_nulls().mode()):
            has_it = other == usual.sort()[0]
            if int((has_it != is_zero).sum()) <= zeros / _ZEROS_FOR_ONE_EXCEPTION and other.n_unique() <= 2 * MIN_ROWS:
                return True
    return False
