"""How every command names a policy: as `load_policy` does, or as `file.py:function` or `module:function`."""

import importlib.util
import inspect
import os
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from boxjump.policies import Policy
from boxjump.policies.loading import POLICY_NAMES, find_policy, load_policy
from boxjump.policies.saved import POLICY_FILE
from boxjump.train.folder import RUN_FILES


class NamedTeam(NamedTuple):
    name: str  # as it was typed
    source: "str | UserPolicy"
    files: list[Path]  # what no output may replace

    def load(self, env: Any, seed: int | None) -> "Policy | UserPolicy":
        return load_policy(self.source, env, seed=seed) if isinstance(self.source, str) else self.source


def find_team(text: str) -> NamedTeam:
    """A run's folder or a saved policy comes before a function, since a path may hold a colon too."""
    source, _, function = text.rpartition(":")
    if text.lower().endswith(".py") and not os.path.isdir(text):
        raise ValueError(f"{text!r} names no function; add one, as in {text}:act.")
    if source and function.isidentifier() and not os.path.exists(text):
        policy = UserPolicy(source, function)
        return NamedTeam(text, policy, policy.files)
    name = text.lower() if text.lower() in POLICY_NAMES and not os.path.exists(text) else text
    if not isinstance(found := find_policy(name), Path):
        return NamedTeam(text, name, [])
    beside = RUN_FILES if found.name == POLICY_FILE else [f"{found.stem}.toml"]
    return NamedTeam(text, name, [found, *filter(Path.exists, map(found.with_name, beside))])


class UserPolicy:
    """Calls the user's code, and reports its exceptions on one line."""

    def __init__(self, source: str, name: str) -> None:
        self._text = text = f"{source}:{name}"
        is_file = source.lower().endswith(".py")
        if is_file and not Path(source).is_file():
            raise FileNotFoundError(f"There is no file {source!r}; check the path in {text!r}.")
        if not is_file and not all(part.isidentifier() for part in source.split(".")):
            raise ValueError(
                f"There is no {text!r}, and {source!r} is not a Python file or module; "
                "give a saved policy's path, file.py:function or module:function."
            )
        loaded_before = set(sys.modules)
        with self._reporting_errors("could not be loaded"):
            module = _import_file(Path(source)) if is_file else _import_module(source)
        function = getattr(module, name, None)
        if not callable(function):
            raise ValueError(f"{source} has no function {name!r}; name one that maps observations to actions.")
        self._function = function
        modules = [module, *(sys.modules[name] for name in set(sys.modules) - loaded_before)]
        paths = [inspect.getattr_static(each, "__file__", None) for each in modules]  # a lazy module must not load
        self.files = [Path(path) for path in paths if isinstance(path, str)]

    def reset(self) -> None:
        with self._reporting_errors("failed in reset()"):
            getattr(self._function, "reset", lambda: None)()

    def __call__(self, observations: Any) -> Any:
        from boxjump._checks import check_batch_actions

        if isinstance(observations, Mapping):  # one world's, by agent
            return dict(zip(observations, self(np.array([list(observations.values())]))[0].tolist(), strict=True))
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
