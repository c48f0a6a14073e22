"""Judge eight cuts at once from the sums to their left, and bound what the cuts between them could gain."""

import math

from weald.arrays import Array
from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.lanes import (
    LANES,
    Lanes,
    bits,
    counting,
    greater,
    largest,
    lesser,
    load,
    log,
    smallest,
    spread,
    sqrt,
    store,
    where,
)
from weald.kernels.jit.pointers import Record
from weald.kernels.state import ENTROPY, POISSON, Job, Workspace

_TINY = 1e-300
_ROUNDING = 2.0**-50  # of a sum, relative to it


@inlined
def weigh_cuts(job: Job, work: Workspace, bud: Record, cuts: Lanes, is_cut: Lanes) -> Lanes:
    """Offer the cuts whose sums are in `work.left`, and return their gains, allowed or not."""
    focus = work.focus[0]
    left_weight = _weight(work, work.left)
    gains = _gains(job, work, bud, left_weight)
    if bits(is_cut & (gains >= bud.gain - focus.tolerance)):
        _offer_sums(job, work, bud, gains, cuts, bits(is_cut))
    return gains


@kernel
def _offer_sums(job: Job, work: Workspace, bud: Record, gains: Lanes, cuts: Lanes, cut_bits: int) -> None:
    focus = work.focus[0]
    left_weight = _weight(work, work.left)
    allowed = fits_leaves(job, work, bud, left_weight, load(work.left, focus.stop_scored * LANES))
    if job.is_monotonic:  # channel 1 is the second class, or the only target
        left_sum = load(work.left, LANES)
        left_value = focus.center + left_sum / left_weight
        right_value = focus.center + (work.totals[1] - left_sum) / (bud.weight - left_weight)
        allowed &= keeps_direction(job, work, bud, left_value, right_value)
    if job.criterion == POISSON:  # a leaf that predicts 0 has an infinite loss on any new count
        for channel in range(focus.first_scored, focus.stop_scored):
            left_sum, least = load(work.left, channel * LANES), 1e-12 * work.totals[channel]
            allowed &= (left_sum > least) & (work.totals[channel] - left_sum > least)
    offer(work, bud, where(allowed & _truths(cut_bits), gains, -math.inf), cuts)


@inlined
def _truths(number: int) -> Lanes:
    return (number >> counting()) & 1 > 0


@inlined
def fits_leaves(job: Job, work: Workspace, bud: Record, left_weight: Lanes, left_rows: Lanes) -> Lanes:
    least = (
        job.limits.min_weight_fraction_leaf * work.focus[0].whole_weight
        if job.limits.min_weight_fraction_leaf > 0
        else -math.inf
    )
    fits = (left_weight >= least) & (bud.weight - left_weight >= least)
    if job.limits.min_samples_leaf > 1:
        fits &= (left_rows >= job.limits.min_samples_leaf) & (
            bud.stop - bud.start - left_rows >= job.limits.min_samples_leaf
        )
    return fits


@inlined
def keeps_direction(job: Job, work: Workspace, bud: Record, left_value: Lanes, right_value: Lanes) -> Lanes:
    direction = job.directions[work.focus[0].feature]
    keeps = (right_value - left_value) * direction >= 0
    if direction != 0:
        keeps &= (lesser(left_value, right_value) >= bud.lower) & (greater(left_value, right_value) <= bud.upper)
    return keeps


@inlined
def offer(work: Workspace, bud: Record, gains: Lanes, cuts: Lanes) -> None:
    """Adopt the best of these cuts of the column in focus, if it beats the bud's. Forbidden cuts gain -inf."""
    focus = work.focus[0]
    gain = largest(gains)
    cut = smallest(where(gains >= gain - focus.tolerance, cuts, 2**31 - 1))
    if gain > -math.inf and would_win(work, bud, gain, focus.turn, cut):
        bud.gain, bud.cut = max(gain, bud.gain), cut
        bud.feature, bud.routing, bud.turn, bud.threshold = focus.feature, focus.routing, focus.turn, math.nan


@inlined
def would_win(work: Workspace, bud: Record, gain: float, turn: int, cut: int) -> bool:
    """A clearly higher gain wins; a tie goes to the column looked at first, and then to the lower cut."""
    tolerance = work.focus[0].tolerance
    is_earlier = (turn < bud.turn) | ((turn == bud.turn) & (cut < bud.cut))
    return bool((gain > bud.gain + tolerance) | ((gain >= bud.gain - tolerance) & is_earlier))


@inlined
def _weight(work: Workspace, sums: Array) -> Lanes:
    weight = load(sums, 0)
    for group in range(1, work.focus[0].n_groups):
        weight += load(sums, group * LANES)
    return weight


