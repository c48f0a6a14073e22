"""Find a node's best split: a first look at each column, then a closer one at the spans that may still win."""

from weald.arrays import Array
from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.pointers import Record, is_raised
from weald.kernels.layout import MISSING_LEFT, MISSING_RIGHT, SUBSET
from weald.kernels.split.draws import column_at, cut_at, draw_order, side_of_missing, threshold_at
from weald.kernels.split.gate import challenge_split, is_tested
from weald.kernels.split.spans import UNLOADED, load_routed, search_cuts, settle_spans
from weald.kernels.split.subsets import rank_by_subset, search_subsets
from weald.kernels.split.views import fetch_columns, holds_missing, load_column, mark_columns, place_missing
from weald.kernels.state import ABSOLUTE_ERROR, MOST_SPANS, Job, Sparse, TreeBatch, Workspace


@kernel
def find_split(job: Job, work: Workspace, node: Record, subset: Array) -> None:
    """Give the node being searched its best split, if it has any.

    As in scikit-learn, constant columns count towards `max_features`, but the search goes on until one varies.
    """
    search = work.search[0]
    search.n_spans = 0
    n_seen = _look_at_columns(job, work, node, subset)
    if search.n_spans:
        settle_spans(job, work, node, 0)
    if job.n_gated and is_tested(work, node):
        challenge_split(job, work, node, n_seen, subset)


@inlined
def _look_at_columns(job: Job, work: Workspace, node: Record, subset: Array) -> int:
    """Take a first look at columns in the node's random order. Returns how many it drew."""
    order = draw_order(job, node.seed)
    search = work.search[0]
    n_columns = job.columns.count
    n_seen = 0
    any_varies = False
    mark = mark_columns(job.columns.sparse, job, work, node)
    while n_seen < n_columns and (n_seen < job.limits.max_features or not any_varies) and not is_raised(job.stop):
        if mark and work.marks[column_at(job, order, n_seen)] != mark:
            n_seen += 1
            continue
        later = min(n_seen + _lead(job.columns.sparse), n_columns - 1)
        feature = column_at(job, order, n_seen)
        soon = column_at(job, order, (n_seen + later) >> 1)
        fetch_columns(job.columns.sparse, job.columns, work, soon, column_at(job, order, later))
        n_seen += 1
        known = work.constant_on[2 * feature :]  # a start and a stop
        if known[0] <= node.start and node.stop <= known[1]:
            continue
        if _look_at_column(job, work, node, feature, n_seen << 32, subset):
            any_varies = True
        else:
            known[0] = node.start
            known[1] = node.stop
        if node.gain >= node.loss - search.tolerance:  # a later column could only tie
            break
    return n_seen


@inlined
def _lead(sparse: Sparse | None) -> int:
    """How many columns ahead they are drawn, for `fetch_columns`."""
    return 0 if sparse is None else 8


@kernel
def _look_at_column(job: Job, work: Workspace, node: Record, feature: int, turn: int, subset: Array) -> bool:
    """Weigh one column's splits, or keep spans of them for later. Returns whether it varies in the node."""
    search = work.search[0]
    low, high = load_column(job, work, node, feature, job.criterion != ABSOLUTE_ERROR)
    if low == high:
        return False
    search.routing = MISSING_RIGHT
    search.turn = turn
    first_span = search.n_spans
    if job.columns.is_unordered[feature]:
        search_subsets(job, work, node, subset)
    elif job.cuts_at_random:
        _cut_at_random(job, work, node, low, high)
    elif holds_missing(job, feature, low):
        low, top = place_missing(work, node, high, MISSING_RIGHT)
        search_cuts(job, work, node, search.in_view, low, top)
        if low < high:
            search.routing = MISSING_LEFT
            search.turn = turn + 1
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
    place = (search.turn >> 32) - 1
    if holds_missing(job, search.feature, low):
        search.routing = side_of_missing(node.seed, place)
        low, _ = place_missing(work, node, high, search.routing)
    if low == high:  # only being missing tells the rows apart
        search.routing = MISSING_RIGHT
        load_routed(job, work, node, search.feature, search.routing)
    distinct = job.columns.distinct[job.columns.distinct_starts[search.feature] :]
    threshold = threshold_at(node.seed, place, distinct, low, high)
    cut = cut_at(distinct, low, high, threshold, work.slots)
    search_cuts(job, work, node, search.in_view, cut, cut + 1)
    if node.turn == search.turn:
        node.threshold = threshold


@kernel
def follow_plan(job: Job, work: Workspace, batch: TreeBatch, node: Record, subset: Array) -> None:
    """Give the node the split that its plan has, if the limits allow that."""
    planned = batch.plan[node.plan]
    search = work.search[0]
    load_routed(job, work, node, planned.feature, planned.routing)
    search.routing = planned.routing
    search.turn = 1
    cut = planned.cut
    if planned.routing == SUBSET:
        for i in range(batch.plan_subsets[cut] + 1):
            subset[i] = batch.plan_subsets[cut + i]
        rank_by_subset(job, work, node, planned.feature, subset)
        cut = 0
    search_cuts(job, work, node, search.in_view, cut, cut + 1)
    node.threshold = planned.threshold
