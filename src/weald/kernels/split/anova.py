"""An analysis of variance: how much of a node's targets its levels explain, and how much chance would."""

import math

from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.pointers import Record
from weald.kernels.split.levels import count_levels, forget_levels, take_tally, tally_levels
from weald.kernels.split.views import channel_of
from weald.kernels.state import Job, Workspace

_LEAST_DEVIATION = 1e-9  # so that rounding alone is never significant


@kernel
def analyse_variance(job: Job, work: Workspace, node: Record, stride: int) -> tuple[float, float, float]:
    """Measure how much the levels explain of every `stride`-th row of view 0.

    Returns three shares of the rows' sum of squares: what lies between the levels beyond chance; what chance puts
    there, over all ways to deal the rows to the levels; and the standard deviation of that.
    Each row counts once, since one that the bootstrap drew twice is no more evidence.
    """
    search = work.search[0]
    levels = work.levels
    count = count_levels(work, node, stride)
    n_rows = (node.stop - node.start + stride - 1) // stride
    unevenness = -count * count / n_rows  # by which rare classes and outliers count for more
    for i in range(count):
        unevenness += 1 / levels.rows[levels.present[i]]
    freedom = 2 * (count - 1) * (n_rows - count) / (n_rows + 1)
    between = 0.0
    whole = 0.0
    deviations = 0.0
    variances = 0.0
    for channel in range(search.first_scored, search.stop_scored):
        own, second, fourth = _analyse_channel(job, work, channel, stride, count, n_rows)
        variance = max(second * second * freedom + (fourth - 3 * second * second) * unevenness, 0.0)
        between += own
        whole += second * n_rows
        deviations += math.sqrt(variance)
        variances += variance
    forget_levels(work, count)
    if whole <= 0 or count == n_rows:
        return 0.0, 1.0, 1.0
    # Classes are independent but for adding up to one; outputs may be copies of each other.
    if job.has_class_groups:
        deviations = math.sqrt(variances * search.n_groups / (search.n_groups - 1))
    chance = (count - 1) / (n_rows - 1)
    return between / whole - chance, chance, deviations / whole + _LEAST_DEVIATION


@inlined
def _analyse_channel(
    job: Job, work: Workspace, channel: int, stride: int, count: int, n_rows: int
) -> tuple[float, float, float]:
    """Find one channel's sum of squares between the levels, and its second and fourth moments."""
    levels = work.levels
    amounts, begin, end = channel_of(work, work.edges, work.search[0].n_groups, channel)
    begin += (work.edges[0] - begin) % stride
    n_own = max(end - begin + stride - 1, 0) // stride
    mean = 0.0
    second = 0.0
    fourth = 0.0
    if job.has_class_groups:
        tally_levels(work, begin, end, stride)
        mean = n_own / n_rows
        second = mean * (1 - mean)
        fourth = second * (1 - 3 * second)
    else:
        for position in range(begin, end, stride):
            value = amounts[position] / work.planes[position] - work.means[channel]
            levels.sums[work.ranks[position]] += value
            square = value * value
            mean += value
            second += square
            fourth += square * square
        mean /= n_rows
        fourth /= n_rows
        second = second / n_rows - mean * mean
    squares = 0.0
    for i in range(min(count, n_own)):  # by level or by row, whichever are fewer
        rank = levels.present[i] if count <= n_own else work.ranks[begin + i * stride]
        amount = float(take_tally(work, rank)) if job.has_class_groups else levels.sums[rank]
        squares += amount * amount / levels.rows[rank]
        levels.sums[rank] = 0.0
    return squares - n_rows * mean * mean, second, fourth
