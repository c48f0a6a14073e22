"""Search a small node in eight columns at once.

Setting up a column's search costs more than a few rows' worth of searching. So the ranks are copied into a *block*,
row by row with a column in each lane. A sorting network orders all lanes together, and one pass then weighs every cut.
No branch depends on the data. A *key* is a rank with the row's place in the node as its lowest byte.
"""

import math

from weald.arrays import Array
from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.gather import gather, gather_by_bytes, words_at
from weald.kernels.jit.lanes import (
    LANES,
    Lanes,
    bits,
    broadcast,
    lane_index,
    largest,
    load,
    lowest_bit,
    maximum,
    minimum,
    store,
    where,
)
from weald.kernels.jit.pointers import Record, either
from weald.kernels.layout import MISSING_LEFT, MISSING_RIGHT
from weald.kernels.split.criteria import fits_leaves, gains_of, quadratic_gain, truths, weight_of, would_win
from weald.kernels.split.draws import columns_from, fraction_at
from weald.kernels.split.views import HIGHEST, channel_of
from weald.kernels.state import HAS_MISSING, IS_UNORDERED, WIDTH, Job, Workspace

PLACE_BITS = 8
_PLACE = 2**PLACE_BITS - 1


@kernel
def search_block(job: Job, work: Workspace, node: Record, first: int, count: int, takes_one: bool) -> tuple[int, int]:
    """Search the `count` columns after the node's `first`, or only the first of them that varies.

    Returns two sets of lanes, as bits: those that vary, and of these the ones that are left to a search of their own.
    """
    store(work.block.features, 0, columns_from(job, work, first))
    traits = gather(job.blocks.traits, work.block.features, 1)
    low, high = _load_block(job, work, node, traits & WIDTH, count)
    varying = bits(low < high)
    varying &= -varying if takes_one else -1
    with_missing = bits((low == 0) & (traits & HAS_MISSING > 0))
    others = varying & (bits(traits & IS_UNORDERED > 0) | with_missing * job.cuts_at_random)
    own, with_missing = varying ^ others, with_missing & (varying ^ others)
    high = where(truths(own), high, 0)
    if own and job.cuts_at_random:
        others |= own & _cut_at_random(job, work, node, first, minimum(low, high), high)
    elif own:
        if with_missing:
            _search_cuts(job, work, node, first, where(truths(with_missing), high, 0), MISSING_LEFT)
            high = _send_missing_right(work, node, truths(with_missing), high)
        _search_cuts(job, work, node, first, high, MISSING_RIGHT)
    return varying, others


@inlined
def _load_block(job: Job, work: Workspace, node: Record, widths: Lanes, count: int) -> tuple[Lanes, Lanes]:
    """Returns each lane's lowest and highest rank. Lanes past `count` read one cell throughout."""
    columns, keys, last = job.columns, work.block.keys, node.stop - node.start - 1
    is_wanted, by_row = lane_index() < count, columns.by_row_up_to > 0
    raw, masks = columns.by_row if by_row else columns.ranks, (256 << (8 * widths - 8)) - 1
    starts = where(is_wanted, gather(job.blocks.rank_starts, work.block.features, 1), 0)
    steps = where(is_wanted, broadcast(columns.row_bytes) if by_row else widths, 0)
    rows, low, high = work.rows[node.start :], broadcast(HIGHEST), broadcast(0)
    for i in range(job.blocks.networks.sizes[last + 1]):
        store(keys, i * LANES, starts + steps * rows[min(i, last)])
    for i in range(job.blocks.networks.sizes[last + 1]):
        ranks = words_at(raw, keys[i * LANES :], 1) & masks
        store(keys, i * LANES, (ranks << PLACE_BITS) + i | either(i > last, HIGHEST - _PLACE, 0))
        low, high = minimum(low, ranks), maximum(high, ranks)
    return low, high


