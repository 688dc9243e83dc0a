"""What an environment's wrappers do to its observations."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from boxjump.config import Config


def changing_wrapper(env: Any, bounds: NDArray[Any], config: Config) -> str | None:
    """The name, for a message, of a wrapper that rescales observations; None if there is none.

    Such a wrapper shows by `bounds`, which `env` declares. One that keeps the space, to add noise or a delay, is the
    user's own affair. Gymnasium 1.2's NormalizeObservation keeps it too, and so is known by its class.
    """
    from gymnasium import Wrapper, wrappers
    from gymnasium.vector import VectorWrapper

    normalising = wrappers.NormalizeObservation, wrappers.vector.NormalizeObservation
    layer = env
    while isinstance(layer, Wrapper | VectorWrapper):
        if isinstance(layer, normalising):
            return type(layer).__name__
        layer = layer.env
    bare_bounds = observation_bounds(env.unwrapped, config)
    if bounds.shape == bare_bounds.shape and np.allclose(bounds, bare_bounds):
        return None
    return f"{type(env).__name__} or one inside it"


def observation_bounds(env: Any, config: Config) -> NDArray[Any]:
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
