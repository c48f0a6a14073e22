"""The memory that the grower works in. It is sized for the worst case; only what is touched is ever backed."""

import numpy as np

from weald.arrays import Array
from weald.kernels import state
from weald.kernels.grow.thresholds import CODES, MIDPOINT, POWERS_OF_TEN, ROUND, WHOLE
from weald.kernels.jit.lanes import LANES
from weald.kernels.jit.pointers import aligned_zeros
from weald.kernels.sorting import MOST_DIGIT_BITS
from weald.kernels.split.medians import TREE_STEP
from weald.kernels.split.subsets import FEW_LEVELS
from weald.training.ranked import Problem


def new_workspace(problem: Problem, capacity: int) -> state.Workspace:
    """For trees of up to `capacity` rows."""
    job = problem.job
    n_columns, n_groups = job.columns.count, job.n_values if job.width == 0 else 1
    n_planes = 1 + job.width + (job.limits.min_samples_leaf > 1) + (job.width > 0)
    n_channels = n_groups + job.width + 2
    # An odd number of cache lines, so that planes do not collide.
    step = 2 * capacity + n_groups + (state.MOST_VIEWS + 4) * LANES | LANES
    planes = np.empty(n_planes * step)
    if job.limits.min_samples_leaf > 1:
        planes[(1 + job.width) * step :][:capacity] = 1
    longest_frontier = min(
        capacity, max(problem.job.limits.max_leaf_nodes or job.limits.max_depth, problem.parameters.lookahead + 1)
    )
    return state.Workspace(
        capacity=capacity,
        step=step,
        rows=np.zeros(capacity + LANES, np.int32),
        labels=np.empty(capacity + LANES if job.width == 0 else 0, np.int32),
        planes=planes,
        ranks=np.empty(step, np.int32),
        slots=np.empty(capacity + n_groups + 2 * LANES, np.int32),
        spare=np.empty(capacity + n_groups, np.int32),
        digits=np.empty(2**MOST_DIGIT_BITS, np.int32),
        position_of=np.full(0 if job.columns.sparse is None else len(problem.data.target.values), -1, np.int32),
        bounds=np.empty(state.MOST_VIEWS * (n_groups + 1), np.int64),
        bounds_step=n_groups + 1,
        group_labels=np.empty(n_groups, np.int32),
        group_of=np.empty(n_groups, np.int32),
        totals=np.zeros(n_channels),
        means=np.zeros(n_channels),
        prediction=np.zeros(job.n_values),
        left=aligned_zeros(n_channels * LANES),
        inside=aligned_zeros(n_channels * LANES),
        cells=aligned_zeros(n_channels * state.CELL_STEP),
        cell_bounds=aligned_zeros(state.CELL_STEP),
        spans=np.empty(state.MOST_SPANS, state.SPAN),
        features=np.arange(n_columns, dtype=np.int32),
        swaps=np.empty(n_columns, np.int32),
        constant_on=np.zeros(2 * n_columns, np.int32),
        frontier=np.empty(longest_frontier + 4, state.BUD),
        trial=np.empty(1, state.BUD),
        pair=np.zeros(2),
        powers_of_ten=np.array(POWERS_OF_TEN),
        threshold_styles=_threshold_styles(problem),
        focus=np.zeros(1, state.FOCUS),
        levels=_new_levels(problem, n_channels),
        medians=_new_medians(capacity + 2 * LANES, job.width) if job.criterion == state.ABSOLUTE_ERROR else None,
    )


def _threshold_styles(problem: Problem) -> Array:
    schema = problem.data.schema
    styles = np.full(len(schema.columns), ROUND if problem.parameters.rounds_thresholds else MIDPOINT, np.uint8)
    if not schema.is_numeric:
        kinds = np.array([column.kind for column in schema.columns])
        styles[kinds == "category"], styles[np.isin(kinds, ("date", "datetime", "time"))] = CODES, WHOLE
    return styles


def _new_levels(problem: Problem, n_channels: int) -> state.Levels:
    schema = problem.data.schema
    # Twice the levels and missing, for `gate.py` to cross them with another column's halves.
    capacity = max((2 * len(schema.columns[j].categories) + 3 for j in schema.categorical), default=0)
    present, order, spare, rows, places, goes_left = np.zeros((6, capacity), np.int32)
    sums, weights, keys = np.zeros((3, capacity))
    axis, table = np.empty(n_channels), np.empty(n_channels * FEW_LEVELS)
    return state.Levels(capacity, present, order, spare, rows, sums, weights, keys, places, goes_left, axis, table)


def _new_medians(capacity: int, n_outputs: int) -> state.Medians:
    return state.Medians(
        capacity=capacity,
        keys=np.empty(capacity),
        order=np.empty(capacity, np.int32),
        spare=np.empty(capacity, np.int32),
        places=np.empty(n_outputs * capacity, np.int32),
        sorted_targets=np.empty(n_outputs * capacity),
        whole=np.empty(TREE_STEP * n_outputs * capacity),
        left=np.empty(TREE_STEP * capacity),
        found=np.zeros(5 * capacity),
        cuts=np.zeros(capacity, np.int32),
    )


def new_harvest(
    problem: Problem, n_trees: int, n_rows: int, n_leaves: int, n_listed: int, is_traced: bool
) -> state.Harvest:
    """For `n_trees` trees of up to `n_rows` rows and `n_leaves` leaves each."""
    job, n_leaves = problem.job, n_trees * n_leaves
    is_listed = job.width == 0 and job.n_values > 2
    n_entries = min(n_leaves * job.n_values, n_trees * n_rows) if is_listed else n_leaves * job.n_values
    keeps_forks = job.is_monotonic or job.criterion == state.ABSOLUTE_ERROR  # which then do not follow from leaves
    shares_records = problem.parameters.in_forest and job.width == 0
    value_starts = np.empty((n_leaves + 1) * is_listed, np.int64)
    value_starts[:1] = 0
    return state.Harvest(
        node_ends=np.empty(n_trees, np.int64),
        leaf_ends=np.empty(n_trees, np.int64),
        nodes=np.empty(2 * n_leaves, state.NODE),
        routing=np.empty(2 * n_leaves, np.uint8),
        is_fine=np.zeros(job.columns.count, np.uint8),
        leaf_rows=np.empty(n_leaves, np.int32),
        leaf_weights=np.empty(n_leaves),
        leaf_losses=np.empty(n_leaves),
        values=np.empty(n_entries),
        is_listed=is_listed,
        value_starts=value_starts,
        value_classes=np.empty(n_entries if is_listed else 0, np.int32),
        shares_records=shares_records,
        last_alike=np.full(shares_records << state.HASH_BITS, -1, np.int32),
        subsets=np.empty(n_listed, np.int32),
        subsets_capacity=n_listed,
        is_traced=is_traced,
        trace=np.empty(2 * n_leaves * is_traced, state.BUD),
        keeps_forks=keeps_forks,
        node_values=np.empty(2 * n_leaves * keeps_forks * job.n_values),
        node_losses=np.empty(2 * n_leaves * keeps_forks),
    )
