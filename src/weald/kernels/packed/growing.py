"""The packed grower: large nodes are split depth first, and small ones wait in queues."""

import math

from weald.arrays import Array
from weald.kernels.grow.sampling import load_sample
from weald.kernels.jit.decorators import entry, inlined, kernel
from weald.kernels.jit.lanes import LANES
from weald.kernels.jit.pointers import Record, is_raised
from weald.kernels.layout import LEAF
from weald.kernels.packed.drafts import write_tree
from weald.kernels.packed.large_nodes import search_large_node
from weald.kernels.packed.large_rows import lay_out_rows, ranks_of_turn
from weald.kernels.packed.picked_splits import is_worth_splitting, split_picked
from weald.kernels.packed.picking import search_picked
from weald.kernels.packed.queues import enqueue_if
from weald.kernels.packed.small_nodes import search_queues
from weald.kernels.packed.splits import (
    gains_enough,
    is_out_of_room,
    split_by_any,
    split_by_ranks,
    weigh_categories,
)
from weald.kernels.packed.state import (
    GROWN,
    MOST_SMALL_ROWS,
    N_QUEUES,
    STOPPED,
    UNSUITED,
    Packed,
)
from weald.kernels.packed.words import may_split, pack_sample, weight_of_words
from weald.kernels.random import draw
from weald.kernels.split.gate import may_be_tested
from weald.kernels.state import Sample, TreeBatch, TreeBuffers

_PARENT, _FIRST = 0, 1  # places in the frontier
ROOT_AND_CHILDREN = [_PARENT, _FIRST + 1, _FIRST]  # where a batch that `defers` leaves them


@entry
def grow_packed(packed: Packed, sample: Sample, batch: TreeBatch, buffers: TreeBuffers) -> int:
    """Grow the batch's trees. Returns STOPPED if it was cancelled or `buffers.subsets` is too short."""
    search = packed.work.search[0]
    search.n_nodes = search.n_records = search.n_entries = search.subsets_size = 0
    for tree in range(batch.count):
        n_rows = load_sample(sample, packed.work, batch.roots[tree].seed, tree)
        if not pack_sample(packed, n_rows):
            return UNSUITED
        _start_tree(packed, batch, tree, n_rows)
        if not _grow_tree(packed, buffers, batch.defers):
            return STOPPED
        write_tree(packed, buffers, n_rows)
        buffers.node_ends[tree] = search.n_nodes
        buffers.leaf_ends[tree] = search.n_records
    return GROWN


@inlined
def _start_tree(packed: Packed, batch: TreeBatch, tree: int, n_rows: int) -> None:
    limits = packed.job.limits
    search = packed.work.search[0]
    packed.work.frontier[_FIRST] = batch.roots[tree]
    root = packed.work.frontier[_FIRST]
    root.id = 0
    root.start = 0
    root.stop = n_rows
    for feature in range(packed.job.columns.count):
        packed.work.constant_on[2 * feature + 1] = 0
    for queue in range(N_QUEUES):
        packed.small.lengths[queue] = 0
    search.first_record = search.n_records
    search.whole_weight = batch.whole_weight or float(weight_of_words(packed, packed.words, n_rows))
    least_weight = math.ceil(limits.min_weight_fraction_leaf * search.whole_weight)
    packed.progress[0].least_weight = max(least_weight, limits.min_samples_leaf)
    packed.progress[0].n_drafts = 0


@inlined
def _grow_tree(packed: Packed, buffers: TreeBuffers, defers: bool) -> bool:
    """Draft all splits or, if it `defers`, only the root's."""
    node = packed.work.frontier[_PARENT]
    top = _FIRST + 1
    n_waiting_rows = 0
    while top > _FIRST:
        top -= 1
        packed.work.frontier[_PARENT] = packed.work.frontier[top]
        n_rows = node.stop - node.start
        if not may_split(packed, node.start, n_rows, node.depth):
            continue
        is_light = not defers and _is_light(packed, node)
        if is_light and n_rows <= MOST_SMALL_ROWS:
            enqueue_if(packed, True, node.id, node.start, n_rows, node.depth, node.seed)
            n_waiting_rows += n_rows
        else:
            middle = (
                _split_picked(packed.at_random, packed, buffers, node) if is_light else _split(packed, buffers, node)
            )
            top += _make_children(packed, node, middle, packed.work.frontier[top:])
        if n_waiting_rows > packed.small.most_waiting_rows:
            search_queues(packed, buffers, LANES)
            n_waiting_rows = 0
        if defers or is_raised(packed.job.stop) or is_out_of_room(packed, buffers):
            break
    search_queues(packed, buffers, 1)
    return not (is_raised(packed.job.stop) or is_out_of_room(packed, buffers))


@inlined
def _is_light(packed: Packed, node: Record) -> bool:
    """Whether it can be searched in several columns at once."""
    n_rows = node.stop - node.start
    if n_rows > packed.packing.most_light_rows:
        return False
    weight = weight_of_words(packed, packed.words[node.start :], n_rows)
    is_gated = packed.job.n_gated and may_be_tested(packed.work, weight, node.significant)
    return weight <= packed.packing.most_light_weight and not is_gated


@inlined
def _split_picked(at_random: bool | None, packed: Packed, buffers: TreeBuffers, node: Record) -> int:
    """As `_split`, for a light node that is too large for the queues. Only picking has such."""
    middle = int(node.start)
    if at_random is not None:
        picking = packed.picking
        n_rows = node.stop - node.start
        search_picked(packed, picking, packed.words[node.start :], n_rows, node.seed, picking.cuts[0])
        if is_worth_splitting(packed, picking.cuts[0]):
            middle += split_picked(packed, picking, buffers, picking.cuts[0], node.id, node.start, n_rows, n_rows)
    return middle


@kernel
def _split(packed: Packed, buffers: TreeBuffers, node: Record) -> int:
    """Search a node column by column, and split it. Returns where the right child starts; for a leaf, where it does."""
    node.gain = -math.inf
    node.feature = LEAF
    node.turn = 0
    lay_out_rows(packed, node)
    n_seen = search_large_node(packed, node)
    is_handed_over = weigh_categories(packed.has_categories, packed, buffers, node, n_seen)
    if node.feature == LEAF or not gains_enough(packed, node.gain + packed.work.search[0].tolerance):
        return int(node.start)
    return _part_words(packed.has_categories, packed, buffers, node, is_handed_over)


@inlined
def _part_words(
    has_categories: bool | None, packed: Packed, buffers: TreeBuffers, node: Record, is_handed_over: bool
) -> int:
    if has_categories is not None:  # noqa: SIM102 (Numba drops the branch only if it asks nothing else)
        if is_handed_over:
            return split_by_any(packed, buffers, node)
    return split_by_ranks(packed, node, packed.work.rows, ranks_of_turn(packed, node, node.feature, node.turn))


@inlined
def _make_children(packed: Packed, node: Record, middle: int, children: Array) -> int:
    """Returns how many there are. The right one comes first, so that the left is split first."""
    if middle == node.start:
        return 0
    for is_right in range(2):
        children[1 - is_right] = node
        child = children[1 - is_right]
        child.id = 2 * packed.progress[0].n_drafts - 1 + is_right
        child.depth = node.depth + 1
        child.seed = draw(node.seed, is_right)
        child.start = middle if is_right else node.start
        child.stop = node.stop if is_right else middle
    return 2
