"""Lists every version in PettingZoo's and Gymnasium's registries, whether they or we are imported first.

Neither looks for plugins, and importing them here would make `import boxjump` ten times slower.
"""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

from boxjump.versions import RULE_SETS


def _register_with_pettingzoo(pettingzoo: ModuleType) -> None:
    if not hasattr(pettingzoo, "register"):  # older releases have no registry
        return
    for version in RULE_SETS:
        for form, constructor in (("aec", "env"), ("parallel", "parallel_env")):
            if f"boxjump-{version}" not in getattr(pettingzoo, f"{form}_registry"):
                pettingzoo.register(form, f"boxjump-{version}", f"boxjump.boxjump_{version}:{constructor}")


def _register_with_gymnasium(gymnasium: ModuleType) -> None:
    forms: dict[str, dict[str, object]] = {
        "BoxJump": {
            "entry_point": "boxjump.adapters.gymnasium:BoxJumpTeamEnv",
            "vector_entry_point": "boxjump.vector_env:BoxJumpVectorEnv",
        },
        # Gymnasium's checker would warn that the reward is a list.
        "BoxJumpTuple": {"entry_point": "boxjump.adapters.gymnasium:BoxJumpTupleEnv", "disable_env_checker": True},
    }
    for version in RULE_SETS:
        for name, spec in forms.items():
            if f"{name}-{version}" not in gymnasium.registry:
                gymnasium.register(f"{name}-{version}", kwargs={"version": version}, **spec)


_REGISTER_WITH = {"pettingzoo": _register_with_pettingzoo, "gymnasium": _register_with_gymnasium}


class _RegisterOnImport:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in _REGISTER_WITH else None
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def execute_and_register(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == name:  # a zip file's loader serves other modules too
                    _REGISTER_WITH[name](module)

            spec.loader.exec_module = execute_and_register  # type: ignore[method-assign]
        return spec


def register_now_or_later() -> None:
    loaded = {name: module for name in _REGISTER_WITH if (module := sys.modules.get(name)) is not None}
    for name, module in loaded.items():
        _REGISTER_WITH[name](module)
    if len(loaded) < len(_REGISTER_WITH):
        sys.meta_path.insert(0, _RegisterOnImport())
