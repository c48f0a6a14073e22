"""Split the nodes that are searched by `weald.kernels.packed.picking`."""

import math

from weald.arrays import Array
from weald.kernels.grow.partition import threshold_between
from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.gather import store_kept
from weald.kernels.jit.lanes import (
    LANES,
    bits,
    broadcast,
    lane_index,
    largest,
    load,
    maximum,
    minimum,
    smallest,
    store,
    truths,
    where,
)
from weald.kernels.jit.pointers import Record, either
from weald.kernels.layout import LEAF, MISSING_LEFT
from weald.kernels.matrix import gather_cells
from weald.kernels.packed.picking import search_picked
from weald.kernels.packed.queues import enqueue_children
from weald.kernels.packed.splits import add_draft, gains_enough
from weald.kernels.packed.state import NO_MISSING, SETTLED, Packed, Picking
from weald.kernels.state import TreeBuffers


@inlined
def split_picked_batch(packed: Packed, picking: Picking, buffers: TreeBuffers, n_members: int, size: int) -> None:
    """In loops of their own, so that the processor can work on several members at once."""
    small = packed.small
    for member in range(n_members):
        search_picked(
            packed, picking, small.words[member * size :], size, small.members[member].seed, picking.cuts[member]
        )
    for member in range(n_members):
        node = small.members[member]
        if is_worth_splitting(packed, picking.cuts[member]):
            n_left = split_picked(
                packed, picking, buffers, picking.cuts[member], node.id, node.start, node.n_rows, size
            )
            enqueue_children(packed, node, n_left)


@inlined
def is_worth_splitting(packed: Packed, cut: Record) -> bool:
    return bool(cut.feature != LEAF) and gains_enough(packed, cut.bar)


@kernel
def split_picked(
    packed: Packed,
    picking: Picking,
    buffers: TreeBuffers,
    cut: Record,
    node_id: int,
    start: int,
    n_rows: int,
    size: int,
) -> int:
    """Part a node's words, and draft its split. `size` is at least `n_rows`. Returns the left child's rows."""
    words = packed.words[start:]
    values = picking.block
    for i in range(0, size, LANES):
        store(picking.rows, i, where(lane_index() < n_rows - i, load(words, i), words[0]) >> packed.packing.row_shift)
    gather_cells(packed.job.columns.matrix, cut.feature, picking.rows, size, values)
    below = broadcast(-math.inf)
    above = broadcast(math.inf)
    missing = 0
    for i in range(0, size, LANES):
        some = load(values, i)
        below = maximum(where(some <= cut.threshold, some, -math.inf), below)
        above = minimum(where(some > cut.threshold, some, math.inf), above)
        missing |= bits(some != some)
    n_left = _move_words(words, values, n_rows, size, cut, picking.rows)
    routing = either(missing != 0, cut.routing, NO_MISSING)
    threshold = _settled(packed, buffers, cut, largest(below), smallest(above))
    add_draft(packed, node_id, cut.feature, routing, start + n_left, SETTLED, 0, threshold)
    return n_left


@inlined
def _settled(packed: Packed, buffers: TreeBuffers, cut: Record, below: float, above: float) -> float:
    if cut.threshold == math.inf:  # "is missing"
        return math.inf
    return threshold_between(packed.work, buffers, cut.feature, below, above, cut.threshold)


@inlined
def _move_words(words: Array, values: Array, n_rows: int, size: int, cut: Record, spare: Array) -> int:
    beyond = load(words, n_rows)  # another node's, which whole lanes overwrite
    n_left = 0
    n_right = 0
    for i in range(0, size, LANES):
        some = load(values, i)
        own = bits(lane_index() < n_rows - i)
        left = bits(some <= cut.threshold) | bits(some != some) * int(cut.routing == MISSING_LEFT)
        their_words = load(words, i)
        n_left += store_kept(words, n_left, their_words, truths(own & left))
        n_right += store_kept(spare, n_right, their_words, truths(own & ~left))
    for i in range(0, n_right, LANES):
        store(words, n_left + i, load(spare, i))
    store(words, n_rows, beyond)
    return n_left
