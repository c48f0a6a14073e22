"""Find a node's best split: a first look at each column, then a closer one at the spans that may still win."""

import math

from weald.arrays import Array
from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.gather import gather
from weald.kernels.jit.lanes import LANES, broadcast, lane_index, largest, load, maximum, store, where
from weald.kernels.jit.pointers import Record, is_raised
from weald.kernels.layout import MISSING_LEFT, MISSING_RIGHT, SUBSET
from weald.kernels.random import draw, draw_below, draw_fraction
from weald.kernels.sorting import last_at_most
from weald.kernels.split.gate import challenge_split
from weald.kernels.split.spans import UNLOADED, load_routed, search_cuts, settle_spans
from weald.kernels.split.subsets import rank_by_subset, search_subsets
from weald.kernels.split.views import edges_of, fetch_columns, holds_missing, load_column, place_missing
from weald.kernels.state import ABSOLUTE_ERROR, MOST_SPANS, Job, Sparse, TreeBatch, Workspace

_FIRST_FREE_DRAW = 2  # a node's first two draws seed its children


@kernel
def find_split(job: Job, work: Workspace, node: Record, subset: Array) -> None:
    """Give the node being searched its best split, if it has any.

    As in scikit-learn, constant columns count towards `max_features`, but the search goes on until one varies.
    """
    search, n_columns = work.search[0], job.columns.count
    search.n_spans, n_seen, n_drawn, any_varies = 0, 0, 0, False
    lead = _lead(job.columns.sparse)
    while n_seen < n_columns and (n_seen < job.limits.max_features or not any_varies) and not is_raised(job.stop):
        later = min(n_seen + lead, n_columns - 1)
        while job.shuffles and n_drawn <= later:
            work.swaps[n_drawn] = n_drawn + draw_below(node.seed, _FIRST_FREE_DRAW + n_drawn, n_columns - n_drawn)
            _swap(work.features, n_drawn, work.swaps[n_drawn])
            n_drawn += 1
        feature = int(work.features[n_seen])
        fetch_columns(job.columns.sparse, job.columns, work, work.features[(n_seen + later) >> 1], work.features[later])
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
        if search.n_spans > MOST_SPANS // 2:
            settle_spans(job, work, node, 0)
    settle_spans(job, work, node, 0)
    if job.n_gated and node.gain < node.loss - search.tolerance:
        challenge_split(job, work, node, n_seen, subset)
    for place in range(n_drawn - 1, -1, -1):  # so that each node's draws depend on its seed alone
        _swap(work.features, place, work.swaps[place])


@inlined
def _lead(sparse: Sparse | None) -> int:
    """How many columns ahead they are drawn, for `fetch_columns`."""
    return 0 if sparse is None else 8


@inlined
def _swap(array: Array, one: int, other: int) -> None:
    array[one], array[other] = array[other], array[one]


@inlined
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
    return True


@kernel
def _cut_at_random(job: Job, work: Workspace, node: Record, low: int, high: int) -> None:
    """Weigh one threshold drawn evenly between the node's lowest and highest value; missing values toss a coin."""
    search = work.search[0]
    seed = draw(node.seed, -search.turn & (2**62 - 1))
    if holds_missing(job, search.feature, low):
        search.routing = draw_below(seed, 1, 2)
        low, _ = place_missing(work, node, high, search.routing)
    distinct = job.columns.distinct[job.columns.distinct_starts[search.feature] :]
    fraction = draw_fraction(seed, 0)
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
    """The highest rank whose value is at most the threshold. A few rows are quicker to ask than all distinct values."""
    edges = edges_of(work, work.search[0].in_view)
    start, stop, cuts = edges[0], edges[work.search[0].n_groups], broadcast(low)
    if stop - start > 16 * LANES:
        return low + last_at_most(distinct[low:], high - low, threshold)
    for position in range(start, stop, LANES):
        ranks = load(work.ranks, position)
        ranks = where((lane_index() < stop - position) & (ranks > low) & (ranks < high), ranks, low)
        store(work.slots, 0, ranks)
        cuts = where(gather(distinct, work.slots, 1) <= threshold, maximum(cuts, ranks), cuts)
    return int(largest(cuts))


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
