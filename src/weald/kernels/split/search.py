"""Find a node's best split: a first look at each column, then a closer one at the spans that may still win."""

import math

from weald.arrays import Array
from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.gather import gather
from weald.kernels.jit.lanes import LANES, count_true, lane_index, lowest_bit, minimum, store
from weald.kernels.jit.pointers import Record, is_raised
from weald.kernels.layout import MISSING_LEFT, MISSING_RIGHT, SUBSET
from weald.kernels.random import draw_below
from weald.kernels.split.block import search_block
from weald.kernels.split.draws import column_at, draw_order, fraction_at
from weald.kernels.split.gate import challenge_split
from weald.kernels.split.spans import UNLOADED, load_routed, search_cuts, settle_spans
from weald.kernels.split.subsets import rank_by_subset, search_subsets
from weald.kernels.split.views import fetch_columns, holds_missing, load_column, mark_columns, place_missing
from weald.kernels.state import ABSOLUTE_ERROR, AUTOMATIC, MOST_SPANS, Job, Sparse, TreeBatch, Workspace


@kernel
def find_split(job: Job, work: Workspace, node: Record, subset: Array) -> None:
    """Give the node being searched its best split, if it has any.

    As in scikit-learn, constant columns count towards `max_features`, but the search goes on until one varies.
    """
    search = work.search[0]
    search.n_spans = 0
    draw_order(job, work, node)
    if _is_small(job.columns.sparse, job, node):
        n_seen = _look_at_blocks(job, work, node, subset)
    else:
        n_seen = _look_at_columns(job, work, node, subset)
    if search.n_spans:
        settle_spans(job, work, node, 0)
    if job.n_gated and node.gain < node.loss - search.tolerance:
        challenge_split(job, work, node, n_seen, subset)


@inlined
def _is_small(sparse: Sparse | None, job: Job, node: Record) -> bool:
    return sparse is None and node.stop - node.start <= job.blocks.most_rows and job.strategy == AUTOMATIC


@inlined
def _look_at_columns(job: Job, work: Workspace, node: Record, subset: Array) -> int:
    """One at a time. Returns how many."""
    search, n_columns, n_seen, any_varies = work.search[0], job.columns.count, 0, False
    mark = mark_columns(job.columns.sparse, job, work, node)
    while n_seen < n_columns and (n_seen < job.limits.max_features or not any_varies) and not is_raised(job.stop):
        if mark and work.marks[column_at(job, work, n_seen)] != mark:
            n_seen += 1
            continue
        later = min(n_seen + _lead(job.columns.sparse), n_columns - 1)
        feature, soon = column_at(job, work, n_seen), column_at(job, work, (n_seen + later) >> 1)
        fetch_columns(job.columns.sparse, job.columns, work, soon, column_at(job, work, later))
        n_seen += 1
        known = work.constant_on[2 * feature :]
        if known[0] <= node.start and node.stop <= known[1]:
            continue
        if _look_at_column(job, work, node, feature, n_seen << 32, subset):
            any_varies = True
        else:
            known[0], known[1] = node.start, node.stop
        if node.gain >= node.loss - search.tolerance:  # a later column could only tie
            break
    return n_seen


@inlined
def _look_at_blocks(job: Job, work: Workspace, node: Record, subset: Array) -> int:
    """The same, eight at a time."""
    n_columns, n_seen, any_varies = job.columns.count, 0, 0
    n_drawn = min(job.limits.max_features, n_columns)
    while n_seen < (n_drawn if any_varies else n_columns) and node.gain < node.loss - work.search[0].tolerance:
        count = min(LANES, (n_drawn if n_seen < n_drawn else n_columns) - n_seen)
        varying, others = search_block(job, work, node, n_seen, count, n_seen >= n_drawn)
        while others:
            place, others = n_seen + lowest_bit(others), others & (others - 1)
            _look_at_column(job, work, node, column_at(job, work, place), (place + 1) << 32, subset)
        n_seen, any_varies = n_seen + count, any_varies | varying
    return n_seen


