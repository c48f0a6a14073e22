"""Rows that belong together: duplicates, and rows that agree on many columns far beyond chance.

A model that has seen a row's relative is remembering, not predicting, so such rows are held out together.

Columns that depend on each other make unrelated rows agree more often than their values' frequencies suggest. So
agreement is also measured against the nearest rows outside a group: relatives stand apart from those, while natural
repeats of a few discrete columns have near neighbours on all sides.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import pdtrc

from weald.arrays import Array
from weald.data.agreement import CodedRows, Pairs, code_rows
from weald.data.encoding import is_sparse
from weald.data.linking import components, first_rows, largest_group, link_rows, renumbered

# The limits are set by judgement.
_MOST_COLUMNS = 64  # to measure agreement on; duplicates must agree on all
_GLANCE = 1_000  # rows by which those columns are chosen
_LIKENESSES = (0.9, 0.75, 0.6, 0.4, 0.2)  # groups are sought at each, as a table may hold tight and loose ones
_NEARLY_ALL = 0.7  # the likeness of near-duplicates
_FALSE_DUPLICATES = 1 / 3  # the share of the linked duplicates that chance may explain
_FALSE_GROUPS = 0.02  # likewise of the other groups, whose probability is known less well
_UNLIKELY = 1e-3  # the significance level for a count of duplicates
_HARDLY_VARIES = 0.1  # the share of relatives that may differ in a fixed column
_CELLS_AT_ONCE = 2**17  # that are hashed; it changes only the time and the memory


@dataclass(frozen=True)
class Relations:
    """Each array numbers the rows' groups from 0, and each grouping holds the one before it."""

    duplicates: Array  # equal rows, unless chance explains them
    groups: Array  # and rows that are surely one thing seen again: these are held out together
    alike: Array  # and rows that agree on many columns, but may only be things of one kind, as cars of one model are
    n_repeats: int  # rows that equal an earlier row, by chance or not


def related_rows(matrix: Any, groups: Array | None = None) -> Array:
    """A number from 0 for each row of an encoded matrix, shared by the rows that must be held out together.

    `groups` numbers the patients, sites or the like that are known, with -1 for a row in none.
    """
    found = find_relations(matrix).groups
    return found if groups is None else link_rows(len(found), [groups, found])


def find_relations(matrix: Any) -> Relations:
    """Search an encoded matrix, dense or sparse, in time that grows about linearly with its rows."""
    every_row = np.arange(matrix.shape[0])
    hashes, columns = _sparse_columns(matrix) if is_sparse(matrix) else _dense_columns(matrix)
    if not columns:
        return Relations(every_row, every_row, every_row, n_repeats=0)
    _, representatives, patterns, counts = np.unique(hashes, return_index=True, return_inverse=True, return_counts=True)
    distinct = code_rows([column[representatives] for column in columns])
    neighbours = distinct.neighbours()

    is_duplicated = _are_duplicated(distinct, neighbours, counts)
    # A row that is far commoner than the others is a kind of row, such as all zeros, which new rows will have too.
    is_usual = counts > largest_group(len(distinct)) * np.median(counts)
    duplicates = np.where((is_duplicated & ~is_usual)[patterns], representatives[patterns], every_row)
    groups = alike = duplicates
    for leaders in _ever_wider_groups(distinct, neighbours, counts):
        has_relatives = np.bincount(leaders)[leaders] > 1
        alike = np.where(has_relatives[patterns], representatives[leaders[patterns]], duplicates)
        if _typical_likeness(distinct, leaders) >= _NEARLY_ALL or are_even(alike):
            groups = alike
    alike = np.where((is_duplicated & is_usual)[patterns], alike[representatives[patterns]], alike)
    if (fixed := _fixed_columns(distinct, groups, representatives, patterns)) is not None:
        keys = _equal_in(fixed, distinct, neighbours, np.where(is_usual, 0, counts))
        groups = link_rows(len(groups), [groups, keys[patterns]])
        alike = link_rows(len(groups), [groups, alike])
    return Relations(renumbered(duplicates), renumbered(groups), renumbered(alike), len(every_row) - len(distinct))


def are_even(groups: Array) -> bool:
    """Whether most rows are in groups of one size, which shows that they were collected group by group.

    Rows that are drawn one by one fall into groups of Poisson sizes, of which none above one has more than 37%.
    """
    sizes = np.bincount(groups)[groups]
    return bool(np.bincount(sizes)[2:].max(initial=0) > len(groups) / 2)


