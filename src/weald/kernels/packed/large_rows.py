"""Lay out a large node's rows for histograms, and load their ranks."""

from weald.arrays import Array
from weald.kernels.grow.node_totals import TIE
from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.gather import words_at
from weald.kernels.jit.lanes import (
    LANES,
    as_integers,
    bit_length,
    broadcast,
    count_true,
    integer_total,
    lane_index,
    largest,
    load,
    maximum,
    minimum,
    smallest,
    store,
    where,
)
from weald.kernels.jit.pointers import Record
from weald.kernels.jit.scatter import store_pairs
from weald.kernels.packed.excesses import find_excesses, unpack_rows
from weald.kernels.packed.state import MOST_KEPT_COLUMNS, Packed
from weald.kernels.split.views import HIGHEST, locate_ranks


@kernel
def lay_out_rows(packed: Packed, node: Record) -> None:
    """Make this the large node being searched, and find its weight and its loss."""
    large = packed.large
    words = packed.words[node.start :]
    n_rows = node.stop - node.start
    if packed.job.has_class_groups:
        _lay_out_classes(packed, node, words, n_rows)
    else:
        _lay_out_targets(packed.at_random, packed, node, words, n_rows)
    store(packed.work.rows, n_rows, words[0] >> packed.packing.row_shift)  # so that padding brings no new rank
    store(large.whole.groups, n_rows, 0)
    store(large.whole.counts, n_rows, 0)
    packed.work.search[0].tolerance = TIE * node.loss
    n_kept = min(large.kept_capacity // _room_for(n_rows), MOST_KEPT_COLUMNS)
    packed.progress[0].kept_mask = (1 << bit_length(n_kept) - 1) - 1


@inlined
def _lay_out_classes(packed: Packed, node: Record, words: Array, n_rows: int) -> None:
    large = packed.large
    n_groups = 0
    weight = 0
    while large.edges[n_groups] < n_rows:
        weight += _lay_out_group(packed, words, n_rows, n_groups)
        n_groups += 1
    loss = 0.0
    for group in range(n_groups):
        large.shares[group] = large.group_weights[group] / weight
        loss += large.group_weights[group] * (1 - large.shares[group])
    node.weight = weight
    node.loss = loss
    packed.progress[0].n_groups = n_groups


@inlined
def _lay_out_group(packed: Packed, words: Array, n_rows: int, group: int) -> int:
    """Also notes where it ends. Returns its weight."""
    large = packed.large
    packing = packed.packing
    stop = int(large.edges[group])
    label = words[stop] & packing.class_mask
    weights = broadcast(0)
    while True:
        some = load(words, stop)
        counts = some & packing.count_mask
        is_own = (some & packing.class_mask == label) & (lane_index() < n_rows - stop)
        store(packed.work.rows, stop, some >> packing.row_shift)
        store(large.whole.groups, stop, group)
        store(large.whole.counts, stop, counts)
        weights += where(is_own, counts, 0)
        if count_true(is_own) < LANES:
            break
        stop += LANES
    large.edges[group + 1] = stop + count_true(is_own)
    large.group_weights[group] = integer_total(weights)
    return int(large.group_weights[group])


@inlined
def _lay_out_targets(at_random: bool | None, packed: Packed, node: Record, words: Array, n_rows: int) -> None:
    """The rows' weights go in the first plane of the workspace, and each target's excesses in the next ones."""
    work = packed.work
    node.weight = unpack_rows(packed, words, n_rows, work.rows, work.planes)
    node.loss = 0.0
    for target in range(packed.job.n_targets):
        excesses = work.planes[(1 + target) * work.step :]
        node.loss += find_excesses(packed, target, work.rows, work.planes, n_rows, node.weight, excesses)
    packed.progress[0].n_groups = 0
    if at_random is None:
        _pair_up(packed, n_rows)


@inlined
def _pair_up(packed: Packed, n_rows: int) -> None:
    """From the last rows to the first, since the pairs take the place of the weights."""
    work = packed.work
    whole = packed.large.whole
    for i in range((n_rows - 1) & -LANES, -1, -LANES):
        weights = load(work.planes, i)
        excesses = load(work.planes, work.step + i)
        store_pairs(whole.pairs, 2 * i, excesses, weights)
        store(whole.counts, i, as_integers(weights))
        store(whole.groups, i, where(excesses < 0.0, broadcast(1), 0))
    whole.pairs[2 * n_rows] = 0.0


@inlined
def _room_for(n_rows: int) -> int:
    return (n_rows + 2 * LANES - 1) & -LANES


@inlined
def ranks_at(packed: Packed, node: Record, place: int) -> Array:
    """Where the ranks of the column at this place in the node's order are kept, until a later one needs the room."""
    return packed.large.kept_ranks[(place & packed.progress[0].kept_mask) * _room_for(node.stop - node.start) :]


@inlined
def ranks_of_turn(packed: Packed, node: Record, feature: int, turn: int) -> Array:
    """The ranks of a column that the node has looked at."""
    place = (turn >> 32) - 1
    if packed.large.kept_features[place & packed.progress[0].kept_mask] != feature:
        load_ranks(packed, node, feature, place)
    return ranks_at(packed, node, place)


@kernel
def load_ranks(packed: Packed, node: Record, feature: int, place: int) -> tuple[int, int]:
    """Load the column at this place in the node's order. Returns its lowest rank and its highest."""
    n_rows = node.stop - node.start
    rows = packed.work.rows
    ranks = ranks_at(packed, node, place)
    packed.large.kept_features[place & packed.progress[0].kept_mask] = feature
    column, step, mask = locate_ranks(packed.job.columns, feature, n_rows)
    if step == 1:  # a step that is known when compiling saves a multiplication a row
        return _gather_ranks(column, 1, mask, rows, n_rows, ranks)
    if step == 2:
        return _gather_ranks(column, 2, mask, rows, n_rows, ranks)
    return _gather_ranks(column, step, mask, rows, n_rows, ranks)


@inlined
def _gather_ranks(column: Array, step: int, mask: int, rows: Array, n_rows: int, ranks: Array) -> tuple[int, int]:
    low = broadcast(HIGHEST)
    high = broadcast(0)
    for i in range(0, n_rows, LANES):
        some = words_at(column, rows[i:], step) & mask
        store(ranks, i, some)
        low = minimum(low, some)
        high = maximum(high, some)
    return int(smallest(low)), int(largest(high))


@inlined
def lowest_present(ranks: Array, n_rows: int) -> int:
    """The lowest rank that is not that of missing values."""
    low = broadcast(HIGHEST)
    for i in range(0, n_rows, LANES):
        low = minimum(low, where(load(ranks, i) > 0, load(ranks, i), HIGHEST))
    return int(smallest(low))
