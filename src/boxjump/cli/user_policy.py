"""A user's own policy, named on the command line as `file.py:function` or `module:function`."""

import importlib.util
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any


def names_a_function(text: str) -> bool:
    source, _, function = text.rpartition(":")
    return (bool(source) and function.isidentifier()) or text.lower().endswith(".py")


class UserPolicy:
    """Calls the user's code, and reports its exceptions on one line."""

    def __init__(self, text: str) -> None:
        self._text = text
        source, _, name = text.rpartition(":")
        if text.lower().endswith(".py"):
            raise ValueError(f"{text!r} names no function; add one, as in {text}:act.")
        is_file = source.lower().endswith(".py")
        if is_file and not Path(source).is_file():
            raise FileNotFoundError(f"There is no file {source!r}; check the path in {text!r}.")
        if not is_file and not all(part.isidentifier() for part in source.split(".")):
            raise ValueError(f"{source!r} is not a Python file or module; write file.py:function or module:function.")
        with self._reporting_errors("could not be loaded"):
            module = _import_file(Path(source)) if is_file else _import_module(source)
        function = getattr(module, name, None)
        if not callable(function):
            raise ValueError(f"{source} has no function {name!r}; name one that maps observations to actions.")
        self._function = function

    def reset(self) -> None:
        with self._reporting_errors("failed in reset()"):
            getattr(self._function, "reset", lambda: None)()

    def __call__(self, observations: Any) -> Any:
        from boxjump._checks import check_batch_actions

        with self._reporting_errors(f"failed on observations of shape {observations.shape}"):
            actions = self._function(observations)
        try:
            return check_batch_actions(actions, observations.shape[:2])
        except ValueError as error:
            raise ValueError(f"{self._text} returned bad actions. {error}") from None

    @contextmanager
    def _reporting_errors(self, context: str) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            frames = [frame for frame in traceback.extract_tb(error.__traceback__) if _is_user_code(frame.filename)]
            location = f" ({frames[0].filename}, line {frames[0].lineno})" if frames else ""
            raise RuntimeError(f"{self._text} {context}: {type(error).__name__}: {error}{location}") from None


def _is_user_code(filename: str) -> bool:
    return filename not in (__file__, importlib.__file__) and not filename.startswith("<")


def _import_module(name: str) -> ModuleType:
    _add_to_path(Path.cwd())  # as `python -m` does, but an installed command does not
    return importlib.import_module(name)


def _import_file(path: Path) -> ModuleType:
    _add_to_path(path.parent)  # for the modules beside it
    name = f"_boxjump_policy_{path.stem}"
    loader = SourceFileLoader(name, os.fspath(path))
    module = importlib.util.module_from_spec(ModuleSpec(name, loader, origin=os.fspath(path)))
    module.__file__ = os.fspath(path)
    sys.modules[name] = module  # dataclasses look their module up here
    loader.exec_module(module)
    return module


def _add_to_path(folder: Path) -> None:
    if (entry := os.path.abspath(folder)) not in sys.path:
        sys.path.insert(0, entry)
