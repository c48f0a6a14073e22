"""Sum up a node's rows: its groups, planes, totals, loss and prediction."""

import math

from weald.arrays import Array
from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.gather import picked
from weald.kernels.jit.lanes import LANES, bits, count_bits, counting, greater, load, spread, store, total, where
from weald.kernels.jit.pointers import Record
from weald.kernels.split.criteria import is_logarithmic, surprise
from weald.kernels.split.medians import summarize_medians
from weald.kernels.state import GINI, POISSON, Job, Workspace

# Above the rounding of any sum that fits in memory, and far below any difference that means something.
TIE = 1e-11


@kernel
def summarize(job: Job, work: Workspace, bud: Record) -> bool:
    """Make the bud the focus, and say whether its rows differ in their targets."""
    focus = work.focus[0]
    is_mixed = _summarize_classes(job, work, bud) if job.width == 0 else _summarize_targets(job, work, bud)
    focus.n_channels = focus.stop_scored
    if job.limits.min_samples_leaf > 1:
        work.totals[focus.n_channels] = bud.stop - bud.start
        focus.n_channels += 1
    work.totals[focus.n_channels] = bud.loss
    summarize_medians(work.medians, job, work, bud)
    focus.tolerance = TIE * bud.loss
    return is_mixed


@inlined
def _summarize_classes(job: Job, work: Workspace, bud: Record) -> bool:
    n_groups, position, stop, weight = 0, bud.start, bud.stop, 0.0
    while position < stop:
        label = work.labels[position]
        work.bounds[n_groups], work.group_labels[n_groups], work.group_of[label] = position, label, n_groups
        position, work.totals[n_groups] = _weigh_class(work, label, position, stop)
        weight += work.totals[n_groups]
        n_groups += 1
    work.bounds[n_groups] = stop
    loss = 0.0
    for group in range(n_groups):
        work.means[group] = work.totals[group] / weight
        loss += _class_loss(job, work.totals[group], work.means[group])
    focus = work.focus[0]
    focus.n_groups, focus.first_scored, focus.stop_scored, focus.center = n_groups, 0, n_groups, 0.0
    bud.weight, bud.loss = weight, loss
    return n_groups > 1


@inlined
def _weigh_class(work: Workspace, label: int, position: int, stop: int) -> tuple[int, float]:
    """Where the class that starts at `position` ends, and its weight."""
    sums, count = spread(0.0), LANES
    while count == LANES:
        is_own = (load(work.labels, position) == label) & (counting() < stop - position)
        sums, count = where(is_own, sums + load(work.planes, position), sums), count_bits(bits(is_own))
        position += count
    return position, total(sums)


@inlined
def _class_loss(job: Job, weight: float, share: float) -> float:
    if job.criterion == GINI:
        return weight * (1 - share)
    return -weight * math.log(share) if 0 < share < 1 else 0.0


@inlined
def _summarize_targets(job: Job, work: Workspace, bud: Record) -> bool:
    bud.loss, is_mixed = 0.0, False
    for output in range(job.width):
        is_mixed |= _find_mean(job, work, bud, output)
        _weigh_targets(job, work, bud, output)
    work.bounds[0], work.bounds[1], work.totals[0] = bud.start, bud.stop, bud.weight
    focus = work.focus[0]
    focus.n_groups, focus.first_scored, focus.stop_scored = 1, 1, 1 + job.width
    focus.center = 0.0 if job.criterion == POISSON else work.prediction[0]
    return is_mixed


@inlined
def _find_mean(job: Job, work: Workspace, bud: Record, output: int) -> bool:
    """Also copies the targets into their plane, and says whether they differ."""
    plane, targets, stop = work.planes[(1 + output) * work.step :], job.targets[output:], bud.stop
    first = targets[work.rows[bud.start] * job.width]
    origin = 0.0 if job.criterion == POISSON else first  # keeps a shift out of the sums, and a rate above zero
    weights, excess, reach = spread(0.0), spread(0.0), spread(0.0)
    for position in range(bud.start, stop, LANES):
        is_own = counting() < stop - position
        values = where(is_own, picked(targets, work.rows[position:], job.width), first)
        own_weights = where(is_own, load(work.planes, position), 0.0)
        store(plane, position, values)
        weights, excess = weights + own_weights, excess + own_weights * (values - origin)
        reach = greater(reach, greater(values - first, first - values))
    bud.weight, is_mixed = total(weights), bits(reach > 0) != 0
    work.prediction[output] = origin + total(excess) / bud.weight if is_mixed else first
    return is_mixed


@inlined
def _weigh_targets(job: Job, work: Workspace, bud: Record, output: int) -> None:
    """Turn the targets in a plane into its amounts, and add their losses to the loss plane."""
    plane, mean, stop = work.planes[(1 + output) * work.step :], work.prediction[output], bud.stop
    loss_plane = work.planes[(1 + job.width + (job.limits.min_samples_leaf > 1)) * work.step :]
    all_amounts, all_losses = spread(0.0), spread(0.0)
    for position in range(bud.start, stop, LANES):
        weights, values = where(counting() < stop - position, load(work.planes, position), 0.0), load(plane, position)
        if is_logarithmic(job):
            amounts = weights * values
            losses = weights * (mean - values) + surprise(amounts, values / mean)
        else:
            amounts = weights * (values - mean)
            losses = amounts * (values - mean)
        store(plane, position, amounts)
        store(loss_plane, position, losses + load(loss_plane, position) if output else losses)
        all_amounts, all_losses = all_amounts + amounts, all_losses + losses
    work.totals[1 + output] = total(all_amounts)
    work.means[1 + output] = work.totals[1 + output] / bud.weight
    bud.loss += max(total(all_losses), 0.0)


@kernel
def write_prediction(job: Job, work: Workspace, bud: Record, out: Array) -> None:
    """Write all that the node in focus predicts, within the bounds of monotonic constraints."""
    for i in range(job.n_values):
        out[i] = work.prediction[i] if job.width > 0 else 0.0
    if job.width == 0:
        for group in range(work.focus[0].n_groups):
            out[work.group_labels[group]] = work.means[group]
    last = job.n_values - 1
    if not bud.lower <= out[last] <= bud.upper:
        clipped = min(max(out[last], bud.lower), bud.upper)
        out[0] = 1 - clipped  # the other class, unless this is regression and the next line replaces it
        out[last] = clipped
