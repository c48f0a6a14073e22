"""Where a threshold lies, and how far it can be rounded for printing and still route the training rows as it does."""

import math

import numpy as np

from weald.arrays import Array
from weald.kernels.compiler import inlined

MOST_PLACES = 22  # beyond it, powers of ten are not floats
EXACT = 127  # the threshold cannot be rounded at all
POWERS_OF_TEN = [float(10**place) for place in range(MOST_PLACES + 1)]


@inlined
def rounded(threshold: float, place: int, powers: Array | list[float]) -> float:
    """To a multiple of 10 ** place: the very float that its printed digits are read as. A half rounds down."""
    if place < 0:
        return float(math.floor(threshold * powers[-place] + 0.499999) / powers[-place])
    return float(math.floor(threshold / powers[place] + 0.499999) * powers[place])


@inlined
def _place_below(number: float) -> int:
    """10 ** place is at most the number, and more than a twentieth of it."""
    return math.floor((math.frexp(number)[1] - 1) * 0.30103)


@inlined
def midpoint(below: float, above: float, powers: Array) -> float:
    """Halfway, such that a new value which is halfway too goes left in any unit, however the last bits fell."""
    middle, size = below / 2 + above / 2, max(abs(below), abs(above))
    slack = size * 2.0**-50
    if not (1e-12 < size < 1e22 and above - below > 1024 * slack):
        return middle
    decimal = rounded(middle, _place_below(size) - 9, powers)
    if abs(decimal - middle) <= slack:
        return decimal  # 0.15 between 0.1 and 0.2, and not 0.15000000000000002
    is_exact = np.float32(below) == np.float64(below) and np.float32(above) == np.float64(above)
    return middle if is_exact else middle + slack


@inlined
def coarsest_place(below: float, threshold: float, above: float, powers: Array) -> int:
    """The highest place at which the rounded threshold is still `below <= it < above`, and has a digit left."""
    room = min(threshold - below, above - threshold, abs(threshold))
    if not (abs(threshold) < 1e15 * room and powers[MOST_PLACES] > room > 1 / powers[MOST_PLACES - 1]):
        return EXACT
    place = _place_below(room)
    while place < MOST_PLACES and (powers[place + 1] if place >= -1 else 1 / powers[-place - 1]) <= abs(threshold):
        if not below <= rounded(threshold, place + 1, powers) < above:
            break
        place += 1
    return place
