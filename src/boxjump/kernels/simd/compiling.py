"""Turning Python functions into kernels, and keeping the machine code between runs."""

import hashlib
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

import numba
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys
from numba.extending import overload

from boxjump.kernels.simd.pipeline import InnerCompiler
from boxjump.kernels.simd.target import CPU_FEATURES, CPU_NAME

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they need no reference counting; a division by zero gives infinity, as in NumPy.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_INNER = _OPTIONS | {"no_cpython_wrapper": True, "pipeline_class": InnerCompiler}
_KERNEL_SOURCES = ("**/*.py",)


def widen_integers(dispatcher: Any) -> Any:
    """Have a function compiled once, whichever kinds of integer its callers pass."""
    template_for = dispatcher.get_call_template

    def widened(kinds: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        return template_for(tuple(numba.int64 if isinstance(k, numba.types.Integer) else k for k in kinds), keywords)

    dispatcher.get_call_template = widened
    return dispatcher


def kernel(function: Function, inline: bool = False) -> Function:
    """Compile a stage, which only other kernels call."""
    return cast(Function, widen_integers(numba.njit(forceinline=inline, **_INNER)(function)))


def inlined(function: Function) -> Function:
    """Compile a small kernel into each of its callers."""
    return kernel(function, inline=True)


def spliced(function: Function) -> Function:
    """Paste a kernel that mostly calls others into its caller's source. Compiled alone, it would compile them again."""
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))


def choose_by_field(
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


variants = partial(choose_by_field, partial(overload, jit_options={"forceinline": True, **_INNER}))


@cache
def _fingerprint() -> str:
    package = Path(__file__).parent.parent
    digest = hashlib.sha256(f"{numba.__version__} {CPU_NAME} {CPU_FEATURES}".encode())
    for pattern in _KERNEL_SOURCES:
        for path in sorted(package.glob(pattern)):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def named_for_cache(function: Any, purpose: str) -> Any:
    """A copy of `function` whose name, and so its cache file, is particular to `purpose`, the sources and the CPU."""
    named = type(function)(function.__code__, function.__globals__)
    named.__qualname__ = f"{function.__name__}_{hashlib.sha256((purpose + _fingerprint()).encode()).hexdigest()[:16]}"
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
    address: int  # for `threading.call`, from another kernel
    owner: Any  # keeps the code alive


_loaded: dict[str, Compiled] = {}
_loading = threading.Lock()


def _load_quickly(dispatcher: Any, kinds: tuple[Any, ...]) -> Any:
    """The cached code, or None. Numba's own way first readies its whole compiler, which doubles the start-up time."""
    with global_compiler_lock, suppress(AttributeError, OSError):  # the method is private, so it may go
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
            dispatcher = numba.njit(nogil=True, **_OPTIONS)(named_for_cache(function, purpose))
            try:
                dispatcher.enable_caching()
            except RuntimeError:
                print("boxjump: no folder for the compile cache is writable; set NUMBA_CACHE_DIR.", file=sys.stderr)
            kinds = tuple(map(numba.typeof, arguments))
            if (result := _load_quickly(dispatcher, kinds)) is None:
                with event.install_listener("numba:compile", _Announcer(dispatcher if announce else None, purpose)):
                    dispatcher.compile(kinds)
                result = dispatcher.overloads[kinds]
            address = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
            _loaded[purpose] = Compiled(result.entry_point, address, result)
        return _loaded[purpose]
