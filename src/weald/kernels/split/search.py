"""Find a node's best split: a first look at each column, then a closer one at the spans that may still win."""

import math

from weald.arrays import Array
from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.gather import picked
from weald.kernels.jit.lanes import LANES, counting, greater, largest, load, spread, store, where
from weald.kernels.jit.pointers import Record, is_raised
from weald.kernels.random import draw, draw_below, draw_fraction
from weald.kernels.sorting import last_at_most
from weald.kernels.split.gate import challenge_split
from weald.kernels.split.spans import UNLOADED, load_routed, search_cuts, settle_spans
from weald.kernels.split.subsets import rank_by_subset, search_subsets
from weald.kernels.split.views import bounds_of, fetch_columns, holds_missing, load_column, place_missing
from weald.kernels.state import (
    ABSOLUTE_ERROR,
    MISSING_LEFT,
    MISSING_RIGHT,
    MOST_SPANS,
    SUBSET,
    Batch,
    Job,
    Sparse,
    Workspace,
)

_FIRST_FREE_DRAW = 2  # a node's first two draws seed its children


@kernel
def find_split(job: Job, work: Workspace, bud: Record, listing: Array) -> None:
    """Give the bud in focus its best split, if it has any.

    As in scikit-learn, constant columns count towards `max_features`, but the search goes on until one varies.
    """
    focus, n_columns = work.focus[0], job.columns.count
    focus.n_spans, n_seen, n_drawn, any_varies = 0, 0, 0, False
    lead = _lead(job.columns.sparse)
    while n_seen < n_columns and (n_seen < job.limits.max_features or not any_varies) and not is_raised(job.stop):
        later = min(n_seen + lead, n_columns - 1)
        while job.shuffles and n_drawn <= later:
            work.swaps[n_drawn] = n_drawn + draw_below(bud.seed, _FIRST_FREE_DRAW + n_drawn, n_columns - n_drawn)
            _swap(work.features, n_drawn, work.swaps[n_drawn])
            n_drawn += 1
        feature = int(work.features[n_seen])
        fetch_columns(job.columns.sparse, job.columns, work, work.features[(n_seen + later) >> 1], work.features[later])
        n_seen += 1
        known = work.constant_on[2 * feature :]
        if known[0] <= bud.start and bud.stop <= known[1]:
            continue
        if _look_at_column(job, work, bud, feature, n_seen << 32, listing):
            any_varies = True
        else:
            known[0], known[1] = bud.start, bud.stop
        if bud.gain >= bud.loss - focus.tolerance:  # a later column could only tie
            break
        if focus.n_spans > MOST_SPANS // 2:
            settle_spans(job, work, bud, 0)
    settle_spans(job, work, bud, 0)
    if job.n_gated and bud.gain < bud.loss - focus.tolerance:
        challenge_split(job, work, bud, n_seen, listing)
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
def _look_at_column(job: Job, work: Workspace, bud: Record, feature: int, turn: int, listing: Array) -> bool:
    """Returns whether the column varies in the node."""
    focus = work.focus[0]
    low, high = load_column(job, work, bud, feature, job.criterion != ABSOLUTE_ERROR)
    if low == high:
        return False
    focus.routing, focus.turn, first_span = MISSING_RIGHT, turn, focus.n_spans
    if job.columns.is_unordered[feature]:
        search_subsets(job, work, bud, listing)
    elif job.cuts_at_random:
        _cut_at_random(job, work, bud, low, high)
    elif holds_missing(job, feature, low):
        low, top = place_missing(work, bud, high, MISSING_RIGHT)
        search_cuts(job, work, bud, focus.in_view, low, top)
        if low < high:
            focus.routing, focus.turn = MISSING_LEFT, turn + 1
            load_routed(job, work, bud, feature, focus.routing)
            search_cuts(job, work, bud, focus.in_view, low, high)
    else:
        search_cuts(job, work, bud, focus.in_view, low, high)
    for index in range(first_span, focus.n_spans):
        work.spans[index].in_view = UNLOADED
    return True


@kernel
def _cut_at_random(job: Job, work: Workspace, bud: Record, low: int, high: int) -> None:
    """Weigh one threshold drawn evenly between the node's lowest and highest value; missing values toss a coin."""
    focus = work.focus[0]
    seed = draw(bud.seed, -focus.turn & (2**62 - 1))
    if holds_missing(job, focus.feature, low):
        focus.routing = draw_below(seed, 1, 2)
        low, _ = place_missing(work, bud, high, focus.routing)
    levels = job.columns.levels[job.columns.level_starts[focus.feature] :]
    fraction = draw_fraction(seed, 0)
    threshold = levels[low] * (1 - fraction) + levels[high] * fraction
    if low == high:  # only being missing tells the rows apart
        focus.routing, threshold = MISSING_RIGHT, math.nan
        load_routed(job, work, bud, focus.feature, focus.routing)
    elif not levels[low] <= threshold < levels[high]:  # an infinite end, or rounding
        threshold = levels[low + int(fraction * (high - low))]
    cut = _cut_at(work, levels, low, high, threshold)
    search_cuts(job, work, bud, focus.in_view, cut, cut + 1)
    if bud.turn == focus.turn:
        bud.threshold = threshold


@inlined
def _cut_at(work: Workspace, levels: Array, low: int, high: int, threshold: float) -> int:
    """The highest rank whose level is at most the threshold. A few rows are quicker to ask than all levels."""
    bounds = bounds_of(work, work.focus[0].in_view)
    start, stop, cuts = bounds[0], bounds[work.focus[0].n_groups], spread(low)
    if stop - start > 16 * LANES:
        return low + last_at_most(levels[low:], high - low, threshold)
    for position in range(start, stop, LANES):
        ranks = load(work.ranks, position)
        ranks = where((counting() < stop - position) & (ranks > low) & (ranks < high), ranks, low)
        store(work.slots, 0, ranks)
        cuts = where(picked(levels, work.slots, 1) <= threshold, greater(cuts, ranks), cuts)
    return int(largest(cuts))


@kernel
def follow_plan(job: Job, work: Workspace, batch: Batch, bud: Record, listing: Array) -> None:
    """Give the bud the split that its plan has, if the limits allow that."""
    planned, focus = batch.plan[bud.plan], work.focus[0]
    load_routed(job, work, bud, planned.feature, planned.routing)
    focus.routing, focus.turn, cut = planned.routing, 1, planned.cut
    if planned.routing == SUBSET:
        for i in range(batch.plan_subsets[cut] + 1):
            listing[i] = batch.plan_subsets[cut + i]
        rank_by_subset(job, work, bud, planned.feature, listing)
        cut = 0
    search_cuts(job, work, bud, focus.in_view, cut, cut + 1)
    bud.threshold = planned.threshold
