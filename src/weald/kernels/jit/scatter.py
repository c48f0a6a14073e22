"""Add eight amounts to scattered cells. An amount is an integer, or a pair of floats that lie side by side."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from weald.arrays import Array
from weald.kernels.jit.decorators import primitive
from weald.kernels.jit.gather import emit_integers
from weald.kernels.jit.lanes import FLOATS, INT32, LANES, Lanes, constant
from weald.kernels.jit.pointers import element

_PAIR = ir.VectorType(ir.DoubleType(), 2)


def _emit_additions(builder: Any, arguments: Any, amounts: Iterator[Any], add: Any) -> None:
    cells, slots, _ = arguments
    for slot, amount in zip(emit_integers(builder, slots), amounts, strict=True):
        cell = builder.bitcast(builder.gep(cells, [slot]), amount.type.as_pointer())
        builder.store(add(builder.load(cell, align=4), amount), cell, align=4)


def _emit_add_at(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    amounts = (builder.trunc(amount, INT32) for amount in emit_integers(builder, arguments[2]))
    _emit_additions(builder, arguments, amounts, builder.add)


def _emit_add_pairs_at(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    pairs = builder.bitcast(arguments[2], _PAIR.as_pointer())
    amounts = (builder.load(builder.gep(pairs, [INT32(lane)]), align=4) for lane in range(LANES))
    _emit_additions(builder, arguments, amounts, builder.fadd)


@primitive(lambda *_: types.none, _emit_add_at)
def add_at(cells: Array, slots: Array, amounts: Array) -> None:
    """Add eight integers to the cells that eight slots name."""
    np.add.at(cells, slots[:LANES], amounts[:LANES])


@primitive(lambda *_: types.none, _emit_add_pairs_at)
def add_pairs_at(cells: Array, slots: Array, pairs: Array) -> None:
    """Add eight pairs to the two cells from each of eight even slots on."""
    np.add.at(cells, slots[:LANES], pairs[: 2 * LANES : 2])
    np.add.at(cells, slots[:LANES] + 1, pairs[1 : 2 * LANES : 2])


def _halves(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """The addresses of the first four pairs and of the last four."""
    first = element(context, builder, signature, arguments)
    first = builder.bitcast(first, context.get_value_type(FLOATS).as_pointer())
    return [first, builder.gep(first, [INT32(1)])]


def _emit_load_pairs(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    halves = [builder.load(address, align=8) for address in _halves(context, builder, signature, arguments)]
    parts = [builder.shuffle_vector(*halves, constant(range(first, 2 * LANES, 2))) for first in (0, 1)]
    return context.make_tuple(builder, signature.return_type, parts)


@primitive(lambda *_: types.UniTuple(FLOATS, 2), _emit_load_pairs)
def load_pairs(array: Array, index: int) -> tuple[Lanes, Lanes]:
    """Of the eight pairs from `index` on, the first floats and the second ones."""
    places = index + 2 * np.arange(LANES)
    return array[places], array[places + 1]


def _emit_store_pairs(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    for half, address in enumerate(_halves(context, builder, signature, arguments)):
        order = constant(half * LANES // 2 + lane // 2 + lane % 2 * LANES for lane in range(LANES))
        builder.store(builder.shuffle_vector(*arguments[2:], order), address, align=8)
    return context.get_dummy_value()


@primitive(lambda *_: types.none, _emit_store_pairs)
def store_pairs(array: Array, index: int, firsts: Lanes, seconds: Lanes) -> None:
    """The reverse of `load_pairs`."""
    array[index + np.arange(2 * LANES)] = np.column_stack([firsts, seconds]).ravel()
