"""External kernels, which have machine code of their own, so that two processes can share a long compile.

A caller reaches one through a pointer, whose name says which function it is, and for which types.
"""

import ctypes
import hashlib
import os
import pickle
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from subprocess import DEVNULL, Popen, TimeoutExpired
from tempfile import TemporaryFile
from typing import Any

import numba
import numpy as np
from llvmlite import binding
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from _boxcommon.limits import available_cores, available_memory
from boxjump.kernels.cpus import BYTES_TO_COMPILE, compiler_process
from boxjump.kernels.simd import compiling
from boxjump.kernels.simd.cache import writable_folder
from boxjump.kernels.simd.compiling import EntryPoint
from boxjump.kernels.simd.memory import BlockRow, BlockTable
from boxjump.kernels.simd.target import TARGET
from boxjump.kernels.simd.values import Lanes

_STARTUP_SECONDS = 5.0  # allowed for the other process's imports
_linked: set[str] = set()  # the callers' purposes


def _pointer_name(function: Any, kinds: tuple[Any, ...]) -> str:
    return f"boxjump_{function.__name__}_{hashlib.sha256(f'{function.__module__} {kinds}'.encode()).hexdigest()[:16]}"


@cache
def _pointer(name: str) -> ctypes.c_void_p:
    """It must exist before a caller is loaded, and be set before that runs."""
    pointer = ctypes.c_void_p()
    binding.add_symbol(name, ctypes.addressof(pointer))
    return pointer


def external(function: Callable[..., None]) -> Any:
    """A kernel that returns nothing. Load it and its caller with `link`."""

    def call(typing: Any, *kinds: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> None:
            kind = context.call_conv.get_function_type(types.none, kinds).as_pointer()
            module, name = builder.module, _pointer_name(function, kinds)
            _pointer(name)
            code = builder.load(module.globals.get(name) or cgutils.add_global_variable(module, kind, name))
            context.call_conv.call_function(builder, code, types.none, kinds, cgutils.unpack_tuple(builder, values[0]))

        return types.none(types.StarArgTuple.from_types(kinds)), lower

    return intrinsic(call)


def _type_in_kernel(example: Any) -> Any:
    """An array of records stands for a table, one record for a row, and any other array for lanes."""
    if isinstance(example, tuple):
        return types.BaseTuple.from_types([*map(_type_in_kernel, example)], type(example))
    if isinstance(example, np.void):
        return BlockRow(numba.typeof(example))
    if isinstance(example, np.ndarray):
        return (BlockTable if example.dtype.names else Lanes)(numba.from_dtype(example.dtype))
    return numba.typeof(example)


def link(function: Any, examples: tuple[Any, ...], caller: EntryPoint, *others: EntryPoint) -> None:
    """Load an external kernel, its caller, and any others that are needed with them.

    The examples must have exactly the types that the caller passes, or it would follow another pointer, which is null.
    """
    if caller.purpose in _linked:
        return
    kinds = _type_in_kernel(examples).types
    own = EntryPoint(function, f"{function.__name__} in {caller.purpose}", kinds, by_address=True)
    announce_once = cache(partial(compiling.announce_compile, caller.purpose))
    with compiling.loading_lock:
        missing = [each for each in (caller, *others) if not each.is_ready()]
        with ExitStack() as stack:
            if missing and not own.is_ready() and _may_start_a_process():
                with suppress(OSError):  # whatever the other process does not leave in the cache is compiled here
                    stack.enter_context(_compiling_elsewhere(missing))
            _pointer(_pointer_name(function, kinds)).value = own.load(announce_once).address
        for each in (caller, *others):
            each.load(announce_once)
    _linked.add(caller.purpose)


def _may_start_a_process() -> bool:
    is_python = bool(sys.executable) and not hasattr(sys, "frozen")  # a bundled program would start itself again
    has_room = available_cores() > 1 and available_memory() > 2 * BYTES_TO_COMPILE
    return is_python and has_room and not compiling.ahead_of_time and writable_folder() is not None


@contextmanager
def _compiling_elsewhere(entry_points: list[EntryPoint]) -> Iterator[None]:
    command, variables = compiler_process(f"from {__name__} import _compile_input; _compile_input()", TARGET)
    variables["NUMBA_CACHE_DIR"] = numba.config.CACHE_DIR  # type: ignore[attr-defined, unused-ignore]
    with TemporaryFile() as file:  # a pipe might fill, and hold this process up until the other had started
        pickle.dump([each.typed() for each in entry_points], file)
        file.seek(0)
        process = Popen(command, env=variables, stdin=file, stdout=DEVNULL, stderr=DEVNULL)
    try:
        began = time.monotonic()
        yield
        with suppress(TimeoutExpired):  # it has about as much to do as this one had, so by then it has stalled
            process.wait(_STARTUP_SECONDS + 2 * (time.monotonic() - began))
    finally:
        process.kill()
        process.wait()


def _compile_input() -> None:
    for each in pickle.load(sys.stdin.buffer):
        each.load()
    os._exit(0)  # the other process is waiting, and Python would take a while to free the compiler's objects
