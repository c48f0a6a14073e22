"""Weigh a column's cuts by sorting its rows once, which suits many targets."""

import math

from weald.arrays import Array
from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.gather import gather
from weald.kernels.jit.lanes import (
    LANES,
    Lanes,
    as_floats,
    bits,
    broadcast,
    lane_index,
    load,
    running_total,
    store,
    total,
    where,
)
from weald.kernels.jit.pointers import Record
from weald.kernels.sorting import order_by_rank
from weald.kernels.split.criteria import fits_leaves, is_logarithmic, offer, quadratic_gain, weigh_cuts
from weald.kernels.split.views import channel_of, edges_of
from weald.kernels.state import Job, Workspace


@kernel
def weigh_in_order(job: Job, work: Workspace, node: Record, view: int, low: int, high: int) -> None:
    """Sort the view's rows by rank, and weigh the cuts `low <= cut < high` in one pass over them."""
    search = work.search[0]
    order = work.slots
    edges = edges_of(work, view)
    ranks = work.ranks[edges[0] :]
    n_rows = edges[search.n_groups] - edges[0]
    order_by_rank(ranks, order, work.spare, work.digits, n_rows)
    store(order, n_rows, order[n_rows - 1])
    for channel in range(search.n_channels):
        store(work.left, channel * LANES, 0.0)
    by_rows = job.n_targets >= LANES and view == 0 and not is_logarithmic(job)
    for first in range(0, n_rows, LANES):
        cuts = gather(ranks, order[first:], 1)
        is_row = lane_index() < n_rows - first
        ends_rank = (cuts < gather(ranks, order[first + 1 :], 1)) | (lane_index() == n_rows - 1 - first)
        is_cut = ends_rank & is_row & (cuts >= low) & (cuts < high)
        if by_rows:
            _weigh_by_rows(job, work, node, first, cuts, is_cut)
        else:
            _add_by_channels(work, edges, order[first:], is_row)
            weigh_cuts(job, work, node, cuts, is_cut)


@inlined
def _add_by_channels(work: Workspace, edges: Array, order: Array, is_row: Lanes) -> None:
    """Carry the running sums in `work.left` over the next eight rows."""
    search = work.search[0]
    positions = load(order, 0) + edges[0]
    for channel in range(search.n_channels):
        amounts, begin, end = channel_of(work, edges, search.n_groups, channel)
        own = where(is_row & (positions >= begin) & (positions < end), gather(amounts[edges[0] :], order, 1), 0.0)
        store(work.left, channel * LANES, running_total(own) + work.left[channel * LANES + LANES - 1])


@inlined
def _weigh_by_rows(job: Job, work: Workspace, node: Record, first: int, cuts: Lanes, is_cut: Lanes) -> None:
    """Weigh the cuts after the next eight rows, a row at a time.

    Squares need no sums for each cut, so the lanes can hold eight targets of one row, which lie side by side.
    """
    weights = work.left
    squares = work.inside
    left_weight = weights[LANES - 1]
    for lane in range(LANES):
        position = node.start + work.slots[first + lane]
        left_weight += work.planes[position]
        weights[lane] = left_weight
        squares[lane] = _add_row(job, work, position, work.left[LANES:])
    gains = quadratic_gain(node, load(squares, 0), load(weights, 0))
    if bits(is_cut & (gains >= node.gain - work.search[0].tolerance)):
        is_cut &= fits_leaves(job, work, node, load(weights, 0), as_floats(lane_index() + first + 1))
        offer(work, node, where(is_cut, gains, -math.inf), cuts)


@inlined
def _add_row(job: Job, work: Workspace, position: int, excesses: Array) -> float:
    """Add what the row has of each target beyond its share, and return the sum of the excesses' squares."""
    targets = job.targets[work.rows[position] * job.n_targets :]
    weight = work.planes[position]
    squares = broadcast(0.0)
    last = job.n_targets - LANES
    for first in range(0, last, LANES):
        squares += _add_excess(work, targets, weight, first, excesses[first:])
    place = (last + LANES - 1) & -LANES  # the last eight targets may overlap those before
    more = _add_excess(work, targets, weight, last, excesses[place:])
    return total(where(lane_index() >= place - last, squares + more, squares))


@inlined
def _add_excess(work: Workspace, targets: Array, weight: float, first: int, excesses: Array) -> Lanes:
    deviations = load(targets, first) - load(work.prediction, first) - load(work.means, 1 + first)
    excess = load(excesses, 0) + weight * deviations
    store(excesses, 0, excess)
    return excess * excess
