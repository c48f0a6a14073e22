"""Absolute error, whose leaves predict a weighted median, in n log n for each column of a node.

A tree of sums over the rows in order of their target holds the weights and weighted targets of those to the left
of the cut. One descent finds either side's median together with the sums that give its loss. A node of the tree
has eight children, and for each of them the sums of those before it: lanes of weights, then of weighted targets.
"""

import math

from weald.arrays import Array
from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.lanes import LANES, Lanes, bit_length, count_true, lane_index, load, store, where
from weald.kernels.jit.pointers import Record
from weald.kernels.sorting import order_by_rank, sort_by
from weald.kernels.split.criteria import fits_leaves, keeps_direction, offer
from weald.kernels.state import Job, Medians, Workspace

_GAIN, _WEIGHT, _ROWS, _LEFT_MEDIAN, _RIGHT_MEDIAN = range(5)
_NODE = 2 * LANES
TREE_STEP = 5  # floats in a tree of sums, for each row of capacity
_HALF = 0.5 * (1 - 2.0**-50)  # half of the weight, whatever the rounding


@inlined
def summarize_medians(medians: Medians | None, job: Job, work: Workspace, node: Record) -> None:
    """Replace the node's mean and squared error with its median and absolute error."""
    if medians is not None:
        node.loss = 0.0
        for output in range(job.n_targets):
            _summarize_output(medians, job, work, node, output)


@kernel
def _summarize_output(medians: Medians, job: Job, work: Workspace, node: Record, output: int) -> None:
    """Find one output's median, add its absolute error to the node's loss, and build its tree of sums."""
    count = node.stop - node.start
    weights = work.planes[node.start :]
    offset = output * medians.capacity
    for i in range(count):
        medians.keys[i] = job.targets[work.rows[node.start + i] * job.n_targets + output]
        work.slots[i] = i
    sort_by(medians.keys, work.slots, work.spare, count)
    place = 0
    below = weights[work.slots[0]]
    while below < _HALF * node.weight:
        place += 1
        below += weights[work.slots[place]]
    median = medians.keys[work.slots[place]]
    if below <= (1 - _HALF) * node.weight and place + 1 < count:
        median = (median + medians.keys[work.slots[place + 1]]) / 2
    work.prediction[output] = median
    whole = medians.whole[TREE_STEP * offset :]
    _clear(whole, count)
    for place in range(count):
        i = work.slots[place]
        residual = medians.keys[i] - median
        medians.target_ranks[offset + i] = place
        medians.sorted_targets[offset + place] = residual
        _insert(whole, count, place, weights[i], residual)
        node.loss += weights[i] * abs(residual)


@inlined
def _height(count: int) -> int:
    return (bit_length(count - 1) + 2) // 3


@inlined
def _clear(tree: Array, count: int) -> None:
    """Empty a tree of sums for `count` rows.

    Node 0 holds the totals in its first lanes, node 1 is the root, and the children of n start at 8n - 6.
    """
    last = 1
    for shift in range(3 * _height(count) - 3, 0, -3):
        last = LANES * last - 6 + ((count - 1) >> shift & 7)
    for i in range(0, _NODE * (last + 1), LANES):
        store(tree, i, 0.0)


@inlined
def _insert(tree: Array, count: int, place: int, weight: float, target: float) -> None:
    """Add to a tree of sums the row that comes at `place` in the order of the targets."""
    tree[0] += weight
    tree[LANES] += weight * target
    node = 1
    for shift in range(3 * _height(count) - 3, -1, -3):
        sums = tree[_NODE * node :]
        child = place >> shift & 7
        store(sums, 0, load(sums, 0) + where(lane_index() > child, weight, 0.0))
        store(sums, LANES, load(sums, LANES) + where(lane_index() > child, weight * target, 0.0))
        node = LANES * node - 6 + child


