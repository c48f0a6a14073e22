"""What all the parts of a refined forest are grown from: the ranked rows, their loss and their groups."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from weald.arrays import Array
from weald.data.folds import deal_folds
from weald.data.schema import Schema
from weald.kernels import state
from weald.threads import in_order
from weald.training.data import TrainingData, unit_for
from weald.training.grower import Grower
from weald.training.parameters import usual_parameters
from weald.training.ranked import RankedData, rank_data, weighted_sample
from weald.training.refined.losses import LogisticLoss, SoftmaxLoss, SquaredLoss

Item = TypeVar("Item")
Result = TypeVar("Result")

_MANY_LEVELS = 16  # fewer are not worth a search for subsets at every node
_MOST_ROWS = 2**20  # that one tree is grown on
_ROWS_WORTH_THREADS = 2000


@dataclass(frozen=True)
class RowGroups:
    """Which rows are held out together, so that a row's answer never comes from its own duplicate or patient."""

    numbers: Array  # of each row's group, from 0
    n_distinct: int  # rows, with a row's exact and near duplicates counted once

    @property
    def count(self) -> int:
        return int(self.numbers.max()) + 1


@dataclass(frozen=True)
class Problem:
    """The rows, ranked once for all the parts."""

    ranked: RankedData
    loss: SquaredLoss
    groups: RowGroups
    n_threads: int
    centre: float = 0.0  # the parts see a numeric target less this,
    scale: float = 1.0  # and over this: with a variance of one

    @property
    def matrix(self) -> Array:
        return np.asarray(self.ranked.data.matrix)

    @property
    def has_classes(self) -> bool:
        return isinstance(self.loss, SoftmaxLoss)

    def deal(self, n_folds: int, random: np.random.Generator) -> Array:
        """Each row's fold, with its share of each class. There are fewer folds if there are fewer groups."""
        target = self.ranked.data.target
        strata = target.values[:, 0] if self.has_classes else np.zeros(len(self.matrix), np.uint8)
        return deal_folds(self.groups.numbers, strata, n_folds, random)

    def each(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        is_shared = self.n_threads > 1 and len(self.matrix) >= _ROWS_WORTH_THREADS
        return list(in_order(function, items, self.n_threads if is_shared else 0, self.ranked.job.stop))

    def grower(self, targets: Array | None, column_share: float, at_random: bool, **limits: int) -> Grower:
        """Make a grower for one part's trees.

        It fits `targets` (rows by numbers, which may change between trees) by squared error, or else the classes.
        """
        job = self.ranked.job
        n_rows, n_columns = self.matrix.shape
        parameters = replace(self.ranked.parameters, max_features=math.ceil(column_share * n_columns), **limits)  # type: ignore[arg-type]
        job = replace(job, limits=parameters.limits(n_rows, n_columns, 1.0), cuts_at_random=at_random)
        is_gated = job.gated_levels > _MANY_LEVELS
        job = replace(
            job, n_gated=int(is_gated.sum()), gated=job.gated[is_gated], gated_levels=job.gated_levels[is_gated]
        )
        if targets is not None:
            width = targets.shape[1]
            flat = targets.reshape(-1)
            job = replace(
                job,
                criterion=state.SQUARED_ERROR,
                has_class_groups=False,
                targets=flat,
                n_targets=width,
                n_values=width,
            )
        return Grower(replace(self.ranked, parameters=parameters, job=job))

    def bag(self, is_allowed: Array, random: np.random.Generator, most_rows: int = _MOST_ROWS) -> Array:
        """The allowed rows, or a draw of them, in the order that the grower needs."""
        rows = self.ranked.rows[is_allowed[self.ranked.rows]]
        return rows if len(rows) <= most_rows else rows[random.random(len(rows)) < most_rows / len(rows)]

    def sample(self, rows: Array) -> state.Sample:
        return weighted_sample(rows, self.loss.weights[rows] if self.ranked.is_weighted else None)


def ranked_problem(data: TrainingData, groups: RowGroups, n_threads: int) -> Problem:
    """Rank the rows, and choose the loss that suits the target."""
    target = data.target
    parameters = usual_parameters(target.task, "forest", splitter="random")
    ranked = rank_data(data, data.weights, parameters, n_threads)
    schema = _keeping_new_codes(ranked.data.schema, data.schema)
    ranked = replace(ranked, data=replace(ranked.data, schema=schema), target_unit=1.0)
    # Penalties count in rows, and a duplicate is no further evidence.
    weights = np.ones(data.n_rows) if data.weights is None else data.weights / data.weights.max()
    weights = weights * (weights.sum() / (weights**2).sum() * (groups.n_distinct / data.n_rows))
    if not target.classes:
        magnitude = unit_for(target.values)
        centre = float(np.median(target.values / magnitude) * magnitude)
        scale = float((target.values / magnitude).std() * magnitude) or 1.0
        loss = SquaredLoss(target.values.T / scale - centre / scale, weights)
        return Problem(ranked, loss, groups, n_threads, centre, scale)
    if len(target.classes[0]) == 2:
        return Problem(ranked, LogisticLoss(target.values.T * 1.0, weights), groups, n_threads)
    return Problem(ranked, SoftmaxLoss(np.ascontiguousarray(target.as_numbers().T), weights), groups, n_threads)


def _keeping_new_codes(arranged: Schema, original: Schema) -> Schema:
    """Carry each column's code for new labels over to the ranked schema.

    Ranking puts each column's labels in another order, and new labels must follow the one that stands for them.
    """
    if not arranged.categorical:
        return arranged
    columns = list(arranged.columns)
    for j, column in enumerate(original.columns):
        if column.new_code is not None:
            columns[j] = replace(columns[j], new_code=columns[j].categories.index(column.categories[column.new_code]))
    return replace(arranged, columns=tuple(columns))


def is_in_one_group(codes: Array, groups: Array) -> Array:
    """For each row, whether all the rows with its code are in its own group."""
    some_group = np.empty(codes.max() + 1, groups.dtype)
    some_group[codes] = groups
    return np.asarray((np.bincount(codes, groups != some_group[codes]) == 0)[codes])
