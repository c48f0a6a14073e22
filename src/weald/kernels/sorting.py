"""Sorting and searching, for lists that are not worth a trip to NumPy."""

from weald.arrays import Array
from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.lanes import LANES, bit_length, load, store, where
from weald.kernels.jit.pointers import either

MOST_DIGIT_BITS = 11
FEW_KEYS = 256  # with more, merging is quicker than counting


@kernel
def sort_by(keys: Array, order: Array, spare: Array, count: int) -> None:
    """Stably sort `order[:count]`, which holds indexes into `keys`, by their keys. A bottom-up merge sort."""
    source = order
    target = spare
    width = 1
    passes = 0
    while width < count or passes % 2:
        for start in range(0, count, 2 * width):
            _merge(keys, source, target, start, min(start + width, count), min(start + 2 * width, count))
        source, target = target, source
        width *= 2
        passes += 1


@inlined
def _merge(keys: Array, source: Array, target: Array, start: int, middle: int, stop: int) -> None:
    left = start
    right = middle
    while left < middle and right < stop:
        takes_right = keys[source[right]] < keys[source[left]]
        target[left + right - middle] = either(takes_right, source[right], source[left])
        left += 1 - takes_right
        right += takes_right
    rest = left if left < middle else right
    for place in range(left + right - middle, stop):
        target[place] = source[rest]
        rest += 1


@kernel
def order_few(keys: Array, order: Array, count: int) -> None:
    """Fill `order` with the indexes that stably sort some hundred whole numbers, by counting those below each.

    It overwrites the eight keys that follow them.
    """
    for i in range(count):
        order[i] = -1
    for first in range(0, count, LANES):
        own = load(keys, first)
        places = own & 0
        for j in range(count):
            places = where(own > keys[j], places + 1, places)
        store(keys, count, places)
        for i in range(first, min(first + LANES, count)):
            place = keys[count + i - first]
            while order[place] >= 0:  # an equal key came first
                place += 1
            order[place] = i


@kernel
def order_by_rank(ranks: Array, order: Array, spare: Array, digits: Array, count: int) -> None:
    """Fill `order` with the indexes that sort `ranks[:count]`. A radix sort, several times faster than merging."""
    low = ranks[0]
    high = ranks[0]
    for i in range(count):
        low = min(low, ranks[i])
        high = max(high, ranks[i])
    n_bits = bit_length(high - low)
    n_passes = -(-n_bits // min(max(bit_length(count), 4), MOST_DIGIT_BITS))
    digit_bits = -(-n_bits // max(n_passes, 1))
    source = spare if n_passes % 2 else order
    target = order if n_passes % 2 else spare
    mask = (1 << digit_bits) - 1
    for i in range(count):
        source[i] = i
    for shift in range(0, n_passes * digit_bits, max(digit_bits, 1)):
        for digit in range(mask + 1):
            digits[digit] = 0
        for i in range(count):
            digits[(ranks[i] - low) >> shift & mask] += 1
        start = 0
        for digit in range(mask + 1):
            digits[digit], start = start, start + digits[digit]
        for i in range(count):
            digit = (ranks[source[i]] - low) >> shift & mask
            target[digits[digit]] = source[i]
            digits[digit] += 1
        source, target = target, source


@inlined
def last_at_most(ascending: Array, count: int, value: float) -> int:
    """The index of the last element that is at most `value`; 0 if none is."""
    index = 0
    while count > 1:
        half = count >> 1
        index = either(ascending[index + half] <= value, index + half, index)
        count -= half
    return index
