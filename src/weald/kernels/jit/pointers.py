"""How kernels see memory: a `Bundle` of arrays arrives as one address, and each array as a bare pointer.

Next to Numba's own arrays this compiles several times faster, has no index arithmetic for negative indexes,
and gives a kernel one signature whatever the flags of the arrays. A pointer has `p[i]` and `p[i:]`, no length
and no bounds check. With `NUMBA_DISABLE_JIT=1` the same kernels run on the arrays themselves, checked.
"""

import ctypes
import operator
import struct
import zlib
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.typing import templates

from weald.arrays import Array
from weald.kernels.jit.decorators import primitive, teach

Record: TypeAlias = Any  # one element of an array with named fields, by reference

_WORD = ir.IntType(32)
_LONG = ir.IntType(64)
_BYTE = ir.IntType(8)


@dataclass(eq=False)
class Bundle:
    """A dataclass that kernels can read. Fields are contiguous arrays, numbers, bundles or None.

    Fields are fixed once it is built; the arrays' contents are not.
    """

    def __post_init__(self) -> None:
        names = tuple(self.__dataclass_fields__)
        kinds, words = zip(*map(_describe, map(vars(self).__getitem__, names)), strict=True)
        self._numba_type_, layout = _bundle_type(type(self).__name__, names, kinds)
        self._table = np.frombuffer(layout.pack(*words), np.int64)
        self._address = address_of(self._table)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, name) for name in self.__dataclass_fields__)


def _address_in_object(array: Array) -> int:
    """`array.ctypes.data`, but quicker. NumPy's C interface fixes it as the first field after the header."""
    return ctypes.c_size_t.from_address(id(array) + object.__basicsize__).value


def _address_by_asking(array: Array) -> int:
    return array.ctypes.data


_PROBE = np.zeros(2)[1:]
address_of = _address_in_object if _address_in_object(_PROBE) == _address_by_asking(_PROBE) else _address_by_asking


def _describe(value: Any) -> tuple[Any, Any]:
    """A field's kind, and the number that stands for it."""
    if type(value) is int:
        return "int", value
    if isinstance(value, np.ndarray):
        flags = value.flags
        if value.ndim != 1 or not (flags.c_contiguous and flags.aligned):
            raise TypeError("a kernel needs flat, contiguous arrays")
        return value.dtype, address_of(value)
    if isinstance(value, Bundle):
        return value._numba_type_, value._address
    if value is None:
        return "none", 0
    return ("float", value) if isinstance(value, float) else ("int", int(value))


@cache
def _bundle_type(title: str, names: tuple[str, ...], kinds: tuple[Any, ...]) -> tuple["BundleType", struct.Struct]:
    """Also how its numbers are packed, eight bytes each."""
    plain = {"none": types.none, "float": types.float64, "int": types.int64}
    members = [PointerType(numba.from_dtype(k)) if isinstance(k, np.dtype) else plain.get(k, k) for k in kinds]
    layout = struct.Struct("".join("d" if member == types.float64 else "q" for member in members))
    return BundleType(title, dict(zip(names, members, strict=True))), layout


def aligned_zeros(count: int) -> Array:
    """Floats that start a cache line, so that no eight of them straddle two."""
    floats = np.zeros(count + 8)
    return floats[-address_of(floats) // 8 % 8 :]


def records(**field_types: Any) -> np.dtype[Any]:
    """The dtype of an array whose elements have these named fields."""
    return np.dtype((np.record, np.dtype(list(field_types.items()), align=True)))


class PointerType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"pointer({dtype})")

    @property
    def mangling_args(self) -> tuple[str, tuple[Any, ...]]:
        return f"pointer_{zlib.crc32(self.name.encode()):08x}", ()  # a record's own name is very long


class BundleType(types.Type):  # type: ignore[misc]
    def __init__(self, title: str, members: dict[str, Any]) -> None:
        self.members = members
        super().__init__(f"{title}_{zlib.crc32(repr(members).encode()):08x}")


@extending.register_model(PointerType)
class _PointerModel(extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: PointerType) -> None:
        super().__init__(manager, kind, manager.lookup(kind.dtype).get_data_type().as_pointer())


@extending.register_model(BundleType)
class _BundleModel(extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: BundleType) -> None:
        super().__init__(manager, kind, _LONG.as_pointer())


@extending.unbox(BundleType)  # type: ignore[untyped-decorator]
def _unbox(kind: BundleType, bundle: Any, context: Any) -> Any:
    address = context.pyapi.object_getattr_string(bundle, "_address")
    table = context.builder.bitcast(context.pyapi.long_as_voidptr(address), _LONG.as_pointer())
    context.pyapi.decref(address)
    return extending.NativeValue(table)


