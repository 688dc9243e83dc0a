"""Imports that happen late: optional libraries, a package's heavy modules, and the paths that old pickles name."""

import importlib
import os
import sys
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any


def install_hint(extra: str) -> str:
    """By path, not by name: the name on PyPI is not ours. Without -e, a copy would replace an editable install."""
    return f'run `pip install -e ".[{extra}]"` in the project\'s folder'


def import_source(source: str) -> ModuleType:
    """The module, or the Python file, that the user has named. Never call it with a name that a stored file gives."""
    if not source.lower().endswith(".py"):
        if not all(part.isidentifier() for part in source.split(".")):
            raise ValueError(f"{source!r} is not a Python file or module; check its spelling.")
        return importlib.import_module(source)
    path = Path(os.path.abspath(source))
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {source!r}; check the path.")
    if os.fspath(path.parent) not in sys.path:
        sys.path.append(os.fspath(path.parent))  # for the modules beside it
        importlib.invalidate_caches()
    # By its own name if that leads to it, so that its classes can be pickled for another process.
    with suppress(ValueError):  # a loaded module may have no spec
        if path.stem.isidentifier() and getattr(find_spec(path.stem), "origin", None) == os.fspath(path):
            return importlib.import_module(path.stem)
    name = f"_user_{zlib.crc32(bytes(path)):08x}"
    if name not in sys.modules:
        loader = SourceFileLoader(name, os.fspath(path))
        sys.modules[name] = module = module_from_spec(ModuleSpec(name, loader))  # dataclasses look it up there
        module.__file__ = os.fspath(path)
        try:
            loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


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
