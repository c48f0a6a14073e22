"""One fit's data, ranked and laid out for the grower."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from weald.arrays import Array
from weald.data.schema import Schema
from weald.data.targets import Target
from weald.errors import InputError
from weald.kernels import state
from weald.memory import release_freed_memory
from weald.model.nodes import impurity_unit
from weald.training.data import unit_for
from weald.training.ranks import rank_columns, with_copy_by_row
from weald.training.settings import UNLIMITED, Settings


@dataclass(frozen=True, eq=False)
class Problem:
    schema: Schema
    matrix: Any
    target: Target
    weights: Array | None
    settings: Settings
    rows: Array  # those with weight, sorted by class
    job: state.Job
    target_unit: float  # the job's targets are in this unit, which keeps their squares within a float's range

    @cached_property
    def _weighing(self) -> tuple[Array | None, float]:
        """The weights in a unit that suits the grower, and that unit. Equal weights are none at all."""
        if self.weights is None:
            return None, 1.0
        if (heaviest := float(self.weights.max())) == self.weights[self.rows].min():
            return None, heaviest
        return self.weights, unit_for(self.weights)

    @property
    def is_weighted(self) -> bool:
        return self._weighing[0] is not None

    @property
    def class_weights(self) -> tuple[float, ...]:
        """The weight of each class's rows; nothing if rows weigh the same, or differ within a class."""
        if not self.is_weighted or self.weights is None or self.job.width:
            return ()
        labels, weights, by_class = self.job.labels[self.rows], self.weights[self.rows], np.ones(self.job.n_values)
        by_class[labels] = weights
        return tuple(by_class.tolist()) if np.array_equal(by_class[labels], weights) else ()

    def sample(self, rows: Array | None = None) -> state.Sample:
        """Some of `self.rows`, in their order, each with its weight."""
        rows, (weights, unit) = self.rows if rows is None else rows, self._weighing
        return weighted_sample(rows, None if weights is None else weights[rows] / unit, unit)


def weighted_sample(rows: Array, weights: Array | None, unit: float = 1.0) -> state.Sample:
    amounts = state.NO_FLOATS if weights is None else weights
    no_draws = 0, state.NO_FLOATS, state.NO_INTEGERS, state.NO_FLOATS
    return state.Sample(len(rows), rows, amounts, weights is not None, *no_draws, unit)


def loss_unit(criterion: int, target_unit: float) -> float:
    return target_unit * target_unit if criterion == state.SQUARED_ERROR else target_unit


def pose_problem(
    schema: Schema,
    matrix: Any,
    target: Target,
    weights: Array | None,
    settings: Settings,
    n_threads: int = 1,
    keeps_schema: bool = False,
) -> Problem:
    """`matrix` is encoded by `schema`. Unless `keeps_schema`, the levels that no row has are dropped from both."""
    if matrix.shape[0] > UNLIMITED // 4:
        raise InputError(f"X has {matrix.shape[0]:,} rows; one machine can fit at most {UNLIMITED // 4:,}")
    rows = np.arange(matrix.shape[0], dtype=np.int32)[slice(None) if weights is None else weights > 0]
    if not keeps_schema:
        schema, matrix = _without_unseen_levels(schema, matrix, rows)
    is_unordered = np.zeros(matrix.shape[1], np.uint8)
    is_unordered[schema.categorical] = settings.searches_subsets
    labels, targets, unit = state.NO_INTEGERS, state.NO_FLOATS, 1.0
    if target.classes is not None and target.n_outputs == 1:
        labels, n_values = target.values[:, 0], len(target.classes[0])
        rows = rows[labels[rows].astype(np.min_scalar_type(n_values)).argsort(kind="stable")]  # small, so by radix
    else:
        targets = target.as_numbers()
        n_values, unit = targets.shape[1], unit_for(targets)
        targets = targets.ravel() if unit == 1 else targets.ravel() / unit
    least_gain = settings.min_impurity_decrease * impurity_unit(settings.criterion, target.n_outputs)
    columns = rank_columns(matrix, is_unordered, settings.cuts_at_random, n_threads)
    if settings.in_forest:  # ranking's scratch, of a few columns, would lie idle beside the trees
        release_freed_memory(2 * len(rows))
    columns = with_copy_by_row(columns, settings.max_features, settings.n_trees, n_threads)
    gated = [j for j in schema.categorical if not is_unordered[j] and len(schema.columns[j].categories) > 2]
    job = state.Job(
        columns=columns,
        criterion=settings.criterion,
        labels=labels,
        targets=targets,
        width=n_values if len(targets) else 0,
        n_values=n_values,
        max_depth=settings.max_depth,
        min_rows_split=max(settings.min_rows_split, 2 * settings.min_rows_leaf),
        min_rows_leaf=settings.min_rows_leaf,
        min_weight_leaf=float(settings.min_weight_share),
        min_gain=least_gain / (loss_unit(settings.criterion, unit) or math.ulp(0)),
        max_features=settings.max_features,
        shuffles=settings.in_forest or settings.cuts_at_random or settings.max_features < matrix.shape[1],
        cuts_at_random=settings.cuts_at_random,
        is_monotonic=settings.directions is not None,
        directions=np.zeros(1, np.int8) if settings.directions is None else settings.directions,
        n_gated=len(gated),
        gated=np.array(gated, np.int32),
        gated_levels=np.array([len(schema.columns[j].categories) for j in gated], np.int32),
        strategy=settings.strategy,
        stop=np.zeros(1, np.uint8),
    )
    return Problem(schema, matrix, target, weights, settings, rows, job, unit)


def _without_unseen_levels(schema: Schema, matrix: Any, rows: Array) -> tuple[Schema, Any]:
    """A level that none of `rows` has is as new as any other, and goes where missing values go."""
    columns, recoded = {}, matrix
    for j in schema.categorical:
        labels = schema.columns[j].categories
        codes = np.fmin(matrix[:, j], len(labels)).astype(np.intp)  # NaN becomes the last level
        seen = np.flatnonzero(np.bincount(codes[rows], minlength=len(labels) + 1)[:-1])
        if len(seen) < len(labels):
            new_codes, recoded = np.full(len(labels) + 1, np.nan), matrix.copy("K") if recoded is matrix else recoded
            new_codes[seen] = np.arange(len(seen))
            recoded[:, j], columns[j] = (
                new_codes[codes],
                replace(schema.columns[j], categories=tuple(labels[i] for i in seen)),
            )
    if columns:
        schema = replace(schema, columns=tuple(columns.get(j, column) for j, column in enumerate(schema.columns)))
    return schema, recoded
