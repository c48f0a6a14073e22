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
from weald.model.permutation import WIDE, rises_in_error

MOST_REPEATS = 5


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
    rises = rises_in_error(model, matrix, donors, wanted, options.n_jobs)
    return Shuffled(rises.reshape(-1, repeats, n_rows).mean(axis=1), rows.target.values, rows.groups)


def importances(folds: list[Shuffled], names: list[str], target: TargetColumn) -> dict[str, Estimate]:
    """Each column's rise in squared error, as a share of the error of knowing nothing; largest first."""
    rises, truth, groups = (np.concatenate(parts, axis=-1) for parts in zip(*folds, strict=True))
    spread = truth.var() if target.task == "regression" else 1 - np.sum((np.bincount(truth) / len(truth)) ** 2)
    if not np.ptp(truth):
        return {}
    found = {name: intervals.mean(rise / spread, groups) for name, rise in zip(names, rises, strict=True)}
    return dict(sorted(found.items(), key=lambda item: -item[1].value))