@inlined
def _lead(sparse: Sparse | None) -> int:
    """How many columns ahead they are drawn, for `fetch_columns`."""
    return 0 if sparse is None else 8


@kernel
def _look_at_column(job: Job, work: Workspace, node: Record, feature: int, turn: int, subset: Array) -> bool:
    """Returns whether the column varies in the node."""
    search = work.search[0]
    low, high = load_column(job, work, node, feature, job.criterion != ABSOLUTE_ERROR)
    if low == high:
        return False
    search.routing, search.turn, first_span = MISSING_RIGHT, turn, search.n_spans
    if job.columns.is_unordered[feature]:
        search_subsets(job, work, node, subset)
    elif job.cuts_at_random:
        _cut_at_random(job, work, node, low, high)
    elif holds_missing(job, feature, low):
        low, top = place_missing(work, node, high, MISSING_RIGHT)
        search_cuts(job, work, node, search.in_view, low, top)
        if low < high:
            search.routing, search.turn = MISSING_LEFT, turn + 1
            load_routed(job, work, node, feature, search.routing)
            search_cuts(job, work, node, search.in_view, low, high)
    else:
        search_cuts(job, work, node, search.in_view, low, high)
    for index in range(first_span, search.n_spans):
        work.spans[index].in_view = UNLOADED
    if search.n_spans > MOST_SPANS // 2:
        settle_spans(job, work, node, 0)
    return True


@kernel
def _cut_at_random(job: Job, work: Workspace, node: Record, low: int, high: int) -> None:
    """Weigh one threshold drawn evenly between the node's lowest and highest value; missing values toss a coin."""
    search = work.search[0]
    if holds_missing(job, search.feature, low):
        search.routing = draw_below(node.seed, search.turn, 2)
        low, _ = place_missing(work, node, high, search.routing)
    distinct = job.columns.distinct[job.columns.distinct_starts[search.feature] :]
    fraction = fraction_at(node, (search.turn >> 32) - 1)
    threshold = distinct[low] * (1 - fraction) + distinct[high] * fraction
    if low == high:  # only being missing tells the rows apart
        search.routing, threshold = MISSING_RIGHT, math.nan
        load_routed(job, work, node, search.feature, search.routing)
    elif not distinct[low] <= threshold < distinct[high]:  # an infinite end, or rounding
        threshold = distinct[low + int(fraction * (high - low))]
    cut = _cut_at(work, distinct, low, high, threshold)
    search_cuts(job, work, node, search.in_view, cut, cut + 1)
    if node.turn == search.turn:
        node.threshold = threshold


@inlined
def _cut_at(work: Workspace, distinct: Array, low: int, high: int, threshold: float) -> int:
    """The highest rank whose value is at most the threshold. Eight values at a time wait for memory only once."""
    count = high - low
    while count > 1:
        step = (count + LANES) // (LANES + 1)
        ranks = (lane_index() + 1) * step + low
        store(work.slots, 0, minimum(ranks, high - 1))
        low += step * count_true((gather(distinct, work.slots, 1) <= threshold) & (ranks < high))
        count = step
    return low


@kernel
def follow_plan(job: Job, work: Workspace, batch: TreeBatch, node: Record, subset: Array) -> None:
    """Give the node the split that its plan has, if the limits allow that."""
    planned, search = batch.plan[node.plan], work.search[0]
    load_routed(job, work, node, planned.feature, planned.routing)
    search.routing, search.turn, cut = planned.routing, 1, planned.cut
    if planned.routing == SUBSET:
        for i in range(batch.plan_subsets[cut] + 1):
            subset[i] = batch.plan_subsets[cut + i]
        rank_by_subset(job, work, node, planned.feature, subset)
        cut = 0
    search_cuts(job, work, node, search.in_view, cut, cut + 1)
    node.threshold = planned.threshold
