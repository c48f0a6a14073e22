"""What a split asks about a column. A label that training never saw counts as missing."""

from dataclasses import dataclass

import numpy as np

from weald.arrays import Array


@dataclass(frozen=True)
class AtMost:
    """Values up to the threshold go left. Of a category column, those are the codes."""

    column: int
    threshold: float
    missing_goes_left: bool = False


@dataclass(frozen=True)
class InSet:
    """These codes of a category column go left."""

    column: int
    codes: tuple[int, ...]  # ascending, and at least one
    missing_goes_left = False


@dataclass(frozen=True)
class IsMissing:
    """Missing values go right, and all others left."""

    column: int
    threshold = np.inf
    missing_goes_left = False


Condition = AtMost | InSet | IsMissing


def left_levels(condition: Condition, n_levels: int) -> Array:
    """The codes that go left, of a category column that has `n_levels` of them."""
    if isinstance(condition, InSet):
        return np.array(condition.codes)
    return np.arange(int(min(condition.threshold + 1, n_levels)))
