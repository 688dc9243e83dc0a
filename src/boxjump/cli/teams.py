"""How every command names a policy: as `load_policy` does, or as `file.py:function` or `module:function`."""

import copy
import inspect
import os
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boxjump.config import Config
from boxjump.policies import Policy
from boxjump.policies.loading import POLICY_NAMES, find_policy, load_policy
from boxjump.policies.policy import ACTION_PAIRS
from boxjump.policies.saved import POLICY_FILE, SavedPolicy, read_saved
from boxjump.policies.stored_task import StoredTask
from boxjump.policies.user_code import import_user_module, reporting_errors
from boxjump.train.folder import RUN_FILES


class NamedTeam(NamedTuple):
    name: str  # as it was typed
    source: "str | UserPolicy"
    files: list[Path]  # what no output may replace
    saved: SavedPolicy | None = None

    @property
    def task(self) -> StoredTask | None:
        """The one that it was trained on."""
        return self.saved.task if self.saved else None

    def source_for(self, config: Config) -> "str | UserPolicy":
        """As `evaluate` takes it."""
        return self.source if isinstance(self.source, str) else self.source.for_game(config)

    def load(self, env: Any, seed: int | None) -> "Policy | UserPolicy":
        source = self.source_for(env.config)
        return load_policy(source, env, seed=seed) if isinstance(source, str) else source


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
    return NamedTeam(text, name, [found, *filter(Path.exists, map(found.with_name, beside))], read_saved(found))


class UserPolicy:
    """Calls the user's code, and reports its exceptions on one line."""

    def __init__(self, source: str, name: str) -> None:
        self._text = text = f"{source}:{name}"
        if not source.lower().endswith(".py") and not all(part.isidentifier() for part in source.split(".")):
            raise ValueError(
                f"There is no {text!r}, and {source!r} is not a Python file or module; "
                "give a saved policy's path, file.py:function or module:function."
            )
        loaded_before = set(sys.modules)
        module = import_user_module(source, text)
        function = getattr(module, name, None)
        if not callable(function):
            raise ValueError(f"{source} has no function {name!r}; name one that maps observations to actions.")
        self._function, self._continuous = function, False
        modules = [module, *(sys.modules[name] for name in set(sys.modules) - loaded_before)]
        paths = [inspect.getattr_static(each, "__file__", None) for each in modules]  # a lazy module must not load
        self.files = [Path(path) for path in paths if isinstance(path, str)]

    def for_game(self, config: Config) -> "UserPolicy":
        policy = copy.copy(self)
        policy._continuous = config.continuous_actions
        return policy

    def reset(self) -> None:
        with reporting_errors(f"{self._text} failed in reset()"):
            getattr(self._function, "reset", lambda: None)()

    def __call__(self, observations: NDArray[Any]) -> NDArray[Any]:
        """Where actions are continuous, the function may give pairs, or discrete actions, which stand for theirs."""
        from boxjump._checks import check_batch_actions, check_continuous_actions

        with reporting_errors(f"{self._text} failed on observations of shape {observations.shape}"):
            actions = self._function(observations)
        try:
            if not self._continuous:
                return check_batch_actions(actions, observations.shape[:2])
            if np.ndim(actions) == 2 and np.asarray(actions).dtype.kind in "iu":
                return np.asarray(ACTION_PAIRS[check_batch_actions(actions, observations.shape[:2])])
            return check_continuous_actions(actions, observations.shape[:2])
        except ValueError as error:
            raise ValueError(f"{self._text} returned bad actions. {error}") from None
