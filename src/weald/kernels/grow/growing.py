"""The general grower.

A node is *opened* when it is made: summed up and searched. With a split it joins the frontier; without, it is
closed as a leaf. The frontier is a stack, or a heap by gain when the number of leaves is limited.
"""

import math

from weald.arrays import Array
from weald.kernels.grow.leaves import close_leaf, trace
from weald.kernels.grow.node_totals import TIE, summarize, write_prediction
from weald.kernels.grow.partition import apply_split, settle_waiting, track_positions
from weald.kernels.grow.sampling import load_sample
from weald.kernels.jit.decorators import entry, inlined, kernel
from weald.kernels.jit.pointers import Record, is_raised
from weald.kernels.layout import LEAF, SUBSET
from weald.kernels.random import draw
from weald.kernels.split.search import find_split, follow_plan
from weald.kernels.state import Job, Sample, TreeBatch, TreeBuffers, Workspace

_PARENT, _SPARE, _FIRST = range(3)  # places in the frontier


@entry
def grow(job: Job, work: Workspace, sample: Sample, batch: TreeBatch, buffers: TreeBuffers) -> bool:
    """Grow the batch's trees. Returns False if it was cancelled or `buffers.subsets` is too short."""
    search = work.search[0]
    search.n_nodes = 0
    search.n_records = 0
    search.n_entries = 0
    search.subsets_size = 0
    for tree in range(batch.count):
        root = work.frontier[_FIRST]
        work.frontier[_FIRST] = batch.roots[tree]
        count = load_sample(sample, work, root.seed, tree)
        for position in range(count if job.has_class_groups else 0):
            work.labels[position] = job.labels[work.rows[position]]
        track_positions(job.columns.sparse, work, 0, count, True)
        for feature in range(job.columns.count):
            work.constant_on[2 * feature + 1] = 0
        root.id = search.n_nodes
        root.start = 0
        root.stop = count
        search.n_nodes += 1
        search.first_record = search.n_records
        search.whole_weight = batch.whole_weight
        is_complete = _grow_tree(job, work, batch, buffers)
        track_positions(job.columns.sparse, work, 0, count, False)
        settle_waiting(job, work, buffers)
        if not is_complete:
            return False
        buffers.node_ends[tree] = search.n_nodes
        buffers.leaf_ends[tree] = search.n_records
    return True


@inlined
def _grow_tree(job: Job, work: Workspace, batch: TreeBatch, buffers: TreeBuffers) -> bool:
    """Split nodes from the root on until the frontier is empty. Returns False if it had to stop early."""
    search = work.search[0]
    frontier = work.frontier
    parent = frontier[_PARENT]
    top = _open(job, work, batch, buffers, _FIRST, True)
    n_leaves = 1
    while top > _FIRST:
        if is_raised(job.stop) or search.subsets_size + 2 * (work.levels.capacity + 1) > buffers.subsets_capacity:
            return False
        top -= 1
        _take_next(frontier, top, batch.max_leaves > 0)
        if n_leaves == batch.max_leaves:
            summarize(job, work, parent)
            close_leaf(job, work, buffers, parent)
            continue
        middle = apply_split(job, work, buffers, parent)
        buffers.nodes[parent.id].skip = search.n_nodes - parent.id
        if buffers.is_traced:
            buffers.trace[parent.id].left = search.n_nodes
        divide = _dividing_value(job, work, parent, middle) if job.is_monotonic else 0.0
        n_leaves += 1
        for is_right in range(1, -1, -1):  # the left child is opened last, so that it is split first
            _make_child(job, batch, parent, frontier[top], search.n_nodes, middle, divide, is_right)
            may_split = not batch.defers and n_leaves != batch.max_leaves
            top = _open(job, work, batch, buffers, top, may_split)
        search.n_nodes += 2
    return not is_raised(job.stop)


