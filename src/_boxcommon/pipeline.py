"""Numba's compiler, without the work that kernels do not need.

Numba optimises each function and makes its machine code, and then does both again in every caller. Here a kernel that
only others call stops at LLVM's IR, and an entry point optimises all of it once.
"""

import gc
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache, partial
from typing import Any

import numba
from llvmlite import binding
from numba.core import callconv, cgutils, errors, interpreter, postproc, typed_passes, typing, untyped_passes, utils
from numba.core.base import BaseContext
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompilerBase
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import PassManager
from numba.core.cpu import CPUContext
from numba.core.runtime import rtsys
from numba.core.types.functions import BaseFunction

from _boxcommon.loops import UseLeanRange

_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.GenericRewrites,  # finds constant indices, which tuples need
    untyped_passes.InlineInlinables,
    UseLeanRange,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.NativeLowering,
    typed_passes.NoPythonBackend,
)
_resolve, _post_process = BaseFunction.get_call_type, postproc.PostProcessor.run


class _Library(JITCodeLibrary):  # type: ignore[misc]
    vectorize = False  # for kernels that are written as vectors already

    def add_llvm_module(self, module: Any) -> None:
        self._final_module.link_in(module)

    def _optimize_final_module(self) -> None:
        # Level 3 makes kernels no faster. Nor does unrolling those written as vectors, whose loops are short.
        options = binding.create_pipeline_tuning_options(speed_level=2)
        options.loop_vectorization = options.loop_unrolling = self.vectorize
        builder = binding.create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)


class _EntryLibrary(_Library):
    def finalize(self) -> None:
        _link(self._final_module, _callers_first(self)[1:])
        self._linking_libraries: list[Any] = []
        super().finalize()


class _VectorizingLibrary(_EntryLibrary):
    vectorize = True


class _InnerLibrary(_Library):
    """Holds one function's IR, and a list of what it calls."""

    may_raise = False

    def add_ir_module(self, module: Any) -> None:
        ends = (block.terminator for function in module.functions for block in function.blocks)
        self.may_raise |= any(end.opname == "ret" and end.return_value != callconv.RETCODE_OK for end in ends)
        super().add_ir_module(module)

    def finalize(self) -> None:
        self._finalized = True
        for function in self._final_module.functions:
            if not function.is_declaration and function.linkage == binding.Linkage.external:
                function.linkage = "linkonce_odr"  # so that LLVM drops it once it is inlined

    def _get_module_for_linking(self) -> Any:
        """For a caller that Numba compiles in the usual way."""
        return _link(self._final_module.clone(), _callers_first(self)[1:])


class _OutOfLineLibrary(_InnerLibrary):
    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if not function.is_declaration:
                function.attributes.add("noinline")
                function.attributes.alignstack = 64  # or vectors that it spills may straddle cache lines
        super().add_ir_module(module)


def _link(module: Any, libraries: list[Any]) -> Any:
    for library in libraries:
        own = library._final_module if isinstance(library, _InnerLibrary) else library._get_module_for_linking()
        module.link_in(own, preserve=True)
    return module


def _callers_first(root: Any) -> list[Any]:
    """The libraries that `root` needs, and itself. The linker takes a function only if something already calls it."""
    ordered: dict[Any, None] = {}

    def visit(library: Any) -> None:
        if library not in ordered:
            for called in library._linking_libraries if isinstance(library, _Library) else ():
                visit(called)
            ordered[library] = None

    visit(root)
    return list(reversed(ordered))


