"""Turn a tree's drafts into its nodes, numbered as the general path numbers them: depth first, and left before right.

So neither the queues nor the threads leave a trace in the tree, and a row's path runs through few cache lines.
"""

import math

from weald.kernels.grow.leaves import close_leaf
from weald.kernels.grow.node_totals import summarize
from weald.kernels.grow.partition import defer_threshold, settle_waiting, toward_larger_child
from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.lanes import LANES, store
from weald.kernels.jit.pointers import Record, either, prefetch
from weald.kernels.layout import LEAF, MISSING_LEFT, SUBSET
from weald.kernels.packed.state import MEMO_BITS, MOST_SMALL_ROWS, NO_MISSING, ONLY_MISSING, SETTLED, Packed
from weald.kernels.packed.words import is_mixed, unpack, weight_of_words
from weald.kernels.state import TreeBuffers

_LEAVES_AHEAD = 8
_GOLDEN = 0x9E3779B1  # spreads the keys of the memo over its slots


@kernel
def write_tree(packed: Packed, buffers: TreeBuffers, n_rows: int) -> None:
    search = packed.work.search[0]
    n_drafts = packed.progress[0].n_drafts
    _count_splits(packed, n_drafts)
    packed.ids[0] = search.n_nodes
    packed.numbers[0] = 0
    _mark_leaf(buffers, search.n_nodes, 0, n_rows)
    for index in range(n_drafts):
        _write_split(packed, buffers, index)
    settle_waiting(packed.job, packed.work, buffers)
    _close_leaves(packed, buffers, _list_leaves(packed, buffers, n_drafts))
    search.n_nodes += 2 * n_drafts + 1


@inlined
def _count_splits(packed: Packed, n_drafts: int) -> None:
    """Put in `numbers` how many splits each node's subtree has."""
    counts = packed.numbers
    for i in range(0, 2 * n_drafts + 1, LANES):
        store(counts, i, 0)
    for index in range(n_drafts - 1, -1, -1):
        counts[packed.drafts[index].id] = 1 + counts[2 * index + 1] + counts[2 * index + 2]


@inlined
def _mark_leaf(buffers: TreeBuffers, node_id: int, start: int, stop: int) -> None:
    """Until it is closed, or overwritten by a split, a node holds its range of words."""
    node = buffers.nodes[node_id]
    node.threshold = start
    node.feature = LEAF
    node.skip = stop - start


@inlined
def _write_split(packed: Packed, buffers: TreeBuffers, index: int) -> None:
    """Also replaces its children's counts in `numbers` with how many splits come before each."""
    draft = packed.drafts[index]
    node_id = int(packed.ids[draft.id])
    n_before = int(packed.numbers[draft.id])
    left_id = packed.work.search[0].n_nodes + 2 * n_before + 1
    packed.numbers[2 * index + 2] = n_before + 1 + packed.numbers[2 * index + 1]
    packed.numbers[2 * index + 1] = n_before + 1
    packed.ids[2 * index + 1] = left_id
    packed.ids[2 * index + 2] = left_id + 1
    split = buffers.nodes[node_id]
    start = int(split.threshold)
    stop = start + split.skip
    _mark_leaf(buffers, left_id, start, draft.middle)
    _mark_leaf(buffers, left_id + 1, draft.middle, stop)
    split.feature = draft.feature
    split.skip = left_id - node_id
    unseen = toward_larger_child(start, draft.middle, stop)
    buffers.routing[node_id] = either(draft.routing == NO_MISSING, unseen, draft.routing)
    drawn = packed.drawn[index] if packed.job.cuts_at_random else math.nan
    if draft.routing == SUBSET:
        split.threshold = draft.below
    elif draft.below == SETTLED:
        split.threshold = drawn
    elif draft.above == ONLY_MISSING:
        split.threshold = math.inf  # "is missing"
    else:
        defer_threshold(packed.job, packed.work, buffers, node_id, draft.feature, draft.below, draft.above, drawn)


@inlined
def _list_leaves(packed: Packed, buffers: TreeBuffers, n_drafts: int) -> int:
    """In `numbers`, in the order in which the general path closes them: a right one before its sibling."""
    root = packed.work.search[0].n_nodes
    packed.numbers[0] = root
    n_leaves = int(n_drafts == 0)
    for i in range(2 * n_drafts):
        node_id = root + 1 + (i ^ 1)
        packed.numbers[n_leaves] = node_id
        n_leaves += int(buffers.nodes[node_id].feature == LEAF)
    return n_leaves


@kernel
def _close_leaves(packed: Packed, buffers: TreeBuffers, n_leaves: int) -> None:
    for slot in range(0, 2 << MEMO_BITS if buffers.shares_records else 0, LANES):
        store(packed.memo, slot, 0)
    for i in range(n_leaves):
        node_id = packed.numbers[i]
        leaf = buffers.nodes[node_id]
        _fetch_targets(packed, buffers.nodes[packed.numbers[min(i + _LEAVES_AHEAD, n_leaves - 1)]])
        key = _memo_key(packed, int(leaf.threshold), leaf.skip) if buffers.shares_records else 0
        memo = packed.memo[2 * ((key * _GOLDEN >> 32 - MEMO_BITS) & (1 << MEMO_BITS) - 1) :]
        if key and memo[0] == key:
            leaf.threshold = memo[1]
            leaf.skip = 0
            buffers.routing[node_id] = MISSING_LEFT
            continue
        _close(packed, buffers, node_id, leaf)
        memo[0] = key
        memo[1] = int(leaf.threshold)


@inlined
def _fetch_targets(packed: Packed, leaf: Record) -> None:
    """Those of its first row, which is most often its only one."""
    row = int(packed.words[int(leaf.threshold)]) >> packed.packing.row_shift
    prefetch(packed.job.targets, row * packed.job.n_targets)


@inlined
def _memo_key(packed: Packed, start: int, n_rows: int) -> int:
    """A number below 2 ** 31 that only leaves with the same record have, for a small one of one class; or 0."""
    words = packed.words[start:]
    label = int(words[0] & packed.packing.class_mask) >> packed.packing.count_bits
    if n_rows >= MOST_SMALL_ROWS or label >= 2**11 or is_mixed(packed, words, n_rows):
        return 0
    return label << 20 | weight_of_words(packed, words, n_rows) << 6 | int(n_rows)


@inlined
def _close(packed: Packed, buffers: TreeBuffers, node_id: int, leaf: Record) -> None:
    node = packed.work.trial[0]
    node.id = node_id
    node.start = int(leaf.threshold)
    node.stop = node.start + leaf.skip
    node.lower = -math.inf
    node.upper = math.inf
    unpack(packed, node.start, node.stop)
    summarize(packed.job, packed.work, node)
    close_leaf(packed.job, packed.work, buffers, node)
