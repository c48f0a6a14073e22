"""How far a threshold can be rounded for printing and still route the training rows as it does."""

import math

from weald.kernels.compiler import inlined
from weald.kernels.memory import Array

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
def coarsest_place(below: float, threshold: float, above: float, powers: Array) -> int:
    """The highest place at which the rounded threshold is still `below <= it < above`, and has a digit left."""
    room = min(threshold - below, above - threshold, abs(threshold))
    if not (abs(threshold) < 1e15 * room and powers[MOST_PLACES] > room > 1 / powers[MOST_PLACES - 1]):
        return EXACT
    place = math.floor((math.frexp(room)[1] - 1) * 0.30103)  # so 10 ** place <= room
    while place < MOST_PLACES and (powers[place + 1] if place >= -1 else 1 / powers[-place - 1]) <= abs(threshold):
        if not below <= rounded(threshold, place + 1, powers) < above:
            break
        place += 1
    return place
