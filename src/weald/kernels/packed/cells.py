"""Weigh the cuts at the ends of a histogram's cells, and bound what those inside each could gain.

The *excess* left of a cut is what that side has of a class, or of the target, beyond its share. docs/architecture.md
proves the bounds. A scan starts from the sums at `BEFORE`, and leaves the sums up to each cell's end after them.
"""

import math

from weald.arrays import Array
from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.lanes import (
    LANES,
    Lanes,
    as_floats,
    as_integers,
    broadcast,
    largest,
    load,
    maximum,
    minimum,
    running_total,
    sqrt,
    store,
    where,
)
from weald.kernels.jit.pointers import Record
from weald.kernels.jit.scatter import load_pairs
from weald.kernels.packed.state import BEFORE, SUMS_STEP, LargeScratch, Packed


@inlined
def weigh_cells(packed: Packed, node: Record, step: int, needs_bounds: bool) -> float:
    """Fill in `gains` and perhaps `bounds`, and return the highest gain."""
    n_groups = packed.progress[0].n_groups
    if n_groups == 0:
        return float(largest(_weigh_targets(packed.large, node.weight, step, needs_bounds)))
    if n_groups == 2:
        return float(largest(_weigh_two_groups(packed.large, node.weight, step, needs_bounds)))
    return float(largest(_weigh_groups(packed.large, node.weight, step, needs_bounds, n_groups)))


@inlined
def _accumulate(sums: Array, cell: int, amounts: Lanes) -> Lanes:
    """All that is in these eight cells or left of them."""
    left = running_total(amounts) + sums[BEFORE + cell]
    store(sums, LANES + cell, left)
    return left


@inlined
def _product(left_weight: Lanes, weight: float) -> Lanes:
    return left_weight * (weight - left_weight)


@inlined
def gains_from(squares: Lanes, left_weight: Lanes, weight: float) -> Lanes:
    """From the sums of the excesses' squares. -inf where a side is empty."""
    product = _product(left_weight, weight)
    return where(product > 0.0, squares * weight / product, -math.inf)


@inlined
def _weigh_two_groups(large: LargeScratch, weight: float, step: int, needs_bounds: bool) -> Lanes:
    """The gain is convex, so highest at a corner: an end of the cell, or all of one group before the other."""
    share = large.shares[1]
    best = broadcast(-math.inf)
    for cell in range(0, step, LANES):
        zeros = load(large.cells, cell)
        ones = load(large.cells, step + cell)
        left_weight = as_floats(_accumulate(large.left_weights, cell, zeros + ones))
        excess = as_floats(_accumulate(large.left_groups[SUMS_STEP:], cell, ones)) - left_weight * share
        gains = gains_from(2.0 * excess * excess, left_weight, weight)  # what one has beyond its share the other lacks
        store(large.gains, LANES + cell, gains)
        best = maximum(best, gains)
        if needs_bounds:
            highest = excess + as_floats(zeros) * share
            lowest = excess - as_floats(ones) * (1 - share)
            at_highest = maximum(_product(left_weight - as_floats(zeros), weight), 1.0)
            at_lowest = maximum(_product(left_weight - as_floats(ones), weight), 1.0)
            bounds = maximum(highest * highest * at_lowest, lowest * lowest * at_highest) / (at_highest * at_lowest)
            store(large.bounds, cell, where(minimum(zeros, ones) > 0, bounds * (2 * weight), -math.inf))
    return best


@inlined
def _weigh_targets(large: LargeScratch, weight: float, step: int, needs_bounds: bool) -> Lanes:
    """In a cell, the excess is highest with just its rows above the mean on the left, and lowest with the others."""
    best = broadcast(-math.inf)
    for cell in range(0, step, LANES):
        rise, weight_above = load_pairs(large.pair_cells, 2 * cell)
        fall, weight_below = load_pairs(large.pair_cells, 2 * (step + cell))
        own = weight_above + weight_below
        left_weight = as_floats(_accumulate(large.left_weights, cell, as_integers(own)))
        excess = _accumulate(large.left_excesses, cell, rise + fall)
        gains = gains_from(excess * excess, left_weight, weight)
        store(large.gains, LANES + cell, gains)
        best = maximum(best, gains)
        if needs_bounds:
            farthest = maximum(excess - fall, rise - excess)
            least_product = minimum(_product(left_weight - own + 1.0, weight), _product(left_weight - 1.0, weight))
            store(large.bounds, cell, where(own > 1.0, farthest * farthest * weight / least_product, -math.inf))
    return best


