"""Eight numbers at a time.

In a kernel, "lanes" are an LLVM vector of eight floats, integers or truths, which LLVM maps to whatever
the processor has (AVX-512, AVX2, NEON). They behave as NumPy arrays of length eight do: arithmetic and
comparisons work lane by lane, and a plain number stands for itself in every lane.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import extending, types

from weald.arrays import Array
from weald.kernels.jit.decorators import inlined, primitive, teach
from weald.kernels.jit.pointers import call, element

LANES = 8
Lanes: TypeAlias = Any
INT32 = ir.IntType(32)
INT64 = ir.IntType(64)


class LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"lanes({dtype})")


@extending.register_model(LanesType)
class _LanesModel(extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: LanesType) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), LANES))


FLOATS = LanesType(types.float64)
INTEGERS = LanesType(types.int32)
_TRUTHS = LanesType(types.boolean)


def _common(*kinds: Any) -> Any:
    """The lanes that these operands meet in: those of the first that has any."""
    return next((kind for kind in kinds if isinstance(kind, LanesType)), None)


def constant(values: Any, item: Any = INT32) -> Any:
    return ir.Constant(ir.VectorType(item, LANES), list(values))


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any, lanes: LanesType) -> Any:
    if isinstance(kind, LanesType):
        return value
    empty = ir.Constant(context.get_value_type(lanes), ir.Undefined)
    first = builder.insert_element(empty, context.cast(builder, value, kind, lanes.dtype), INT32(0))
    return builder.shuffle_vector(first, empty, constant([0] * LANES))


def _lanewise(on_floats: Callable[..., Any], on_integers: Callable[..., Any]) -> Callable[..., Any]:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = _common(*signature.args)
        operands = [_as_lanes(context, builder, *pair, lanes) for pair in zip(arguments, signature.args, strict=True)]
        return (on_floats if lanes == FLOATS else on_integers)(builder, *operands)

    return emit


_EITHER_SIDE = [(LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType)]
_B = ir.IRBuilder
for _functions, _on_floats, _on_integers in [
    ((operator.add, operator.iadd), _B.fadd, _B.add),
    ((operator.sub, operator.isub), _B.fsub, _B.sub),
    ((operator.mul, operator.imul), _B.fmul, _B.mul),
    ((operator.truediv,), _B.fdiv, _B.sdiv),
    ((operator.and_, operator.iand), _B.and_, _B.and_),
    ((operator.or_, operator.ior), _B.or_, _B.or_),
    ((operator.xor,), _B.xor, _B.xor),
    ((operator.lshift,), _B.shl, _B.shl),
    ((operator.rshift,), _B.ashr, _B.ashr),
]:
    for _function in _functions:
        teach(_function, _common, _lanewise(_on_floats, _on_integers), *_EITHER_SIDE)


def _compare(symbol: str) -> Callable[..., Any]:
    on_floats = _B.fcmp_unordered if symbol == "!=" else _B.fcmp_ordered  # NaN differs from everything
    return _lanewise(lambda b, x, y: on_floats(b, symbol, x, y), lambda b, x, y: b.icmp_signed(symbol, x, y))


_COMPARISONS = {operator.eq: "==", operator.lt: "<", operator.le: "<=", operator.gt: ">", operator.ge: ">="}
_COMPARISONS[operator.ne] = "!="
for _function, _symbol in _COMPARISONS.items():
    teach(_function, lambda x, y: _TRUTHS if _common(x, y) else None, _compare(_symbol), *_EITHER_SIDE)


def _emit_load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    vector = context.get_value_type(signature.return_type)
    return builder.load(builder.bitcast(element(context, builder, signature, arguments), vector.as_pointer()), align=4)


@primitive(lambda pointer, index: LanesType(pointer.dtype), _emit_load)
def load(array: Array, index: int) -> Lanes:
    """Eight elements from `index` on. Arrays are padded so that this may read past their last real one."""
    return array[index + np.arange(LANES)]


def _emit_store(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    value = _as_lanes(context, builder, arguments[2], signature.args[2], LanesType(signature.args[0].dtype))
    address = builder.bitcast(element(context, builder, signature, arguments), value.type.as_pointer())
    builder.store(value, address, align=4)
    return context.get_dummy_value()


@primitive(lambda *_: types.none, _emit_store)
def store(array: Array, index: int, lanes: Lanes) -> None:
    array[index + np.arange(LANES)] = lanes


@primitive(
    lambda number: FLOATS if isinstance(number, types.Float) else INTEGERS,
    lambda c, b, s, a: _as_lanes(c, b, a[0], s.args[0], s.return_type),
)
def broadcast(number: float) -> Lanes:
    """One number in every lane."""
    return np.full(LANES, number)


@primitive(lambda: INTEGERS, lambda *_: constant(range(LANES)))
def lane_index() -> Lanes:
    """0, 1, ... 7."""
    return np.arange(LANES)


def _emit_where(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    yes, no = (_as_lanes(context, builder, arguments[i], signature.args[i], signature.return_type) for i in (1, 2))
    return builder.select(arguments[0], yes, no)


@primitive(lambda _, yes, no: _common(yes, no) or FLOATS, _emit_where)
def where(condition: Lanes, yes: Lanes, no: Lanes) -> Lanes:
    return np.where(condition, yes, no)


@primitive(lambda _: FLOATS, lambda c, b, s, a: call(b, "llvm.sqrt.v8f64", a[0].type, a[0]))
def sqrt(lanes: Lanes) -> Lanes:
    return np.sqrt(lanes)


@primitive(lambda _: types.int64, lambda c, b, s, a: b.zext(b.bitcast(a[0], ir.IntType(LANES)), INT64))
def bits(truths: Lanes) -> int:
    """The truths as the bits of a number, the first lane lowest."""
    return int(truths @ (1 << np.arange(LANES)))


def _emit_truths(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.bitcast(builder.trunc(arguments[0], ir.IntType(LANES)), context.get_value_type(_TRUTHS))


@primitive(lambda _: _TRUTHS, _emit_truths)
def truths(number: int) -> Lanes:
    """The reverse of `bits`, from the number's lowest eight."""
    return (int(number) & 255) >> np.arange(LANES) & 1 > 0


