"""Permutation importance on held-out rows: how much worse the forest does when a column is shuffled.

Impurity importance is not used: it favours columns with many values, even random ones.
"""

from typing import NamedTuple

import numpy as np

from weald.arrays import Array
from weald.evaluation.baseline.design import Dataset
from weald.evaluation.baseline.learners import FittedLearner
from weald.evaluation.baseline.options import Options
from weald.evaluation.scores import intervals
from weald.evaluation.scores.intervals import Estimate
from weald.evaluation.target import TargetColumn
from weald.kernels.fitted.permutation import PermutationWork, measure_rises
from weald.model.model import Model
from weald.threads import count_threads, share_out

WIDE = 64  # columns; beyond this, following detours beats predicting again
MOST_REPEATS = 5
_ROWS_A_CALL = 256


class Shuffled(NamedTuple):
    """For some held-out rows: the rise in squared error, with a row here for each column shuffled."""

    rises: Array
    truth: Array
    groups: Array


def effort(n_rows: int, width: int, n_folds: int = 1) -> tuple[int, int]:
    """How many of a fold's held-out rows to shuffle, and how many times."""
    quota = (2_000 if width > WIDE else 5_000) // n_folds
    return min(n_rows, quota), int(np.clip(quota // n_rows, 1, MOST_REPEATS))


def shuffle_columns(forest: FittedLearner, rows: Dataset, n_folds: int, options: Options) -> Shuffled:
    model, rng = forest.model, np.random.default_rng(options.seed)
    assert model is not None
    n_rows, repeats = effort(len(rows), rows.features.width, n_folds)
    rows = rows.take(np.sort(rng.choice(len(rows), n_rows, replace=False)))
    matrix = np.tile(np.ascontiguousarray(model.encode(rows.features), np.float64), (repeats, 1))
    donors = np.concatenate([rng.permutation(n_rows) for _ in range(repeats)])
    truth = np.tile(rows.target.values, repeats)[:, None]
    wanted = truth if forest.seen is None else truth == forest.seen
    is_wide = matrix.shape[1] > WIDE
    rises = (rises_by_rerouting if is_wide else rises_by_predicting)(model, matrix, donors, wanted, options.n_jobs)
    return Shuffled(rises.reshape(-1, repeats, n_rows).mean(axis=1), rows.target.values, rows.groups)


def rises_by_predicting(model: Model, matrix: Array, donors: Array, wanted: Array, n_jobs: int) -> Array:
    """Columns by rows: the rise in squared error when the row takes that column's value from its donor."""

    def errors(rows: Array | slice) -> Array:
        return np.asarray(((model.scores(matrix[rows], n_jobs) - wanted[rows]) ** 2).sum(axis=1))

    before, rises = errors(slice(None)), np.zeros(matrix.T.shape)
    for rise, column in zip(rises, matrix.T, strict=True):
        values = column.copy()
        column[:] = values[donors]
        changed = column != values if 0 < np.mean(column != values) < 0.5 else slice(None)
        rise[changed] = errors(changed) - before[changed]
        column[:] = values
    return rises


def rises_by_rerouting(model: Model, matrix: Array, donors: Array, wanted: Array, n_jobs: int) -> Array:
    """The same, in a time that does not grow with the columns. `matrix` is in C order."""
    (n_rows, width), n_values = matrix.shape, model.trees.n_values
    residuals, rises = model.scores(matrix, n_jobs) - wanted, np.zeros(matrix.shape)

    def measure(start: int) -> None:
        work = PermutationWork(
            cells=matrix.ravel(),
            donors=donors,
            residuals=residuals.ravel(),
            rises=rises.ravel(),
            last_turn=np.full(width, -1, np.int64),
            turned=np.empty(width + 1, np.int64),
            new_sums=np.zeros(width * n_values),
            old_sums=np.zeros(width * n_values),
        )
        measure_rises(model.trees.for_kernels, work, start, min(start + _ROWS_A_CALL, n_rows))

    share_out(measure, range(0, n_rows, _ROWS_A_CALL), count_threads(n_jobs))
    return rises.T


def importances(folds: list[Shuffled], names: list[str], target: TargetColumn) -> dict[str, Estimate]:
    """Each column's rise in squared error, as a share of the error of knowing nothing; largest first."""
    rises, truth, groups = (np.concatenate(parts, axis=-1) for parts in zip(*folds, strict=True))
    spread = truth.var() if target.classes is None else 1 - np.sum((np.bincount(truth) / len(truth)) ** 2)
    if not np.ptp(truth):
        return {}
    found = {name: intervals.mean(rise / spread, groups) for name, rise in zip(names, rises, strict=True)}
    return dict(sorted(found.items(), key=lambda item: -item[1].value))
