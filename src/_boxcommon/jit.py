"""How both packages use Numba: their options, and a cache that never holds stale code."""

import hashlib
import logging
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba

if numba.config.DISABLE_JIT:  # type: ignore[attr-defined, unused-ignore]
    raise RuntimeError("The engine needs Numba's compiler, which NUMBA_DISABLE_JIT turns off; unset that variable.")

# Under a root logger at DEBUG, one compile would log 70,000 lines. A level set on Numba's own logger still holds.
if (_logger := logging.getLogger("numba")).level == logging.NOTSET:
    _logger.setLevel(logging.WARNING)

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
    """As `cache=True`, except that a damaged, full or read-only cache costs only the time to compile again."""
    try:
        dispatcher.enable_caching()
    except (RuntimeError, OSError):
        warn_of_no_cache("no folder for it is writable")
        return
    store = dispatcher._cache
    load, save = store._load_overload, store._save_overload

    def load_or_discard(*arguments: Any) -> Any:
        try:
            return load(*arguments)
        except Exception:  # a damaged pickle can raise anything
            with suppress(OSError):
                store.flush()  # or saving would read the damaged index again
            return None

    def save_or_warn(*arguments: Any) -> None:
        try:
            save(*arguments)
        except Exception as error:
            warn_of_no_cache(f"writing in {store.cache_path!r} failed: {getattr(error, 'strerror', error)}")

    store._load_overload, store._save_overload = load_or_discard, save_or_warn


@cache
def warn_of_no_cache(reason: str) -> None:
    print(f"Each run compiles, as there is no compile cache: {reason}. Set NUMBA_CACHE_DIR.", file=sys.stderr)
