"""Lists every version in PettingZoo's registry, whichever of the two packages is imported first.

PettingZoo looks for no plugins, and importing it here would make `import boxjump` ten times slower.
"""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

from boxjump.versions import RULE_SETS


def _register(pettingzoo: ModuleType) -> None:
    if not hasattr(pettingzoo, "register"):  # older releases have no registry
        return
    for version in RULE_SETS:
        for form, constructor in (("aec", "env"), ("parallel", "parallel_env")):
            if f"boxjump-{version}" not in getattr(pettingzoo, f"{form}_registry"):
                pettingzoo.register(form, f"boxjump-{version}", f"boxjump.boxjump_{version}:{constructor}")


class _RegisterOnImport:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "pettingzoo" else None
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def execute_and_register(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == name:  # a zip file's loader serves other modules too
                    _register(module)

            spec.loader.exec_module = execute_and_register  # type: ignore[method-assign]
        return spec


def register_now_or_later() -> None:
    if (pettingzoo := sys.modules.get("pettingzoo")) is not None:
        _register(pettingzoo)
    else:
        sys.meta_path.insert(0, _RegisterOnImport())
