"""Harrell's concordance: of the pairs of rows whose order of events is known, the share that the risks get right."""

from typing import NamedTuple

import numpy as np

from weald.arrays import Array
from weald.data.follow_up import FollowUp

_TIE = 1e-8  # risks that are this close count as equal, as in scikit-survival


class PairCounts(NamedTuple):
    """For each row, a count of pairs."""

    comparable: Array
    concordant: Array  # a tie of risks counts half

    @property
    def concordance(self) -> float | None:
        total = self.comparable.sum()
        return float(self.concordant.sum() / total) if total else None


def pairs_as_earlier(follow_up: FollowUp, risks: Array) -> PairCounts:
    """Each row's pairs with the rows that were at risk at its event, and outlived it."""
    exits, entries = _places(follow_up)
    event = follow_up.event
    counts = np.zeros((2, len(risks)))
    counts[:, event] = _count_later(exits, risks, exits[event], risks[event])
    if follow_up.has_late_entries:
        counts[:, event] -= _count_later(entries, risks, exits[event], risks[event])
    return PairCounts(*counts)


def pairs_of_each_row(follow_up: FollowUp, risks: Array) -> PairCounts:
    """Each pair counts for both of its rows, which is what an interval needs."""
    exits, entries = _places(follow_up)
    event = follow_up.event
    as_later = _count_later(-exits[event], -risks[event], -exits, -risks)
    if follow_up.has_late_entries:
        as_later -= _count_later(-exits[event], -risks[event], -entries, -risks)
    return PairCounts(*(as_later + pairs_as_earlier(follow_up, risks)))


def _places(follow_up: FollowUp) -> tuple[Array, Array]:
    """Whole numbers that order the exits and the entries. At one time, events come before the rest."""
    times = np.unique(follow_up.time)
    exits = 2 * times.searchsorted(follow_up.time, "right") + ~follow_up.event
    entries = 2 * times.searchsorted(follow_up.entry, "right") + 1
    return exits, entries


def _count_later(places: Array, risks: Array, own_places: Array, own_risks: Array) -> Array:
    """For each of the own rows: how many rows have a later place, and how many of those a lower risk."""
    latest_first = np.argsort(-places)
    n_later = np.searchsorted(-places[latest_first], -own_places)
    levels, ranks = np.unique(risks[latest_first], return_inverse=True)
    bounds = np.array([levels.searchsorted(own_risks - _TIE), levels.searchsorted(own_risks + _TIE, "right")])
    return np.array([n_later, _count_below(ranks, n_later, bounds).mean(axis=0)])


def _count_below(ranks: Array, lengths: Array, bounds: Array) -> Array:
    """How many of `ranks[:length]` are below each bound, by a wavelet matrix.

    From the highest bit down, the ranks are split by that bit, and each query follows those that match its bound.
    """
    starts = np.zeros_like(bounds)
    stops = starts + lengths
    counts = np.zeros_like(bounds)
    for bit in reversed(range(len(ranks).bit_length())):
        is_zero = (ranks >> bit) & 1 == 0
        zeros_before = np.append(0, is_zero.cumsum())
        zeros_at_start = zeros_before[starts]
        zeros_at_stop = zeros_before[stops]
        is_one = (bounds >> bit) & 1 == 1
        counts += is_one * (zeros_at_stop - zeros_at_start)
        starts = np.where(is_one, zeros_before[-1] + starts - zeros_at_start, zeros_at_start)
        stops = np.where(is_one, zeros_before[-1] + stops - zeros_at_stop, zeros_at_stop)
        ranks = np.append(ranks[is_zero], ranks[~is_zero])
    return counts
