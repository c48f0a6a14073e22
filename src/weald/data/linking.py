"""Join several ways to group rows into one, without letting the links chain into a giant group."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from weald.arrays import Array

_FEWEST_GROUPS = 20  # rows that make up more than one part in so many are a kind of row, and no one patient
_ALWAYS_SMALL = 10  # rows


def largest_group(n_rows: int) -> int:
    """The most rows that weald will put into one group on a guess."""
    return max(_ALWAYS_SMALL, n_rows // _FEWEST_GROUPS)


def link_rows(n_rows: int, keys: Sequence[Array]) -> Array:
    """A group for each row, from 0, shared by rows that agree on any key. A key of -1 is missing and links nothing.

    The first key always holds. Each later one holds except where it would chain rows into a giant group.
    """
    groups = np.arange(n_rows)
    for turn, key in enumerate(keys):
        sharing = np.flatnonzero(key >= 0)
        if len(sharing):
            leaders = first_rows(key[sharing])
            joined = components(n_rows, groups[sharing], groups[sharing[leaders]])[groups]
            groups = first_rows(joined) if turn == 0 else _unless_chained(groups, joined, key)
    return renumbered(groups)


def components(n_rows: int, firsts: Array, seconds: Array) -> Array:
    """A number for each row, which it shares with all that these pairs connect it to."""
    is_link = firsts != seconds
    if not is_link.any():
        return np.arange(n_rows)
    links = coo_array((np.ones(is_link.sum()), (firsts[is_link], seconds[is_link])), shape=(n_rows, n_rows))
    return np.asarray(connected_components(links, directed=False)[1], np.intp)


def first_rows(groups: Array) -> Array:
    """For each row, the first row of its group."""
    firsts = np.full(groups.max() + 1, len(groups))
    np.minimum.at(firsts, groups, np.arange(len(groups)))
    return np.asarray(firsts[groups])


def renumbered(groups: Array) -> Array:
    """The same groups, numbered from 0 in the order of their first rows."""
    firsts = first_rows(groups)
    return np.asarray((np.cumsum(firsts == np.arange(len(groups))) - 1)[firsts])


def _unless_chained(groups: Array, joined: Array, key: Array) -> Array:
    """`joined`, but `groups` where that is giant. One value of the key is no chain, however many rows have it."""
    leaders = first_rows(joined)
    is_chain = np.bincount(joined, key != key[leaders]) > 0
    is_giant = np.bincount(joined) > largest_group(len(groups))
    return np.where((is_chain & is_giant)[joined], groups, leaders)
