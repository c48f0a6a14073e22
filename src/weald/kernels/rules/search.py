"""The one best test for some rows, from their sums by cell. Worth is a plain sum, so one pass finds it exactly."""

from weald.arrays import Array
from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.pointers import Record
from weald.kernels.rules.state import ABOVE, AMONG, AT_MOST, MOST_LISTED, NOT_AMONG, UNUSED, Cover, Grid


@kernel
def find_test(grid: Grid, cover: Cover, test: Record, listed: Array, total: int, price: int) -> None:
    """Make `test` the best there is, or unused if none pays its price. Of tests that tie, the first stays.

    Each level after the first costs half as much again, and so does "or missing" after a cut.
    """
    test.kind = UNUSED
    test.gain = total
    test.price = 0
    test.n_listed = 0
    for i in range(cover.n_searched):
        feature = cover.searched[i]
        missing = grid.starts[feature]
        stop = grid.starts[feature + 1]
        _offer(test, cover.sums[missing], price, AT_MOST, feature, missing, True)
        _offer(test, total - cover.sums[missing], price, ABOVE, feature, missing, False)
        if not grid.is_unordered[feature]:
            _weigh_cuts(cover.sums, test, feature, missing, stop, price)
            continue
        for kind in range(AMONG, NOT_AMONG + 1):
            count, gain = _pick_levels(cover, missing + 1, stop, 1 if kind == AMONG else -1, price >> 1)
            gain += total * (kind == NOT_AMONG)
            asked = price + (count - 1) * (price >> 1)
            if count and _offer(test, gain, asked, kind, feature, missing, kind == NOT_AMONG):
                test.n_listed = count
                for place in range(count):
                    listed[place] = cover.picked[place]


@inlined
def _offer(test: Record, gain: int, price: int, kind: int, feature: int, cut: int, takes_missing: bool) -> bool:
    """Make `test` this one if it gains more beyond its price. Returns whether it does."""
    if gain - price <= test.gain - test.price:
        return False
    test.kind = kind
    test.gain = gain
    test.price = price
    test.feature = feature
    test.cut = cut
    test.takes_missing = takes_missing
    test.n_listed = 0
    return True


@inlined
def _weigh_cuts(sums: Array, test: Record, feature: int, missing: int, stop: int, price: int) -> None:
    """Offer a column's two best cuts, which are where the running total is highest and lowest."""
    running = highest = lowest = 0
    at_highest = at_lowest = missing
    for cell in range(missing + 1, stop):
        running += sums[cell]
        if running > highest:
            highest = running
            at_highest = cell
        if running < lowest:
            lowest = running
            at_lowest = cell
    takes_missing = sums[missing] > price >> 1
    of_missing = sums[missing] * takes_missing
    asked = price + (price >> 1) * takes_missing
    for kind in range(AT_MOST, ABOVE + 1):
        gain, cut = (highest, at_highest) if kind == AT_MOST else (running - lowest, at_lowest)
        if _offer(test, gain + of_missing, asked, kind, feature, cut, takes_missing):
            last = cut
            while last + 1 < stop and sums[last + 1] == 0:
                last += 1
            test.cut = (cut + last) >> 1  # amid the values that none of these rows has


@inlined
def _pick_levels(cover: Cover, first: int, stop: int, sign: int, price: int) -> tuple[int, int]:
    """Put in `picked` the cells whose sums, times `sign`, most exceed the price. Returns their count and total."""
    sums = cover.sums
    picked = cover.picked
    count = 0
    for cell in range(first, stop):
        if sign * sums[cell] > (price if count < MOST_LISTED else sign * sums[picked[count - 1]]):
            count = min(count + 1, MOST_LISTED)
            place = count - 1
            while place > 0 and sign * sums[cell] > sign * sums[picked[place - 1]]:
                picked[place] = picked[place - 1]
                place -= 1
            picked[place] = cell
    gain = 0
    for place in range(count):
        gain += sign * sums[picked[place]]
    return count, gain
