"""Where the values are in a box's observation, and how to read those that differ between versions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from boxjump.config import Config

X, HEIGHT, VX, VY, ANGLE, SPIN, LEFT_RAY, RIGHT_RAY, UP_RAY, DOWN_RAY, STABLE = range(11)
FIRST_OPTIONAL = STABLE + 1  # the place of the best height, or of whatever is included first


def across(config: Config, observations: NDArray[Any]) -> NDArray[Any]:
    """From -1 at the arena's left end to 1 at its right."""
    return observations[..., X] if config.rules.screen_frame else 2 * observations[..., X] - 1


def offsets(config: Config, observations: NDArray[Any]) -> NDArray[Any]:
    """Box widths to the right of the middle of the row."""
    return np.asarray(across(config, observations) * (config.arena_width / 2 / config.box_width))


def elapsed(config: Config, observations: NDArray[Any]) -> NDArray[np.float64]:
    """The share of `max_timestep` that has been played. Needs `include_time`."""
    clock = observations[..., FIRST_OPTIONAL + config.include_highest].astype(np.float64)
    return clock if config.rules.clock_counts_up else 1 - clock


def fallen(config: Config, observations: NDArray[Any]) -> NDArray[np.bool_]:
    """The engine marks a box that is too low with a height of -1, but one past the ends shows only by its place."""
    if config.rules.fallen_when == "past the ends":
        return np.asarray(np.abs(across(config, observations)) > 1)
    return observations[..., HEIGHT] <= -1


def stable_heights(config: Config, observations: NDArray[Any]) -> NDArray[Any]:
    """The height at which each box was judged stable, or 0 if it was not."""
    from boxjump.kernels.game.observation_layout import VY_UNIT  # this loads Numba

    heights = observations[..., HEIGHT]
    if config.rules.rewards_before_move:  # so a box may have jumped since: take that move back. Down is positive
        heights = heights + observations[..., VY] * (VY_UNIT * config.substep_seconds / config.box_height)
    return np.asarray(heights * observations[..., STABLE])
