"""Lanes from scattered places in memory, and some of them back into it without gaps."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types

from weald.arrays import Array
from weald.kernels.jit.decorators import primitive
from weald.kernels.jit.lanes import FLOATS, INT32, INT64, INTEGERS, LANES, Lanes, LanesType, constant, emit_count
from weald.kernels.jit.pointers import call, element, word_at

_BYTE = ir.IntType(8)
_BYTES, _WORDS = ir.VectorType(_BYTE, 16), ir.VectorType(INT32, 8)  # registers, in the pieces that are permuted


def emit_integers(builder: Any, pointer: Any) -> Iterator[Any]:
    """Eight integers that are not negative, widened. They are loaded in pairs, as these loops wait for their loads."""
    pairs = builder.bitcast(pointer, INT64.as_pointer())
    for index in map(INT32, range(LANES // 2)):
        pair = builder.load(builder.gep(pairs, [index]), align=4)
        yield builder.and_(pair, INT64(2**32 - 1))
        yield builder.lshr(pair, INT64(32))


def _emit_gather(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Eight loads, which are faster than the gather instructions of most processors."""
    step = context.cast(builder, arguments[2], signature.args[2], types.int64)
    lanes = ir.Constant(context.get_value_type(signature.return_type), ir.Undefined)
    for lane, row in enumerate(emit_integers(builder, arguments[1])):
        address = builder.gep(arguments[0], [builder.mul(row, step)])
        address = builder.bitcast(address, lanes.type.element.as_pointer())
        lanes = builder.insert_element(lanes, builder.load(address, align=1), INT32(lane))
    return lanes


@primitive(lambda pointer, *_: LanesType(pointer.dtype), _emit_gather)
def gather(array: Array, rows: Array, step: int) -> Lanes:
    """For each of eight rows, the element at `row * step`."""
    return array[rows[:LANES] * step]


@primitive(lambda *_: INTEGERS, _emit_gather)
def words_at(raw: Array, rows: Array, width: int) -> Lanes:
    """For each of eight rows, the four bytes at `row * width`."""
    return np.array([word_at(raw, int(row) * width) for row in rows[:LANES]])


