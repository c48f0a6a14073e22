"""Sort all lanes at once, by networks that are written out in full: no branch, and no table to read."""

from typing import Any

from numba import types

from weald.arrays import Array
from weald.kernels.jit.decorators import primitive
from weald.kernels.jit.lanes import INT32, INT64, INTEGERS, LANES
from weald.kernels.jit.pointers import call

NETWORK_SIZES = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)

Network = tuple[list[tuple[int, int]], list[int]]  # the pairs of wires to compare, and the wires in sorted order


def _merging_network(one: list[int], other: list[int]) -> Network:
    """Batcher's odd-even merge of two sorted runs of wires."""
    if not one or not other:
        return [], one + other
    if len(one) == len(other) == 1:
        return [(one[0], other[0])], one + other
    first, evens = _merging_network(one[::2], other[::2])
    second, odds = _merging_network(one[1::2], other[1::2])
    last = list(zip(odds, evens[1:], strict=False))
    order = [evens[0], *(wire for pair in last for wire in pair), *odds[len(last) :], *evens[len(last) + 1 :]]
    return first + second + last, order


def sorting_network(wires: list[int]) -> Network:
    """A merge sort, depth first so that most comparisons find their wires in registers."""
    if len(wires) == 1:
        return [], wires
    first, one = sorting_network(wires[: len(wires) // 2])
    second, other = sorting_network(wires[len(wires) // 2 :])
    last, order = _merging_network(one, other)
    return first + second + last, order


def _emit_network(builder: Any, source: Any, target: Any, size: int) -> None:
    comparisons, order = sorting_network(list(range(size)))
    wires: dict[int, Any] = {}
    for lower, upper in comparisons:
        one, other = (wires.get(i) or builder.load(builder.gep(source, [INT32(i)]), align=4) for i in (lower, upper))
        wires[lower] = call(builder, "llvm.smin.v8i32", one.type, one, other)
        wires[upper] = call(builder, "llvm.smax.v8i32", one.type, one, other)
    for place, wire in enumerate(order):
        builder.store(wires[wire], builder.gep(target, [INT32(place)]), align=4)


def _emit_sort_lanes(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    source, target = (builder.bitcast(keys, context.get_value_type(INTEGERS).as_pointer()) for keys in arguments[:2])
    done = builder.append_basic_block()
    switch = builder.switch(context.cast(builder, arguments[2], signature.args[2], types.int64), done)
    for size in NETWORK_SIZES:
        builder.position_at_end(builder.append_basic_block())
        switch.add_case(INT64(size), builder.block)
        _emit_network(builder, source, target, size)
        builder.branch(done)
    builder.position_at_end(done)
    return context.get_dummy_value()


@primitive(lambda *_: types.none, _emit_sort_lanes)
def sort_lanes(source: Array, target: Array, size: int) -> None:
    """Copy `size` rows of eight integers, with each lane sorted. `size` is one of `NETWORK_SIZES`."""
    target[: size * LANES] = source[: size * LANES]
    target[: size * LANES].reshape(size, LANES).sort(axis=0)
