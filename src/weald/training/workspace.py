"""The memory that the grower works in. It is sized for the worst case; only what is touched is ever backed."""

import numpy as np

from weald.arrays import Array
from weald.data.schema import Schema
from weald.kernels import state
from weald.kernels.grow.thresholds import CODES, MIDPOINT, POWERS_OF_TEN, ROUND, WHOLE
from weald.kernels.jit.lanes import LANES
from weald.kernels.jit.pointers import aligned_zeros
from weald.kernels.layout import NODE
from weald.kernels.sorting import MOST_DIGIT_BITS
from weald.kernels.split.medians import TREE_STEP
from weald.kernels.split.subsets import FEW_LEVELS
from weald.training.ranked import RankedData


def new_workspace(ranked: RankedData, capacity: int) -> state.Workspace:
    """For trees of up to `capacity` rows."""
    job = ranked.job
    lookahead = ranked.parameters.lookahead
    n_columns = job.columns.count
    n_groups = job.n_values if job.has_class_groups else 1
    ones_plane = 1 + job.n_targets  # see weald.kernels.state
    counts_rows = job.limits.min_samples_leaf > 1
    n_planes = ones_plane + counts_rows + (not job.has_class_groups)
    n_channels = n_groups + job.n_targets + 2
    # An odd number of cache lines, so that planes do not collide.
    step = 2 * capacity + n_groups + (state.MOST_VIEWS + 4) * LANES | LANES
    planes = np.empty(n_planes * step)
    if counts_rows:
        planes[ones_plane * step :][:capacity] = 1
    longest_frontier = min(capacity, max(job.limits.max_leaf_nodes or job.limits.max_depth, lookahead + 1))
    return state.Workspace(
        capacity=capacity,
        step=step,
        rows=np.zeros(capacity + LANES, np.int32),
        labels=np.empty(capacity + LANES, np.int32),
        n_planes=n_planes,
        planes=planes,
        losses=planes[-step:],
        borrowed=planes[capacity + LANES : step],
        ranks=np.empty(step, np.int32),
        slots=np.empty(capacity + n_groups + 2 * LANES, np.int32),
        spare=np.empty(capacity + n_groups + LANES, np.int32),
        digits=np.empty(2**MOST_DIGIT_BITS, np.int32),
        position_of=np.full(0 if job.columns.sparse is None else len(ranked.data.target.values), -1, np.int32),
        edges=np.empty(state.MOST_VIEWS * (n_groups + 1), np.int64),
        edges_step=n_groups + 1,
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
        marks=np.zeros(0 if job.columns.sparse is None else n_columns, np.uint8),
        constant_on=np.zeros(2 * n_columns, np.int32),
        frontier=np.empty(longest_frontier + 4, state.OPEN_NODE),
        trial=np.empty(1, state.OPEN_NODE),
        waiting=np.empty(state.MOST_WAITING, state.WAITING),
        neighbours=np.empty(2 * state.MOST_WAITING),
        pair=np.zeros(2),
        powers_of_ten=np.array(POWERS_OF_TEN),
        threshold_styles=threshold_styles(ranked.data.schema, ranked.parameters.rounds_thresholds),
        search=np.zeros(1, state.SEARCH_STATE),
        levels=_new_levels(ranked, n_channels),
        medians=_new_medians(capacity + 2 * LANES, job.n_targets) if job.criterion == state.ABSOLUTE_ERROR else None,
    )


def threshold_styles(schema: Schema, rounds: bool) -> Array:
    styles = np.full(len(schema.columns), ROUND if rounds else MIDPOINT, np.uint8)
    if not schema.is_numeric:
        kinds = np.array([column.kind for column in schema.columns])
        styles[kinds == "category"] = CODES
        styles[np.isin(kinds, ("date", "datetime", "time"))] = WHOLE
    return styles


def _new_levels(ranked: RankedData, n_channels: int) -> state.LevelScratch:
    schema = ranked.data.schema
    # Twice the levels and missing, for `gate.py` to cross them with another column's halves.
    capacity = max((2 * len(schema.columns[j].categories) + 3 for j in schema.categorical), default=0)
    present, order, rows, new_ranks, goes_left = np.zeros((5, capacity), np.int32)
    sums, weights, keys = np.zeros((3, capacity))
    axis = np.empty(n_channels)
    table = np.empty(n_channels * FEW_LEVELS)
    tallies = np.zeros(state.TALLY_COPIES * capacity, np.int32)
    by_rank = rows, sums, weights, keys, new_ranks, goes_left, tallies
    return state.LevelScratch(capacity, present, order, *by_rank, axis, table)


def _new_medians(capacity: int, n_outputs: int) -> state.Medians:
    return state.Medians(
        capacity=capacity,
        keys=np.empty(capacity),
        target_ranks=np.empty(n_outputs * capacity, np.int32),
        sorted_targets=np.empty(n_outputs * capacity),
        whole=np.empty(TREE_STEP * n_outputs * capacity),
        left=np.empty(TREE_STEP * capacity),
        found=np.zeros(5 * capacity),
        cuts=np.zeros(capacity, np.int32),
    )


def new_buffers(
    ranked: RankedData, n_trees: int, n_rows: int, n_leaves: int, subsets_size: int, is_traced: bool
) -> state.TreeBuffers:
    """For `n_trees` trees of up to `n_rows` rows and `n_leaves` leaves each."""
    job = ranked.job
    n_leaves *= n_trees
    has_sparse_values = job.has_class_groups and job.n_values > 2
    n_entries = min(n_leaves * job.n_values, n_trees * n_rows) if has_sparse_values else n_leaves * job.n_values
    keeps_splits = job.is_monotonic or job.criterion == state.ABSOLUTE_ERROR  # which then do not follow from leaves
    shares_records = ranked.parameters.in_forest and job.has_class_groups
    value_starts = np.empty((n_leaves + 1) * has_sparse_values, np.int64)
    value_starts[:1] = 0
    return state.TreeBuffers(
        node_ends=np.empty(n_trees, np.int64),
        leaf_ends=np.empty(n_trees, np.int64),
        nodes=np.empty(2 * n_leaves, NODE),
        routing=np.empty(2 * n_leaves, np.uint8),
        is_fine=np.zeros(job.columns.count, np.uint8),
        leaf_rows=np.empty(n_leaves, np.int32),
        leaf_weights=np.empty(n_leaves),
        leaf_losses=np.empty(n_leaves),
        values=np.empty(n_entries),
        has_sparse_values=has_sparse_values,
        value_starts=value_starts,
        value_classes=np.empty(n_entries if has_sparse_values else 0, np.int32),
        shares_records=shares_records,
        last_alike=np.full(shares_records << state.HASH_BITS, -1, np.int32),
        subsets=np.empty(subsets_size, np.int32),
        subsets_capacity=subsets_size,
        is_traced=is_traced,
        trace=np.empty(2 * n_leaves * is_traced, state.OPEN_NODE),
        keeps_splits=keeps_splits,
        node_values=np.empty(2 * n_leaves * keeps_splits * job.n_values),
        node_losses=np.empty(2 * n_leaves * keeps_splits),
    )
