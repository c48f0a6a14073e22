"""Write down a finished node: a leaf's record, and the trace of any node.

Most leaves of a fully grown classifier hold a few rows of one class, so that thousands of them need only some
hundred records. Sharing those nearly halves a forest's size, and keeps its values in the cache when it predicts.
"""

from weald.kernels.grow.node_totals import write_prediction
from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.pointers import Record
from weald.kernels.random import draw
from weald.kernels.state import HASH_BITS, LEAF, MISSING_LEFT, Harvest, Job, Workspace


@kernel
def close_leaf(job: Job, work: Workspace, harvest: Harvest, bud: Record) -> None:
    """Make the bud in focus a leaf."""
    focus, node = work.focus[0], harvest.nodes[bud.node]
    record, n_entries = focus.n_records, _write_record(job, work, harvest, bud)
    if harvest.shares_records:
        record = _first_alike(job, work, harvest, record)
    if record == focus.n_records:
        focus.n_records, focus.n_entries = record + 1, focus.n_entries + n_entries
    node.threshold, node.feature, node.skip = record - focus.first_record, LEAF, 0
    harvest.routing[bud.node], bud.feature = MISSING_LEFT, LEAF
    trace(job, work, harvest, bud)


@inlined
def _write_record(job: Job, work: Workspace, harvest: Harvest, bud: Record) -> int:
    """After the last one, where it does not count yet. Returns how many values it has."""
    focus = work.focus[0]
    record, first = focus.n_records, focus.n_entries
    harvest.leaf_rows[record], harvest.leaf_weights[record] = bud.stop - bud.start, bud.weight
    harvest.leaf_losses[record] = bud.loss
    if not harvest.is_listed:
        write_prediction(job, work, bud, harvest.values[first:])
        return job.n_values
    for group in range(focus.n_groups):
        harvest.values[first + group] = work.means[group]
        harvest.value_classes[first + group] = work.group_labels[group]
    harvest.value_starts[record + 1] = first + focus.n_groups
    return int(focus.n_groups)


@inlined
def _first_alike(job: Job, work: Workspace, harvest: Harvest, new: int) -> int:
    """The tree's earlier record that equals the new one, if the hash table still has it; otherwise the new one."""
    first = work.focus[0].n_entries
    first_class = int(harvest.value_classes[first]) if harvest.is_listed else 0
    key = (int(harvest.leaf_rows[new]) << 32) + (first_class << 13) + int(harvest.values[first] * 4096)
    slot = int(draw(key, int(min(harvest.leaf_weights[new] * 4096, 1e15)))) >> (63 - HASH_BITS)
    old = harvest.last_alike[slot]
    if work.focus[0].first_record <= old < new and _are_alike(job, harvest, old, new):
        return int(old)
    harvest.last_alike[slot] = new
    return new


@inlined
def _are_alike(job: Job, harvest: Harvest, old: int, new: int) -> bool:
    rows, weights = harvest.leaf_rows, harvest.leaf_weights
    is_alike = rows[old] == rows[new] and weights[old] == weights[new]
    one, other, count = old * job.n_values, new * job.n_values, job.n_values
    if harvest.is_listed:
        one, other = harvest.value_starts[old], harvest.value_starts[new]
        count = harvest.value_starts[old + 1] - one
        is_alike &= harvest.value_starts[new + 1] - other == count
    for i in range(count if is_alike else 0):
        is_alike &= harvest.values[one + i] == harvest.values[other + i]
        is_alike &= not harvest.is_listed or harvest.value_classes[one + i] == harvest.value_classes[other + i]
    return bool(is_alike)


@inlined
def trace(job: Job, work: Workspace, harvest: Harvest, bud: Record) -> None:
    if harvest.is_traced:
        harvest.trace[bud.node] = bud
    if harvest.keeps_forks:
        harvest.node_losses[bud.node] = bud.loss
        write_prediction(job, work, bud, harvest.node_values[bud.node * job.n_values :])
