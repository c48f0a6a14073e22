"""List a batch's tasks, and load their keys. A *task* is a member with one of its drawn columns, and has a lane.

A *key* is `rank << tag_bits | tag`, and a *tag* is `group << count_bits | count`. The group is the row's class as
numbered within the node or, for regression, its place in the node. Padding has count 0 and the highest key.
"""

from weald.arrays import Array
from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.gather import gather, store_kept, words_at, words_from
from weald.kernels.jit.lanes import LANES, Lanes, bits, lane_index, load, lowest_bit, store, truths, where
from weald.kernels.jit.pointers import either, word_at
from weald.kernels.packed.state import MOST_SMALL_ROWS, Packed
from weald.kernels.packed.words import targets_of
from weald.kernels.split.draws import columns_from, draw_order
from weald.kernels.split.views import HIGHEST


@inlined
def padding_key(packed: Packed) -> int:
    return HIGHEST >> packed.packing.tag_bits << packed.packing.tag_bits


@kernel
def tag_rows(packed: Packed, n_members: int, size: int) -> int:
    """Returns the most classes that a member has; 0 for regression."""
    small = packed.small
    packing = packed.packing
    n_groups = 0
    if not packed.job.has_class_groups:
        for member in range(n_members):
            _tag_with_places(packed, member, size)
    elif packed.job.n_values == 2:
        n_groups = 2
        for i in range(0, n_members * size, LANES):
            store(small.tags, i, load(small.words, i) & (packing.class_mask | packing.count_mask))
    else:
        for member in range(n_members):
            n_groups = max(n_groups, _tag_with_groups(packed, member, size))
    for i in range(0, n_members * size, LANES):
        tags = load(small.tags, i)
        store(small.tags, i, where(tags & packing.count_mask == 0, padding_key(packed), tags))
    return n_groups


@inlined
def _tag_with_groups(packed: Packed, member: int, size: int) -> int:
    """Also finds each group's weight and the member's loss. Returns its number of groups."""
    small = packed.small
    packing = packed.packing
    words = small.words[member * size :]
    previous = int(words[0])
    group = 0
    group_weight = 0
    weight = 0
    squares = 0
    for i in range(size):
        word = int(words[i])
        count = word & packing.count_mask
        is_new = (word ^ previous) & packing.class_mask != 0
        group += is_new
        group_weight = either(is_new, 0, group_weight) + count
        small.class_weights[member * MOST_SMALL_ROWS + group] = group_weight
        small.tags[member * size + i] = group << packing.count_bits | count
        squares += count * (2 * group_weight - count)
        weight += count
        previous = word
    small.losses[member] = weight - squares / weight
    return group + 1


@inlined
def _tag_with_places(packed: Packed, member: int, size: int) -> None:
    """Also finds the member's loss, and each row's excess: its count times its target's distance from the mean."""
    loss = 0.0
    for target in range(packed.job.n_targets):
        loss += _find_excesses(packed, member * size, size, target)
    packed.small.losses[member] = loss


@inlined
def _find_excesses(packed: Packed, start: int, size: int, target: int) -> float:
    small = packed.small
    packing = packed.packing
    words = small.words[start:]
    excesses = small.excesses[target * small.excesses_step + start :]
    origin = targets_of(packed, words[0])[target]  # keeps a shift out of the sums
    weight = 0
    total = 0.0
    for i in range(size):
        count = int(words[i]) & packing.count_mask
        value = targets_of(packed, words[i])[target] - origin
        small.tags[start + i] = i << packing.count_bits | count
        excesses[i] = value
        weight += count
        total += count * value
    mean = total / weight
    loss = 0.0
    for i in range(size):
        distance = excesses[i] - mean
        excesses[i] = distance * (words[i] & packing.count_mask)
        loss += excesses[i] * distance
    return float(loss)


