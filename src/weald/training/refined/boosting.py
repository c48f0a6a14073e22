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

_ROUNDS_A_LOOK = 5
_MANY_ROWS = 10_000  # from here on, more and shorter steps pay
_MOST_LEAVES = 256
_MOST_ROWS = 2**17


class _Chain:
    def __init__(self, problem: Problem, is_seen: Array, raw: Array, random: np.random.Generator) -> None:
        self.problem, self.is_seen, self.raw, self.random = problem, is_seen, raw, random
        self.trees: list[Trees] = []
        self._weights = problem.loss.weights * is_seen
        self._targets = np.empty((len(is_seen), sketch_width(len(raw))))
        n_leaves = int(np.clip(0.45 * np.sqrt(len(is_seen)), 4, _MOST_LEAVES))
        limits = {"min_samples_leaf": max(5, n_leaves // 6), "max_leaf_nodes": n_leaves}
        column_share, self._rate = (0.3, 0.28) if len(is_seen) < _MANY_ROWS else (0.4, 0.22)
        self._grower = problem.grower(self._targets, column_share, at_random=False, **limits)

    def add_rounds(self) -> None:
        problem, loss = self.problem, self.problem.loss
        sample = problem.sample(problem.bag(self.is_seen, self.random, _MOST_ROWS))
        for _ in range(_ROUNDS_A_LOOK):
            means = loss.means(self.raw)
            residuals = loss.targets - means
            self._targets[:] = sketch(residuals, self.random)
            tree = grow(self._grower, sample, 1, self.random)
            records = records_reached(tree, problem.matrix)
            pull, stiffness = (
                sums_by_record(tree, records, own * self._weights) for own in (residuals, loss.curvatures(means))
            )
            steps = self._rate * loss.limited(pull / (stiffness + (1 if problem.has_classes else 4)))
            steps = on_grid(steps, LOG_ODDS_STEP) if len(steps) > 1 else steps
            self.raw += steps.take(records[:, 0], axis=1)
            self.trees.append(with_values(tree, steps, len(steps) > 1))


def boosted(problem: Problem, folds: Array, starts: Array, random: np.random.Generator) -> Part:
    """What the rounds add to `starts`, which are raw scores for each fold's chain."""
    raw = starts.copy()
    chains = [_Chain(problem, folds != fold, raw[fold], own) for fold, own in enumerate(random.spawn(len(raw)))]
    first = best = own_folds(raw, folds)
    least, n_kept = problem.loss.squared_error(best), 0
    most_rounds = int(np.clip(len(folds) / 150, 30, 100))
    for n_rounds in range(_ROUNDS_A_LOOK, most_rounds + 1, _ROUNDS_A_LOOK):
        problem.each(_Chain.add_rounds, chains)
        if (error := problem.loss.squared_error(held_out := own_folds(raw, folds))) < least * (1 - 0.02 / most_rounds):
            best, least, n_kept = held_out, error, n_rounds
        elif n_rounds - n_kept > most_rounds / 20:
            break
    return Part([tree for chain in chains for tree in chain.trees[:n_kept]], 1 / len(chains), best - first)
