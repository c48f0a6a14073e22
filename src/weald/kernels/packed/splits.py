"""Carry out a large node's split, after the general path's steps have had their say on categories."""

import math

from weald.arrays import Array
from weald.kernels.grow.node_totals import summarize
from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.gather import store_kept
from weald.kernels.jit.lanes import (
    LANES,
    bits,
    broadcast,
    lane_index,
    largest,
    load,
    lowest_bit,
    maximum,
    minimum,
    smallest,
    store,
    where,
)
from weald.kernels.jit.pointers import Record
from weald.kernels.layout import MISSING_RIGHT, SUBSET
from weald.kernels.packed.state import NO_MISSING, ONLY_MISSING, Packed
from weald.kernels.packed.words import unpack
from weald.kernels.split.draws import column_at, draw_order
from weald.kernels.split.gate import challenge_split, is_tested
from weald.kernels.split.subsets import rank_by_subset, search_subsets
from weald.kernels.split.views import HIGHEST, holds_missing, load_column
from weald.kernels.state import TreeBuffers


@inlined
def gains_enough(packed: Packed, gain: float) -> bool:
    least = packed.job.limits.min_impurity_decrease
    return bool(least == 0 or gain >= least * packed.work.search[0].whole_weight)


@kernel
def _hand_over(packed: Packed, buffers: TreeBuffers, node: Record) -> Array:
    """Make this the general path's node being searched. Returns where to list a subset.

    With no room left, that is in the place of the last one. The tree is then given up and grown again.
    """
    search = packed.work.search[0]
    unpack(packed, node.start, node.stop)
    summarize(packed.job, packed.work, node)
    search.n_spans = 0
    return _next_subset(packed, buffers)


@inlined
def _room_for_subsets(packed: Packed, buffers: TreeBuffers) -> int:
    return buffers.subsets_capacity - packed.work.levels.capacity - 1


@inlined
def _next_subset(packed: Packed, buffers: TreeBuffers) -> Array:
    return buffers.subsets[min(packed.work.search[0].subsets_size, _room_for_subsets(packed, buffers)) :]


@inlined
def is_out_of_room(packed: Packed, buffers: TreeBuffers) -> bool:
    return bool(packed.work.search[0].subsets_size > _room_for_subsets(packed, buffers))


@inlined
def weigh_categories(
    has_categories: bool | None, packed: Packed, buffers: TreeBuffers, node: Record, n_seen: int
) -> bool:
    """Let subsets compete with the cuts in the node's first `n_seen` columns. Returns whether any could."""
    if has_categories is None:
        return False
    if packed.has_unordered:
        search_unordered(packed, buffers, node, n_seen)
    if not (packed.job.n_gated and is_tested(packed.work, node)):
        return bool(packed.has_unordered)
    challenge_split(packed.job, packed.work, node, n_seen, _hand_over(packed, buffers, node))
    return True


@kernel
def search_unordered(packed: Packed, buffers: TreeBuffers, node: Record, n_seen: int) -> None:
    job = packed.job
    work = packed.work
    subset = _hand_over(packed, buffers, node)
    order = draw_order(job, node.seed)
    for place in range(n_seen):
        feature = column_at(job, order, place)
        work.search[0].turn = (place + 1) << 32
        if node.gain >= node.loss - work.search[0].tolerance and node.turn < work.search[0].turn:
            break  # a later column could only tie
        if job.columns.is_unordered[feature]:
            low, high = load_column(job, work, node, feature, False)
            if low < high:
                search_subsets(job, work, node, subset)


@kernel
def split_by_any(packed: Packed, buffers: TreeBuffers, node: Record) -> int:
    """As `split_by_ranks`, for a node that the general path has had and whose split may be a subset."""
    job = packed.job
    work = packed.work
    load_column(job, work, node, node.feature, False)
    if node.routing == SUBSET:
        subset = _next_subset(packed, buffers)
        rank_by_subset(job, work, node, node.feature, subset)
        middle, _, _, _ = _move_words(packed, node, work.ranks[node.start :], 0, 0)
        add_draft(packed, node.id, node.feature, SUBSET, middle, work.search[0].subsets_size, 0, math.nan)
        work.search[0].subsets_size += 1 + subset[0]
        return middle
    return split_by_ranks(packed, node, work.rows[node.start :], work.ranks[node.start :])


@kernel
def split_by_ranks(packed: Packed, node: Record, rows: Array, ranks: Array) -> int:
    """Part the node's words by these ranks, and draft its split. Returns where the right child starts."""
    job = packed.job
    sends_missing_right = job.columns.has_missing[node.feature] and node.routing == MISSING_RIGHT
    middle, low, below, above = _move_words(packed, node, ranks, node.cut, HIGHEST if sends_missing_right else 0)
    above = ONLY_MISSING if above == HIGHEST else above
    if job.columns.distinct_starts[node.feature] < 0 and above != ONLY_MISSING:
        below = rows[_place_of(ranks, below)]
        above = rows[_place_of(ranks, above)]
    routing = node.routing if holds_missing(job, node.feature, low) else NO_MISSING
    add_draft(packed, node.id, node.feature, routing, middle, below, above, node.threshold)
    return middle


@inlined
def _place_of(ranks: Array, rank: int) -> int:
    first = 0
    while not bits(load(ranks, first) == rank):
        first += LANES
    return first + lowest_bit(bits(load(ranks, first) == rank))


@kernel
def _move_words(packed: Packed, node: Record, ranks: Array, cut: int, for_rank_0: int) -> tuple[int, int, int, int]:
    """Move the words up to the cut to the front. Returns where they end, the lowest rank, and those beside the cut."""
    words = packed.words[node.start :]
    spare = packed.large.slots
    n_rows = node.stop - node.start
    beyond = load(words, n_rows)  # another node's, which whole lanes overwrite
    low = broadcast(HIGHEST)
    below = broadcast(0)
    above = broadcast(HIGHEST)
    n_left = 0
    n_right = 0
    for i in range(0, n_rows, LANES):
        is_own = lane_index() < n_rows - i
        low = minimum(low, where(is_own, load(ranks, i), HIGHEST))
        some = where(load(ranks, i) == 0, for_rank_0, load(ranks, i))
        goes_left = is_own & (some <= cut)
        goes_right = is_own & (some > cut)
        below = maximum(below, where(goes_left, some, 0))
        above = minimum(above, where(goes_right, some, HIGHEST))
        their_words = load(words, i)
        n_left += store_kept(words, n_left, their_words, goes_left)
        n_right += store_kept(spare, n_right, their_words, goes_right)
    for i in range(0, n_right, LANES):
        store(words, n_left + i, load(spare, i))
    store(words, n_rows, beyond)
    return node.start + n_left, int(smallest(low)), int(largest(below)), int(smallest(above))


@inlined
def add_draft(
    packed: Packed, node_id: int, feature: int, routing: int, middle: int, below: int, above: int, drawn: float
) -> None:
    progress = packed.progress[0]
    draft = packed.drafts[progress.n_drafts]
    draft.id = node_id
    draft.feature = feature
    draft.routing = routing
    draft.middle = middle
    draft.below = below
    draft.above = above
    if packed.job.cuts_at_random:
        packed.drawn[progress.n_drafts] = drawn
    progress.n_drafts += 1
