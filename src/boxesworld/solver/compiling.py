"""Compiles the solver's kernels, and keeps the machine code between runs."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, and counting references to their many arrays would take most of their time.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_SOURCES = "problem relaxation plans routes nodes fallbacks outcomes choices search beam polish unfold"
_FINGERPRINT = hashlib.sha256(
    b"".join(Path(__file__).with_name(f"{name}.py").read_bytes() for name in _SOURCES.split())
)


def kernel(function: Function, inline: bool = False) -> Function:
    """A function that only other kernels call. It is compiled once, whichever kinds of integer they pass."""
    dispatcher = numba.njit(no_cpython_wrapper=True, forceinline=inline, **_OPTIONS)(function)
    template_for = dispatcher.get_call_template
    dispatcher.get_call_template = lambda kinds, keywords: template_for(tuple(map(_widest, kinds)), keywords)
    return cast(Function, dispatcher)


def inlined(function: Function) -> Function:
    return kernel(function, inline=True)


def _widest(kind: Any) -> Any:
    return numba.int64 if isinstance(kind, numba.types.Integer) and kind.signed else kind


def entry_point(function: Function) -> Function:
    """A kernel that Python calls. Numba's cache misses edits to other files, so its name holds a hash of them all."""
    function.__qualname__ += "_" + _FINGERPRINT.hexdigest()[:16]
    return cached(function, nogil=True, **_OPTIONS)


def cached(function: Function, **options: Any) -> Function:
    """As `njit(cache=True)`, which would refuse to load where it cannot keep its code."""
    dispatcher = numba.njit(**options)(function)
    with suppress(RuntimeError):  # no folder is writable, so every process compiles for itself
        dispatcher.enable_caching()
    return cast(Function, dispatcher)
