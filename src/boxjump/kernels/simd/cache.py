"""Keeps each entry point's machine code in a file, between runs.

Numba's own cache misses an edit to any file but the entry point's, reads no folder that it cannot write, and ties its
files to one CPU model and to the path of the install. Here a file's name says all that its code depends on.
"""

import hashlib
import os
import pickle
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
from llvmlite import binding
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

from _boxcommon.files import atomic_write
from _boxcommon.jit import KERNEL_OPTIONS, hash_sources, warn_of_no_cache
from boxjump.kernels.cpus import Cpu
from boxjump.kernels.simd.target import TARGET, USABLE_TARGETS

_KERNELS_FOLDER = Path(__file__).parent.parent


def cache_name(function: Any, purpose: str, cpu: Cpu = TARGET) -> str:
    versions = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
    system = binding.get_process_triple().rstrip("0123456789.")  # without macOS's release
    key = f"{purpose} {hash_sources(_KERNELS_FOLDER)} {KERNEL_OPTIONS} {versions} {system} {cpu}"
    return f"{function.__name__}_{hashlib.sha256(key.encode()).hexdigest()[:16]}"


def _folders() -> Iterator[Path]:
    if chosen := numba.config.CACHE_DIR:  # type: ignore[attr-defined, unused-ignore]
        yield Path(chosen, "boxjump")
    yield _KERNELS_FOLDER / "__pycache__"
    yield Path(user_cache_dir("numba", appauthor=False), "boxjump")


def _is_writable(folder: Path) -> bool:
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        return True
    return False


def writable_folder() -> Path | None:
    return next(filter(_is_writable, _folders()), None)


def files(function: Any, purpose: str) -> Iterator[Path]:
    """Those with code for this CPU or else its family, the best first. Read-only folders are searched too."""
    for folder in _folders():
        yield from filter(
            os.path.isfile, (folder / f"{cache_name(function, purpose, cpu)}.nbc" for cpu in USABLE_TARGETS)
        )
        if _is_writable(folder):
            break


def load(function: Any, purpose: str) -> Any:
    """The `CompileResult`, or None."""
    for path in files(function, purpose):
        with suppress(Exception), global_compiler_lock:  # a damaged or unreadable file is passed over
            stored = pickle.loads(zlib.decompress(path.read_bytes()))
            rtsys.initialize(cpu_target.target_context)  # readying the whole compiler would double the time
            return CompileResult._rebuild(cpu_target.target_context, *stored)
    return None


def save(function: Any, purpose: str, result: Any) -> bool:
    """Whether it was saved. A full or read-only cache costs only the time to compile again."""
    if (folder := writable_folder()) is None:
        warn_of_no_cache("no folder for it is writable")
        return False
    try:
        with global_compiler_lock, atomic_write(folder / f"{cache_name(function, purpose)}.nbc") as file:
            file.write(zlib.compress(dumps(result._reduce())))  # for its checksum, as damaged code would crash
    except OSError as error:
        warn_of_no_cache(f"writing in {str(folder)!r} failed: {error.strerror or error}")
        return False
    return True
