"""One fit's data, ranked and laid out for the grower."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from weald.arrays import Array
from weald.errors import InputError
from weald.heap import release_freed_memory
from weald.kernels import state
from weald.model.criteria import CRITERIA, CRITERION_CODES
from weald.training.categories import with_arranged_levels
from weald.training.data import TrainingData, unit_for
from weald.training.orders import column_orders, count_orders
from weald.training.parameters import UNLIMITED, Parameters, monotonic_directions
from weald.training.ranks import rank_columns, with_copy_by_row


@dataclass(frozen=True, eq=False)
class RankedData:
    data: TrainingData
    weights: Array | None  # the data's, times the classes'
    parameters: Parameters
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

    @cached_property
    def most_count(self) -> float:
        """The highest weight if the rows' weights differ and all are whole numbers; otherwise infinity."""
        weights, unit = self._weighing
        if weights is None or unit != 1 or not np.array_equal(weights, np.floor(weights)):
            return math.inf
        return float(weights.max())

    @property
    def class_weights(self) -> tuple[float, ...]:
        """The weight of each class's rows; nothing if rows weigh the same, or differ within a class."""
        if not self.is_weighted or self.weights is None or not self.job.has_class_groups:
            return ()
        labels = self.job.labels[self.rows]
        weights = self.weights[self.rows]
        by_class = np.ones(self.job.n_values)
        by_class[labels] = weights
        return tuple(by_class.tolist()) if np.array_equal(by_class[labels], weights) else ()

    def sample(self, rows: Array | None = None) -> state.Sample:
        """Some of `self.rows`, in their order, each with its weight."""
        rows = self.rows if rows is None else rows
        weights, unit = self._weighing
        return weighted_sample(rows, None if weights is None else weights[rows] / unit, unit)


def weighted_sample(rows: Array, weights: Array | None, unit: float = 1.0) -> state.Sample:
    amounts = state.NO_FLOATS if weights is None else weights
    no_draws = 0, state.NO_FLOATS, state.NO_INTEGERS, state.NO_FLOATS
    return state.Sample(len(rows), rows, amounts, weights is not None, *no_draws, unit)


def loss_unit(criterion: int, target_unit: float) -> float:
    return target_unit * target_unit if criterion == state.SQUARED_ERROR else target_unit


def rows_by_class(data: TrainingData, weights: Array | None) -> Array:
    """Those that have weight."""
    if data.n_rows > UNLIMITED // 4:
        raise InputError(f"X has {data.n_rows:,} rows; one machine can fit at most {UNLIMITED // 4:,}")
    rows = np.arange(data.n_rows, dtype=np.int32)[slice(None) if weights is None else weights > 0]
    target = data.target
    if not target.task.has_classes or target.n_outputs > 1:
        return rows
    labels = target.values[rows, 0].astype(np.min_scalar_type(len(target.classes[0])))  # small, so sorted by radix
    return np.asarray(rows.take(labels.argsort(kind="stable")))


def _distinct_worth_keeping(data: TrainingData, parameters: Parameters, limits: state.Limits) -> int:
    """Of a column's values. Random cuts need them all.

    Thresholds are found faster among them than in the matrix, which is worth a byte for each leaf of a forest.
    """
    if parameters.cuts_at_random:
        return data.n_rows
    most_leaves = min(data.n_rows, limits.max_leaf_nodes or 1 << min(limits.max_depth, 31))
    bytes_a_column = parameters.n_estimators * most_leaves // data.matrix.shape[1]
    return int(bytes_a_column // np.dtype(float).itemsize)


def rank_data(
    data: TrainingData,
    weights: Array | None,
    parameters: Parameters,
    n_threads: int,
    keeps_schema: bool = False,
    rows: Array | None = None,
) -> RankedData:
    """Unless `keeps_schema`, the result's own `data` has its levels in another order.

    `rows` are `rows_by_class`, if the caller has them.
    """
    rows = rows_by_class(data, weights) if rows is None else rows
    if not keeps_schema:
        data = with_arranged_levels(data, weights, parameters)
    schema = data.schema
    target = data.target
    n_columns = data.matrix.shape[1]
    directions = monotonic_directions(parameters.monotonic_cst, schema, target)
    is_unordered = np.zeros(n_columns, np.uint8)
    is_unordered[schema.categorical] = [not parameters.gates(schema.columns[j]) for j in schema.categorical]
    labels = state.NO_INTEGERS
    targets = state.NO_FLOATS
    unit = 1.0
    if target.task.has_classes and target.n_outputs == 1:
        labels = target.values[:, 0]
        n_values = len(target.classes[0])
    else:
        targets = target.as_numbers()
        n_values = targets.shape[1]
        unit = unit_for(targets)
        targets = targets.ravel() if unit == 1 else targets.ravel() / unit
    criterion = CRITERION_CODES[parameters.criterion]
    loss_per_impurity = target.n_outputs * CRITERIA[criterion].unit / (loss_unit(criterion, unit) or math.ulp(0))
    limits = parameters.limits(len(rows), n_columns, loss_per_impurity)
    most_looks = math.inf if parameters.in_forest or parameters.lookahead else len(rows) * limits.max_features
    most_kept = _distinct_worth_keeping(data, parameters, limits)
    columns = rank_columns(data.matrix, is_unordered, most_kept, n_threads, most_looks)
    if parameters.in_forest:  # ranking's scratch, of a few columns, would lie idle beside the trees
        release_freed_memory(2 * len(rows))
    columns = with_copy_by_row(columns, limits.max_features, parameters.n_estimators, n_threads)
    gated = [j for j in schema.categorical if not is_unordered[j] and len(schema.columns[j].categories) > 2]
    shuffles = parameters.in_forest or parameters.cuts_at_random or limits.max_features < n_columns
    n_orders = count_orders(n_columns) if shuffles else 0
    job = state.Job(
        columns=columns,
        criterion=criterion,
        has_class_groups=not len(targets),
        labels=labels,
        targets=targets,
        n_targets=n_values if len(targets) else 0,
        n_values=n_values,
        limits=limits,
        n_orders=n_orders,
        orders=column_orders(n_columns, n_orders),
        cuts_at_random=parameters.cuts_at_random,
        is_monotonic=directions is not None,
        directions=np.zeros(1, np.int8) if directions is None else directions,
        n_gated=len(gated) * parameters.is_supervised,
        gated=np.array(gated, np.int32),
        gated_levels=np.array([len(schema.columns[j].categories) for j in gated], np.int32),
        strategy=state.AUTOMATIC,
        stop=np.zeros(1, np.uint8),
    )
    return RankedData(data, weights, parameters, rows, job, unit)
