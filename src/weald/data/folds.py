"""Deal groups of rows into folds, so that every row has the same probability of being held out.

Groups are lined up by stratum and size, and dealt in turn from a random start. No fold is evened out afterwards:
making up for one large group with other rows would leave the held-out rows unlike the training rows.
"""

import numpy as np

from weald.arrays import Array


def deal_folds(groups: Array, strata: Array, n_folds: int, random: np.random.Generator) -> Array:
    """Each row's fold, from 0. With fewer groups than folds, each group is a fold.

    `groups` and `strata` hold a whole number from 0 for each row. Each fold gets its share of each stratum's groups.
    """
    places = _places_in_line(groups, strata, random)
    n_folds = min(n_folds, int(places.max()) + 1)
    folds = (places + random.integers(n_folds)) % n_folds
    return np.asarray(folds.astype(np.min_scalar_type(n_folds)))


def draw_held_out(groups: Array, strata: Array, share: float, random: np.random.Generator) -> Array:
    """Whether each row is held out, which has a probability of `share` whatever its group."""
    progress = _places_in_line(groups, strata, random) * share + random.random()
    return np.asarray(np.floor(progress + share) > np.floor(progress))


def effective_count(groups: Array) -> float:
    """How many groups of one size would weigh as evenly as these do. One giant group makes it small."""
    sizes = np.bincount(groups).astype(float)
    return float(sizes.sum() ** 2 / (sizes @ sizes))


def _places_in_line(groups: Array, strata: Array, random: np.random.Generator) -> Array:
    """For each row, its group's place: by stratum, then by size, then at random."""
    groups = (np.cumsum(np.bincount(groups) > 0) - 1)[groups]  # numbered without gaps
    sizes = np.bincount(groups)
    shuffled = random.permutation(len(sizes))
    kinds = _commonest_strata(groups, strata, sizes) * (sizes.max() + 1) + sizes
    kinds = kinds.astype(np.min_scalar_type(kinds.max()))  # small integers sort in linear time
    line = shuffled[kinds[shuffled].argsort(kind="stable")]
    places = np.empty(len(sizes), np.intp)
    places[line] = np.arange(len(line))
    return np.asarray(places[groups])


def _commonest_strata(groups: Array, strata: Array, sizes: Array) -> Array:
    """For each group, the stratum of most of its rows."""
    commonest = np.empty(len(sizes), np.int64)
    commonest[groups] = strata
    is_shared = sizes[groups] > 1
    n_strata = int(strata.max()) + 1
    cells, counts = np.unique(groups[is_shared] * n_strata + strata[is_shared], return_counts=True)
    cells = cells[np.lexsort((counts, cells // n_strata))]
    fullest = cells[np.diff(cells // n_strata, append=-1) != 0]
    commonest[fullest // n_strata] = fullest % n_strata
    return commonest
