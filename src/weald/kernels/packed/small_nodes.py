"""Search a batch of small nodes, split each by its best task, and queue the children."""

import math

import numpy as np

from weald.arrays import Array
from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.gather import store_kept, words_from
from weald.kernels.jit.lanes import LANES, bits, lane_index, load, lowest_bit, store, truths
from weald.kernels.jit.pointers import Record, either, viewed
from weald.kernels.layout import LEAF, MISSING_LEFT, MISSING_RIGHT
from weald.kernels.packed.picked_splits import split_picked_batch
from weald.kernels.packed.queues import copy_rows, enqueue_children, take_batch
from weald.kernels.packed.random_tasks import cut_tasks_at_random
from weald.kernels.packed.scores import search_tasks
from weald.kernels.packed.splits import add_draft, gains_enough, search_unordered, split_by_any
from weald.kernels.packed.state import N_QUEUES, ONLY_MISSING, Packed
from weald.kernels.packed.tasks import keys_of, list_tasks, load_keys, tag_rows
from weald.kernels.state import TreeBuffers


@kernel
def search_queues(packed: Packed, buffers: TreeBuffers, fewest: int) -> None:
    """Until every queue has fewer than `fewest` nodes. The largest go first, since their children fill the others."""
    for queue in range(N_QUEUES - 1, -1, -1):
        while packed.small.lengths[queue] >= fewest:
            size = packed.small.sizes[queue]
            n_members = take_batch(packed, queue, size)
            if not _split_picked(packed.at_random, packed, buffers, n_members, size):
                _split_by_tasks(packed, buffers, n_members, size)


@inlined
def _split_picked(at_random: bool | None, packed: Packed, buffers: TreeBuffers, n_members: int, size: int) -> bool:
    """Returns whether the job picks values."""
    if at_random is None:
        return False
    if packed.picking.most_rows:
        split_picked_batch(packed, packed.picking, buffers, n_members, size)
    return packed.picking.most_rows > 0


@inlined
def _split_by_tasks(packed: Packed, buffers: TreeBuffers, n_members: int, size: int) -> None:
    if packed.job.columns.row_bytes:
        copy_rows(packed, n_members, size)
    n_groups = tag_rows(packed, n_members, size)
    n_tasks = list_tasks(packed, n_members, size)
    for first in range(0, n_tasks, LANES):
        load_keys(packed, first, size)
        _weigh_tasks(packed.at_random, packed, first, size, n_groups)
    _choose_tasks(packed, n_members, n_tasks)
    _split_members(packed, buffers, n_members, size)


@inlined
def _weigh_tasks(at_random: bool | None, packed: Packed, first: int, size: int, n_groups: int) -> None:
    if at_random is None:
        search_tasks(packed, first, size, n_groups)
    else:
        cut_tasks_at_random(packed, first, size, n_groups)


@kernel
def _choose_tasks(packed: Packed, n_members: int, n_tasks: int) -> None:
    """Give each member the last of its tasks that clearly beats all before it, or -1 if none has a cut."""
    small = packed.small
    gains = viewed(small.tasks.gains, np.int64)  # which are in the order of their bits, with -inf below 0
    bars = viewed(small.tasks.bars, np.int64)
    for member in range(n_members):
        small.best_tasks[member] = -1
    previous = best = bar = -1
    for task in range(n_tasks):
        member = int(small.tasks.members[task])
        bar = either(member == previous, bar, -1)
        best = either(gains[task] > bar, task, either(member == previous, best, -1))
        bar = max(bar, bars[task])
        small.best_tasks[member] = best
        previous = member


@kernel
def _split_members(packed: Packed, buffers: TreeBuffers, n_members: int, size: int) -> None:
    small = packed.small
    for member in range(n_members):
        task = small.best_tasks[member]
        if _split_by_subset(packed.has_categories, packed, buffers, small.members[member], task):
            continue
        if task >= 0 and gains_enough(packed, small.tasks.bars[task]):
            _split_member(packed, small.members[member], small.words[member * size :], task, size)


@inlined
def _split_member(packed: Packed, node: Record, words: Array, task: int, size: int) -> None:
    tasks = packed.small.tasks
    feature = tasks.columns[task]
    below = int(tasks.below[task])
    above = int(tasks.above[task])
    lowest_left = int(tasks.routings[task] == MISSING_RIGHT)
    keys = keys_of(packed, task, size)
    going_left = 0  # a bit for each row, as have the next two
    at_below = 0
    at_above = 0
    for i in range(0, size, LANES):
        ranks = words_from(keys[i * LANES :], lane_index() * LANES) >> packed.packing.tag_bits
        going_left |= bits((ranks >= lowest_left) & (ranks <= below)) << i
        at_below |= bits(ranks == below) << i
        at_above |= bits(ranks == above) << i
    n_rows = int(node.n_rows)
    n_left = _move_words(packed.words[node.start :], words, n_rows, size, going_left)
    needs_rows = packed.job.columns.distinct_starts[feature] < 0
    below_row = words[lowest_bit(at_below)] >> packed.packing.row_shift
    above_row = words[lowest_bit(at_above | 1 << n_rows - 1)] >> packed.packing.row_shift
    below = either(needs_rows, below_row, below)
    above = either(needs_rows & (above != ONLY_MISSING), above_row, above)
    add_draft(packed, node.id, feature, tasks.routings[task], node.start + n_left, below, above, tasks.thresholds[task])
    enqueue_children(packed, node, n_left)


@inlined
def _move_words(home: Array, words: Array, n_rows: int, size: int, going_left: int) -> int:
    """Write the batch's copy of a node's words back, the left child's first. Returns how many those are."""
    beyond = load(home, n_rows)  # another node's, which whole lanes overwrite
    n_left = 0
    for i in range(0, size, LANES):
        n_left += store_kept(home, n_left, load(words, i), truths(going_left >> i) & (lane_index() < n_rows - i))
    n_moved = n_left
    for i in range(0, size, LANES):
        n_moved += store_kept(home, n_moved, load(words, i), truths(~going_left >> i) & (lane_index() < n_rows - i))
    store(home, n_rows, beyond)
    return n_left


@inlined
def _split_by_subset(
    has_categories: bool | None, packed: Packed, buffers: TreeBuffers, member: Record, task: int
) -> bool:
    """Let the unordered columns compete with the member's best task. Returns whether one won."""
    if has_categories is None:
        return False
    if not packed.has_unordered:
        return False
    node = packed.work.trial[0]
    node.id = member.id
    node.start = member.start
    node.stop = member.start + member.n_rows
    node.seed = member.seed
    node.feature = LEAF
    node.gain = -math.inf
    node.turn = 0
    if task >= 0:
        node.gain = packed.small.tasks.gains[task]
        node.turn = (int(packed.small.tasks.places[task]) + 1 << 32) + MISSING_LEFT
    search_unordered(packed, buffers, node, packed.job.columns.count)
    if node.feature == LEAF:
        return False
    if gains_enough(packed, node.gain + packed.work.search[0].tolerance):
        middle = split_by_any(packed, buffers, node)
        enqueue_children(packed, member, middle - node.start)
    return True