@templates.infer_getattr
class _BundleFields(templates.AttributeTemplate):  # type: ignore[misc]
    key = BundleType

    def generic_resolve(self, kind: BundleType, name: str) -> Any:
        return kind.members.get(name)


@extending.lower_getattr_generic(BundleType)  # type: ignore[untyped-decorator]
def _read_field(context: Any, builder: Any, kind: BundleType, table: Any, name: str) -> Any:
    slot = builder.gep(table, [_LONG(list(kind.members).index(name))])
    value = builder.load(builder.bitcast(slot, context.get_value_type(kind.members[name]).as_pointer()))
    value.set_metadata("invariant.load", builder.module.add_metadata([]))  # so that loops read it once
    return value


def element(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """The address of `pointer[index]`, for a call whose first two arguments those are."""
    index = context.cast(builder, arguments[1], signature.args[1], types.int64)
    return builder.gep(arguments[0], [index], inbounds=True)


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Call one of LLVM's own functions."""
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _indexed_type(pointer: Any, index: Any) -> Any:
    if not isinstance(pointer, PointerType):
        return None
    return pointer if isinstance(index, types.SliceType) else pointer.dtype


def _emit_get(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    if isinstance(signature.args[1], types.SliceType):
        return builder.gep(arguments[0], [builder.extract_value(arguments[1], 0)], inbounds=True)
    address = element(context, builder, signature, arguments)
    return context.unpack_value(builder, signature.return_type, address)


def _emit_set(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    dtype = signature.args[0].dtype
    value = context.cast(builder, arguments[2], signature.args[2], dtype)
    address = element(context, builder, signature, arguments)
    if isinstance(dtype, types.Record):
        cgutils.raw_memmove(builder, address, value, _LONG(1), dtype.size)
    else:
        context.pack_value(builder, dtype, value, address)
    return context.get_dummy_value()


teach(operator.getitem, _indexed_type, _emit_get, (PointerType, types.Any))
teach(
    operator.setitem,
    lambda pointer, index, value: types.none if isinstance(pointer, PointerType) else None,
    _emit_set,
    (PointerType, types.Any, types.Any),
)


def _emit_viewed(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.bitcast(arguments[0], context.get_value_type(signature.return_type))


@primitive(lambda pointer, dtype: PointerType(dtype.instance_type), _emit_viewed)
def viewed(array: Array, dtype: type) -> Array:
    """The same bytes as another type."""
    return array.view(dtype)


def _emit_word_at(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address = builder.bitcast(element(context, builder, signature, arguments), _WORD.as_pointer())
    return builder.zext(builder.load(address, align=1), _LONG)


@primitive(lambda *_: types.int64, _emit_word_at)
def word_at(raw: Array, offset: int) -> int:
    """The four bytes at any offset, as a little-endian number."""
    return int(raw[offset : offset + 4].view("<u4")[0])


def _emit_put_word(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address = builder.bitcast(element(context, builder, signature, arguments), _WORD.as_pointer())
    builder.store(context.cast(builder, arguments[2], signature.args[2], types.int32), address, align=1)
    return context.get_dummy_value()


@primitive(lambda *_: types.none, _emit_put_word)
def put_word(raw: Array, offset: int, word: int) -> None:
    """The reverse of `word_at`."""
    raw[offset : offset + 4].view("<u4")[0] = word


def _emit_prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address = builder.bitcast(element(context, builder, signature, arguments), _BYTE.as_pointer())
    call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _WORD(0), _WORD(2), _WORD(1))  # read, L2, data
    return context.get_dummy_value()


@primitive(lambda *_: types.none, _emit_prefetch)
def prefetch(array: Array, index: int) -> None:
    """Start to bring an element into the second-level cache."""


def _emit_either(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    yes, no = (context.cast(builder, arguments[i], signature.args[i], signature.return_type) for i in (1, 2))
    chosen = builder.select(arguments[0], yes, no)
    chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
    return chosen


@primitive(lambda *_: types.int64, _emit_either)
def either(condition: bool, yes: int, no: int) -> int:
    """`yes if condition else no`, for a condition like a coin's toss: LLVM must not make a branch of it."""
    return yes if condition else no


def _emit_is_raised(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.icmp_unsigned("!=", builder.load_atomic(arguments[0], "monotonic", 1, typ=_BYTE), _BYTE(0))


@primitive(lambda _: types.boolean, _emit_is_raised)
def is_raised(flag: Array) -> bool:
    """Whether another thread has set a one-byte flag; read afresh every time."""
    return bool(flag[0])
