"""What rules are learned from: the table's rows and made-up near misses, as a small forest judges them.

A few thousand rows leave much room around a rule, where it would alert on negatives that training happened to lack.
Near misses fill that room. And where the classes overlap, the forest's opinion keeps a rule from fitting the noise.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from weald.arrays import Array
from weald.data.schema import numeric_schema
from weald.data.tasks import CLASSIFICATION
from weald.kernels.rules.state import Grid
from weald.training.data import TrainingData
from weald.training.fit import fit_model
from weald.training.parameters import usual_parameters
from weald.training.ranks import rank_columns, ranks_of

# All are set by judgement.
NEAR_MISSES_A_ROW = 2.0
MOST_NEAR_MISSES = 8_000
SWAPPED = 0.15  # the share of a near miss's values that come from other rows
NEAR_MISS_WEIGHT = 0.3
TRUST = 0.5  # in the forest's out-of-bag opinion of a real row, against the row's own label
TREES = 25
MOST_LEAVES = 20_000
MOST_COLUMNS = 100  # of a wider table, only those that the forest relies on most are searched


@dataclass(frozen=True)
class Examples:
    """The real rows and their near misses, in one grid. The real rows come first."""

    data: TrainingData
    is_positive: Array  # by real row
    grid: Grid
    values: Array  # by cell
    origins: Array  # by example: the real row that it is, or was made from
    near_misses: Array  # encoded, as the data's matrix is

    @cached_property
    def missing_in(self) -> tuple[int, ...]:
        return tuple(np.flatnonzero(np.isnan(self.data.matrix).any(axis=0)).tolist())

    @property
    def cells(self) -> Array:
        return self.grid.cells.reshape(self.grid.n_rows, -1)


@dataclass(frozen=True)
class SoftLabels:
    gains: Array  # by example: how much it counts as a positive,
    costs: Array  # and as a negative
    columns: Array


def make_examples(data: TrainingData, positive: int, random: np.random.Generator, n_threads: int) -> Examples:
    n_rows, n_columns = data.matrix.shape
    origins = random.integers(n_rows, size=min(int(NEAR_MISSES_A_ROW * n_rows), MOST_NEAR_MISSES))
    is_unordered = np.zeros(n_columns, np.uint8)
    is_unordered[data.schema.categorical] = 1
    cells = np.empty((n_rows + len(origins), n_columns), np.int32 if data.matrix.size < 2**30 else np.int64)
    starts, values = _fill_cells(cells[:n_rows], data.matrix, is_unordered, n_threads)
    made: Array = cells[n_rows:]
    made[:] = cells[origins]
    rows, columns = np.divmod(random.integers(made.size, size=int(SWAPPED * made.size)), n_columns)
    made[rows, columns] = cells[random.integers(n_rows, size=len(rows)), columns]
    grid = Grid(len(cells), n_columns, cells.ravel(), starts, is_unordered)
    is_positive = data.target.values[:, 0] == positive
    return Examples(data, is_positive, grid, values, np.append(np.arange(n_rows), origins), values[made])


def _fill_cells(cells: Array, matrix: Array, is_unordered: Array, n_threads: int) -> tuple[Array, Array]:
    """Fill `cells` from the engine's ranks. Return the grid's `starts`, and each cell's value."""
    ranked = rank_columns(matrix, is_unordered, len(matrix), n_threads)
    starts = [0]
    values = list[Array]()
    for j, n_missing in enumerate(ranked.has_missing.tolist()):
        ranks = ranks_of(ranked, j, len(cells))
        cells[:, j] = ranks + np.int64(starts[-1] + 1 - n_missing)
        levels = ranked.distinct[ranked.distinct_starts[j] :][n_missing : int(ranks.max()) + 1]
        values += [np.full(1, np.nan), levels]
        starts.append(starts[-1] + 1 + len(levels))
    return np.array(starts), np.concatenate(values)


def label_examples(examples: Examples, is_known: Array, seed: int, n_threads: int) -> SoftLabels:
    """Give each example a soft label, by a forest of the real rows that are known.

    The other rows, and their near misses, count for nothing.
    """
    data = examples.data
    n_columns = examples.grid.n_columns
    is_positive = examples.is_positive
    target = replace(data.target, values=is_positive[is_known, None].astype(np.int32))
    known = TrainingData(numeric_schema(n_columns), data.matrix[is_known], target)
    leaf = max(1, known.n_rows // MOST_LEAVES)
    parameters = usual_parameters(CLASSIFICATION, "forest", n_estimators=TREES, min_samples_leaf=leaf, oob_score=True)
    forest = fit_model(known, parameters, seed, n_threads)
    assert forest.out_of_bag is not None
    shares = np.append(is_positive, forest.model.scores(examples.near_misses, n_threads)[:, 1])
    rows = np.flatnonzero(is_known)
    shares[rows] += TRUST * np.nan_to_num(forest.out_of_bag[:, 1] - shares[rows])
    weights = is_known[examples.origins].astype(float)
    weights[data.n_rows :] *= NEAR_MISS_WEIGHT
    columns = np.flatnonzero(np.diff(examples.grid.starts) > 1)
    if len(columns) > MOST_COLUMNS:
        columns = np.sort(np.argsort(-forest.model.feature_importances(), kind="stable")[:MOST_COLUMNS])
    return SoftLabels(weights * shares, weights * (1 - shares), columns)
