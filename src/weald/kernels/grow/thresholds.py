"""Where a split's threshold lies between its two neighbouring training values.

scikit-learn and the tools that read its trees round their input to float32. A threshold survives that if it is the
highest float64 that rounds to some float32, or a decimal among decimals that are short enough for float32.
"""

import math

import numpy as np

from weald.arrays import Array
from weald.kernels.jit.decorators import inlined
from weald.kernels.jit.lanes import binary_exponent

# A column's style: halfway; the fewest digits; whole days or seconds; between two codes of categories.
MIDPOINT, ROUND, WHOLE, CODES = range(4)
_TOP_POWER = 22  # beyond it, powers of ten are not floats
POWERS_OF_TEN = [float(10**power) for power in range(_TOP_POWER + 1)]
_LAST_WHOLE = 2.0**24  # above it, float32 skips whole numbers
_LEAST_SINGLE = 2.0**-149  # the smallest positive float32
_MOST_SINGLE = 2.0**128 - 2.0**107  # the largest that leaves a few steps above it
_LOG10_OF_2 = 0.30103
_NEARLY_HALF = 0.499999  # so that a half rounds down, whatever its last bits


@inlined
def settle_threshold(below: float, above: float, drawn: float, style: int, powers: Array) -> tuple[float, bool]:
    """Choose a threshold from `below` up to just under `above`, and say if it survives float32.

    `drawn` is the threshold of a random cut, or NaN.
    """
    threshold = _midpoint(below, above, powers) if math.isnan(drawn) else drawn
    if not below <= threshold < above:
        threshold = below
    if style == CODES:  # never a whole number, which the traversal would take for a subset's place
        return np.floor(threshold) + 0.5, True
    if style == WHOLE:
        whole = np.floor(threshold)
        return (whole if below <= whole and above - below >= 1 else _roundest(below, threshold, above, powers)), False
    if style == ROUND:
        threshold = _roundest(below, threshold, above, powers)
        return threshold, _are_short(threshold, threshold, powers) and _single(threshold) < _single(above)
    if math.isinf(threshold) or (
        math.isnan(drawn) and _are_short(below, below if math.isinf(above) else above, powers)
    ):
        return threshold, True
    return _on_float32_edge(below, threshold, above)


@inlined
def _rounded(number: float, power: int, powers: Array) -> float:
    """Round to a multiple of 10 ** power: the very float that its printed digits are read as. A half rounds down."""
    if power < 0:
        return float(math.floor(number * powers[-power] + _NEARLY_HALF) / powers[-power])
    return float(math.floor(number / powers[power] + _NEARLY_HALF) * powers[power])


@inlined
def _power_below(number: float) -> int:
    """Find a power such that 10 ** power is at most the number, and more than a twentieth of it."""
    return math.floor((binary_exponent(number) - 1) * _LOG10_OF_2)


@inlined
def _midpoint(below: float, above: float, powers: Array) -> float:
    """Find halfway, such that a new value which is halfway too goes left in any unit, however the last bits fell."""
    middle = below / 2 + above / 2
    size = max(abs(below), abs(above))
    slack = size * 2.0**-50
    if size <= _LAST_WHOLE and _are_whole(below, above):
        return middle
    if not (1e-12 < size < 1e22 and above - below > 1024 * slack):
        return middle
    decimal = _rounded(middle, _power_below(size) - 9, powers)
    if abs(decimal - middle) <= slack:
        return decimal  # 0.15 between 0.1 and 0.2, and not 0.15000000000000002
    return middle if _single(below) == below and _single(above) == above else middle + slack


@inlined
def _roundest(below: float, threshold: float, above: float, powers: Array) -> float:
    """Round the threshold for as long as it stays between its neighbours and has a digit left."""
    room = min(threshold - below, above - threshold, abs(threshold))
    if not (abs(threshold) < 1e15 * room and powers[_TOP_POWER] > room > 1 / powers[_TOP_POWER - 1]):
        return threshold
    power = _power_below(room)
    while power < _TOP_POWER and (powers[power + 1] if power >= -1 else 1 / powers[-power - 1]) <= abs(threshold):
        if not below <= _rounded(threshold, power + 1, powers) < above:
            break
        power += 1
    return _rounded(threshold, power, powers)


@inlined
def _are_short(one: float, other: float, powers: Array) -> bool:
    """Whether both have so few decimals that float32 tells apart all such numbers, and their midpoints."""
    size = max(abs(one), abs(other))
    if _are_whole(one, other):
        return size <= _LAST_WHOLE
    if not 1e-14 < size < _LAST_WHOLE / 2:
        return False
    power = math.ceil((binary_exponent(size) - 23) * _LOG10_OF_2)  # of two steps of float32
    return _rounded(one, power, powers) == one and _rounded(other, power, powers) == other


@inlined
def _are_whole(one: float, other: float) -> bool:
    return bool((np.floor(one) == one) & (np.floor(other) == other))


@inlined
def _on_float32_edge(below: float, threshold: float, above: float) -> tuple[float, bool]:
    """Move the threshold to where rounding to float32 changes, so that no value is rounded across it."""
    low = _single(below)
    high = _single(above)
    cell = _single(threshold)
    if not (low < high and abs(threshold) < _MOST_SINGLE):
        return threshold, False
    are_singles = (low == below) & (high == above)  # float32 rows go as in scikit-learn
    steps_down = (cell == high) | (cell > threshold) & are_singles
    cell -= (cell + _next_single(-cell)) * steps_down  # exact, and with no branch for what is a coin's toss
    if max(abs(below), abs(above)) > _LAST_WHOLE and _are_whole(below, above):
        if above - below < 16 * (_next_single(cell) - cell):  # the edge would be far from halfway
            return threshold, False
        if _single(_halfway_up(cell)) != cell:  # the next edge is a whole number, and this one just under one
            cell = _next_single(cell)
    if threshold == 0:
        return threshold, True
    edge = _halfway_up(cell)
    rounds_up = _single(edge) != cell
    return edge - abs(edge) * 0.6 * 2.0**-52 * rounds_up, True


@inlined
def _single(number: float) -> float:
    return float(np.float64(np.float32(number)))


@inlined
def _next_single(single: float) -> float:
    """Step to the next float32, by adding more than half of a step and less than one and a half."""
    return _single(single + max(abs(single) * 0.6 * 2.0**-23, _LEAST_SINGLE))


@inlined
def _halfway_up(single: float) -> float:
    return (single + _next_single(single)) / 2
