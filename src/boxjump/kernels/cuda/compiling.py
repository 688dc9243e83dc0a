"""Loads the physics, the rules and the step a second time, with one-lane primitives, and compiles them for the GPU."""

import builtins
import sys
import threading
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numba import cuda

from _boxcommon.jit import enable_cache
from boxjump.kernels import simd
from boxjump.kernels.cuda import primitives
from boxjump.kernels.simd.compiling import named_for_cache

_RELOADED = ("boxjump.kernels.physics.", "boxjump.kernels.game.", "boxjump.kernels.step.")
_CPU_ONLY = "boxjump.kernels.physics.compaction"  # the GPU's layouts never select it
HOST_FUNCTIONS = ("allocate", "entry_point", "layout")  # of `simd`: these have no one-lane form

# What the reloaded modules get in place of `simd`: its types and layouts, and the one-lane form of each primitive.
_ONE_LANE_SIMD = ModuleType(simd.__name__)
vars(_ONE_LANE_SIMD).update(
    {name: getattr(simd if name in HOST_FUNCTIONS or name[0].isupper() else primitives, name) for name in simd.__all__},
    LANES=1,
    # A block's lanes share these two on the CPU. Threads diverge, so each needs its own.
    BITS=simd.FLAGS,
    INDEX=np.dtype((np.uint32, simd.LANES)),
)


def import_for_gpu(name: str) -> Any:
    """The module `name`, run again. The CPU's copy is untouched."""
    alias = f"{__name__}.{name.removeprefix('boxjump.kernels.')}"
    if alias not in sys.modules:
        spec: Any = find_spec(name)
        module = sys.modules[alias] = ModuleType(alias)  # Numba looks a function's module up by name
        vars(module).update(__file__=spec.origin, __builtins__=_BUILTINS)
        try:
            exec(spec.loader.get_code(name), vars(module))
        except BaseException:
            del sys.modules[alias]
            raise
    return sys.modules[alias]


def _import(name: str, scope: Any = None, local_scope: Any = None, members: Any = (), level: int = 0) -> Any:
    if name == simd.__name__:
        return _ONE_LANE_SIMD
    if name.startswith(f"{simd.__name__}."):
        raise ImportError(f"kernels must import from {simd.__name__} itself; {name} is for the CPU alone")
    if not f"{name}.".startswith(_RELOADED) or name.startswith(_CPU_ONLY):
        return builtins.__import__(name, scope, local_scope, members, level)
    module = import_for_gpu(name)
    for member in members:
        if not hasattr(module, member):  # a package's module
            setattr(module, member, import_for_gpu(f"{name}.{member}"))
    return module


_BUILTINS = vars(builtins) | primitives.BUILTINS | {"__import__": _import}

_loaded: dict[str, Any] = {}
_loading = threading.Lock()


def cached_kernel(function: Any, purpose: str, arguments: tuple[Any, ...], launch_bounds: tuple[int, int]) -> Any:
    """Compile or load `function` for arguments of exactly these types. Launches then skip working the types out."""
    from numba.cuda.typing.typeof import typeof

    key = f"{purpose} {launch_bounds} {cuda.get_current_device().compute_capability}"
    with _loading:
        if key not in _loaded:
            named = named_for_cache(function, f"{key} {version('numba-cuda')}")
            dispatcher = cuda.jit(named, launch_bounds=launch_bounds)
            enable_cache(dispatcher)
            folder = dispatcher.stats.cache_path
            if not (folder and any(Path(folder).glob(f"*{named.__qualname__}*"))):
                message = f"boxjump: compiling {purpose} for this GPU. This takes about a minute; it is then cached."
                print(message, file=sys.stderr, flush=True)
            dispatcher.compile(tuple(map(typeof, arguments)))
            dispatcher.disable_compile()
            dispatcher._specialized = True  # as `specialize` would, which has no cache
            _loaded[key] = dispatcher
        return _loaded[key]
