"""Compiles the step for the GPU, and keeps it between runs."""

import sys
import threading
from importlib.metadata import version
from pathlib import Path
from typing import Any

from numba import cuda

from boxjump.backends.cuda.driver import BLOCKS_PER_PROCESSOR, THREADS_PER_BLOCK
from boxjump.kernels.simd.compiling import named_for_cache
from boxjump.kernels.simd.single import SIMULATED

_SOURCES = ("lanes/single/*.py", "cuda/*.py")  # beyond those that the CPU shares

_loaded: dict[str, Any] = {}
_loading = threading.Lock()


def cached_kernel(function: Any, purpose: str, arguments: tuple[Any, ...]) -> Any:
    """Compile or load `function` for arguments of exactly these types. Launches then skip working the types out."""
    if SIMULATED:
        return cuda.jit(function)
    from numba.cuda.typing.typeof import typeof

    key = f"{purpose} {cuda.get_current_device().compute_capability}"
    with _loading:
        if key not in _loaded:
            package = Path(__file__).parent.parent
            sources = [path.read_text("utf-8") for pattern in _SOURCES for path in sorted(package.glob(pattern))]
            named = named_for_cache(function, " ".join([key, version("numba-cuda"), *sources]))
            dispatcher = cuda.jit(named, launch_bounds=(THREADS_PER_BLOCK, BLOCKS_PER_PROCESSOR))
            try:
                dispatcher.enable_caching()
            except RuntimeError:
                print("boxjump: no folder for the compile cache is writable; set NUMBA_CACHE_DIR.", file=sys.stderr)
            if not any(Path(dispatcher.stats.cache_path or package).glob(f"*{named.__qualname__}*")):
                message = f"boxjump: compiling {purpose} for this GPU. This takes about a minute; it is then cached."
                print(message, file=sys.stderr, flush=True)
            dispatcher.compile(tuple(map(typeof, arguments)))
            dispatcher.disable_compile()
            dispatcher._specialized = True  # as `specialize` would, which has no cache
            _loaded[key] = dispatcher
        return _loaded[key]
