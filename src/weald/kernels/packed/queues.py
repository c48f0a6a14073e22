"""Nodes of up to 64 rows wait in queues by size, and are then searched many at a time.

One such node cannot fill the lanes, and its loops end where the processor does not expect it. So each is padded to its
queue's size, and a *batch* from one queue runs loops of one length throughout. Its nodes are its *members*.
"""

import numpy as np

from weald.arrays import Array
from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.lanes import LANES, Lanes, broadcast, lane_index, load, store, where
from weald.kernels.jit.pointers import Record, viewed
from weald.kernels.packed.state import QUEUE_LENGTH, Packed
from weald.kernels.packed.words import may_split
from weald.kernels.random import draw

VECTOR_BYTES = 4 * LANES


def padded_row_bytes(n_bytes: int) -> int:
    """`copy_rows` needs rows of whole vectors, or of less than one. So few rows straddle cache lines, too."""
    return VECTOR_BYTES // 2 if n_bytes <= VECTOR_BYTES // 2 else n_bytes + -n_bytes % VECTOR_BYTES


@inlined
def enqueue_if(packed: Packed, joins: bool, node_id: int, start: int, n_rows: int, depth: int, seed: int) -> None:
    """Writes the node down either way, since the processor could not foresee a branch."""
    small = packed.small
    queue = small.queue_of[n_rows]
    node = small.queues[queue * QUEUE_LENGTH + small.lengths[queue]]
    node.id = node_id
    node.start = start
    node.n_rows = n_rows
    node.depth = depth
    node.seed = seed
    small.lengths[queue] += joins


@inlined
def enqueue_children(packed: Packed, node: Record, n_left: int) -> None:
    """Those of the split that was drafted last, unless they are leaves."""
    left_id = 2 * packed.progress[0].n_drafts - 1
    start = int(node.start)
    n_right = node.n_rows - n_left
    depth = node.depth + 1
    seed = node.seed
    enqueue_if(packed, may_split(packed, start, n_left, depth), left_id, start, n_left, depth, draw(seed, 0))
    start += n_left
    enqueue_if(packed, may_split(packed, start, n_right, depth), left_id + 1, start, n_right, depth, draw(seed, 1))


@kernel
def take_batch(packed: Packed, queue: int, size: int) -> int:
    """Returns its number of members. Padding repeats a node's last row with count 0, so it makes no column vary."""
    small = packed.small
    n_members = min(small.lengths[queue], small.batch_lengths[queue])
    small.lengths[queue] -= n_members
    waiting = small.queues[queue * QUEUE_LENGTH + small.lengths[queue] :]
    for member in range(n_members):
        small.members[member] = waiting[member]
        words = packed.words[waiting[member].start :]
        n_rows = waiting[member].n_rows
        padding = words[n_rows - 1] & ~packed.packing.count_mask
        for i in range(0, size, LANES):
            store(small.words, member * size + i, where(lane_index() < n_rows - i, load(words, i), padding))
    return int(n_members)


@kernel
def copy_rows(packed: Packed, n_members: int, size: int) -> None:
    """Copy the rows' ranks into the block, and note in which bytes a member's rows differ from its first."""
    small = packed.small
    row_bytes = packed.job.columns.row_bytes
    for member in range(n_members):
        words = small.words[member * size :]
        for offset in range(0, row_bytes, VECTOR_BYTES):
            block = small.block[member * size * row_bytes + offset :]
            first = _ranks_of_row(packed, words[0], offset)
            differences = broadcast(0)
            for i in range(size):
                ranks = _ranks_of_row(packed, words[i], offset)
                store(_as_words(block, i * row_bytes), 0, ranks)
                differences |= ranks ^ first
            store(_as_words(small.differences, member * row_bytes + offset), 0, differences)


@inlined
def _ranks_of_row(packed: Packed, word: int, offset: int) -> Lanes:
    columns = packed.job.columns
    return load(_as_words(columns.by_row, int(word >> packed.packing.row_shift) * columns.row_bytes + offset), 0)


@inlined
def _as_words(raw: Array, offset: int) -> Array:
    return viewed(raw[offset:], np.int32)
