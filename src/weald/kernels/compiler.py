"""How kernels are compiled and cached. Only this file, `memory`, `lanes` and `moves` know Numba's insides.

Left to itself, Numba optimises each function to machine code and then again inside every caller, which for
the grower takes minutes. Here a `kernel` only becomes LLVM instructions, and each `entry` links the kernels
that it reaches and optimises them once. Kernels allocate nothing, count no references and raise nothing.
"""

import sys
from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeVar, cast

import llvmlite.binding as llvm
import numba
from numba import extending, types
from numba.core import codegen, compiler, cpu, registry, typed_passes, untyped_passes
from numba.core.compiler_machinery import PassManager
from numba.core.typing import templates

from weald.kernels.cache import DiskCache

Function = TypeVar("Function", bound=Callable[..., Any])

_FRAMES_A_PART = 50  # a callee is compiled in the midst of its caller, this much deeper in Python's stack


def entry(function: Function) -> Function:
    """A kernel that Python calls. It releases the GIL and is cached on disk."""
    options = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
    dispatcher = numba.njit(function, pipeline_class=_Compiler, **options)
    dispatcher._cache = DiskCache(function)
    return cast(Function, dispatcher)


def prepared(function: Callable[..., Any], *arguments: Any) -> Callable[[], Any]:
    """An entry with its arguments, for many calls: their types are looked up once."""
    if isinstance(function, registry.CPUDispatcher):
        function = function.compile(tuple(map(numba.typeof, arguments)))
    return partial(function, *arguments)


def kernel(function: Function, inlining: str = "noinline") -> Function:
    """A function that only kernels call. To Python it stays the plain function that it is."""

    def compiled(kinds: tuple[Any, ...]) -> Any:
        return _compile_part(function, tuple(map(_widened, kinds)), inlining)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        part = compiled(signature.args)
        context.active_code_library.add_linking_library(part.library)
        values = [
            context.cast(builder, *cast) for cast in zip(arguments, signature.args, part.signature.args, strict=True)
        ]
        return context.call_internal_no_propagate(builder, part.fndesc, part.signature, values)[1]

    teach(function, lambda *kinds: compiled(kinds).signature.return_type, emit)
    return function


def inlined(function: Function) -> Function:
    """A kernel so small, or so hot, that it is copied into its callers."""
    return kernel(function, "alwaysinline")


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


@cache
def _compile_part(function: Callable[..., Any], kinds: tuple[Any, ...], inlining: str) -> Any:
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.error_model, flags.nrt, flags.fastmath = "numpy", False, cpu.FastMathOptions(False)
    typing, target = registry.cpu_target.typing_context, registry.cpu_target.target_context
    library = _Part(target.codegen(), function.__name__)
    sys.setrecursionlimit(sys.getrecursionlimit() + _FRAMES_A_PART)
    try:
        part = compiler.compile_extra(typing, target, function, kinds, None, flags, {}, library, _Compiler)
    finally:
        sys.setrecursionlimit(sys.getrecursionlimit() - _FRAMES_A_PART)
    library.module.get_global(part.fndesc.mangled_name).attributes.add(inlining)
    return part


class _Part(codegen.JITCodeLibrary):  # type: ignore[misc]
    """A kernel's instructions, not yet optimised."""

    def add_ir_module(self, module: Any) -> None:
        self.module = module

    def finalize(self) -> None:
        self._finalized = True


class _Program(codegen.JITCodeLibrary):  # type: ignore[misc]
    """An entry and all that it calls."""

    _linking_libraries: list[Any]

    def _optimize_functions(self, module: Any) -> None:
        """Left to the one pass over the whole program."""

    def finalize(self) -> None:
        exported = {function.name for function in self._final_module.functions if not function.is_declaration}
        reached = list(dict.fromkeys(self._linking_libraries))
        for library in reached:
            if isinstance(library, _Part):
                self._final_module.link_in(llvm.parse_assembly(str(library.module)))
                reached += [callee for callee in dict.fromkeys(library._linking_libraries) if callee not in reached]
        self._linking_libraries = [library for library in reached if not isinstance(library, _Part)]
        for function in self._final_module.functions:
            if not function.is_declaration and function.name not in exported:
                function.linkage = "internal"
        super().finalize()

    def _optimize_final_module(self) -> None:
        # Most loops here are short, and the ones that gain from vectors say so themselves (see `lanes.py`).
        tuning = llvm.create_pipeline_tuning_options(speed_level=2)
        tuning.loop_vectorization = tuning.loop_interleaving = tuning.loop_unrolling = False
        passes = llvm.create_pass_builder(self._codegen._tm, tuning)
        passes.getModulePassManager().run(self._final_module, passes)


class _Compiler(compiler.CompilerBase):  # type: ignore[misc]
    """Only the passes that kernels need."""

    def define_pipelines(self) -> list[Any]:
        if self.state.library is None:
            self.state.library = _Program(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
            self.state.library.enable_object_caching()
        passes = PassManager("kernel")
        for step in (
            untyped_passes.TranslateByteCode,
            untyped_passes.FixupArgs,
            untyped_passes.IRProcessing,
            untyped_passes.DeadBranchPrune,
            untyped_passes.ReconstructSSA,
            typed_passes.NopythonTypeInference,
            typed_passes.PreLowerStripPhis,
            typed_passes.AnnotateTypes,
            typed_passes.NativeLowering,
            typed_passes.NoPythonBackend,
        ):
            passes.add_pass(step, step.name())
        passes.finalize()
        return [passes]
