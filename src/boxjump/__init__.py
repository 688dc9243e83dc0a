"""Box Jump: boxes push and jump together to build the highest tower."""

from typing import TYPE_CHECKING

from _boxcommon.imports import lazy_getattr
from boxjump._compat import alias_removed_modules
from boxjump._env import register_environments

if TYPE_CHECKING:
    from boxjump.box_env import BoxJumpEnvironment, env, parallel_env, raw_env
    from boxjump.policies import load_policy
    from boxjump.vector_env import BoxJumpVectorEnv

__all__ = ["BoxJumpEnvironment", "BoxJumpVectorEnv", "env", "load_policy", "parallel_env", "raw_env"]

# Loaded on first use, so that `import boxjump` and `--help` do not wait for Numba.
__getattr__ = lazy_getattr(
    __name__,
    dict.fromkeys(__all__, "boxjump.box_env")
    | {"BoxJumpVectorEnv": "boxjump.vector_env", "load_policy": "boxjump.policies"},
)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


alias_removed_modules()
register_environments()
