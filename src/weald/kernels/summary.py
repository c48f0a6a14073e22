"""Sum up a node's rows: its groups, planes, totals, loss and prediction."""

import math

from weald.kernels.compiler import inlined, kernel
from weald.kernels.medians import summarize_medians
from weald.kernels.memory import Array, Record
from weald.kernels.state import ENTROPY, GINI, POISSON, Job, Workspace

# Above the rounding of any sum that fits in memory, and far below any difference that means something.
TIE = 1e-11


@kernel
def summarize(job: Job, work: Workspace, bud: Record) -> bool:
    """Make the bud the focus, and say whether its rows differ in their targets."""
    focus = work.focus[0]
    is_mixed = _summarize_classes(job, work, bud) if job.width == 0 else _summarize_targets(job, work, bud)
    focus.n_channels = focus.stop_scored
    if job.min_rows_leaf > 1:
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
        label, group_weight = job.labels[work.rows[position]], 0.0
        work.bounds[n_groups], work.group_labels[n_groups], work.group_of[label] = position, label, n_groups
        while position < stop and job.labels[work.rows[position]] == label:
            group_weight += work.planes[position]
            position += 1
        work.totals[n_groups] = group_weight
        weight += group_weight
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
def _class_loss(job: Job, weight: float, share: float) -> float:
    if job.criterion == GINI:
        return weight * (1 - share)
    return -weight * math.log(share) if 0 < share < 1 else 0.0


@inlined
def _summarize_targets(job: Job, work: Workspace, bud: Record) -> bool:
    start, count = bud.start, bud.stop - bud.start
    rows, weights = work.rows[start:], work.planes[start:]
    losses = weights[(1 + job.width + (job.min_rows_leaf > 1)) * work.step :]
    weight = 0.0
    for i in range(count):
        weight += weights[i]
        losses[i] = 0.0
    bud.weight, bud.loss, is_mixed = weight, 0.0, False
    work.bounds[0], work.bounds[1], work.totals[0] = start, bud.stop, weight
    for output in range(job.width):
        amounts, targets = weights[(1 + output) * work.step :], job.targets[output:]
        first, excess = targets[rows[0] * job.width], 0.0  # so that equal targets have exactly their mean
        for i in range(count):
            amounts[i] = targets[rows[i] * job.width]
            excess += weights[i] * (amounts[i] - first)
            is_mixed |= amounts[i] != first
        work.prediction[output] = mean = first + excess / weight
        total, loss = _weigh_targets(job, weights, amounts, losses, count, mean)
        work.totals[1 + output], work.means[1 + output] = total, total / weight
        bud.loss += loss
    focus = work.focus[0]
    focus.n_groups, focus.first_scored, focus.stop_scored = 1, 1, 1 + job.width
    focus.center = 0.0 if job.criterion == POISSON else work.prediction[0]
    return is_mixed


@inlined
def _weigh_targets(
    job: Job, weights: Array, amounts: Array, losses: Array, count: int, mean: float
) -> tuple[float, float]:
    """Turn targets into a plane's amounts, add their losses to `losses`, and return the sums of both."""
    is_logarithmic = job.criterion == POISSON or job.criterion == ENTROPY
    total, all_losses = 0.0, 0.0
    for i in range(count):
        target = amounts[i]
        if is_logarithmic:
            amounts[i] = weights[i] * target
            loss = weights[i] * (mean - target) + (amounts[i] * math.log(target / mean) if target > 0 else 0.0)
        else:
            amounts[i] = weights[i] * (target - mean)
            loss = amounts[i] * (target - mean)
        losses[i] += loss
        total += amounts[i]
        all_losses += loss
    return total, max(all_losses, 0.0)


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
