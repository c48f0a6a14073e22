"""A quicker way to compile, built on Numba's private classes. `decorators` uses it on tested releases only.

Left to itself, Numba optimises each function to machine code and then again inside every caller. Here a
kernel only becomes LLVM instructions, and each entry links the kernels that it reaches and optimises them once.
"""

from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
from numba.core import codegen, compiler, cpu, registry, typed_passes, untyped_passes
from numba.core.compiler_machinery import PassManager


def compile_kernel(function: Callable[..., Any], kinds: tuple[Any, ...], is_inlined: bool) -> tuple[Any, Any]:
    """Its signature, and `emit_call(context, builder, values)`."""
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.error_model = "numpy"
    flags.nrt = False
    flags.fastmath = cpu.FastMathOptions(False)
    typing = registry.cpu_target.typing_context
    target = registry.cpu_target.target_context
    library = _Part(target.codegen(), function.__name__)
    part = compiler.compile_extra(typing, target, function, kinds, None, flags, {}, library, Pipeline)
    library.module.get_global(part.fndesc.mangled_name).attributes.add("alwaysinline" if is_inlined else "noinline")

    def emit_call(context: Any, builder: Any, values: list[Any]) -> Any:
        context.active_code_library.add_linking_library(library)
        return context.call_internal_no_propagate(builder, part.fndesc, part.signature, values)[1]

    return part.signature, emit_call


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


class Pipeline(compiler.CompilerBase):  # type: ignore[misc]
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