@inlined
def is_logarithmic(job: Job) -> bool:
    return job.criterion == ENTROPY or job.criterion == POISSON


@inlined
def _gains(job: Job, work: Workspace, bud: Record, left_weight: Lanes) -> Lanes:
    if is_logarithmic(job):
        return _logarithmic_gains(work, bud, work.left, work.left)
    focus = work.focus[0]
    squares = spread(0.0)
    for channel in range(focus.first_scored, focus.stop_scored):
        excess = load(work.left, channel * LANES) - left_weight * work.means[channel]
        squares += excess * excess
    return _quadratic_gain(bud, squares, left_weight)


@inlined
def _quadratic_gain(bud: Record, squares: Lanes, left_weight: Lanes) -> Lanes:
    """Gini and squared error: `squares` adds up, squared, what the left has beyond its share of each sum."""
    weight = bud.weight
    return squares * weight / greater(left_weight * (weight - left_weight), _ROUNDING * weight * weight)


@kernel
def _logarithmic_gains(work: Workspace, bud: Record, left: Array, not_right: Array) -> Lanes:
    """Entropy and Poisson: what the rows summed in `left`, and those beyond `not_right`, gain by parting."""
    focus = work.focus[0]
    per_left = 1 / greater(_weight(work, left), _ROUNDING * bud.weight)
    per_right = 1 / greater(bud.weight - _weight(work, not_right), _ROUNDING * bud.weight)
    gains = spread(0.0)
    for channel in range(focus.first_scored, focus.stop_scored):
        if work.means[channel] > 0:
            left_sum = load(left, channel * LANES)
            right_sum = work.totals[channel] - load(not_right, channel * LANES)
            per_mean = 1 / work.means[channel]
            gains += surprise(left_sum, left_sum * per_left * per_mean)
            gains += surprise(right_sum, right_sum * per_right * per_mean)
    return gains


@inlined
def surprise(amount: Lanes, ratio: Lanes) -> Lanes:
    return where(amount > 0, amount * log(greater(ratio, _TINY)), 0.0)


@inlined
def bound_cells(job: Job, work: Workspace, bud: Record, end_gains: Lanes) -> Lanes:
    """The most that a cut inside each of eight cells can gain; docs/architecture.md has the proofs.

    `work.inside` has the sums within the cells and `work.left` those up to their ends.
    """
    weight = _weight(work, work.inside)
    if is_logarithmic(job):
        bounds = _logarithmic_bounds(job, work, bud, weight)
    else:
        bounds = _quadratic_bounds(job, work, bud, weight, end_gains)
    return where(weight > 0, bounds, -math.inf)


@inlined
def _quadratic_bounds(job: Job, work: Workspace, bud: Record, weight: Lanes, end_gains: Lanes) -> Lanes:
    """The root of a gain exceeds that at the cell's better end by at most a part of the root of its loss."""
    focus = work.focus[0]
    through = _weight(work, work.left)
    before, after = greater(through - weight, 0.0), greater(bud.weight - through, 0.0)
    start_squares, inner_squares = spread(0.0), spread(0.0)
    for channel in range(focus.first_scored, focus.stop_scored):
        inner = load(work.inside, channel * LANES)
        excess = load(work.left, channel * LANES) - inner - before * work.means[channel]
        start_squares += excess * excess
        inner_squares += inner * inner
    end_gain = greater(_quadratic_gain(bud, start_squares, before), end_gains)
    raw_loss = weight if job.width == 0 else load(work.inside, focus.n_channels * LANES)
    own_loss = greater(raw_loss - inner_squares / weight, 0.0) + _ROUNDING * raw_loss
    left_room, right_room = 4 * before + weight, 4 * after + weight
    reach = own_loss * lesser(weight * (left_room + right_room) / (left_room * right_room), 1.0)
    return end_gain + reach + 2 * sqrt(end_gain * reach)


@kernel
def _logarithmic_bounds(job: Job, work: Workspace, bud: Record, weight: Lanes) -> Lanes:
    """No cut does better than to part the rows before the cell from those after it and lose nothing on its own."""
    focus = work.focus[0]
    cell_loss = spread(0.0) if job.width == 0 else load(work.inside, focus.n_channels * LANES)
    for channel in range(focus.stop_scored):
        inner = load(work.inside, channel * LANES)
        if job.width == 0:
            cell_loss -= inner * math.log(work.means[channel])
        elif channel >= focus.first_scored:  # the linear term of the deviance, which cancels only over all rows
            cell_loss += inner - weight * work.means[channel]
        store(work.inside, channel * LANES, load(work.left, channel * LANES) - inner)
    return _logarithmic_gains(work, bud, work.inside, work.left) + cell_loss
