"""Turning Python functions into kernels."""

import sys
import threading
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar, cast

import numba
from numba.core.typing import templates
from numba.extending import lower_builtin

from _boxcommon.interrupts import reliable_interrupts
from _boxcommon.jit import KERNEL_OPTIONS, widen_integers
from _boxcommon.pipeline import InnerCompiler, OutOfLineCompiler, compile_entry_point
from boxjump.kernels.simd import cache

Function = TypeVar("Function", bound=Callable[..., Any])

_INNER = KERNEL_OPTIONS | {"no_cpython_wrapper": True}


def kernel(function: Function, inline: bool = False) -> Function:
    """Compile a stage, which only other kernels call."""
    compiler = InnerCompiler if inline else OutOfLineCompiler
    return cast(Function, widen_integers(numba.njit(forceinline=inline, pipeline_class=compiler, **_INNER)(function)))


def inlined(function: Function) -> Function:
    """Compile a small kernel into each of its callers."""
    return kernel(function, inline=True)


def ir_inlined(function: Function) -> Function:
    """Inline, in Numba's own IR, a kernel that mostly calls others. Compiled alone, it would compile them again."""
    return cast(Function, numba.njit(inline="always", **KERNEL_OPTIONS)(function))


def select_by_field(field: str, *, present: Callable[..., Any], absent: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel that is one of two, by whether its first argument's layout has `field`. Only that one is compiled."""

    def chosen(*arguments: Any) -> Any:
        raise TypeError("this works on tables, inside a kernel")

    def variant(typing: Any, kinds: tuple[Any, ...]) -> Any:
        return typing.resolve_value_type(present if field in kinds[0].record.fields else absent)

    class Typing(templates.AbstractTemplate):  # type: ignore[misc]
        key = chosen

        def generic(self, kinds: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            return variant(self.context, kinds).get_call_type(self.context, kinds, keywords)

    templates.infer_global(chosen, numba.types.Function(Typing))

    @lower_builtin(chosen, numba.types.VarArg(numba.types.Any))
    def call(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        return context.get_function(variant(context.typing_context, signature.args), signature)(builder, values)

    return chosen


def named_for_cache(function: Any, purpose: str) -> Any:
    """A copy of `function` whose name is particular to `purpose`, the sources and the CPU."""
    named = type(function)(function.__code__, function.__globals__)
    named.__qualname__ = cache.cache_name(function, purpose)
    return named


class Compiled(NamedTuple):
    call: Callable[..., Any]  # from Python; it releases the GIL
    address: int  # for `thread_pool.call_address`, from another kernel
    owner: Any  # keeps the code alive


_loaded: dict[str, Compiled] = {}
loading_lock = threading.RLock()
ahead_of_time = False


def compile_without_running() -> None:
    """From now on a call of an entry point only fills the cache, as its code may be for another CPU."""
    global ahead_of_time
    ahead_of_time = True


def announce_compile(purpose: str) -> None:
    if not ahead_of_time:
        message = f"boxjump: compiling {purpose} for this CPU. This can take 10 s; it is then cached."
        print(message, file=sys.stderr, flush=True)


class EntryPoint(NamedTuple):
    """A function that Python or another entry point calls, for arguments of exactly these types.

    Calls skip Numba's dispatch, which would take longer than a small step, so nothing checks their types.
    """

    function: Any
    purpose: str
    arguments: tuple[Any, ...]  # examples, or their Numba types
    by_address: bool = False  # if so, Python cannot call it
    vectorize: bool = False  # for plain loops, which are not written with lanes

    def typed(self) -> "EntryPoint":
        kinds = (given if isinstance(given, numba.types.Type) else numba.typeof(given) for given in self.arguments)
        return self._replace(arguments=tuple(kinds))

    @property
    def key(self) -> str:
        return f"{self.purpose} {self.typed().arguments} {self.by_address}"

    def is_ready(self) -> bool:
        return self.purpose in _loaded or any(cache.files(self.function, self.key))

    def load(self, before_compiling: Callable[[], None] | None = None) -> Compiled:
        """From the cache, or else by compiling it."""
        if self.purpose not in _loaded:  # or else without waiting for whatever another thread is compiling
            with loading_lock, reliable_interrupts():
                if self.purpose not in _loaded:
                    _loaded[self.purpose] = self.typed()._load_or_compile(before_compiling)
        return _loaded[self.purpose]

    def _load_or_compile(self, before_compiling: Callable[[], None] | None) -> Compiled:
        function, key = self.function, self.key
        if (result := cache.load(function, key)) is None:
            if before_compiling:
                before_compiling()
            options = KERNEL_OPTIONS | {"nogil": True, "no_cpython_wrapper": self.by_address}
            result = compile_entry_point(named_for_cache(function, key), self.arguments, self.vectorize, **options)
            if not cache.save(function, key, result) and ahead_of_time:
                sys.exit(1)  # it has said why
        address = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
        return Compiled((lambda *_: 0) if ahead_of_time else result.entry_point, address, result)


def entry_point(
    function: Any, purpose: str, *arguments: Any, announce: bool = True, vectorize: bool = False
) -> Compiled:
    """Load an `EntryPoint` that Python calls. This is quick enough to do at every call."""
    return _loaded.get(purpose) or EntryPoint(function, purpose, arguments, vectorize=vectorize).load(
        partial(announce_compile, purpose) if announce else None
    )
