"""The one sort that kernels use, for the short lists that are not worth a trip to NumPy."""

from weald.kernels.compiler import kernel
from weald.kernels.memory import Array


@kernel
def sort_by(keys: Array, order: Array, spare: Array, count: int) -> None:
    """Stably sort `order[:count]`, which holds indexes into `keys`, by their keys. A bottom-up merge sort."""
    source, target = order, spare
    width, passes = 1, 0
    while width < count or passes % 2:
        for start in range(0, count, 2 * width):
            _merge(keys, source, target, start, min(start + width, count), min(start + 2 * width, count))
        source, target = target, source
        width, passes = 2 * width, passes + 1


@kernel
def _merge(keys: Array, source: Array, target: Array, start: int, middle: int, stop: int) -> None:
    left, right = start, middle
    while left < middle and right < stop:
        takes_right = keys[source[right]] < keys[source[left]]
        target[left + right - middle] = source[left + takes_right * (right - left)]
        left, right = left + 1 - takes_right, right + takes_right
    rest = left if left < middle else right
    for place in range(left + right - middle, stop):
        target[place] = source[rest]
        rest += 1