def _dense_columns(matrix: Array) -> tuple[Array, list[Array]]:
    """A hash of each row, and the most varied columns. Neither has serial numbers, which no two rows share."""
    glance = np.sort(matrix[:: len(matrix) // _GLANCE + 1], axis=0)
    is_step = (glance[1:] != glance[:-1]) & ~np.isnan(glance[:-1])
    variety = is_step.sum(axis=0)
    may_be_serial = np.flatnonzero(is_step.all(axis=0) & (glance == np.floor(glance)).all(axis=0))
    serial = {j for j in may_be_serial if len(np.unique(matrix[:, j])) == len(matrix)}
    compared = [j for j in np.argsort(-variety, kind="stable") if j not in serial]
    hashes = np.zeros(len(matrix), np.uint64)
    step = max(1, _CELLS_AT_ONCE // matrix.shape[1])
    for start in range(0, len(matrix), step):
        cells = _mixed(matrix[start : start + step, compared], np.arange(len(compared)))
        hashes[start : start + step] = cells.sum(axis=1)
    return hashes, [matrix[:, j] for j in compared[:_MOST_COLUMNS]]


def _sparse_columns(matrix: Any) -> tuple[Array, list[Array]]:
    """A hash of each row, and the fullest columns."""
    entries = matrix.tocoo(copy=True)
    entries.sum_duplicates()
    entries.eliminate_zeros()
    hashes = np.zeros(matrix.shape[0], np.uint64)
    np.add.at(hashes, entries.row, _mixed(entries.data, entries.col))
    fullest = np.argsort(-np.bincount(entries.col, minlength=matrix.shape[1]), kind="stable")[:_MOST_COLUMNS]
    return hashes, list(entries.tocsc()[:, fullest].toarray().T)


def _mixed(values: Array, columns: Array) -> Array:
    """A hash of each value with its column, by the finaliser of SplitMix64."""
    bits = np.where(np.isnan(values), np.nan, values.astype(np.float64) + 0.0).view(np.uint64)  # -0 is 0
    bits += (columns.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return np.asarray(bits ^ (bits >> np.uint64(31)))


def _are_duplicated(distinct: CodedRows, neighbours: Pairs, counts: Array) -> Array:
    """For each distinct row, whether it repeats and rows as rare as it repeat far more often than chance explains."""
    if counts.max() == 1:
        return np.zeros(len(counts), bool)
    rarity = _rarity(distinct, counts)
    from_neighbours = np.zeros(len(distinct))
    for rows in neighbours.firsts, neighbours.seconds:
        from_neighbours += np.bincount(rows, np.exp(neighbours.shared - rarity[rows]), len(distinct))
    expected_repeats = np.maximum(from_neighbours, len(distinct) * np.exp(-rarity))
    rarest_first = expected_repeats.argsort(kind="stable")
    expected = np.cumsum(-np.expm1(-expected_repeats[rarest_first]))
    observed = np.cumsum(counts[rarest_first] > 1)
    ends = np.flatnonzero((expected <= _FALSE_DUPLICATES * observed) & (counts[rarest_first] > 1))
    ends = ends[pdtrc(observed[ends] - 1, expected[ends]) < _UNLIKELY]
    most_expected = expected_repeats[rarest_first[ends[-1]]] if len(ends) else -1
    is_rare_enough = expected_repeats <= most_expected
    return np.asarray(is_rare_enough & (counts > 1))


def _rarity(distinct: CodedRows, counts: Array) -> Array:
    """Each distinct row's information. A value that no other has is the rarer, the fewer of its column's repeat."""
    rarity = distinct.totals.astype(float)
    for codes in distinct.by_column:
        n_lone_rows = np.sum(np.bincount(codes, counts) == 1)
        rarity -= np.log(1 - n_lone_rows / (counts.sum() + 1)) * (np.bincount(codes) == 1)[codes]
    return rarity


def _ever_wider_groups(distinct: CodedRows, neighbours: Pairs, counts: Array) -> Iterator[Array]:
    """Groupings that chance does not explain, the tightest first. Each gives every distinct row its group's first."""
    by_luck = np.log(len(distinct))  # the information that a row shares with the nearest of so many unrelated rows
    close = Pairs(*(own[neighbours.shared > by_luck] for own in neighbours))
    likeness = distinct.likeness(close)
    chosen = np.arange(len(distinct))
    least_probabilities = np.ones(len(distinct))
    for least in _LIKENESSES:
        is_link = likeness >= least
        leaders = first_rows(components(len(distinct), close.firsts[is_link], close.seconds[is_link]))
        is_small = np.bincount(leaders, counts)[leaders] <= largest_group(counts.sum())
        leaders = np.where(is_small, leaders, np.arange(len(distinct)))
        probabilities = _probability_of_groups(distinct, close, leaders, by_luck)
        least_probabilities = np.minimum(least_probabilities, probabilities)
        wider = np.where(probabilities <= _limit_on_probability(least_probabilities), leaders, chosen)
        if not np.array_equal(wider, chosen):
            chosen = wider
            yield chosen
        if is_small.mean() < 1 / 2:  # the rows have run together, and would only do so further
            return


def _probability_of_groups(distinct: CodedRows, close: Pairs, leaders: Array, by_luck: float) -> Array:
    """For each row, the probability that unrelated rows would agree as its group does; 1 for a row that is alone.

    Each row is compared with its group's leader, so that a chain whose ends have little in common fails.
    """
    n_rows = len(distinct)
    members = np.flatnonzero(leaders != np.arange(n_rows))
    shared = distinct.compare(members, leaders[members]).shared
    n_members = np.bincount(leaders[members], minlength=n_rows)
    inside = np.bincount(leaders[members], shared, n_rows) / np.maximum(n_members, 1)
    outside = np.full(n_rows, by_luck, np.float32)
    is_across = leaders[close.firsts] != leaders[close.seconds]
    for rows in close.firsts, close.seconds:
        np.maximum.at(outside, leaders[rows[is_across]], close.shared[is_across])
    return np.asarray(np.exp(np.minimum(outside - inside, 0))[leaders])


def _limit_on_probability(probabilities: Array) -> float:
    """The highest probability at which a group still counts.

    The more rows stand apart, the less each must: Benjamini and Hochberg's rule, for the rows that remain.
    """
    ordered = np.sort(probabilities[probabilities < 1])
    n_passing = np.arange(1, len(ordered) + 1)
    passing = ordered[ordered * (len(probabilities) - n_passing + 1) <= _FALSE_GROUPS * n_passing]
    return float(passing[-1]) if len(passing) else -1.0


def _fixed_columns(distinct: CodedRows, groups: Array, representatives: Array, patterns: Array) -> Array | None:
    """If the table is made of groups, a mask of the columns that hardly vary within one; else None.

    Rows of common values cannot show their relatives. But if most of the other rows have some, so do they.
    """
    is_telling = distinct.totals >= np.median(distinct.totals)
    has_relatives = np.bincount(groups)[groups[representatives]] > 1
    if np.mean(has_relatives[is_telling]) <= 1 / 2:
        return None
    leaders = patterns[first_rows(groups)[representatives]]
    members = np.flatnonzero(leaders != np.arange(len(distinct)))
    n_conflicts = distinct.conflicts(members, leaders[members]).sum(axis=0)
    is_fixed = n_conflicts <= _HARDLY_VARIES * (len(groups) - len(np.unique(groups)))
    holds_most = distinct.information[:, is_fixed].sum() > distinct.information.sum() / 2
    return is_fixed if holds_most else None


def _equal_in(is_fixed: Array, distinct: CodedRows, neighbours: Pairs, counts: Array) -> Array:
    """For each distinct row, a key that it shares with those that have the same fixed values; -1 if it has no count."""
    is_link = ~distinct.conflicts(neighbours.firsts, neighbours.seconds)[:, is_fixed].any(axis=1)
    keys = components(len(distinct), neighbours.firsts[is_link], neighbours.seconds[is_link])
    is_small = np.bincount(keys, counts)[keys] <= largest_group(counts.sum())
    keys = np.where(is_small, first_rows(keys), np.arange(len(distinct)))
    return np.where(counts > 0, keys, -1)


def _typical_likeness(distinct: CodedRows, leaders: Array) -> float:
    members = np.flatnonzero(leaders != np.arange(len(leaders)))
    return float(np.median(distinct.likeness(distinct.compare(members, leaders[members]))))
