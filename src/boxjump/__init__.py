"""Box Jump: boxes push and jump together to build the highest tower."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from boxjump.registry import register_now_or_later

if TYPE_CHECKING:
    from boxjump.box_env import BoxJumpEnvironment, env, parallel_env, raw_env
    from boxjump.policies import load_policy
    from boxjump.vector_env import BoxJumpVectorEnv

__all__ = ["BoxJumpEnvironment", "BoxJumpVectorEnv", "env", "load_policy", "parallel_env", "raw_env"]

# Loaded on first use, so that `import boxjump` and `--help` do not wait for Numba.
_HOMES = dict.fromkeys(__all__, "box_env") | {"BoxJumpVectorEnv": "vector_env", "load_policy": "policies"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'boxjump' has no attribute {name!r}")
    return getattr(import_module(f"boxjump.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


register_now_or_later()
