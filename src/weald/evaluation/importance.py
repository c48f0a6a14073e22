"""Permutation importance on held-out rows: how much worse the forest does when a column is shuffled.

Impurity importance favours columns with many values, even random ones, so it only picks which columns of a
wide table are worth shuffling.
"""

from typing import NamedTuple

import numpy as np

from weald.evaluation import intervals
from weald.evaluation.intervals import Estimate
from weald.evaluation.learners import Fitted, widen
from weald.evaluation.metrics import Array
from weald.evaluation.options import Options
from weald.evaluation.problem import Rows
from weald.evaluation.target import Target

MOST_COLUMNS = 40
MOST_ROWS = 5_000
MOST_REPEATS = 5


class Shuffled(NamedTuple):
    """For some held-out rows: the rise in squared error, with a row here for each column shuffled."""

    rises: Array
    truth: Array
    units: Array


def worth_shuffling(forest: Fitted) -> Array:
    assert forest.model is not None
    if (width := len(forest.model.schema.columns)) <= MOST_COLUMNS:
        return np.arange(width)
    return np.sort(np.argsort(-forest.model.feature_importances(), kind="stable")[:MOST_COLUMNS])


def shuffle_columns(forest: Fitted, rows: Rows, columns: Array, n_folds: int, options: Options) -> Shuffled:
    model, rng = forest.model, np.random.default_rng(options.seed)
    assert model is not None
    if len(rows) > (quota := MOST_ROWS // n_folds):
        rows = rows.take(np.sort(rng.choice(len(rows), quota, replace=False)))
    repeats = min(MOST_REPEATS, quota // len(rows))
    matrix, truth = (
        np.tile(np.ascontiguousarray(model.encode(rows.features)), (repeats, 1)),
        np.tile(rows.target.values, repeats),
    )
    order = np.concatenate([rng.permutation(len(rows)) for _ in range(repeats)])

    def errors(of_rows: Array | slice) -> Array:
        scores = model.scores(matrix[of_rows], options.n_jobs)
        if forest.seen is not None:
            scores = widen(scores, forest.seen, rows.target)
        return _squared_errors(scores, truth[of_rows], rows.target)

    before, rises = errors(slice(None)), np.zeros((len(columns), len(truth)))
    for rise, column in zip(rises, columns, strict=True):
        values = matrix[:, column].copy()
        matrix[:, column] = values[order]
        is_changed = matrix[:, column] != values
        changed = is_changed if 0 < is_changed.mean() < 0.5 else slice(None)
        rise[changed] = errors(changed) - before[changed]
        matrix[:, column] = values
    return Shuffled(rises.reshape(len(columns), repeats, -1).mean(axis=1), rows.target.values, rows.units)


def importances(folds: list[Shuffled], names: list[str], target: Target) -> dict[str, Estimate]:
    """Each column's rise in squared error, as a share of the error of knowing nothing; largest first."""
    rises, truth, units = (np.concatenate(parts, axis=-1) for parts in zip(*folds, strict=True))
    spread = truth.var() if target.classes is None else 1 - np.sum((np.bincount(truth) / len(truth)) ** 2)
    if not np.ptp(truth):
        return {}
    found = {name: intervals.mean(rise / spread, units) for name, rise in zip(names, rises, strict=True)}
    return dict(sorted(found.items(), key=lambda item: -item[1].value))


def _squared_errors(scores: Array, truth: Array, target: Target) -> Array:
    if target.classes is None:
        return np.asarray((scores.ravel() - truth) ** 2)
    return np.asarray(np.einsum("ij,ij->i", scores, scores) - 2 * scores[np.arange(len(truth)), truth] + 1)
