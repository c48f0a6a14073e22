"""Pack a tree's rows into words, ask about a range of them, and unpack them again for the general path's steps."""

from weald.arrays import Array
from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.gather import gather
from weald.kernels.jit.lanes import (
    LANES,
    as_floats,
    as_integers,
    bits,
    broadcast,
    integer_total,
    lane_index,
    largest,
    load,
    maximum,
    minimum,
    store,
    where,
)
from weald.kernels.packed.state import Packed


@kernel
def pack_sample(packed: Packed, n_rows: int) -> bool:
    """Pack the rows and weights in the workspace. Returns whether every weight is a count that fits."""
    job = packed.job
    work = packed.work
    packing = packed.packing
    most = broadcast(0)
    for i in range(0, n_rows, LANES):
        weights = where(lane_index() < n_rows - i, load(work.planes, i), 0.0)
        counts = as_integers(minimum(weights, float(packing.count_mask)))
        if bits(as_floats(counts) < weights):
            return False
        words = load(work.rows, i) << packing.row_shift | counts
        if job.has_class_groups:
            words |= gather(job.labels, work.rows[i:], 1) << packing.count_bits
        store(packed.words, i, words)
        most = maximum(most, counts)
    packed.progress[0].most_count = largest(most)
    return True


@inlined
def unpack(packed: Packed, start: int, stop: int) -> None:
    """Put these words' rows, classes and weights at the same positions of the workspace."""
    work = packed.work
    packing = packed.packing
    for position in range(start, stop, LANES):
        words = load(packed.words, position)
        store(work.rows, position, words >> packing.row_shift)
        store(work.labels, position, (words & packing.class_mask) >> packing.count_bits)
        store(work.planes, position, as_floats(words & packing.count_mask))


@inlined
def weight_of_words(packed: Packed, words: Array, n_rows: int) -> int:
    counts = broadcast(0)
    for i in range(0, n_rows, LANES):
        counts += where(lane_index() < n_rows - i, load(words, i) & packed.packing.count_mask, 0)
    return integer_total(counts)


@inlined
def is_mixed(packed: Packed, words: Array, n_rows: int) -> bool:
    """Whether the rows differ in their targets."""
    if packed.job.has_class_groups:
        return bool((words[0] ^ words[n_rows - 1]) & packed.packing.class_mask != 0)
    differs = targets_of(packed, words[0])[0] != targets_of(packed, words[n_rows - 1])[0]
    if (not differs) & (n_rows * packed.job.n_targets > 2) & (n_rows > 1):  # seldom, so this branch is foreseen
        return _any_target_differs(packed, words, n_rows)
    return bool(differs)


@inlined
def targets_of(packed: Packed, word: int) -> Array:
    return packed.job.targets[int(word >> packed.packing.row_shift) * packed.job.n_targets :]


@kernel
def _any_target_differs(packed: Packed, words: Array, n_rows: int) -> bool:
    for i in range(1, n_rows):
        for target in range(packed.job.n_targets):
            if targets_of(packed, words[i])[target] != targets_of(packed, words[0])[target]:
                return True
    return False


@inlined
def may_split(packed: Packed, start: int, n_rows: int, depth: int) -> bool:
    limits = packed.job.limits
    is_allowed = (n_rows >= limits.min_samples_split) & (depth < limits.max_depth)
    return is_mixed(packed, packed.words[start:], n_rows) & is_allowed
