"""Sum up a node's rows: its groups, planes, totals, loss and prediction."""

import math

from weald.arrays import Array
from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.gather import gather
from weald.kernels.jit.lanes import LANES, broadcast, count_true, lane_index, load, maximum, store, total, where, xlogy
from weald.kernels.jit.pointers import Record
from weald.kernels.split.criteria import is_logarithmic
from weald.kernels.split.medians import summarize_medians
from weald.kernels.state import GINI, POISSON, Job, Workspace

# Above the rounding of any sum that fits in memory, and far below any difference that means something.
TIE = 1e-11


@kernel
def summarize(job: Job, work: Workspace, node: Record) -> bool:
    """Make this the node being searched, and say whether its rows differ in their targets."""
    search = work.search[0]
    is_mixed = _summarize_classes(job, work, node) if job.has_class_groups else _summarize_targets(job, work, node)
    search.n_channels = search.stop_scored
    if job.limits.min_samples_leaf > 1:
        work.totals[search.n_channels] = node.stop - node.start
        search.n_channels += 1
    work.totals[search.n_channels] = node.loss
    summarize_medians(work.medians, job, work, node)
    search.tolerance = TIE * node.loss
    return is_mixed


@inlined
def _summarize_classes(job: Job, work: Workspace, node: Record) -> bool:
    """Make a group of each class present, and weigh it. Returns whether there are several."""
    n_groups = 0
    position = node.start
    stop = node.stop
    weight = 0.0
    while position < stop:
        label = work.labels[position]
        work.edges[n_groups] = position
        work.group_labels[n_groups] = label
        work.group_of[label] = n_groups
        position, work.totals[n_groups] = _weigh_class(work, label, position, stop)
        weight += work.totals[n_groups]
        n_groups += 1
    work.edges[n_groups] = stop
    loss = 0.0
    for group in range(n_groups):
        work.means[group] = work.totals[group] / weight
        loss += _class_loss(job, work.totals[group], work.means[group])
    search = work.search[0]
    search.n_groups = n_groups
    search.first_scored = 0
    search.stop_scored = n_groups
    search.center = 0.0
    node.weight = weight
    node.loss = loss
    return n_groups > 1


@inlined
def _weigh_class(work: Workspace, label: int, position: int, stop: int) -> tuple[int, float]:
    """Find where the class that starts at `position` ends, and its weight."""
    sums = broadcast(0.0)
    while position + LANES < stop and work.labels[position + LANES] == label:
        sums += load(work.planes, position)
        position += LANES
    is_own = (load(work.labels, position) == label) & (lane_index() < stop - position)
    return position + count_true(is_own), total(where(is_own, sums + load(work.planes, position), sums))


@inlined
def _class_loss(job: Job, weight: float, share: float) -> float:
    if job.criterion == GINI:
        return weight * (1 - share)
    return -weight * math.log(share) if 0 < share < 1 else 0.0


@inlined
def _summarize_targets(job: Job, work: Workspace, node: Record) -> bool:
    """Find each output's mean and fill its plane. Returns whether any output's targets differ."""
    node.loss = 0.0
    is_mixed = False
    if node.stop - node.start == 1:  # up to half of a full tree's nodes
        node.weight = work.planes[node.start]
        targets = job.targets[work.rows[node.start] * job.n_targets :]
        for output in range(job.n_targets):
            work.prediction[output] = targets[output]
    else:
        for output in range(job.n_targets):
            is_mixed |= _find_mean(job, work, node, output)
            _weigh_targets(job, work, node, output)
    work.edges[0] = node.start
    work.edges[1] = node.stop
    work.totals[0] = node.weight
    search = work.search[0]
    search.n_groups = 1
    search.first_scored = 1
    search.stop_scored = 1 + job.n_targets
    search.center = 0.0 if job.criterion == POISSON else work.prediction[0]
    return is_mixed


@inlined
def _find_mean(job: Job, work: Workspace, node: Record, output: int) -> bool:
    """Set the node's weight and one output's mean, and copy its targets into their plane. Returns if they differ."""
    plane = work.planes[(1 + output) * work.step :]
    targets = job.targets[output:]
    stop = node.stop
    first = targets[work.rows[node.start] * job.n_targets]
    origin = 0.0 if job.criterion == POISSON else first  # keeps a shift out of the sums, and a rate above zero
    weights = broadcast(0.0)
    excess = broadcast(0.0)  # of the weighted targets over the origin
    reach = broadcast(0.0)  # how far any target lies from the first
    for position in range(node.start, stop, LANES):
        is_own = lane_index() < stop - position
        values = where(is_own, gather(targets, work.rows[position:], job.n_targets), first)
        own_weights = where(is_own, load(work.planes, position), 0.0)
        store(plane, position, values)
        weights += own_weights
        excess += own_weights * (values - origin)
        reach = maximum(reach, maximum(values - first, first - values))
    node.weight = total(weights)
    is_mixed = count_true(reach > 0) > 0
    work.prediction[output] = origin + total(excess) / node.weight if is_mixed else first
    return is_mixed


@inlined
def _weigh_targets(job: Job, work: Workspace, node: Record, output: int) -> None:
    """Turn the targets in a plane into its amounts, and add their losses to the loss plane."""
    plane = work.planes[(1 + output) * work.step :]
    mean = work.prediction[output]
    stop = node.stop
    all_amounts = broadcast(0.0)
    all_losses = broadcast(0.0)
    for position in range(node.start, stop, LANES):
        weights = where(lane_index() < stop - position, load(work.planes, position), 0.0)
        values = load(plane, position)
        if is_logarithmic(job):
            amounts = weights * values
            losses = weights * (mean - values) + xlogy(amounts, values / mean)
        else:
            amounts = weights * (values - mean)
            losses = amounts * (values - mean)
        store(plane, position, amounts)
        store(work.losses, position, losses + load(work.losses, position) if output else losses)
        all_amounts += amounts
        all_losses += losses
    work.totals[1 + output] = total(all_amounts)
    work.means[1 + output] = work.totals[1 + output] / node.weight
    node.loss += max(total(all_losses), 0.0)


@kernel
def write_prediction(job: Job, work: Workspace, node: Record, out: Array) -> None:
    """Write all that the node being searched predicts, within the bounds of monotonic constraints."""
    for i in range(job.n_values):
        out[i] = 0.0 if job.has_class_groups else work.prediction[i]
    if job.has_class_groups:
        for group in range(work.search[0].n_groups):
            out[work.group_labels[group]] = work.means[group]
    last = job.n_values - 1
    if not node.lower <= out[last] <= node.upper:
        clipped = min(max(out[last], node.lower), node.upper)
        out[0] = 1 - clipped  # the other class, unless this is regression and the next line replaces it
        out[last] = clipped