@inlined
def _median_and_loss(whole: Array, left: Array, targets: Array, count: int, is_right: bool) -> tuple[float, float]:
    """Find the median and the absolute error of the rows in `left`, or of the others."""
    weight = _side(whole[0], left[0], is_right)
    moment = _side(whole[LANES], left[LANES], is_right)
    node = 1
    place = 0
    weight_below = 0.0
    moment_below = 0.0
    for shift in range(3 * _height(count) - 3, -1, -3):
        at = _NODE * node
        before = _side(load(whole, at), load(left, at), is_right)
        is_below = (before < _HALF * weight - weight_below) & (lane_index() <= ((count - 1) >> shift) - LANES * place)
        child = count_true(is_below & (lane_index() > 0))
        weight_below += _side(whole[at + child], left[at + child], is_right)
        moment_below += _side(whole[at + LANES + child], left[at + LANES + child], is_right)
        node = LANES * node - 6 + child
        place = LANES * place + child
    return targets[place], moment - 2 * moment_below - targets[place] * (weight - 2 * weight_below)


@inlined
def _side(whole: Lanes, left: Lanes, is_right: bool) -> Lanes:
    return whole - left if is_right else left


@inlined
def search_medians(medians: Medians | None, job: Job, work: Workspace, node: Record, low: int, high: int) -> bool:
    """Weigh the cuts `low <= cut < high` of view 0, if the criterion is absolute error; says whether it is."""
    if medians is None:
        return False
    _offer_cuts(medians, job, work, node, _measure_cuts(medians, job, work, node, low, high))
    return True


@kernel
def _measure_cuts(medians: Medians, job: Job, work: Workspace, node: Record, low: int, high: int) -> int:
    """List each cut in `medians.found`, with its gain over all outputs. Returns how many there are."""
    count = node.stop - node.start
    ranks = work.ranks[node.start :]
    weights = work.planes[node.start :]
    found = medians.found
    step = medians.capacity
    order_by_rank(ranks, work.slots, work.spare, work.digits, count)
    n_cuts = 0
    for output in range(job.n_targets):
        whole = medians.whole[TREE_STEP * output * step :]
        targets = medians.sorted_targets[output * step :]
        _clear(medians.left, count)
        n_cuts = 0
        left_weight = 0.0
        for n_left in range(1, count):
            i = work.slots[n_left - 1]
            next_rank = ranks[work.slots[n_left]]
            place = medians.target_ranks[output * step + i]
            _insert(medians.left, count, place, weights[i], targets[place])
            left_weight += weights[i]
            if ranks[i] < next_rank and low < next_rank and ranks[i] < high:
                left_median, left_loss = _median_and_loss(whole, medians.left, targets, count, False)
                right_median, right_loss = _median_and_loss(whole, medians.left, targets, count, True)
                gain = found[_GAIN * step + n_cuts] if output else node.loss
                found[_GAIN * step + n_cuts] = gain - left_loss - right_loss
                found[_WEIGHT * step + n_cuts] = left_weight
                found[_ROWS * step + n_cuts] = n_left
                found[_LEFT_MEDIAN * step + n_cuts] = left_median + work.prediction[0]
                found[_RIGHT_MEDIAN * step + n_cuts] = right_median + work.prediction[0]
                medians.cuts[n_cuts] = ranks[i]
                n_cuts += 1
    return n_cuts


@kernel
def _offer_cuts(medians: Medians, job: Job, work: Workspace, node: Record, n_cuts: int) -> None:
    step = medians.capacity
    for first in range(0, n_cuts, LANES):
        found = medians.found[first:]
        allowed = fits_leaves(job, work, node, load(found, _WEIGHT * step), load(found, _ROWS * step))
        if job.is_monotonic:
            left, right = load(found, _LEFT_MEDIAN * step), load(found, _RIGHT_MEDIAN * step)
            allowed &= keeps_direction(job, work, node, left, right)
        gains = where(allowed & (lane_index() < n_cuts - first), load(found, _GAIN * step), -math.inf)
        offer(work, node, gains, load(medians.cuts, first))
