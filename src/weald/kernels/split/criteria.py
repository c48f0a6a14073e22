"""Judge eight cuts at once from the sums to their left, and bound what the cuts between them could gain."""

import math

from weald.arrays import Array
from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.lanes import (
    LANES,
    Lanes,
    bits,
    broadcast,
    largest,
    load,
    maximum,
    minimum,
    smallest,
    sqrt,
    store,
    truths,
    where,
    xlogy,
)
from weald.kernels.jit.pointers import Record
from weald.kernels.state import ENTROPY, POISSON, Job, Workspace

_ROUNDING = 2.0**-50  # of a sum, relative to it
_NEARLY_NOTHING = 1e-12  # of a node's counts: a side with no more than this has only rounding errors


@inlined
def weigh_cuts(job: Job, work: Workspace, node: Record, cuts: Lanes, is_cut: Lanes) -> Lanes:
    """Offer the cuts whose sums are in `work.left`, and return their gains, allowed or not."""
    search = work.search[0]
    left_weight = weight_of(work, work.left)
    gains = gains_of(job, work, node, left_weight)
    if bits(is_cut & (gains >= node.gain - search.tolerance)):
        _offer_sums(job, work, node, gains, cuts, bits(is_cut))
    return gains


@kernel
def _offer_sums(job: Job, work: Workspace, node: Record, gains: Lanes, cuts: Lanes, cut_bits: int) -> None:
    """Offer those of the cuts that the limits and constraints allow."""
    search = work.search[0]
    left_weight = weight_of(work, work.left)
    allowed = fits_leaves(job, work, node, left_weight, load(work.left, search.stop_scored * LANES))
    if job.is_monotonic:  # channel 1 is the second class, or the only target
        left_sum = load(work.left, LANES)
        left_value = search.center + left_sum / left_weight
        right_value = search.center + (work.totals[1] - left_sum) / (node.weight - left_weight)
        allowed &= keeps_direction(job, work, node, left_value, right_value)
    if job.criterion == POISSON:  # a leaf that predicts 0 has an infinite loss on any new count
        for channel in range(search.first_scored, search.stop_scored):
            left_sum = load(work.left, channel * LANES)
            least = _NEARLY_NOTHING * work.totals[channel]
            allowed &= (left_sum > least) & (work.totals[channel] - left_sum > least)
    offer(work, node, where(allowed & truths(cut_bits), gains, -math.inf), cuts)


@inlined
def fits_leaves(job: Job, work: Workspace, node: Record, left_weight: Lanes, left_rows: Lanes) -> Lanes:
    """Whether each cut leaves both sides enough rows and weight."""
    fraction = job.limits.min_weight_fraction_leaf
    least_rows = job.limits.min_samples_leaf
    least = fraction * work.search[0].whole_weight if fraction > 0 else -math.inf
    fits = (left_weight >= least) & (node.weight - left_weight >= least)
    if least_rows > 1:
        fits &= (left_rows >= least_rows) & (node.stop - node.start - left_rows >= least_rows)
    return fits


@inlined
def keeps_direction(job: Job, work: Workspace, node: Record, left_value: Lanes, right_value: Lanes) -> Lanes:
    """Whether each cut's two predictions obey the column's monotonic constraint and the node's bounds."""
    direction = job.directions[work.search[0].feature]
    keeps = (right_value - left_value) * direction >= 0
    if direction != 0:
        keeps &= (minimum(left_value, right_value) >= node.lower) & (maximum(left_value, right_value) <= node.upper)
    return keeps


@inlined
def offer(work: Workspace, node: Record, gains: Lanes, cuts: Lanes) -> None:
    """Adopt the best of these cuts of the column under study, if it beats the node's. Forbidden cuts gain -inf."""
    gain = largest(gains)
    if gain > -math.inf:
        offer_cut(work, node, gain, smallest(where(gains >= gain - work.search[0].tolerance, cuts, 2**31 - 1)))


@inlined
def offer_cut(work: Workspace, node: Record, gain: float, cut: int) -> None:
    """Adopt this cut of the column under study, if it beats the node's."""
    search = work.search[0]
    if would_win(work, node, gain, search.turn, cut):
        node.gain = max(gain, node.gain)
        node.cut = cut
        node.feature = search.feature
        node.routing = search.routing
        node.turn = search.turn
        node.threshold = math.nan


@inlined
def would_win(work: Workspace, node: Record, gain: float, turn: int, cut: int) -> bool:
    """Whether a cut beats the node's. A tie goes to the column looked at first, and then to the lower cut."""
    tolerance = work.search[0].tolerance
    is_earlier = (turn < node.turn) | ((turn == node.turn) & (cut < node.cut))
    return bool((gain > node.gain + tolerance) | ((gain >= node.gain - tolerance) & is_earlier))


