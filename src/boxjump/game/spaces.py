"""The bounds of observations and of the global state, and what the state holds."""

import math

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from boxjump.config import Config
from boxjump.game.centre_sensors import VERTICAL_UNIT
from boxjump.game.rules import BODY_VALUES, SPIN_UNIT, VX_UNIT, VY_UNIT, obs_size, speed_limits
from boxjump.physics.constants import MAX_TRAVEL, SKIN


def _bounds(config: Config) -> NDArray[np.float32]:
    """The least and greatest observation: shape (2, values)."""
    speed, spin = speed_limits(config)
    # Flying at the cap for the whole episode, from the end of a pile of all the boxes.
    pile = config.num_boxes * (math.hypot(config.box_width, config.box_height) + SKIN)
    reach = pile + MAX_TRAVEL * (config.max_timestep + config.rules.unpaid_steps) * config.physics_steps_per_action
    height = reach / config.box_height
    span = max(1, 2 * (reach + config.spacing * config.num_boxes / 2 + config.random_spacing) / config.arena_width)
    drop = max(1, 2 * reach / VERTICAL_UNIT)
    pairs: list[tuple[float, float]] = [(-span, span) if config.rules.screen_frame else (0, 1), (-1, height)]
    pairs += [(-limit, limit) for limit in (speed / VX_UNIT, speed / VY_UNIT, 0.5, spin / SPIN_UNIT)]
    pairs += [(0, 1)] * 4 if config.rules.true_rays else [(0, span), (0, span), (0, drop), (-drop, drop)]
    pairs += [(0, 1)]  # can-jump
    pairs += [(0, height)] * config.include_highest + [(0, 1 + config.rules.unpaid_steps)] * config.include_time
    pairs += [(0, 1)] * (config.agent_one_hot * config.num_boxes) + [(0, config.num_boxes)] * config.include_num_boxes
    return np.array(pairs, np.float32).T


def agent_space(config: Config) -> Box:
    low, high = _bounds(config)
    return Box(low, high)


def team_space(config: Config) -> Box:
    low, high = np.repeat(_bounds(config)[:, None], config.num_boxes, axis=1)
    return Box(low, high)


def state_space(config: Config) -> Box:
    low, high = _bounds(config)[:, state_places(config) % obs_size(config)]
    return Box(low, high)


def state_places(config: Config) -> NDArray[np.uint32]:
    """Where the global state is in a world's flattened observations: each agent's own values, then the shared once."""
    size = obs_size(config)
    own = np.arange(config.num_boxes)[:, None] * size + np.arange(BODY_VALUES)
    shared = [*range(BODY_VALUES, BODY_VALUES + config.include_highest + config.include_time)]
    return np.append(own, shared + [size - 1] * config.include_num_boxes).astype(np.uint32)
