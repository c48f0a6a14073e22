"""Write down a finished node: a leaf's record, and the trace of any node.

Most leaves of a fully grown classifier hold a few rows of one class, so that thousands of them need only some
hundred records. Sharing those nearly halves a forest's size, and keeps its values in the cache when it predicts.
"""

from weald.kernels.grow.node_totals import write_prediction
from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.pointers import Record
from weald.kernels.layout import LEAF, MISSING_LEFT
from weald.kernels.random import draw
from weald.kernels.state import HASH_BITS, Job, TreeBuffers, Workspace


@kernel
def close_leaf(job: Job, work: Workspace, buffers: TreeBuffers, node: Record) -> None:
    """Make the node being searched a leaf."""
    search = work.search[0]
    stored = buffers.nodes[node.id]
    record = search.n_records
    n_entries = _write_record(job, work, buffers, node)
    if buffers.shares_records:
        record = _first_alike(job, work, buffers, record)
    if record == search.n_records:
        search.n_records = record + 1
        search.n_entries += n_entries
    stored.threshold = record - search.first_record
    stored.feature = LEAF
    stored.skip = 0
    buffers.routing[node.id] = MISSING_LEFT
    node.feature = LEAF
    trace(job, work, buffers, node)


@inlined
def _write_record(job: Job, work: Workspace, buffers: TreeBuffers, node: Record) -> int:
    """Write the leaf's record after the last one, without counting it yet. Returns how many values it has."""
    search = work.search[0]
    record = search.n_records
    first = search.n_entries
    buffers.leaf_rows[record] = node.stop - node.start
    buffers.leaf_weights[record] = node.weight
    buffers.leaf_losses[record] = node.loss
    if not buffers.has_sparse_values:
        write_prediction(job, work, node, buffers.values[first:])
        return job.n_values
    for group in range(search.n_groups):
        buffers.values[first + group] = work.means[group]
        buffers.value_classes[first + group] = work.group_labels[group]
    buffers.value_starts[record + 1] = first + search.n_groups
    return int(search.n_groups)


@inlined
def _first_alike(job: Job, work: Workspace, buffers: TreeBuffers, new: int) -> int:
    """Find the tree's earlier record that equals the new one, if the hash table has it; otherwise the new one."""
    first = work.search[0].n_entries
    first_class = int(buffers.value_classes[first]) if buffers.has_sparse_values else 0
    # Any mix of the record's numbers will do as a hash, since a match is checked.
    key = (int(buffers.leaf_rows[new]) << 32) + (first_class << 13) + int(buffers.values[first] * 4096)
    slot = int(draw(key, int(min(buffers.leaf_weights[new] * 4096, 1e15)))) >> (63 - HASH_BITS)
    old = buffers.last_alike[slot]
    if work.search[0].first_record <= old < new and _are_alike(job, buffers, old, new):
        return int(old)
    buffers.last_alike[slot] = new
    return new


@inlined
def _are_alike(job: Job, buffers: TreeBuffers, old: int, new: int) -> bool:
    rows = buffers.leaf_rows
    weights = buffers.leaf_weights
    is_alike = rows[old] == rows[new] and weights[old] == weights[new]
    one = old * job.n_values
    other = new * job.n_values
    count = job.n_values
    if buffers.has_sparse_values:
        one, other = buffers.value_starts[old], buffers.value_starts[new]
        count = buffers.value_starts[old + 1] - one
        is_alike &= buffers.value_starts[new + 1] - other == count
    for i in range(count if is_alike else 0):
        is_alike &= buffers.values[one + i] == buffers.values[other + i]
        is_alike &= not buffers.has_sparse_values or buffers.value_classes[one + i] == buffers.value_classes[other + i]
    return bool(is_alike)


@inlined
def trace(job: Job, work: Workspace, buffers: TreeBuffers, node: Record) -> None:
    """Keep what the buffers ask for of any node: its search state, or its loss and prediction."""
    if buffers.is_traced:
        buffers.trace[node.id] = node
    if buffers.keeps_splits:
        buffers.node_losses[node.id] = node.loss
        write_prediction(job, work, node, buffers.node_values[node.id * job.n_values :])