def emit_count(builder: Any, truths: Any) -> Any:
    return builder.ctpop(builder.zext(builder.bitcast(truths, ir.IntType(LANES)), INT64))


@primitive(lambda _: types.int64, lambda c, b, s, a: emit_count(b, a[0]))
def count_true(truths: Lanes) -> int:
    return int(truths.sum())


def _emit_as_floats(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    dtype = signature.args[0].dtype
    if dtype == types.float64:
        return arguments[0]
    convert = builder.fpext if isinstance(dtype, types.Float) else builder.sitofp if dtype.signed else builder.uitofp
    return convert(arguments[0], context.get_value_type(FLOATS))


@primitive(lambda _: FLOATS, _emit_as_floats)
def as_floats(lanes: Lanes) -> Lanes:
    return lanes.astype(np.float64)


@primitive(lambda _: INTEGERS, lambda c, b, s, a: b.fptosi(a[0], c.get_value_type(INTEGERS)))
def as_integers(floats: Lanes) -> Lanes:
    """Rounded towards zero. They must fit in 32 bits."""
    return floats.astype(np.int32)


@primitive(lambda _: types.int64, lambda c, b, s, a: b.cttz(a[0], ir.IntType(1)(0)))
def lowest_bit(number: int) -> int:
    """The place of the lowest bit that is set."""
    return int(number & -number).bit_length() - 1


@primitive(
    lambda _: types.int64,
    lambda c, b, s, a: b.sub(INT64(64), b.ctlz(c.cast(b, a[0], s.args[0], types.int64), ir.IntType(1)(0))),
)
def bit_length(number: int) -> int:
    return int(number).bit_length()


def _emit_binary_exponent(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.sub(builder.lshr(builder.bitcast(arguments[0], INT64), INT64(52)), INT64(1022))


@primitive(lambda _: types.int64, _emit_binary_exponent)
def binary_exponent(positive: float) -> int:
    """The exponent that `math.frexp` gives, with no call. Not for the tiny floats that have fewer digits."""
    return math.frexp(positive)[1]


def _emit_shifted(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    steps = signature.args[1].literal_value
    sources = [lane - steps if lane >= steps else LANES for lane in range(LANES)]
    return builder.shuffle_vector(arguments[0], arguments[0].type(None), constant(sources))


@primitive(lambda lanes, steps: lanes if isinstance(steps, types.Literal) else None, _emit_shifted)
def _shifted(lanes: Lanes, steps: int) -> Lanes:
    return np.concatenate([np.zeros(steps, lanes.dtype), lanes[:-steps]])


def _reduction(combine: Callable[..., Any]) -> Callable[..., Any]:
    """Halve the lanes three times, in an order that is the same on every processor."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = arguments[0]
        for half in (4, 2, 1):
            other = builder.shuffle_vector(lanes, lanes, constant(lane ^ half for lane in range(LANES)))
            lanes = combine(builder, lanes, other)
        return builder.extract_element(lanes, INT32(0))

    return emit


@primitive(lambda _: types.float64, _reduction(_B.fadd))
def total(floats: Lanes) -> float:
    fours = floats[:4] + floats[4:]
    return float((fours[0] + fours[2]) + (fours[1] + fours[3]))


@primitive(lambda _: types.int64, lambda c, b, s, a: b.sext(call(b, "llvm.vector.reduce.add.v8i32", INT32, *a), INT64))
def integer_total(integers: Lanes) -> int:
    """It must fit in 32 bits."""
    return int(integers.sum())


def _keeping(symbol: str) -> Callable[..., Any]:
    def keep(builder: Any, one: Any, other: Any) -> Any:
        compare = builder.icmp_signed if one.type.element == INT32 else builder.fcmp_ordered
        return builder.select(compare(symbol, one, other), one, other)

    return keep


@primitive(lambda lanes: lanes.dtype, _reduction(_keeping(">")))
def largest(lanes: Lanes) -> Any:
    return lanes.max().item()


@primitive(lambda lanes: lanes.dtype, _reduction(_keeping("<")))
def smallest(lanes: Lanes) -> Any:
    return lanes.min().item()


def _emit_exponent(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    raw = builder.bitcast(arguments[0], ir.VectorType(INT64, LANES))
    exponent = builder.sub(builder.lshr(raw, constant([52] * LANES, INT64)), constant([1022] * LANES, INT64))
    fraction = builder.sub(raw, builder.shl(exponent, constant([52] * LANES, INT64)))
    narrow = builder.trunc(exponent, ir.VectorType(INT32, LANES))
    parts = builder.bitcast(fraction, arguments[0].type), builder.sitofp(narrow, arguments[0].type)
    return context.make_tuple(builder, signature.return_type, parts)


@primitive(lambda _: types.UniTuple(FLOATS, 2), _emit_exponent)
def _fraction_and_exponent(positive: Lanes) -> tuple[Lanes, Lanes]:
    return np.frexp(positive)


@inlined
def maximum(one: Lanes, other: Lanes) -> Lanes:
    return where(one > other, one, other)


@inlined
def minimum(one: Lanes, other: Lanes) -> Lanes:
    return where(one < other, one, other)


@inlined
def running_total(lanes: Lanes) -> Lanes:
    """Each lane plus all before it."""
    lanes = lanes + _shifted(lanes, 1)
    lanes = lanes + _shifted(lanes, 2)
    return lanes + _shifted(lanes, 4)


_LOG_2 = math.log(2)
_ROOT_HALF = math.sqrt(0.5)


@inlined
def log(positive: Lanes) -> Lanes:
    """The natural logarithm, to about 1e-16, from the series of 2 atanh((x - 1) / (x + 1))."""
    fraction, exponent = _fraction_and_exponent(positive)
    low = fraction < _ROOT_HALF
    fraction = where(low, fraction * 2, fraction)
    exponent = where(low, exponent - 1, exponent)
    ratio = (fraction - 1) / (fraction + 1)
    square = ratio * ratio
    fourth = square * square
    odd = 2 / 3 + fourth * (2 / 7 + fourth * (2 / 11 + fourth * (2 / 15 + fourth * (2 / 19))))
    even = 2 + fourth * (2 / 5 + fourth * (2 / 9 + fourth * (2 / 13 + fourth * (2 / 17))))
    return exponent * _LOG_2 + ratio * (even + square * odd)


@inlined
def xlogy(x: Lanes, y: Lanes) -> Lanes:
    """x log y, and 0 unless x is positive."""
    return where(x > 0, x * log(maximum(y, 1e-300)), 0.0)
