"""Find a policy by name or path, and check that it fits the environment."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import Wrapper, wrappers
from gymnasium.vector import VectorWrapper
from numpy.typing import NDArray

from _boxcommon.checks import check_choice, check_whole
from boxjump.config import Config
from boxjump.policies.features import View
from boxjump.policies.policy import Policy
from boxjump.policies.saved import POLICY_FILE, SHIPPED, load_saved
from boxjump.policies.scripted import Crowd, LoneJumper, RandomPolicy
from boxjump.policies.tower import Tower

SCRIPTED: dict[str, type[Policy]] = {"random": RandomPolicy, "lone-jumper": LoneJumper, "crowd": Crowd, "tower": Tower}
POLICY_NAMES = (*SCRIPTED, *SHIPPED)


def load_policy(name: str | os.PathLike[str], env: Any, *, seed: int | None = None) -> Policy:
    """Return a team that is ready to play `env`.

    `name` is that of a scripted team ("random", "lone-jumper", "crowd" or "tower") or a trained one (see
    `POLICY_NAMES`), or the path of a saved policy or of its run's folder. `env` is a `BoxJumpVectorEnv`, a
    `BoxJumpEnvironment`, or a wrapper of either. `seed` fixes the policy's own random draws. Raises ValueError if the
    name is unknown, the file is damaged or the policy does not fit the environment, and OSError if the file cannot be
    read.
    """
    source = find_policy(name)
    if seed is not None:
        seed = check_whole("seed", seed, 0)
    config = getattr(getattr(env, "unwrapped", None), "config", None)
    if not isinstance(config, Config):
        raise ValueError(
            f"{type(env).__name__} is not a Box Jump environment; give load_policy a BoxJumpVectorEnv, "
            "a BoxJumpEnvironment, or a wrapper of one."
        )
    bounds = _observation_bounds(env, config)
    reads_observations = isinstance(source, Path) or source.reads_observations
    if reads_observations and (wrapper := _rescaling_wrapper(env, bounds, config)):
        raise ValueError(
            f"The {os.fspath(name)!r} policy reads Box Jump's own observations, but a wrapper ({wrapper}) changes "
            "them; play it without that wrapper, or load it for env.unwrapped if you mean it to see the changes."
        )
    task = getattr(env.unwrapped, "task", None)
    if isinstance(source, Path):
        task_names = env.unwrapped.observation_names[len(View(config).names) :] if task else ()
        policy = load_saved(source, config, bounds.shape[-1], seed, task, task_names)
    else:
        policy = source(config, bounds.shape[-1], seed)
    policy._has_task = task is not None
    return policy


def find_policy(name: str | os.PathLike[str]) -> type[Policy] | Path:
    """A scripted team's class, or a trained team's file. Any other name is a path, if it exists or looks like one."""
    if isinstance(name, str) and name in POLICY_NAMES:
        return SCRIPTED.get(name) or SHIPPED[name]
    if isinstance(name, str | os.PathLike) and name and os.path.isfile(in_run := Path(name, POLICY_FILE)):
        return in_run
    if isinstance(name, os.PathLike) or (
        isinstance(name, str) and (Path(name).suffix or Path(name).name != name or os.path.exists(name))
    ):
        if not os.path.exists(name):
            raise FileNotFoundError(
                f"There is no file {os.fspath(name)!r}; give the path of a saved policy, "
                f"or one of {', '.join(map(repr, POLICY_NAMES))}."
            )
        return Path(name)
    return SCRIPTED[check_choice("policy", name, POLICY_NAMES)]


def _rescaling_wrapper(env: Any, bounds: NDArray[Any], config: Config) -> str | None:
    """The name, for a message, of a wrapper that rescales observations; None if there is none.

    Such a wrapper shows by `bounds`, which `env` declares. One that keeps the space, to add noise or a delay, is
    allowed. Gymnasium 1.2's NormalizeObservation keeps it too, and so is known by its class.
    """
    normalising = wrappers.NormalizeObservation, wrappers.vector.NormalizeObservation
    layer = env
    while isinstance(layer, Wrapper | VectorWrapper):
        if isinstance(layer, normalising):
            return type(layer).__name__
        layer = layer.env
    unwrapped_bounds = _observation_bounds(env.unwrapped, config)
    if bounds.shape == unwrapped_bounds.shape and np.allclose(bounds, unwrapped_bounds):
        return None
    return f"{type(env).__name__} or one inside it"


def _observation_bounds(env: Any, config: Config) -> NDArray[Any]:
    """The declared lows and highs, (2, values), of the first box's observation."""
    space = getattr(env, "single_observation_space", None)
    if space is None:
        space = env.observation_space
        space = space(config.agents[0]) if callable(space) else space
    shape = getattr(space, "shape", None) or ()
    rows = [(config.num_boxes,)] if hasattr(env, "single_observation_space") else [(), (config.num_boxes,)]
    if not hasattr(space, "low") or not shape or shape[:-1] not in rows:
        raise ValueError(
            f"A policy needs a row of numbers for each box, but {type(env).__name__} declares observations of type "
            f"{type(space).__name__} and shape {shape}; play it without the wrapper that reshapes them."
        )
    return np.stack([bound.reshape(-1, shape[-1])[0] for bound in (space.low, space.high)])