@inlined
def _send_missing_right(work: Workspace, node: Record, with_missing: Lanes, high: Lanes) -> Lanes:
    """Returns the new highest ranks."""
    rise = where(with_missing, (high + 1) << PLACE_BITS, 0)
    for place in range(0, (node.stop - node.start) * LANES, LANES):
        keys = load(work.block.keys, place)
        store(work.block.keys, place, where(keys <= _PLACE, keys + rise, keys))
    return where(with_missing, high + 1, high)


@kernel
def _search_cuts(job: Job, work: Workspace, node: Record, first: int, highs: Lanes, routing: int) -> None:
    """Weigh every cut below `highs`. If missing values go left, they do not go there alone."""
    search, block, n_rows = work.search[0], work.block, node.stop - node.start
    # Of two classes, what one has beyond its share the other lacks.
    n_cuts, last = job.blocks.networks.sizes[n_rows] - 1, search.stop_scored - 1 - (search.n_groups == 2)
    _sort(job, block.keys, n_rows)
    for channel in range(search.first_scored, last):
        _add_squares(work, node, channel, n_cuts)
    _find_excesses(work, node, last)
    weights, factor, has_squares = work.planes[node.start :], 1.0 + (search.n_groups == 2), last > search.first_scored
    is_limited = job.limits.min_weight_fraction_leaf > 0 or job.limits.min_samples_leaf > 1
    best, left_weight, excess = broadcast(-math.inf), broadcast(0.0), broadcast(0.0)
    for i in range(n_cuts):
        keys = block.keys[i * LANES :]
        left_weight += gather_by_bytes(weights, keys)
        excess += gather_by_bytes(block.excesses, keys)
        squares = excess * excess * factor
        if has_squares:
            squares += load(block.gains, i * LANES)
        ranks, following = load(keys, 0) >> PLACE_BITS, load(keys, LANES) >> PLACE_BITS
        is_cut = (ranks < minimum(following, highs)) & (ranks >= routing)
        gains = where(is_cut, quadratic_gain(node, squares, left_weight), -math.inf)
        if is_limited:
            gains = where(fits_leaves(job, work, node, left_weight, broadcast(i + 1.0)), gains, -math.inf)
        store(block.gains, i * LANES, gains)
        best = maximum(best, gains)
    gain, lane = _best_lane(work, best)
    if gain > -math.inf and gain >= node.gain - search.tolerance:
        place = _first_at_least(block.gains[lane:], n_cuts, gain - search.tolerance)
        _offer_lane(work, node, first, lane, gain, block.keys[place + lane] >> PLACE_BITS, routing)


@inlined
def _sort(job: Job, keys: Array, n_rows: int) -> None:
    networks = job.blocks.networks
    for i in range(networks.starts[n_rows], networks.stops[n_rows], 2):
        lower, upper = networks.pairs[i], networks.pairs[i + 1]
        one, other = load(keys, lower), load(keys, upper)
        store(keys, lower, minimum(one, other))
        store(keys, upper, maximum(one, other))


@inlined
def _find_excesses(work: Workspace, node: Record, channel: int) -> None:
    """What each row has of the channel beyond its share."""
    amounts, begin, end = channel_of(work, work.edges, work.search[0].n_groups, channel)
    mean, start = work.means[channel], node.start
    for position in range(start, node.stop, LANES):
        is_own = (lane_index() >= begin - position) & (lane_index() < end - position)
        own = where(is_own, load(amounts, position), 0.0)
        store(work.block.excesses, position - start, own - load(work.planes, position) * mean)


@inlined
def _add_squares(work: Workspace, node: Record, channel: int, n_cuts: int) -> None:
    """Add to each cut's gain, for now, the square of the excess to its left."""
    block, excess, is_first = work.block, broadcast(0.0), channel == work.search[0].first_scored
    _find_excesses(work, node, channel)
    for place in range(0, n_cuts * LANES, LANES):
        excess += gather_by_bytes(block.excesses, block.keys[place:])
        store(block.gains, place, excess * excess if is_first else load(block.gains, place) + excess * excess)


