"""Rounds of small trees on residuals: one chain for each fold, so that the rows left out say when to stop."""

import numpy as np

from weald.arrays import Array
from weald.model.trees import Trees
from weald.training.refined.parts import (
    LOG_ODDS_STEP,
    Part,
    grow,
    on_grid,
    own_folds,
    records_reached,
    sketch,
    sketch_width,
    sums_by_record,
    with_values,
)
from weald.training.refined.problem import Problem

# All are set by judgement.
_ROUNDS_A_LOOK = 5  # between two looks at the held-out error
_MOST_ROUNDS = 100
_ROUNDS_OF_ANY_TABLE = 50
_ROWS_A_ROUND = 150  # a larger table may have a round for so many rows
_LEAST_GAIN = 0.02  # of the error, over the most rounds
_COLUMN_SHARE = 0.35
_LEARNING_RATE = 0.25
_LEAF_PENALTY = 2.0  # added to a leaf's Hessian
_LEAVES_A_ROOT = 0.45  # times the root of the number of rows
_MOST_LEAVES = 256
_MOST_ROWS = 2**17
_FEWEST_LEAVES = 4
_FEWEST_IN_A_LEAF = 5  # rows
_LEAVES_A_LEAF_ROW = 6  # a tree of more leaves needs one row in each for so many
_PATIENCE = 20  # boosting stops after one part in so many of the most rounds without a gain


class _Chain:
    """Boosting on the rows that it may see. It updates `raw`, the scores of all rows, in place."""

    def __init__(self, problem: Problem, is_seen: Array, raw: Array, random: np.random.Generator) -> None:
        self.trees: list[Trees] = []
        self._problem = problem
        self._is_seen = is_seen
        self._raw = raw
        self._random = random
        self._weights = problem.loss.weights * is_seen
        self._targets = np.empty((len(is_seen), sketch_width(len(raw))))
        n_leaves = int(np.clip(_LEAVES_A_ROOT * np.sqrt(len(is_seen)), _FEWEST_LEAVES, _MOST_LEAVES))
        least_rows = max(_FEWEST_IN_A_LEAF, n_leaves // _LEAVES_A_LEAF_ROW)
        limits = {"min_samples_leaf": least_rows, "max_leaf_nodes": n_leaves}
        self._grower = problem.grower(self._targets, _COLUMN_SHARE, at_random=False, **limits)

    def add_rounds(self) -> None:
        problem = self._problem
        loss = problem.loss
        sample = problem.sample(problem.bag(self._is_seen, self._random, _MOST_ROWS))
        for _ in range(_ROUNDS_A_LOOK):
            means = loss.means(self._raw)
            residuals = loss.targets - means
            self._targets[:] = sketch(residuals, self._random)
            tree = grow(self._grower, sample, 1, self._random)
            records = records_reached(tree, problem.matrix)
            negative_gradients = sums_by_record(tree, records, residuals * self._weights)
            hessians = sums_by_record(tree, records, loss.hessians(means) * self._weights)
            steps = _LEARNING_RATE * loss.limited(negative_gradients / (hessians + _LEAF_PENALTY))
            steps = on_grid(steps, LOG_ODDS_STEP) if len(steps) > 1 else steps
            self._raw += steps.take(records[:, 0], axis=1)
            self.trees.append(with_values(tree, steps, is_sparse=len(steps) > 1))


def boosted(problem: Problem, folds: Array, starts: Array, random: np.random.Generator) -> tuple[Part, Array]:
    """Boost from `starts`, which are raw scores for each fold's chain. Gives what that adds, and where they end."""
    raw = starts.copy()
    chains = [_Chain(problem, folds != fold, raw[fold], own) for fold, own in enumerate(random.spawn(len(raw)))]
    best = starts
    least_error = problem.loss.squared_error(own_folds(starts, folds))
    n_kept = 0
    most_rounds = int(np.clip(len(folds) / _ROWS_A_ROUND, _ROUNDS_OF_ANY_TABLE, _MOST_ROUNDS))
    for n_rounds in range(_ROUNDS_A_LOOK, most_rounds + 1, _ROUNDS_A_LOOK):
        problem.each(_Chain.add_rounds, chains)
        error = problem.loss.squared_error(own_folds(raw, folds))
        if error < least_error * (1 - _LEAST_GAIN / most_rounds):
            best = raw.copy()
            least_error = error
            n_kept = n_rounds
        elif n_rounds - n_kept > most_rounds / _PATIENCE:
            break
    trees = [tree for chain in chains for tree in chain.trees[:n_kept]]
    return Part(trees, 1 / len(chains), own_folds(best, folds) - own_folds(starts, folds)), best
