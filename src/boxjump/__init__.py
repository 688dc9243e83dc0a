"""Box Jump: boxes push and jump together to build the highest tower."""

from typing import TYPE_CHECKING

from _boxcommon.imports import lazy_getattr
from boxjump._compat import alias_removed_modules
from boxjump._env import register_environments

if TYPE_CHECKING:
    from boxjump.box_env import BoxJumpEnvironment, env, parallel_env, raw_env
    from boxjump.config import Config
    from boxjump.policies import load_policy
    from boxjump.task_checker import check_task
    from boxjump.tasks import Draw, Start, Task, TaskError, Worlds, make_task
    from boxjump.vector_env import BoxJumpVectorEnv

__all__ = [
    "BoxJumpEnvironment",
    "BoxJumpVectorEnv",
    "Config",
    "Draw",
    "Start",
    "Task",
    "TaskError",
    "Worlds",
    "check_task",
    "env",
    "load_policy",
    "make_task",
    "parallel_env",
    "raw_env",
]

# Loaded on first use, so that `import boxjump` and `--help` do not wait for Numba.
__getattr__ = lazy_getattr(
    __name__,
    dict.fromkeys(__all__, "boxjump.box_env")
    | {
        "BoxJumpVectorEnv": "boxjump.vector_env",
        "Config": "boxjump.config",
        "load_policy": "boxjump.policies",
        "check_task": "boxjump.task_checker",
    }
    | dict.fromkeys(["Draw", "Start", "Task", "TaskError", "Worlds", "make_task"], "boxjump.tasks"),
)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


alias_removed_modules()
register_environments()