@inlined
def _best_lane(work: Workspace, gains: Lanes) -> tuple[float, int]:
    """The highest gain, and the first lane that ties with it."""
    gain = largest(gains)
    return gain, lowest_bit(bits(gains >= gain - work.search[0].tolerance))


@inlined
def _first_at_least(gains: Array, n_cuts: int, least: float) -> int:
    found = 0
    for place in range((n_cuts - 1) * LANES, -1, -LANES):
        found = either(gains[place] >= least, place, found)
    return found


@inlined
def _offer_lane(work: Workspace, node: Record, first: int, lane: int, gain: float, cut: int, routing: int) -> None:
    turn = ((first + lane + 1) << 32) + routing
    if would_win(work, node, gain, turn, cut):
        node.gain, node.cut, node.routing = max(gain, node.gain), cut, routing
        node.feature, node.turn, node.threshold = work.block.features[lane], turn, work.block.thresholds[lane]


@kernel
def _cut_at_random(job: Job, work: Workspace, node: Record, first: int, low: Lanes, high: Lanes) -> int:
    """Weigh, in each lane, one threshold drawn evenly between its lowest and its highest value.

    Returns the lanes where an infinite end, or rounding, left none between them.
    """
    block, n_rows = work.block, node.stop - node.start
    for lane in range(LANES):
        block.thresholds[lane] = fraction_at(node, first + lane)
    starts = gather(job.blocks.distinct_starts, block.features, 1)
    lowest, highest = _values(job, work, starts + low), _values(job, work, starts + high)
    fractions = load(block.thresholds, 0)
    thresholds = lowest * (1 - fractions) + highest * fractions
    is_inside = (lowest <= thresholds) & (thresholds < highest)
    cuts = _cuts_at(job, work, n_rows, starts, low, high, thresholds)
    gain, lane = _best_lane(work, where(is_inside, _gains_at(job, work, node, cuts), -math.inf))
    store(block.thresholds, 0, thresholds)
    store(block.indexes, 0, cuts)
    if gain > -math.inf:
        _offer_lane(work, node, first, lane, gain, block.indexes[lane], MISSING_RIGHT)
    return ~bits(is_inside)


@inlined
def _cuts_at(job: Job, work: Workspace, n_rows: int, starts: Lanes, low: Lanes, high: Lanes, at: Lanes) -> Lanes:
    """A binary search that skips the ranks that no row here has, since each look at a value may wait for memory."""
    while True:
        middle, below, above = (low + high) >> 1, low, high
        for place in range(0, n_rows * LANES, LANES):
            ranks = load(work.block.keys, place) >> PLACE_BITS
            below = maximum(below, where(ranks <= middle, ranks, 0))
            above = minimum(above, where(ranks > middle, ranks, HIGHEST))
        if not bits((low < below) | (above < high)):
            return low
        is_lower, is_higher = _values(job, work, starts + below) > at, _values(job, work, starts + above) <= at
        low = where(is_higher, above, where(is_lower, low, below))
        high = where(is_lower, below, where(is_higher, high, above))


@inlined
def _values(job: Job, work: Workspace, indexes: Lanes) -> Lanes:
    store(work.block.indexes, 0, indexes)
    return gather(job.columns.distinct, work.block.indexes, 1)


@inlined
def _gains_at(job: Job, work: Workspace, node: Record, cuts: Lanes) -> Lanes:
    """-inf where a leaf would be too small."""
    search, keys, start, last_keys = work.search[0], work.block.keys, node.start, (cuts << PLACE_BITS) + _PLACE
    for channel in range(search.n_channels):
        amounts, begin, end = channel_of(work, work.edges, search.n_groups, channel)
        sums = broadcast(0.0)
        for position in range(begin, end):
            sums += where(load(keys, (position - start) * LANES) <= last_keys, amounts[position], 0.0)
        store(work.left, channel * LANES, sums)
    weight = weight_of(work, work.left)
    fits = fits_leaves(job, work, node, weight, load(work.left, search.stop_scored * LANES))
    return where(fits, gains_of(job, work, node, weight), -math.inf)
