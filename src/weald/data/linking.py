"""Rows that belong together, and so must be held out together."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from weald.arrays import Array


def link_rows(n_rows: int, keys: Sequence[Array]) -> Array:
    """A group for each row, shared by rows that agree on any key. A key of 0 is missing and links nothing."""
    firsts, seconds = [np.arange(0)], [np.arange(0)]
    for key in keys:
        sharing = np.flatnonzero((np.bincount(key) > 1)[key] & (key > 0))
        leader = np.empty(key.max() + 1, np.intp)
        leader[key[sharing]] = sharing
        firsts.append(sharing)
        seconds.append(leader[key[sharing]])
    ends = np.concatenate(firsts), np.concatenate(seconds)
    links = coo_array((np.ones(len(ends[0]), bool), ends), shape=(n_rows, n_rows))
    return np.asarray(connected_components(links, directed=False)[1])
