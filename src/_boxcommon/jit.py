"""How both packages use Numba: their options, and a cache that never holds stale code."""

import hashlib
import sys
from functools import cache
from pathlib import Path
from typing import Any

import numba

# Kernels allocate nothing, so they need no reference counting; a division by zero gives infinity, as in NumPy.
KERNEL_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def widen_integers(dispatcher: Any) -> Any:
    """Have a function compiled once, whichever signed integers its callers pass."""
    template_for = dispatcher.get_call_template

    def widest(kind: Any) -> Any:
        return numba.int64 if isinstance(kind, numba.types.Integer) and kind.signed else kind

    dispatcher.get_call_template = lambda kinds, keywords: template_for(tuple(map(widest, kinds)), keywords)
    return dispatcher


@cache
def hash_sources(folder: Path) -> str:
    """For a cache file's name. Numba's own cache misses an edit to any file but the entry point's."""
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(folder.rglob("*.py")))).hexdigest()[:16]


def enable_cache(dispatcher: Any) -> None:
    """As `cache=True`, which would refuse to load where it cannot keep its code."""
    try:
        dispatcher.enable_caching()
    except RuntimeError:
        _warn_of_no_cache()


@cache
def _warn_of_no_cache() -> None:
    print("No folder for the compile cache is writable, so each run compiles; set NUMBA_CACHE_DIR.", file=sys.stderr)