def _emit_pick(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    lanes = ir.Constant(context.get_value_type(signature.return_type), ir.Undefined)
    for lane in map(INT32, range(LANES)):
        address = builder.gep(arguments[0], [builder.zext(builder.extract_element(arguments[1], lane), INT64)])
        address = builder.bitcast(address, lanes.type.element.as_pointer())
        lanes = builder.insert_element(lanes, builder.load(address, align=1), lane)
    return lanes


@primitive(lambda pointer, _: LanesType(pointer.dtype), _emit_pick)
def pick(array: Array, indexes: Lanes) -> Lanes:
    """As `gather`, for indexes that a loop does not change: they stay in registers."""
    return array[indexes]


@primitive(lambda *_: INTEGERS, _emit_pick)
def words_from(array: Array, indexes: Lanes) -> Lanes:
    """As `pick`: the four bytes from each index on."""
    return np.array([array[index:].view(np.uint8)[:4].view(np.int32)[0] for index in indexes])


def _emit_gather_nodes(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """One load a node."""

    def joined(parts: list[Any]) -> Any:
        if len(parts) == 1:
            return parts[0]
        order = ir.Constant(ir.VectorType(INT32, 2 * len(parts)), list(range(2 * len(parts))))
        return builder.shuffle_vector(joined(parts[: len(parts) // 2]), joined(parts[len(parts) // 2 :]), order)

    words, indexes = arguments
    starts = (builder.zext(builder.load(builder.gep(indexes, [INT32(lane)])), INT64) for lane in range(LANES))
    addresses = (builder.bitcast(builder.gep(words, [i]), ir.VectorType(INT64, 2).as_pointer()) for i in starts)
    nodes = [builder.load(address, align=8) for address in addresses]
    halves = joined(nodes[: LANES // 2]), joined(nodes[LANES // 2 :])
    floats = builder.bitcast(builder.shuffle_vector(*halves, constant(range(0, 16, 2))), context.get_value_type(FLOATS))
    quarters = [builder.bitcast(half, ir.VectorType(INT32, 16)) for half in halves]
    integers = (builder.shuffle_vector(*quarters, constant(range(start, 32, 4))) for start in (2, 3))
    return context.make_tuple(builder, signature.return_type, (floats, *integers))


@primitive(lambda *_: types.Tuple((FLOATS, INTEGERS, INTEGERS)), _emit_gather_nodes)
def gather_nodes(words: Array, indexes: Array) -> tuple[Lanes, Lanes, Lanes]:
    """For each of eight indexes into 64-bit words: the float there, and the two 32-bit integers after it."""
    integers = words[indexes[:LANES] + 1].view(np.int32)
    return words[indexes[:LANES]].view(np.float64), integers[::2], integers[1::2]


def _emit_store_kept(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """LLVM's own way is slow on processors that have no instruction for it."""
    triple, _, features = context.codegen().magic_tuple()
    emit = way_to_store_kept(triple, features.split(","))
    emit(builder, element(context, builder, signature, arguments), *arguments[2:])
    return emit_count(builder, arguments[3])


def way_to_store_kept(triple: str, features: list[str]) -> Callable[[Any, Any, Any, Any], None]:
    if triple.startswith(("aarch64", "arm64")):
        return partial(_permute, "llvm.aarch64.neon.tbl1.v16i8", _BYTES)
    if "+avx512vl" in features and binding.llvm_version_info >= (19,):  # an older one crashes on the unknown name
        return _compress
    if "+avx2" in features:
        return partial(_permute, "llvm.x86.avx2.permd", _WORDS)
    return partial(_permute, "llvm.x86.ssse3.pshuf.b.128", _BYTES) if "+ssse3" in features else _store_one_by_one


def _compress(builder: Any, address: Any, lanes: Any, keeps: Any) -> None:
    name = f"llvm.experimental.vector.compress.v8{lanes.type.element.intrinsic_name}"
    kept = call(builder, name, lanes.type, lanes, keeps, ir.Constant(lanes.type, ir.Undefined))
    builder.store(kept, builder.bitcast(address, lanes.type.as_pointer()), align=4)


def _permute(instruction: str, register: Any, builder: Any, address: Any, lanes: Any, keeps: Any) -> None:
    """A register at a time, in an order that a table has for each choice of lanes."""
    width = (32 if lanes.type.element == INT32 else 64) // register.element.width  # of a lane, in pieces
    size = register.count
    n_lanes = register.count // width
    pieces = builder.bitcast(lanes, ir.VectorType(register.element, LANES * width))
    choices = builder.zext(builder.bitcast(keeps, ir.IntType(LANES)), INT64)
    for first in range(0, LANES, n_lanes):
        choice = builder.and_(builder.lshr(choices, INT64(first)), INT64(2**n_lanes - 1))
        order = builder.load(builder.gep(_orders(builder.module, size, width), [INT64(0), choice]), align=8)
        places = ir.VectorType(INT32, size)(list(range(first * width, first * width + size)))
        own = builder.shuffle_vector(pieces, pieces, places)
        kept = call(builder, instruction, register, own, builder.zext(order, register))
        builder.store(kept, builder.bitcast(address, register.as_pointer()), align=4)
        address = builder.gep(address, [builder.ctpop(choice)])


def _orders(module: Any, size: int, width: int) -> Any:
    if (name := f"orders_{size}_{width}") not in module.globals:
        choices = range(2 ** (size // width))
        order = ir.VectorType(_BYTE, size)
        kept = [[piece for piece in range(size) if choice >> (piece // width) & 1] for choice in choices]
        table = ir.Constant(ir.ArrayType(order, len(kept)), [order((pieces + [0] * size)[:size]) for pieces in kept])
        variable = ir.GlobalVariable(module, table.type, name)
        variable.initializer = table
        variable.global_constant = True
        variable.linkage = "linkonce_odr"
    return module.globals[name]


def _store_one_by_one(builder: Any, address: Any, lanes: Any, keeps: Any) -> None:
    choices = builder.zext(builder.bitcast(keeps, ir.IntType(LANES)), INT64)
    for lane in range(LANES):
        builder.store(builder.extract_element(lanes, INT32(lane)), address)
        address = builder.gep(address, [builder.and_(builder.lshr(choices, INT64(lane)), INT64(1))])


@primitive(lambda *_: types.int64, _emit_store_kept)
def store_kept(array: Array, index: int, lanes: Lanes, keeps: Lanes) -> int:
    """Store the kept lanes from `index` on, and count them. The rest of those eight places may be overwritten."""
    array[index + np.arange(LANES)] = np.append(lanes[keeps], lanes[~keeps])
    return int(keeps.sum())
