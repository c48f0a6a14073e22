"""The decorators that make kernels. Kernels allocate nothing, count no references and raise nothing.

Only this folder knows Numba's insides.
"""

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, TypeVar, cast

import numba
from numba import extending, types
from numba.core.typing import templates

from weald.kernels.jit.cache import DiskCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Chosen by version and not by trying, since a linker that does not fit its Numba crashes the process.
LINKER_TESTED_ON = {(0, minor) for minor in range(61, 69)}
USES_LINKER = numba.version_info.short in LINKER_TESTED_ON

_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_FRAMES_A_KERNEL = 50  # a callee is compiled in the midst of its caller, this much deeper in Python's stack


def _compile_by_stock(function: Callable[..., Any], kinds: tuple[Any, ...], is_inlined: bool) -> tuple[Any, Any]:
    """As `linker.compile_kernel`, by Numba's own pipeline: the same results, after a much longer wait."""
    dispatcher = numba.njit(kinds, forceinline=is_inlined, no_cpython_wrapper=True, **_OPTIONS)(function)
    (signature,) = dispatcher.nopython_signatures

    def emit_call(context: Any, builder: Any, values: list[Any]) -> Any:
        return context.get_function(numba.typeof(dispatcher), signature)(builder, values)

    return signature, emit_call


if USES_LINKER:
    from weald.kernels.jit import linker

    _MODE = "linked"
    _compile_kernel = linker.compile_kernel
    _PIPELINE = {"pipeline_class": linker.Pipeline}
else:
    _MODE = "stock"
    _compile_kernel = _compile_by_stock
    _PIPELINE = {}


def entry(function: Function) -> Function:
    """A kernel that Python calls. It releases the GIL and is cached on disk."""
    dispatcher = numba.njit(function, nogil=True, **_OPTIONS, **_PIPELINE)
    dispatcher._cache = DiskCache(function, _MODE)
    return cast(Function, dispatcher)


def prepared(function: Callable[..., Any], *arguments: Any, n_integers: int) -> Callable[..., Any]:
    """An entry with all arguments but its last `n_integers`, for many calls: their types are looked up once."""
    if extending.is_jitted(function):
        function = cast(Any, function).compile((*map(numba.typeof, arguments), *[types.int64] * n_integers))
    return partial(function, *arguments)


@contextmanager
def _room_to_compile() -> Iterator[None]:
    """Deepen the stack, and pause the garbage collector, which would take a fifth of the time and free little."""
    was_collecting = gc.isenabled()
    gc.disable()
    sys.setrecursionlimit(sys.getrecursionlimit() + _FRAMES_A_KERNEL)
    try:
        yield
    finally:
        sys.setrecursionlimit(sys.getrecursionlimit() - _FRAMES_A_KERNEL)
        if was_collecting:
            gc.enable()


def kernel(function: Function, is_inlined: bool = False) -> Function:
    """A function that only kernels call. To Python it stays the plain function that it is."""

    @cache
    def compiled(*kinds: Any) -> tuple[Any, Any]:
        with _room_to_compile():
            return _compile_kernel(function, kinds, is_inlined)

    def emit(context: Any, builder: Any, given: Any, arguments: Any) -> Any:
        signature, emit_call = compiled(*map(_widened, given.args))
        casts = zip(arguments, given.args, signature.args, strict=True)
        return emit_call(context, builder, [context.cast(builder, *each) for each in casts])

    teach(function, lambda *kinds: compiled(*map(_widened, kinds))[0].return_type, emit)
    return function


def inlined(function: Function) -> Function:
    """A kernel so small, or so hot, that it is copied into its callers."""
    return kernel(function, is_inlined=True)


def teach(function: Any, result_type: Callable[..., Any], emit: Callable[..., Any], *applies_to: Any) -> None:
    """Teach the compiler a function, for arguments of the given classes of type.

    `result_type` maps the arguments' types to the result's, or to None where the function does not apply.
    `emit(context, builder, signature, arguments)` writes the LLVM instructions.
    """

    class Template(templates.AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, arguments: tuple[Any, ...], _: Any) -> Any:
            result = result_type(*arguments)
            return None if result is None else result(*arguments)

    templates.infer_global(function, types.Function(Template))
    for classes in applies_to or [(types.VarArg(types.Any),)]:
        extending.lower_builtin(function, *classes)(emit)


def primitive(result_type: Callable[..., Any], emit: Callable[..., Any]) -> Callable[[Function], Function]:
    """Declare a function whose Python body says what it means, and whose `emit` says how it compiles."""

    def declare(function: Function) -> Function:
        teach(function, result_type, emit)
        return function

    return declare


def _widened(kind: Any) -> Any:
    """All whole numbers are passed as int64, so that a kernel is not compiled again for each kind."""
    return types.int64 if isinstance(kind, types.Integer) else types.unliteral(kind)
