"""Loads the physics, the rules and the step a second time, with one lane in place of the CPU's vectors."""

import builtins
import sys
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from boxjump.kernels.simd.single import API, backend

_KERNEL_SOURCES = ("boxjump.kernels.physics.", "boxjump.kernels.game.", "boxjump.kernels.step.")


def for_one_lane(name: str) -> Any:
    """The module `name`, run again. The CPU's copy is untouched."""
    alias = f"{__name__}.{name.removeprefix('boxjump.')}"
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
    if name == "boxjump.kernels.simd":
        return API
    if name.startswith("boxjump.kernels.simd."):
        raise ImportError(f"kernels must import from boxjump.kernels.simd itself; {name} is for the CPU alone")
    if not f"{name}.".startswith(_KERNEL_SOURCES):
        return builtins.__import__(name, scope, local_scope, members, level)
    module = for_one_lane(name)
    for member in members:
        if not hasattr(module, member):  # a package's module
            setattr(module, member, for_one_lane(f"{name}.{member}"))
    return module


_BUILTINS = vars(builtins) | backend.BUILTINS | {"__import__": _import}