@kernel
def list_tasks(packed: Packed, n_members: int, size: int) -> int:
    """Returns how many. A constant column counts as drawn, but a member draws on until one varies."""
    job = packed.job
    tasks = packed.small.tasks
    n_drawn = min(job.limits.max_features, job.columns.count) if size > 2 else 0  # all columns cut two rows alike
    n_tasks = 0
    for member in range(n_members):
        order = draw_order(job, packed.small.members[member].seed)
        n_before = n_tasks
        place = 0
        while place < n_drawn or (n_tasks == n_before and place < job.columns.count):
            columns = columns_from(job, order, place)
            varying = _varying(packed, member, size, columns, job.columns.count - place, n_tasks == n_before)
            drawn = varying & bits(lane_index() < n_drawn - place)
            chosen = truths(either((n_tasks == n_before) & (drawn == 0), varying & -varying, drawn))
            store(tasks.members, n_tasks, member)
            store_kept(tasks.places, n_tasks, lane_index() + place, chosen)
            n_tasks += store_kept(tasks.columns, n_tasks, columns, chosen)
            place += LANES
    store(tasks.members, n_tasks, 0)  # so that idle lanes read inside the batch
    store(tasks.columns, n_tasks, 0)
    store(tasks.places, n_tasks, 0)
    return n_tasks


@inlined
def _varying(packed: Packed, member: int, size: int, columns: Lanes, count: int, needs_one: bool) -> int:
    """A bit for each of the first `count` columns that may vary. If the member `needs_one`, the first of them does."""
    small = packed.small
    row_bytes = packed.job.columns.row_bytes
    store(small.lookups, 0, columns)
    masks = where(lane_index() < count, gather(small.rank_masks, small.lookups, 1), 0)
    if row_bytes:
        store(small.lookups, 0, gather(small.rank_offsets, small.lookups, 1))
        return bits(words_at(small.differences[member * row_bytes :], small.lookups, 1) & masks != 0)
    varying = bits(masks != 0)
    while needs_one and varying:
        if _differs(packed, small.words[member * size :], size, small.lookups[lowest_bit(varying)]):
            break
        varying &= varying - 1
    return varying


@kernel
def _differs(packed: Packed, words: Array, size: int, column: int) -> bool:
    small = packed.small
    ranks = packed.job.columns.ranks[small.rank_offsets[column] :]
    width = int(small.widths[column])
    first = word_at(ranks, int(words[0] >> packed.packing.row_shift) * width)
    for i in range(1, size):
        if (word_at(ranks, int(words[i] >> packed.packing.row_shift) * width) ^ first) & int(small.rank_masks[column]):
            return True
    return False


@kernel
def load_keys(packed: Packed, first: int, size: int) -> None:
    """Those of eight tasks, in the order of the rows. Each loop keeps eight addresses in registers."""
    small = packed.small
    keys = small.keys[first * size :]
    columns = small.tasks.columns[first:]
    starts = load(small.tasks.members, first) * size
    masks = gather(small.rank_masks, columns, 1)
    offsets = gather(small.rank_offsets, columns, 1)
    row_bytes = packed.job.columns.row_bytes
    if row_bytes:
        offsets += starts * row_bytes
        for i in range(size):
            store(keys, i * LANES, words_from(small.block[i * row_bytes :], offsets))
    else:
        widths = gather(small.widths, columns, 1)
        for i in range(size):
            rows = words_from(small.words[i:], starts) >> packed.packing.row_shift
            store(small.lookups, i * LANES, offsets + rows * widths)
        for i in range(size):
            store(keys, i * LANES, words_at(packed.job.columns.ranks, small.lookups[i * LANES :], 1))
    for i in range(size):
        ranks = load(keys, i * LANES) & masks
        store(keys, i * LANES, ranks << packed.packing.tag_bits | words_from(small.tags[i:], starts))


@inlined
def keys_of(packed: Packed, task: int, size: int) -> Array:
    """Every eighth element is one."""
    return packed.small.keys[(task & -LANES) * size + (task & LANES - 1) :]
