"""Ridge regressions on a bag of terms: one for each fold and one for all rows, solved side by side."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from weald.arrays import Array

FOLDS = 5
WHOLE = -1  # the place of the regression that leaves no fold out

_TINY = np.float32(1e-20)  # for a regression that has converged, or has no rows


class FoldSums(NamedTuple):
    """The rows, added up by their text and their fold."""

    weights: Array  # texts by folds
    targets: Array  # texts by folds by scores, weighted


class Ridges(NamedTuple):
    slopes: Array  # terms by regressions by scores
    intercepts: Array  # regressions by scores

    def held_out(self, bag: csr_array) -> Array:
        """Predict each text by each fold's regression. Texts by folds by scores."""
        sums = bag @ self.slopes.reshape(len(self.slopes), -1)
        return np.asarray((sums.reshape(-1, *self.intercepts.shape) + self.intercepts)[:, :WHOLE])


def fold_sums(
    texts: Array, n_texts: int, folds: Array, targets: Array, weights: Array, n_folds: int = FOLDS
) -> FoldSums:
    """Add up rows, given each one's text, fold, targets and weight."""
    cells = texts * n_folds + folds
    sums = [np.bincount(cells, weights * target, n_texts * n_folds) for target in targets.T]
    totals = np.bincount(cells, weights, n_texts * n_folds)
    return FoldSums(totals.reshape(n_texts, n_folds), np.stack(sums, axis=1).reshape(n_texts, n_folds, -1))


def fit_ridges(bag: csr_array, sums: FoldSums, penalties: Sequence[float], n_steps: int) -> Ridges:
    """Lower the penalty, which counts in terms a row, for as long as the held-out error falls."""
    equations = _NormalEquations(bag, sums)
    slopes = np.zeros_like(equations.centres)
    tried: list[tuple[float, Ridges]] = []
    for penalty in penalties:
        slopes = equations.solve(penalty, slopes, n_steps)
        ridges = equations.ridges(slopes)
        predictions = ridges.held_out(bag)
        error = float((predictions * (sums.weights[:, :, None] * predictions - 2 * sums.targets)).sum())
        if tried and error >= tried[-1][0]:
            break
        tried.append((error, ridges))
    return tried[-1][1]


class _NormalEquations:
    """Every array has a column for each score of each regression. The terms are centred without being made dense."""

    def __init__(self, bag: csr_array, sums: FoldSums) -> None:
        self.n_scores = sums.targets.shape[2]
        self.bag = bag
        self.by_term = bag.T.tocsr()
        self.weights = _outside_each_fold(sums.weights).repeat(self.n_scores, axis=1)
        targets = _outside_each_fold(sums.targets).reshape(self.weights.shape)
        totals = self.weights.sum(axis=0) + _TINY
        self.means = targets.sum(axis=0) / totals
        self.centres = self.by_term @ self.weights / totals
        self.right_side = self.by_term @ (targets - self.means * self.weights)
        self.term_sizes = self.by_term @ self.weights[:, -1:]
        self.terms_a_row = max(1.0, float(np.average(np.diff(bag.indptr), weights=self.weights[:, -1])))

    def solve(self, penalty: float, slopes: Array, n_steps: int) -> Array:
        """Take steps of conjugate gradients from `slopes`."""
        shrinkage = np.float32(penalty * self.terms_a_row)
        scales = 1 / (self.term_sizes + shrinkage)
        residual = self.right_side - self._times(slopes, shrinkage)
        direction = residual * scales
        size = _dots(residual, direction)
        for _ in range(n_steps):
            change = self._times(direction, shrinkage)
            step = size / (_dots(direction, change) + _TINY)
            slopes = slopes + step * direction
            residual -= step * change
            scaled = residual * scales
            new_size = _dots(residual, scaled)
            direction = scaled + new_size / (size + _TINY) * direction
            size = new_size
        return slopes

    def ridges(self, slopes: Array) -> Ridges:
        intercepts = self.means - _dots(self.centres, slopes)
        return Ridges(slopes.reshape(len(slopes), -1, self.n_scores), intercepts.reshape(-1, self.n_scores))

    def _times(self, slopes: Array, shrinkage: np.float32) -> Array:
        centred = self.bag @ slopes - _dots(self.centres, slopes)
        return np.asarray(self.by_term @ (centred * self.weights) + shrinkage * slopes)


def _outside_each_fold(sums: Array) -> Array:
    """For each text, the sum over all folds but each one, and then over all."""
    total = sums.sum(axis=1, keepdims=True)
    return np.concatenate([total - sums, total], axis=1).astype(np.float32)


def _dots(one: Array, other: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->j", one, other))
