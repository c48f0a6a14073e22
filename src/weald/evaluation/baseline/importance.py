"""Permutation importance of the baseline's forest, on a sample of each fold's held-out rows."""

from typing import NamedTuple

import numpy as np

from weald.arrays import Array
from weald.evaluation.baseline.fitting import Fitted
from weald.evaluation.baseline.options import Options
from weald.evaluation.columns import some_rows
from weald.evaluation.dataset import Dataset
from weald.evaluation.importance import ENOUGH_SHUFFLED, as_shares, mean_rises, repeats_for
from weald.evaluation.scores.intervals import Estimate
from weald.evaluation.scores.survival import rises_in_brier
from weald.evaluation.target import TargetColumn

WIDE = 64  # columns
_ENOUGH_IF_WIDE = 2_000  # rows times repeats; by judgement, to bound the time


class Shuffled(NamedTuple):
    """For some held-out rows: the rise in squared error, with a row here for each column shuffled."""

    rises: Array
    truth: Array
    groups: Array


def effort(n_rows: int, width: int, n_folds: int = 1) -> tuple[int, int]:
    """How many of a fold's held-out rows to shuffle, and how many times."""
    quota = (_ENOUGH_IF_WIDE if width > WIDE else ENOUGH_SHUFFLED) // n_folds
    return min(n_rows, quota), repeats_for(n_rows, quota)


def shuffle_columns(forest: Fitted, rows: Dataset, n_folds: int, options: Options) -> Shuffled:
    model = forest.model
    rng = np.random.default_rng(options.seed)
    n_rows, repeats = effort(len(rows), rows.features.width, n_folds)
    rows = rows.take(np.sort(some_rows(len(rows), n_rows, rng)))
    if model is None:  # no training row had the event
        return Shuffled(np.zeros((rows.features.width, len(rows))), rows.target.values, rows.groups)
    if timing := rows.target.timing:
        rises = rises_in_brier(model, model.encode(rows.features), timing, repeats, rng, options.n_jobs)
        return Shuffled(rises, rows.target.values, rows.groups)
    truth = rows.target.values[:, None]
    wanted = truth if forest.seen is None else truth == forest.seen
    rises = mean_rises(model, model.encode(rows.features), wanted, repeats, rng, options.n_jobs)
    return Shuffled(rises, rows.target.values, rows.groups)


def importances(folds: list[Shuffled], names: list[str], target: TargetColumn) -> dict[str, Estimate]:
    """Each column's rise in squared error, as a share of the error of knowing nothing; largest first."""
    rises, truth, groups = (np.concatenate(parts, axis=-1) for parts in zip(*folds, strict=True))
    if target.timing:  # whose rises are shares already
        return as_shares(rises, names, 1.0, groups)
    spread = target.task.dummy_loss(truth)
    return as_shares(rises, names, spread, groups) if np.ptp(truth) else {}
