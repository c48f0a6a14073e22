"""What a fit learns from: encoded rows, their targets and their weights."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from weald.arrays import Array
from weald.data.encoding import is_sparse
from weald.data.linking import link_rows, renumbered
from weald.data.related import related_rows
from weald.data.schema import Schema
from weald.data.targets import Target
from weald.errors import InputError
from weald.model.model import Model
from weald.model.output import Output
from weald.model.trees import Trees

# "balanced", "balanced_subsample", or a function from a target and its weights to weights that include the classes'.
ClassWeight = str | Callable[[Target, Array | None], Array] | None

_LIGHTEST = 1e-120  # times the heaviest weight: lost in any sum with that, yet its square is still a float
_ORDINARY_EXPONENT = 100  # of two; within it, sums of squares are far from overflow and underflow


@dataclass(frozen=True)
class TrainingData:
    schema: Schema
    matrix: Any
    target: Target
    weights: Array | None = None
    target_name: str | None = None
    groups: Array | None = None  # numbers the rows' patients, sites or the like, with -1 for none
    related: Array | None = None  # as `related_rows` found them before any column was derived from a text

    @property
    def n_rows(self) -> int:
        return len(self.target.values)

    def take(self, rows: Array) -> "TrainingData":
        matrix = (self.matrix.tocsr() if is_sparse(self.matrix) else self.matrix)[rows]
        target = replace(self.target, values=self.target.values[rows])
        weights = None if self.weights is None else self.weights[rows]
        groups = None if self.groups is None else self.groups[rows]
        related = None if self.related is None else self.related[rows]
        return replace(self, matrix=matrix, target=target, weights=weights, groups=groups, related=related)

    def related_rows(self, groups: Array | None = None) -> Array:
        """A number from 0 for each row, shared by the rows that are related or in one of these `groups`."""
        related = related_rows(self.matrix) if self.related is None else renumbered(self.related)
        return related if groups is None else link_rows(self.n_rows, [groups, related])

    def model_of(self, trees: Trees, kind: str, is_weighted: bool) -> Model:
        """The mean of trees that were grown on this data."""
        task = self.target.task
        output = Output(divisor=float(len(trees)))
        return Model(self.schema, trees, kind, task, output, self.target.classes, self.target_name, is_weighted)


def weights_to_fit(data: TrainingData, class_weight: ClassWeight, in_forest: bool) -> Array | None:
    """The rows' weights times their classes', within the range that sums of squares can bear."""
    with np.errstate(over="ignore", invalid="ignore"):
        weights = with_class_weights(data.weights, class_weight, data.target, in_forest)
        if weights is None:
            return None
        if not np.isfinite(weights.sum()):
            raise InputError("the weights add up to more than a float can hold; divide them all by the largest")
    return np.where(weights > 0, np.maximum(weights, _LIGHTEST * weights.max()), 0.0)


def with_class_weights(
    weights: Array | None, class_weight: ClassWeight, target: Target, in_forest: bool
) -> Array | None:
    """Multiply the rows' weights by their classes'.

    As in scikit-learn, a forest balances the classes' weights and a tree their numbers of rows.
    """
    if class_weight is None or not target.task.has_classes:
        return weights
    if callable(class_weight):
        return class_weight(target, weights)
    counted = weights if in_forest or weights is None else weights > 0
    factors = np.ones(len(target.values))
    for labels in target.values.T:
        sizes = np.bincount(labels, counted)
        factors *= (sizes.sum() / np.count_nonzero(sizes) / np.where(sizes > 0, sizes, np.inf))[labels]
    return factors if weights is None else weights * factors


def unit_for(numbers: Array) -> float:
    """Choose a divisor that brings huge or tiny numbers near 1: a power of two, or 1 for ordinary numbers."""
    exponent = math.frexp(max(numbers.max(), -numbers.min()))[1]
    return 1.0 if abs(exponent) < _ORDINARY_EXPONENT else math.ldexp(1, exponent - 1)
