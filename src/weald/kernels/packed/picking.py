"""Search a node of up to 2,048 rows by random cuts, in eight drawn columns at once and with no ranks.

A random cut needs only a column's lowest and highest value in the node. So the values are picked from the matrix into
a *block*, row by row with a column in each lane. That suits columns with so many distinct values that
looking them up by rank would wait for memory.
"""

import math

import numpy as np

from weald.arrays import Array
from weald.kernels.grow.node_totals import TIE
from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.gather import pick
from weald.kernels.jit.lanes import (
    LANES,
    Lanes,
    as_floats,
    bits,
    broadcast,
    lane_index,
    largest,
    load,
    lowest_bit,
    maximum,
    minimum,
    store,
    truths,
    where,
)
from weald.kernels.jit.pointers import Record, viewed, word_at
from weald.kernels.layout import LEAF, MISSING_LEFT, MISSING_RIGHT
from weald.kernels.matrix import FLOAT32, FLOAT64, INT32, INT64
from weald.kernels.packed.excesses import find_class_excesses, find_class_weights, find_excesses, unpack_rows
from weald.kernels.packed.state import Packed, Picking
from weald.kernels.split.draws import (
    column_at,
    columns_from,
    draw_order,
    fraction_at,
    part_way,
    side_of_missing,
    threshold_at,
)
from weald.kernels.split.views import HIGHEST, locate_ranks


@kernel
def search_picked(packed: Packed, picking: Picking, words: Array, n_rows: int, seed: int, best: Record) -> None:
    """Fill in `best`, whose feature is LEAF if there is no cut. Rows with count 0 are padding."""
    job = packed.job
    weight = unpack_rows(packed, words, n_rows, picking.rows, picking.weights)
    loss = _prepare_targets(packed, picking, words, n_rows, weight)
    order = draw_order(job, seed)
    n_drawn = min(job.limits.max_features, job.columns.count)
    best.feature = LEAF
    best.bar = -math.inf
    any_varies = 0
    first = 0
    while first < (n_drawn if any_varies else job.columns.count) and best.bar < loss:
        count = min(LANES, (n_drawn if first < n_drawn else job.columns.count) - first)
        store(
            picking.columns,
            0,
            where(lane_index() < count, columns_from(job, order, first), column_at(job, order, first)),
        )
        varying = _draw_thresholds(packed, picking, n_rows, seed, first, count)
        varying &= -varying if first >= n_drawn else -1  # beyond its draws, a node takes only one more
        gains = _weigh(packed, picking, n_rows, weight, loss)
        _keep_best(picking, where(truths(varying), gains, -math.inf), TIE * loss, best)
        any_varies |= varying
        first += count


@inlined
def _prepare_targets(packed: Packed, picking: Picking, words: Array, n_rows: int, weight: float) -> float:
    """Returns the node's loss."""
    job = packed.job
    if job.has_class_groups and job.n_values > 2:
        return weight - find_class_weights(packed, picking, words, n_rows) / weight
    if job.has_class_groups:
        return find_class_excesses(packed, picking, words, n_rows, weight)
    loss = 0.0
    for target in range(job.n_targets):
        excesses = picking.excesses[target * picking.most_rows :]
        loss += find_excesses(packed, target, picking.rows, picking.weights, n_rows, weight, excesses)
    return loss


@inlined
def _pick_block(packed: Packed, picking: Picking, n_rows: int) -> tuple[Lanes, Lanes]:
    """Returns each lane's lowest value and its highest, of those that are not missing."""
    matrix = packed.job.columns.matrix
    offsets = load(picking.columns, 0) * matrix.column_step
    if matrix.kind == FLOAT64:
        return _pick(viewed(matrix.raw, np.float64), matrix.row_step, offsets, picking, n_rows)
    if matrix.kind == FLOAT32:
        return _pick(viewed(matrix.raw, np.float32), matrix.row_step, offsets, picking, n_rows)
    if matrix.kind == INT64:
        return _pick(viewed(matrix.raw, np.int64), matrix.row_step, offsets, picking, n_rows)
    if matrix.kind == INT32:
        return _pick(viewed(matrix.raw, np.int32), matrix.row_step, offsets, picking, n_rows)
    return _pick(matrix.raw, matrix.row_step, offsets, picking, n_rows)


@inlined
def _pick(cells: Array, row_step: int, offsets: Lanes, picking: Picking, n_rows: int) -> tuple[Lanes, Lanes]:
    low = broadcast(math.inf)
    high = broadcast(-math.inf)
    for i in range(n_rows):
        values = as_floats(pick(cells[picking.rows[i] * row_step :], offsets))
        store(picking.block, i * LANES, values)
        low = minimum(values, low)  # in this order, NaN changes nothing
        high = maximum(values, high)
    return low, high


@inlined
def _draw_thresholds(packed: Packed, picking: Picking, n_rows: int, seed: int, first: int, count: int) -> int:
    """Pick the block, and draw a threshold in its first `count` lanes. Returns a bit for each of those that varies."""
    for lane in range(count):
        picking.thresholds[lane] = fraction_at(seed, first + lane)
    low, high = _pick_block(packed, picking, n_rows)
    thresholds = part_way(low, high, load(picking.thresholds, 0))
    store(picking.thresholds, 0, where(low < high, thresholds, math.inf))
    store(picking.routings, 0, MISSING_RIGHT)
    wanted = (1 << count) - 1
    varying = bits(low < high) & wanted
    astray = varying & ~bits((low <= thresholds) & (thresholds < high))  # by an infinite end, or by rounding
    if astray:
        _draw_among_ranks(packed, picking, n_rows, seed, first, astray)
    if picking.has_missing:
        with_missing = _lanes_with_missing(picking, n_rows) & wanted
        _send_missing(picking, n_rows, seed, first, with_missing & varying, low)
        varying |= with_missing & bits(low == high)  # only being missing tells the rows apart
    return varying


