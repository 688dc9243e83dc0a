"""Imports that happen late: optional libraries, a package's heavy modules, and the paths that old pickles name."""

import sys
from collections.abc import Callable, Mapping
from pkgutil import resolve_name
from types import ModuleType
from typing import Any


def install_hint(extra: str) -> str:
    """By path, not by name: the name on PyPI is not ours. Without -e, a copy would replace an editable install."""
    return f'run `pip install -e ".[{extra}]"` in the project\'s folder'


def missing_extra(feature: str, extra: str, alternative: str = "") -> ImportError:
    return ImportError(f"{feature} needs the {extra} extra: {install_hint(extra)}{alternative}.")


def lazy_getattr(module: str, targets: Mapping[str, str]) -> Callable[[str], Any]:
    """A module's `__getattr__`, which imports a name on first use. A target is "module", or "module:other_name"."""

    def find(name: str) -> Any:
        if name not in targets:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        return resolve_name(targets[name] if ":" in targets[name] else f"{targets[name]}:{name}")

    return find


def alias_modules(removed: Mapping[str, Mapping[str, str]]) -> None:
    """Let pickles find classes in modules that no longer exist. Each maps to its targets, as for `lazy_getattr`."""
    for name, targets in removed.items():
        module = sys.modules[name] = ModuleType(name)
        vars(module)["__getattr__"] = lazy_getattr(name, targets)
