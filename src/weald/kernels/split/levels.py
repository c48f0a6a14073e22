"""A category column's levels in one node, and an order for them.

All of it goes row by row, so time and memory never grow with the levels times the classes.
"""

from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.pointers import Record
from weald.kernels.layout import SUBSET
from weald.kernels.random import draw_fraction
from weald.kernels.sorting import sort_by
from weald.kernels.split.views import channel_of
from weald.kernels.state import TALLY_COPIES, Workspace

_ROWS_A_RANK = 2  # with more, it is quicker to find the levels that have rows afterwards
_POWER_STEPS = 4  # towards the principal axis. Where that is slow to find, other axes are nearly as good.


@kernel
def count_levels(work: Workspace, node: Record, stride: int) -> int:
    """List the levels of every `stride`-th row of view 0, and count those rows. `forget_levels` must follow."""
    levels = work.levels
    count = 0
    if node.stop - node.start >= _ROWS_A_RANK * levels.capacity * stride:
        tally_levels(work, node.start, node.stop, stride)
        for rank in range(levels.capacity):
            levels.rows[rank] = take_tally(work, rank)
            levels.present[count] = rank
            count += levels.rows[rank] > 0
        return count
    for position in range(node.start, node.stop, stride):
        rank = work.ranks[position]
        levels.present[count] = rank
        count += levels.rows[rank] == 0
        levels.rows[rank] += 1
    return count


@inlined
def tally_levels(work: Workspace, start: int, stop: int, stride: int) -> None:
    """Count every `stride`-th row of these. `take_tally` must follow for each of their levels."""
    copy = 0
    for position in range(start, stop, stride):
        work.levels.tallies[work.ranks[position] * TALLY_COPIES + copy] += 1
        copy = (copy + 1) & (TALLY_COPIES - 1)


@inlined
def take_tally(work: Workspace, rank: int) -> int:
    copies = work.levels.tallies[rank * TALLY_COPIES :]
    count = int(copies[0] + copies[1] + copies[2] + copies[3])
    copies[0] = copies[1] = copies[2] = copies[3] = 0
    return count


@inlined
def forget_levels(work: Workspace, count: int) -> None:
    for i in range(count):
        work.levels.rows[work.levels.present[i]] = 0


@kernel
def prepare_levels(work: Workspace, node: Record, count: int) -> None:
    """Put the levels in the order of their ranks, which settles ties, and weigh them."""
    levels = work.levels
    work.search[0].routing = SUBSET
    for i in range(count):
        rank = levels.present[i]
        levels.keys[rank] = rank
        levels.weights[rank] = 0.0
    sort_by(levels.keys, levels.present, work.spare, count)
    for position in range(node.start, node.stop):
        levels.weights[work.ranks[position]] += work.planes[position]


@kernel
def key_by_axis(work: Workspace, first: int, stop: int, count: int, prior: float) -> None:
    """Key each level by its mean along the axis in these channels, as if it also had `prior` weight of the node's."""
    levels = work.levels
    overall = 0.0
    for channel in range(first, stop):
        amounts, begin, end = channel_of(work, work.edges, work.search[0].n_groups, channel)
        overall += work.means[channel] * levels.axis[channel]
        for position in range(begin, end):
            levels.sums[work.ranks[position]] += amounts[position] * levels.axis[channel]
    for i in range(count):
        rank = levels.present[i]
        levels.keys[rank] = (levels.sums[rank] + prior * overall) / (levels.weights[rank] + prior)
        levels.sums[rank] = 0


@kernel
def key_by_principal_axis(work: Workspace, count: int, prior: float, seed: int) -> None:
    """Key the levels along the direction in which their means differ most, found by power iteration."""
    search = work.search[0]
    levels = work.levels
    first = search.first_scored
    stop = search.first_scored + 1 if search.n_groups == 2 else search.stop_scored
    for channel in range(first, stop):
        levels.axis[channel] = draw_fraction(seed, channel) - 0.5 if stop - first > 1 else 1.0
    for step in range(1 + _POWER_STEPS if stop - first > 1 else 1):
        if step:
            _turn_axis(work, count)
        key_by_axis(work, first, stop, count, prior)


@inlined
def _turn_axis(work: Workspace, count: int) -> None:
    """Take one step of the power iteration: turn the axis towards each channel's covariance with the keys."""
    search = work.search[0]
    levels = work.levels
    all_keys = 0.0
    longest = 1e-300  # never 0, since it divides
    for i in range(count):
        all_keys += levels.keys[levels.present[i]] * levels.weights[levels.present[i]]
    for channel in range(search.first_scored, search.stop_scored):
        amounts, begin, end = channel_of(work, work.edges, search.n_groups, channel)
        covariance = -work.means[channel] * all_keys
        for position in range(begin, end):
            covariance += amounts[position] * levels.keys[work.ranks[position]]
        levels.axis[channel] = covariance
        longest = max(longest, abs(covariance))
    for channel in range(search.first_scored, search.stop_scored):
        levels.axis[channel] /= longest
