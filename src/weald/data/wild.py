"""Find wild targets: a few numbers far beyond all the others, such as a 999 that stands for "unknown"."""

import math

import numpy as np

from weald.arrays import Array

_GAP = 5.0  # a wild value is this many times as far from the median as the furthest of the others


def wild_rows(values: Array) -> Array:
    """The positions of the wild values, the wildest first. Most tables have none, skewed amounts included."""
    tiers = wild_tiers(values)
    return tiers[-1] if tiers else np.empty(0, np.intp)


def wild_tiers(values: Array) -> list[Array]:
    """Ever larger sets of wild rows, each holding the one before: 999999 alone, then together with 999.

    A set is wild if a wide gap parts it from the rest, and it has more of the squared error than all the rest.
    Of n rows it has at most sqrt(n) / 2; more than that are a part of the target's distribution.
    """
    halves = values / 2  # so that no difference overflows
    distances = np.abs(halves - np.median(halves))
    most_wild = math.isqrt(len(values)) // 2
    furthest = np.argpartition(-distances, most_wild)[: most_wild + 1]
    furthest = furthest[np.lexsort((furthest, -distances[furthest]))]
    descending = distances[furthest]
    has_gap = (descending[:-1] / _GAP > descending[1:]) & (descending[1:] > 0)
    tiers = [furthest[: last + 1] for last in np.flatnonzero(has_gap)]
    return [rows for rows in tiers if np.hypot.reduce(distances[rows]) > np.hypot.reduce(np.delete(distances, rows))]