@kernel
def _draw_among_ranks(packed: Packed, picking: Picking, n_rows: int, seed: int, first: int, lanes: int) -> None:
    columns = packed.job.columns
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        feature = picking.columns[lane]
        ranks, step, mask = locate_ranks(columns, feature, n_rows)
        low = HIGHEST
        high = 0
        for i in range(n_rows):
            rank = word_at(ranks, int(picking.rows[i]) * step) & mask
            low = min(low, rank) if rank >= columns.has_missing[feature] else low
            high = max(high, rank)
        distinct = columns.distinct[columns.distinct_starts[feature] :]
        picking.thresholds[lane] = threshold_at(seed, first + lane, distinct, low, high)


@inlined
def _lanes_with_missing(picking: Picking, n_rows: int) -> int:
    found = broadcast(0) > 0
    for i in range(n_rows):
        found |= load(picking.block, i * LANES) != load(picking.block, i * LANES)
    return bits(found)


@inlined
def _send_missing(picking: Picking, n_rows: int, seed: int, first: int, lanes: int, low: Lanes) -> None:
    """In these lanes, toss a coin. Where missing values go left, the lowest value stands in for them."""
    if not lanes:
        return
    going_left = 0
    while lanes:
        going_left |= side_of_missing(seed, first + lowest_bit(lanes)) << lowest_bit(lanes)
        lanes &= lanes - 1
    store(picking.routings, 0, where(truths(going_left), broadcast(MISSING_LEFT), MISSING_RIGHT))
    for i in range(n_rows):
        values = load(picking.block, i * LANES)
        store(picking.block, i * LANES, where(truths(going_left) & (values != values), low, values))


@inlined
def _weigh(packed: Packed, picking: Picking, n_rows: int, weight: float, loss: float) -> Lanes:
    """Each lane's gain; -inf where a leaf would be too small."""
    job = packed.job
    thresholds = load(picking.thresholds, 0)
    if job.has_class_groups and job.n_values > 2:
        left_weight, squares = _weigh_groups(picking, n_rows, thresholds, weight, loss)
    else:
        left_weight, excess = _sums_on_left(picking, n_rows, thresholds, picking.excesses)
        squares = excess * excess * (2.0 if job.has_class_groups else 1.0)
        for target in range(1, job.n_targets):
            _, excess = _sums_on_left(picking, n_rows, thresholds, picking.excesses[target * picking.most_rows :])
            squares += excess * excess
    fits = minimum(left_weight, weight - left_weight) >= packed.progress[0].least_weight
    if job.limits.min_samples_leaf > 1:
        fits &= _rows_on_smaller_side(picking, n_rows, thresholds) >= job.limits.min_samples_leaf
    return where(fits, squares * weight / (left_weight * (weight - left_weight)), -math.inf)


@inlined
def _sums_on_left(picking: Picking, n_rows: int, thresholds: Lanes, excesses: Array) -> tuple[Lanes, Lanes]:
    weight = broadcast(0.0)
    excess = broadcast(0.0)
    for i in range(n_rows):
        is_left = load(picking.block, i * LANES) <= thresholds
        weight = where(is_left, weight + picking.weights[i], weight)
        excess = where(is_left, excess + excesses[i], excess)
    return weight, excess


@inlined
def _weigh_groups(picking: Picking, n_rows: int, thresholds: Lanes, weight: float, loss: float) -> tuple[Lanes, Lanes]:
    """The weight on the left, and the sum of the squares of its excesses."""
    left_weight = broadcast(0)
    own_group = broadcast(0)
    own_squares = broadcast(0)
    products = broadcast(0)  # of each group's weight on the left with its whole weight
    for i in range(n_rows):
        counts = where(load(picking.block, i * LANES) <= thresholds, broadcast(int(picking.weights[i])), 0)
        before = own_group & picking.continues_group[i]
        own_group = before + counts
        left_weight += counts
        own_squares += counts * (before + own_group)
        products += counts * picking.group_weights[picking.groups[i]]
    left = as_floats(left_weight)
    whole_squares = np.floor((weight - loss) * weight + 0.5)
    # Times the weight's square, so that every term is whole and their difference exact.
    squares = (as_floats(own_squares) * weight - 2 * left * as_floats(products)) * weight + left * left * whole_squares
    return left, squares / (weight * weight)


@inlined
def _rows_on_smaller_side(picking: Picking, n_rows: int, thresholds: Lanes) -> Lanes:
    n_left = broadcast(0)
    n_real = 0
    for i in range(n_rows):
        is_real = int(picking.weights[i] > 0)
        n_left += where(load(picking.block, i * LANES) <= thresholds, broadcast(is_real), 0)
        n_real += is_real
    return minimum(n_left, n_real - n_left)


@inlined
def _keep_best(picking: Picking, gains: Lanes, tolerance: float, best: Record) -> None:
    gain = largest(gains)
    if gain > best.bar:
        lane = lowest_bit(bits(gains >= gain - tolerance))
        best.bar = gain + tolerance
        best.feature = picking.columns[lane]
        best.threshold = picking.thresholds[lane]
        best.routing = picking.routings[lane]
