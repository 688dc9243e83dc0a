"""Find a policy by name, and check that it fits the environment."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from boxjump.config import Config, check_choice, check_whole
from boxjump.policies.policy import Policy
from boxjump.policies.scripted import Crowd, LoneJumper, RandomPolicy

_POLICIES: dict[str, type[Policy]] = {"random": RandomPolicy, "lone-jumper": LoneJumper, "crowd": Crowd}
POLICY_NAMES = tuple(_POLICIES)


def load_policy(name: str | os.PathLike[str], env: Any, *, seed: int | None = None) -> Policy:
    """Return the team called `name` ("random", "lone-jumper" or "crowd"), ready to play `env`.

    `env` is a `BoxJumpVectorEnv`, a `BoxJumpEnvironment`, or a wrapper of either. `seed` fixes the policy's own
    random draws. Raises ValueError if the name is unknown or the policy does not fit the environment.
    """
    policy_type = find_policy(name)
    if seed is not None:
        seed = check_whole("seed", seed, 0)
    bare_env = getattr(env, "unwrapped", None)
    config = getattr(bare_env, "config", None)
    if not isinstance(config, Config):
        raise ValueError(
            f"{type(env).__name__} is not a Box Jump environment; give load_policy a BoxJumpVectorEnv, "
            "a BoxJumpEnvironment, or a wrapper of one."
        )
    bounds, bare_bounds = _observation_bounds(env, config), _observation_bounds(bare_env, config)
    if policy_type.reads_observations and not (bounds.shape == bare_bounds.shape and np.allclose(bounds, bare_bounds)):
        raise ValueError(
            f"The {name!r} policy reads Box Jump's own observations, but a wrapper ({type(env).__name__} or one "
            "inside it) changes them; play it without that wrapper."
        )
    return policy_type(config, bounds.shape[-1], seed)


def find_policy(name: str | os.PathLike[str]) -> type[Policy]:
    if isinstance(name, os.PathLike) or (isinstance(name, str) and (Path(name).suffix or Path(name).parent.name)):
        raise ValueError(
            f"{os.fspath(name)!r} looks like a path, but there is no file format for saved policies yet; "
            f"use one of {', '.join(map(repr, POLICY_NAMES))}."
        )
    return _POLICIES[check_choice("policy", name, POLICY_NAMES)]


def _observation_bounds(env: Any, config: Config) -> np.ndarray[Any, Any]:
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
    return np.stack([space.low, space.high]).reshape(2, -1, shape[-1])[:, 0]