@inlined
def weight_of(work: Workspace, sums: Array) -> Lanes:
    weight = load(sums, 0)
    for group in range(1, work.search[0].n_groups):
        weight += load(sums, group * LANES)
    return weight


@inlined
def is_logarithmic(job: Job) -> bool:
    return job.criterion == ENTROPY or job.criterion == POISSON


@inlined
def gains_of(job: Job, work: Workspace, node: Record, left_weight: Lanes) -> Lanes:
    if is_logarithmic(job):
        return _logarithmic_gains(work, node, work.left, work.left)
    search = work.search[0]
    squares = broadcast(0.0)
    for channel in range(search.first_scored, search.stop_scored):
        excess = load(work.left, channel * LANES) - left_weight * work.means[channel]
        squares += excess * excess
    return quadratic_gain(node, squares, left_weight)


@inlined
def quadratic_gain(node: Record, squares: Lanes, left_weight: Lanes) -> Lanes:
    """Find the gains in Gini impurity or squared error.

    `squares` adds up, squared, what the left has beyond its share of each sum.
    """
    weight = node.weight
    return squares * weight / maximum(left_weight * (weight - left_weight), _ROUNDING * weight * weight)


@kernel
def _logarithmic_gains(work: Workspace, node: Record, left: Array, not_right: Array) -> Lanes:
    """Find what the rows summed in `left`, and those beyond `not_right`, gain by parting: entropy or Poisson."""
    search = work.search[0]
    per_left = 1 / maximum(weight_of(work, left), _ROUNDING * node.weight)
    per_right = 1 / maximum(node.weight - weight_of(work, not_right), _ROUNDING * node.weight)
    gains = broadcast(0.0)
    for channel in range(search.first_scored, search.stop_scored):
        if work.means[channel] > 0:
            left_sum = load(left, channel * LANES)
            right_sum = work.totals[channel] - load(not_right, channel * LANES)
            per_mean = 1 / work.means[channel]
            gains += xlogy(left_sum, left_sum * per_left * per_mean)
            gains += xlogy(right_sum, right_sum * per_right * per_mean)
    return gains


@inlined
def bound_cells(job: Job, work: Workspace, node: Record, end_gains: Lanes) -> Lanes:
    """Bound what a cut inside each of eight cells can gain; docs/architecture.md has the proofs.

    `work.inside` has the sums within the cells and `work.left` those up to their ends.
    """
    weight = weight_of(work, work.inside)
    if is_logarithmic(job):
        bounds = _logarithmic_bounds(job, work, node, weight)
    else:
        bounds = _quadratic_bounds(job, work, node, weight, end_gains)
    return where(weight > 0, bounds, -math.inf)


@inlined
def _quadratic_bounds(job: Job, work: Workspace, node: Record, weight: Lanes, end_gains: Lanes) -> Lanes:
    """Bound the gains in Gini impurity or squared error.

    The root of a gain exceeds that at the cell's better end by at most a part of the root of the cell's loss.
    """
    search = work.search[0]
    through = weight_of(work, work.left)
    before = maximum(through - weight, 0.0)
    after = maximum(node.weight - through, 0.0)
    start_squares = broadcast(0.0)
    inner_squares = broadcast(0.0)
    for channel in range(search.first_scored, search.stop_scored):
        inner = load(work.inside, channel * LANES)
        excess = load(work.left, channel * LANES) - inner - before * work.means[channel]
        start_squares += excess * excess
        inner_squares += inner * inner
    end_gain = maximum(quadratic_gain(node, start_squares, before), end_gains)
    raw_loss = weight if job.has_class_groups else load(work.inside, search.n_channels * LANES)
    own_loss = maximum(raw_loss - inner_squares / weight, 0.0) + _ROUNDING * raw_loss
    left_room, right_room = 4 * before + weight, 4 * after + weight
    reach = own_loss * minimum(weight * (left_room + right_room) / (left_room * right_room), 1.0)
    return end_gain + reach + 2 * sqrt(end_gain * reach)


@kernel
def _logarithmic_bounds(job: Job, work: Workspace, node: Record, weight: Lanes) -> Lanes:
    """Bound the gains in entropy or Poisson deviance.

    No cut does better than to part the rows before the cell from those after it and lose nothing on its own.
    """
    search = work.search[0]
    cell_loss = broadcast(0.0) if job.has_class_groups else load(work.inside, search.n_channels * LANES)
    for channel in range(search.stop_scored):
        inner = load(work.inside, channel * LANES)
        if job.has_class_groups:
            cell_loss -= inner * math.log(work.means[channel])
        elif channel >= search.first_scored:  # the linear term of the deviance, which cancels only over all rows
            cell_loss += inner - weight * work.means[channel]
        store(work.inside, channel * LANES, load(work.left, channel * LANES) - inner)
    return _logarithmic_gains(work, node, work.inside, work.left) + cell_loss
