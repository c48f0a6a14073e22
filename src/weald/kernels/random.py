"""Random numbers as a pure function of a seed and a count, so no result depends on the order of work."""

import numpy as np

from weald.kernels.jit.decorators import inlined

_STEP = np.uint64(0x9E3779B97F4A7C15)
_MIX_1 = np.uint64(0xBF58476D1CE4E5B9)
_MIX_2 = np.uint64(0x94D049BB133111EB)
_1, _27, _30, _31 = map(np.uint64, (1, 27, 30, 31))  # signed ones would turn the sums into floats


@inlined
def draw(seed: int, count: int) -> int:
    """The `count`-th number of the seed's SplitMix64 stream, in 63 bits. It can seed another stream."""
    state = np.uint64(seed) + _STEP * (np.uint64(count) + _1)
    state = (state ^ (state >> _30)) * _MIX_1
    state = (state ^ (state >> _27)) * _MIX_2
    return np.int64((state ^ (state >> _31)) >> _1)  # type: ignore[return-value]


@inlined
def draw_fraction(seed: int, count: int) -> float:
    """Draw a number evenly from [0, 1)."""
    return (draw(seed, count) >> 10) * 2.0**-53


@inlined
def draw_below(seed: int, count: int, limit: int) -> int:
    return int(draw_fraction(seed, count) * limit)
