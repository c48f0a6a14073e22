"""Conformal quantiles of held-out errors, whose rows may come in groups and have weights."""

import numpy as np

from weald.arrays import Array

MOST_ERRORS = 9_999  # that a model keeps: enough for a coverage of 99.98%
_ROUNDING = 1e-6  # of a running total of weights, in rows


def conformal_errors(errors: Array, weights: Array, groups: Array) -> Array:
    """Ascending errors, one for each independent row: a new error is below the i-th of n about i times in n + 1.

    With no groups and no weights they are the errors themselves. Otherwise each is as far out as it must be both
    for a share of the rows and for a share of a new group's rows, which differ if large groups are easier or harder.
    """
    sizes = np.bincount(groups)
    count = int(np.clip(round(_independent_count(errors, weights, groups)), 1, MOST_ERRORS))
    order = errors.argsort(kind="stable")
    lows = []
    highs = []
    for own in weights, weights / sizes[groups]:
        shares = own[order].cumsum() / own.sum() * count
        lows.append(shares.searchsorted(np.arange(count) + _ROUNDING, "right"))
        highs.append(shares.searchsorted(np.arange(1, count + 1) - _ROUNDING, "left"))
    is_upper = np.arange(count) >= count / 2
    places = np.where(is_upper, np.maximum(*highs), np.minimum(*lows))
    return np.asarray(errors[order].take(places, mode="clip"))


def _independent_count(errors: Array, weights: Array, groups: Array) -> float:
    """Estimate how many independent rows these are worth: one a group if its rows err alike, else up to all."""
    sizes = np.bincount(groups)
    n_groups = len(sizes)
    group_weights = np.bincount(groups, weights) / sizes
    evenness = group_weights.mean() ** 2 / (group_weights**2).mean()  # Kish's share of the sample that counts
    if n_groups == len(errors) or n_groups <= 3:
        return float(n_groups * evenness)
    # The mean of m independent rows has 1 / m of their variance. Groups may differ in their errors' sign or size.
    likeness = max(_between_groups(own, groups) for own in (errors, np.abs(errors)))
    likeness *= (n_groups - 1) / (n_groups - 3)  # as for Student's t: a few groups may look alike by luck
    return float(n_groups / np.clip(likeness, n_groups / len(errors), 1) * evenness)


def _between_groups(values: Array, groups: Array) -> float:
    """The variance of the groups' mean ranks, as a share of that of the rows' ranks."""
    ordered = np.sort(values)
    ranks = ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")
    means = np.bincount(groups, ranks) / np.bincount(groups)
    return float(means.var(ddof=1) / ranks.var()) if ranks.var() else 1.0