@inlined
def _weigh_groups(large: LargeScratch, weight: float, step: int, needs_bounds: bool, n_groups: int) -> Lanes:
    best = broadcast(-math.inf)
    for cell in range(0, step, LANES):
        own = broadcast(0)
        for group in range(n_groups):
            own += load(large.cells, group * step + cell)
        left_weight = as_floats(_accumulate(large.left_weights, cell, own))
        squares = broadcast(0.0)
        own_squares = broadcast(0.0)
        for group in range(n_groups):
            amounts = load(large.cells, group * step + cell)
            left = _accumulate(large.left_groups[group * SUMS_STEP :], cell, amounts)
            excess = as_floats(left) - left_weight * large.shares[group]
            squares += excess * excess
            own_squares += as_floats(amounts) * as_floats(amounts)
        gains = gains_from(squares, left_weight, weight)
        store(large.gains, LANES + cell, gains)
        store(large.bounds, cell, own_squares)
        best = maximum(best, gains)
    for cell in range(0, step if needs_bounds else 0, LANES):
        store(large.bounds, cell, _bounds_of_groups(large, weight, cell, load(large.bounds, cell)))
    return best


@inlined
def _gains_at_ends(large: LargeScratch, cell: int) -> Lanes:
    """The higher of those at each cell's two ends."""
    return maximum(maximum(load(large.gains, BEFORE + cell), load(large.gains, LANES + cell)), 0.0)


@inlined
def _bounds_of_groups(large: LargeScratch, weight: float, cell: int, own_squares: Lanes) -> Lanes:
    """The root of a gain exceeds that at the cell's better end by at most a part of the root of its loss."""
    before = as_floats(load(large.left_weights, BEFORE + cell))
    through = as_floats(load(large.left_weights, LANES + cell))
    own = through - before
    left_room = 4.0 * before + own
    right_room = 4.0 * (weight - through) + own
    mixture = own * own - own_squares  # the cell's loss times its weight
    rooms = left_room * right_room
    reach = mixture * minimum(rooms, own * (left_room + right_room)) / (own * rooms)
    at_ends = _gains_at_ends(large, cell)
    return where((mixture > 0.0) & (right_room >= own), at_ends + reach + 2.0 * sqrt(at_ends * reach), -math.inf)


@kernel
def apply_leaf_limits(packed: Packed, node: Record, step: int) -> float:
    """Fill in `allowed_gains`, mend `bounds`, and return the highest gain that is allowed."""
    large = packed.large
    for cell in range(0, step, LANES):
        _accumulate(large.left_rows, cell, load(large.row_cells, cell))
    best = broadcast(-math.inf)
    for cell in range(0, step, LANES):
        left_fits_before, right_fits_before = _sides_fit_at(packed, node, BEFORE + cell)
        left_fits, right_fits = _sides_fit_at(packed, node, LANES + cell)
        gains = where(left_fits & right_fits, load(large.gains, LANES + cell), -math.inf)
        store(large.allowed_gains, cell, gains)
        best = maximum(best, gains)
        # A bound may count on the cuts at the cell's ends, which a limit may forbid.
        bounds = load(large.bounds, cell)
        bounds = where(left_fits_before & right_fits, bounds, maximum(bounds, _gains_at_ends(large, cell)))
        store(large.bounds, cell, where(left_fits & right_fits_before, bounds, -math.inf))
    return float(largest(best))


@inlined
def _sides_fit_at(packed: Packed, node: Record, index: int) -> tuple[Lanes, Lanes]:
    return sides_fit(packed, node, load(packed.large.left_weights, index), load(packed.large.left_rows, index))


@inlined
def sides_fit(packed: Packed, node: Record, left_weight: Lanes, left_rows: Lanes) -> tuple[Lanes, Lanes]:
    """Whether the left side of each cut is large enough for a leaf, and whether the right is."""
    least_weight = packed.progress[0].least_weight
    least_rows = packed.job.limits.min_samples_leaf
    left_fits = left_weight >= least_weight
    right_fits = left_weight <= int(node.weight) - least_weight
    if least_rows > 1:
        left_fits &= left_rows >= least_rows
        right_fits &= left_rows <= node.stop - node.start - least_rows
    return left_fits, right_fits
