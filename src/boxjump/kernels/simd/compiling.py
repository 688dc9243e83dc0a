"""Turning Python functions into kernels, and keeping the machine code between runs."""

import hashlib
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

import numba
from numba.core import event
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys
from numba.extending import overload

from _boxcommon.jit import KERNEL_OPTIONS, enable_cache, hash_sources, widen_integers
from boxjump.kernels.simd.target import CPU_FEATURES, CPU_NAME

_KERNELS_FOLDER = Path(__file__).parent.parent

Function = TypeVar("Function", bound=Callable[..., Any])

_PRIVATE_METHODS = ("_optimize_final_module", "_finalize_final_module", "_get_module_for_linking", "_ensure_finalized")


class _OnlyLinked(JITCodeLibrary):  # type: ignore[misc]
    _finishing = False

    def _optimize_final_module(self) -> None:
        pass

    def _ensure_finalized(self) -> None:
        if not self._finishing:
            super()._ensure_finalized()

    def _finalize_final_module(self) -> None:
        self._finishing = True
        self._get_module_for_linking()  # keeps a copy, for the callers
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"  # LLVM makes no code for these
        super()._finalize_final_module()


class _InnerCompiler(Compiler):  # type: ignore[misc]
    """For kernels that only other kernels call. Numba would optimise each and make its machine code, and then do both
    again in every caller. If a release lacks the private methods that this relies on, it compiles in the usual way.
    """

    def __init__(self, typing: Any, target: Any, library: Any, *rest: Any) -> None:
        if library is None and all(hasattr(JITCodeLibrary, name) for name in _PRIVATE_METHODS):
            library = _OnlyLinked(target.codegen(), "kernel")
            library.enable_object_caching()
        super().__init__(typing, target, library, *rest)


_INNER = KERNEL_OPTIONS | {"no_cpython_wrapper": True, "pipeline_class": _InnerCompiler}


def kernel(function: Function, inline: bool = False) -> Function:
    """Compile a stage, which only other kernels call."""
    return cast(Function, widen_integers(numba.njit(forceinline=inline, **_INNER)(function)))


def inlined(function: Function) -> Function:
    """Compile a small kernel into each of its callers."""
    return kernel(function, inline=True)


def ir_inlined(function: Function) -> Function:
    """Inline, in Numba's own IR, a kernel that mostly calls others. Compiled alone, it would compile them again."""
    return cast(Function, numba.njit(inline="always", **KERNEL_OPTIONS)(function))


def define_selection(
    register: Any, field: str, *, present: Callable[..., Any], absent: Callable[..., Any]
) -> Callable[..., Any]:
    """A kernel that is one of two, by whether its first argument's layout has `field`. Only that one is compiled."""

    def chosen(*arguments: Any) -> Any:
        raise TypeError("this works on tables, inside a kernel")

    @register(chosen)
    def choose(*arguments: Any) -> Callable[..., Any]:
        variant = present if field in arguments[0].record.fields else absent

        def call(*arguments: Any) -> Any:
            return variant(*arguments)

        return call

    return chosen


select_by_field = partial(define_selection, partial(overload, jit_options={"forceinline": True, **_INNER}))


def named_for_cache(function: Any, purpose: str) -> Any:
    """A copy of `function` whose name, and so its cache file, is particular to `purpose`, the sources and the CPU."""
    named = type(function)(function.__code__, function.__globals__)
    key = f"{purpose} {hash_sources(_KERNELS_FOLDER)} {KERNEL_OPTIONS} {numba.__version__} {CPU_NAME} {CPU_FEATURES}"
    named.__qualname__ = f"{function.__name__}_{hashlib.sha256(key.encode()).hexdigest()[:16]}"
    return named


class _Announcer(event.Listener):  # type: ignore[misc]
    """Says why the program pauses, if `dispatcher` really compiles rather than loads."""

    def __init__(self, dispatcher: Any, purpose: str) -> None:
        self.dispatcher, self.purpose = dispatcher, purpose

    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"] is self.dispatcher:
            message = (
                f"boxjump: compiling {self.purpose} for this CPU. This happens once, in up to 30 s; it is then cached."
            )
            print(message, file=sys.stderr, flush=True)

    def on_end(self, ended: Any) -> None:
        pass


class Compiled(NamedTuple):
    call: Callable[..., Any]  # from Python; it releases the GIL
    address: int  # for `thread_pool.call_address`, from another kernel
    owner: Any  # keeps the code alive


_loaded: dict[str, Compiled] = {}
_loading = threading.Lock()


def _load_quickly(dispatcher: Any, kinds: tuple[Any, ...]) -> Any:
    """The cached code, or None. Numba's own way first readies its whole compiler, which doubles the start-up time."""
    with global_compiler_lock, suppress(AttributeError):  # there may be no cache
        rtsys.initialize(dispatcher.targetctx)
        return dispatcher._cache._load_overload(kinds, dispatcher.targetctx)
    return None


def entry_point(function: Any, purpose: str, *arguments: Any, announce: bool = True) -> Compiled:
    """Compile or load `function` for arguments of exactly these types.

    Calls skip Numba's dispatch, which would take longer than a small step, so nothing checks their types.

    Numba's own cache misses edits to other files, and processes that add different signatures to one index at once can
    mix them up. So each `purpose`, version of the sources and CPU has a cache file to itself.
    """
    if purpose in _loaded:  # without waiting for whatever another thread is compiling
        return _loaded[purpose]
    with _loading:
        if purpose not in _loaded:
            dispatcher = numba.njit(nogil=True, **KERNEL_OPTIONS)(named_for_cache(function, purpose))
            enable_cache(dispatcher)
            kinds = tuple(map(numba.typeof, arguments))
            if (result := _load_quickly(dispatcher, kinds)) is None:
                with event.install_listener("numba:compile", _Announcer(dispatcher if announce else None, purpose)):
                    dispatcher.compile(kinds)
                result = dispatcher.overloads[kinds]
            address = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
            _loaded[purpose] = Compiled(result.entry_point, address, result)
        return _loaded[purpose]