@inlined
def _make_child(
    job: Job, batch: TreeBatch, parent: Record, child: Record, left_node: int, middle: int, divide: float, is_right: int
) -> None:
    child.id = left_node + is_right
    child.depth = parent.depth + 1
    child.seed = draw(parent.seed, is_right)
    child.start, child.stop = (middle, parent.stop) if is_right else (parent.start, middle)
    side = job.directions[parent.feature] * (2 * is_right - 1) if job.is_monotonic else 0
    child.lower = divide if side > 0 else parent.lower
    child.upper = divide if side < 0 else parent.upper
    child.significant = parent.significant
    has_plan = parent.plan >= 0 and batch.plan[parent.plan].left >= 0
    child.plan = batch.plan[parent.plan].left + is_right if has_plan else -1


@kernel
def _dividing_value(job: Job, work: Workspace, parent: Record, middle: int) -> float:
    """Find the prediction that no leaf on one side of a monotonic split may pass: halfway between the children's."""
    if job.directions[parent.feature] == 0:
        return 0.0
    child = work.frontier[_SPARE]
    sum_of_both = 0.0
    for is_right in range(2):
        child.start, child.stop = (middle, parent.stop) if is_right else (parent.start, middle)
        child.lower, child.upper = parent.lower, parent.upper
        summarize(job, work, child)
        write_prediction(job, work, child, work.pair)
        sum_of_both += work.pair[job.n_values - 1]
    return sum_of_both / 2


@kernel
def _open(job: Job, work: Workspace, batch: TreeBatch, buffers: TreeBuffers, top: int, may_split: bool) -> int:
    """Open the node at `frontier[top]`, and return the frontier's new top."""
    search = work.search[0]
    node = work.frontier[top]
    limits = job.limits
    is_mixed = summarize(job, work, node)
    if search.whole_weight == 0:
        search.whole_weight = node.weight
    node.gain = -math.inf
    node.feature = LEAF
    node.turn = 0
    node.left = -1
    if may_split and is_mixed and node.depth < limits.max_depth and node.stop - node.start >= limits.min_samples_split:
        subset = buffers.subsets[search.subsets_size :]
        if node.plan < 0:
            find_split(job, work, node, subset)
        elif batch.plan[node.plan].feature != LEAF:
            follow_plan(job, work, batch, node, subset)
        least_gain = limits.min_impurity_decrease * search.whole_weight
        if limits.min_impurity_decrease > 0 and node.gain + search.tolerance < least_gain:
            node.feature = LEAF
    if node.feature == LEAF:
        close_leaf(job, work, buffers, node)
        return top
    if node.routing == SUBSET:
        node.cut = search.subsets_size
        search.subsets_size += 1 + buffers.subsets[node.cut]
    trace(job, work, buffers, node)
    if batch.max_leaves > 0:
        _sift_up(work.frontier, top)
    return top + 1


@inlined
def _comes_first(one: Record, other: Record) -> bool:
    """Whether `one` is split first: it gains more or, if the gains differ only by rounding, it is older."""
    margin = TIE * max(one.loss, other.loss)
    return bool(one.gain > other.gain + margin or (one.gain >= other.gain - margin and one.id < other.id))


@kernel
def _sift_up(frontier: Array, top: int) -> None:
    """Move the node at `frontier[top]` to its place in the heap."""
    heap = frontier[_FIRST:]
    place = top - _FIRST
    frontier[_SPARE] = heap[place]
    while place > 0 and _comes_first(frontier[_SPARE], heap[(place - 1) >> 1]):
        heap[place] = heap[(place - 1) >> 1]
        place = (place - 1) >> 1
    heap[place] = frontier[_SPARE]


@inlined
def _take_next(frontier: Array, last: int, is_heap: bool) -> None:
    """Move the node that is split next out of the frontier, which then ends before `last`."""
    frontier[_PARENT] = frontier[_FIRST if is_heap else last]
    if is_heap:
        heap = frontier[_FIRST:]
        size = last - _FIRST
        place = 0
        while 2 * place + 1 < size:
            child = 2 * place + 1
            child += child + 1 < size and _comes_first(heap[child + 1], heap[child])
            if not _comes_first(heap[child], heap[size]):
                break
            heap[place] = heap[child]
            place = child
        heap[place] = heap[size]
