"""The order in which a node looks at the columns, and where it cuts them if that is at random.

Shuffling anew at each node takes longer than searching a small one. So a node reads one of some ready-made orders
from a random place on, and shifts every column's number by a random amount: at each turn all are equally likely.
"""

from weald.kernels.jit.decorators import inlined
from weald.kernels.jit.lanes import Lanes, load, where
from weald.kernels.jit.pointers import Record, either
from weald.kernels.random import draw, draw_fraction
from weald.kernels.state import Job, Workspace

_FIRST_FREE_DRAW = 2  # a node's first two draws seed its children
_BITS = 2**31 - 1


@inlined
def draw_order(job: Job, work: Workspace, node: Record) -> None:
    if job.n_orders:
        search, count = work.search[0], job.columns.count
        one, other = draw(node.seed, _FIRST_FREE_DRAW), draw(node.seed, _FIRST_FREE_DRAW + 1)
        search.order_start = ((one >> 32) * job.n_orders >> 31) * 2 * count + ((one & _BITS) * count >> 31)
        search.order_shift = (other & _BITS) * count >> 31


@inlined
def column_at(job: Job, work: Workspace, place: int) -> int:
    """The column that the node being searched looks at after `place` others."""
    column = job.orders[work.search[0].order_start + place] + work.search[0].order_shift
    return either(column < job.columns.count, column, column - job.columns.count)


@inlined
def columns_from(job: Job, work: Workspace, place: int) -> Lanes:
    columns = load(job.orders, work.search[0].order_start + place) + work.search[0].order_shift
    return where(columns < job.columns.count, columns, columns - job.columns.count)


@inlined
def fraction_at(node: Record, place: int) -> float:
    """How far from its lowest value to its highest the column at this place is cut."""
    return draw_fraction(node.seed, _FIRST_FREE_DRAW + 2 + place)