class _EntryCompiler(CompilerBase):  # type: ignore[misc]
    library_class: type[_Library] = _EntryLibrary

    def define_pipelines(self) -> list[Any]:
        self.state.library = self.library_class(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        self.state.library.enable_object_caching()
        passes = PassManager("kernel")
        for step in _PASSES:
            passes.add_pass(step)
        passes.finalize()
        return [passes]


class VectorizingCompiler(_EntryCompiler):
    """For an entry point whose loops LLVM should turn into vectors."""

    library_class = _VectorizingLibrary


def _register_kernel(context: Any, key: Any, description: Any, libraries: list[Any]) -> None:
    """Say how to call a kernel. One that cannot raise needs no check of its status, which is most of a call's IR."""
    if libraries[0].may_raise:
        BaseContext.insert_user_function(context, key, description, libraries)
        return

    def call(caller: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        function = caller.declare_function(builder.module, description)
        result, exception = (argument.type for argument in function.args[:2])
        slot = cgutils.alloca_once(builder, result.pointee)
        arguments = caller.get_arg_packer(description.argtypes).as_arguments(builder, values)
        builder.call(function, [slot, exception(None), *arguments])
        return caller.get_returned_value(builder, description.restype, builder.load(slot))

    call.libs = tuple(libraries)  # type: ignore[attr-defined]
    context._defns[key].append(call, description.argtypes)


class InnerCompiler(_EntryCompiler):
    library_class = _InnerLibrary

    def define_pipelines(self) -> list[Any]:
        # Numba files a compiled function under the built-in that would call it from Python. Any new one serves.
        context = self.state.targetctx
        context.get_executable = lambda *_: object().__sizeof__
        context.insert_user_function = partial(_register_kernel, context)
        return super().define_pipelines()


class OutOfLineCompiler(InnerCompiler):
    """For a kernel with loops of its own. Inlined, it would share its caller's registers, and be slower."""

    library_class = _OutOfLineLibrary


@contextmanager
def _replaced(owner: Any, name: str, method: Any) -> Iterator[None]:
    original = getattr(owner, name)
    try:
        setattr(owner, name, method)
        yield
    finally:
        setattr(owner, name, original)


def _remembered(owner: Any, name: str) -> AbstractContextManager[None]:
    """For what Numba works out again for every variable or call."""
    return _replaced(owner, name, cache(getattr(owner, name)))


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    collecting = gc.isenabled()
    try:
        gc.disable()
        yield
    finally:
        if not gc.get_freeze_count():  # makes the new objects old, or the next collections would visit them all
            gc.freeze()
            gc.unfreeze()
        if collecting:
            gc.enable()


def _post_process_lazily(processor: Any, emit_dels: bool = False, extend_lifetimes: bool = False) -> None:
    """Numba would find the live variables after each pass, though only deleting them, or a generator, needs that."""
    function = processor.func_ir
    if emit_dels or function.is_generator:
        _post_process(processor, emit_dels, extend_lifetimes)
    else:
        function.variable_lifetime, function.generator_info = postproc.VariableLifetime(function.blocks), None


@contextmanager
def fast_compiling() -> Iterator[None]:
    """Numba's lock keeps other threads from compiling while some of its methods are replaced."""
    known: dict[Any, Any] = {}

    def resolve_once(callee: Any, context: Any, operands: Any, keywords: Any) -> Any:
        """Numba would try every meaning of `+` at each use of it, in each round of inference, and again to lower it."""
        key = callee, context, tuple(operands), tuple(dict(keywords).items())
        if key not in known:
            known[key] = _resolve(callee, context, operands, keywords)
        return known[key]

    with (
        global_compiler_lock,
        _no_garbage_collection(),
        _replaced(BaseFunction, "get_call_type", resolve_once),
        _replaced(postproc.PostProcessor, "run", _post_process_lazily),
        _remembered(BaseContext, "get_abi_sizeof"),
        _remembered(typing.BaseContext, "find_matching_getattr_template"),
        _remembered(utils, "pysignature"),
        # It also colours an error message for each instruction, in case that fails.
        _replaced(type(errors.termcolor()), "errmsg", lambda _, message: message),
    ):
        yield


def _load_few_registries(context: Any) -> None:
    """Numba would import all that it can compile, and SciPy's BLAS. The next ordinary compile loads the rest."""
    rtsys.initialize(context)
    from numba.cpython import builtins, enumimpl, iterators, numbers, slicing, tupleobj  # noqa: F401
    from numba.np import arrayobj  # noqa: F401

    for registry in context._registries:  # intrinsics go in the first, which may be from an ordinary compile
        context.install_registry(registry)


def compile_entry_point(function: Any, kinds: tuple[Any, ...], vectorize: bool = False, **options: Any) -> Any:
    """Numba's `CompileResult`."""
    compiler = VectorizingCompiler if vectorize else _EntryCompiler
    with (
        fast_compiling(),
        _replaced(CPUContext, "load_additional_registries", _load_few_registries),
        # Kernels have no `with` and no dicts.
        _replaced(interpreter, "peep_hole_delete_with_exit", lambda function: function),
        _replaced(interpreter, "peep_hole_fuse_dict_add_updates", lambda function: function),
    ):
        return numba.njit(kinds, pipeline_class=compiler, **options)(function).overloads[kinds]
