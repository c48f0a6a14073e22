"""The order in which a node looks at the columns, and where it cuts them if that is at random.

Shuffling anew at each node takes longer than searching a small one. So a node reads one of some ready-made orders
from a random place on, and shifts every column's number by a random amount: at each turn all are equally likely.
"""

from typing import TypeAlias

from weald.arrays import Array
from weald.kernels.jit.decorators import inlined
from weald.kernels.jit.gather import gather
from weald.kernels.jit.lanes import LANES, Lanes, count_true, lane_index, load, minimum, store, where
from weald.kernels.jit.pointers import either
from weald.kernels.random import draw, draw_below, draw_fraction
from weald.kernels.state import Job

Order: TypeAlias = tuple[int, int]  # where it starts in the job's orders, and the shift

_FIRST_FREE_DRAW = 2  # a node's first two draws seed its children
_BITS = 2**31 - 1


@inlined
def draw_order(job: Job, seed: int) -> Order:
    if not job.n_orders:
        return 0, 0
    count = job.columns.count
    one = draw(seed, _FIRST_FREE_DRAW)
    other = draw(seed, _FIRST_FREE_DRAW + 1)
    start = ((one >> 32) * job.n_orders >> 31) * 2 * count + ((one & _BITS) * count >> 31)
    return start, (other & _BITS) * count >> 31


@inlined
def column_at(job: Job, order: Order, place: int) -> int:
    """The column that a node looks at after `place` others."""
    start, shift = order
    column = job.orders[start + place] + shift
    return either(column < job.columns.count, column, column - job.columns.count)


@inlined
def columns_from(job: Job, order: Order, place: int) -> Lanes:
    start, shift = order
    columns = load(job.orders, start + place) + shift
    return where(columns < job.columns.count, columns, columns - job.columns.count)


@inlined
def fraction_at(seed: int, place: int) -> float:
    """How far from its lowest value to its highest the column at this place is cut."""
    return draw_fraction(seed, _FIRST_FREE_DRAW + 2 + place)


@inlined
def side_of_missing(seed: int, place: int) -> int:
    """The routing of the random cut at this place."""
    return draw_below(seed, (int(place) + 1) << 32, 2)


@inlined
def part_way(low: Lanes, high: Lanes, fraction: Lanes) -> Lanes:
    return low * (1 - fraction) + high * fraction


@inlined
def threshold_at(seed: int, place: int, distinct: Array, low: int, high: int) -> float:
    """Drawn evenly from the value of one rank up to just under that of a higher one."""
    fraction = fraction_at(seed, place)
    threshold = part_way(distinct[low], distinct[high], fraction)
    if distinct[low] <= threshold < distinct[high]:
        return float(threshold)
    return float(distinct[low + int(fraction * (high - low))])  # an infinite end, or rounding


@inlined
def cut_at(distinct: Array, low: int, high: int, threshold: float, scratch: Array) -> int:
    """The highest rank whose value is at most the threshold. Eight values at a time wait for memory only once."""
    count = high - low
    while count > 1:
        step = (count + LANES) // (LANES + 1)
        ranks = (lane_index() + 1) * step + low
        store(scratch, 0, minimum(ranks, high - 1))
        low += step * count_true((gather(distinct, scratch, 1) <= threshold) & (ranks < high))
        count = step
    return low
