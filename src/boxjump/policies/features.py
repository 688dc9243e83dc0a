"""What a trained agent's network reads: its own observation, rescaled, and mirrored to the left of the middle.

Saved networks depend on every number here, so a change needs a new `saved.FORMAT`.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from boxjump.config import Config
from boxjump.policies.policy import IDLE, JUMP, LEFT, RIGHT, Actions
from boxjump.policies.readings import ANGLE, DOWN_RAY, HEIGHT, LEFT_RAY, SPIN, STABLE, VX, VY, X

FIRST_OPTIONAL = STABLE + 1  # the place in an observation of the best height, or of whatever is included first
_BODY_FEATURES = 16
_FAR = 12  # box widths from the middle. Any place beyond reads the same, so a wider arena holds nothing new
_CENTRE_SENSOR_UNIT = 20  # m that read as 1 above and below, in v0 and v1
_MIRRORED = np.array([IDLE, RIGHT, LEFT, JUMP])


def feature_count(config: Config) -> int:
    optional = config.include_highest + config.include_time + config.include_num_boxes
    return _BODY_FEATURES + optional + config.agent_one_hot * config.num_boxes


def offsets(config: Config, observations: NDArray[Any]) -> NDArray[Any]:
    """Box widths to the right of the middle of the row."""
    half_arenas = observations[..., X] if config.rules.screen_frame else 2 * observations[..., X] - 1
    return half_arenas * (config.arena_width / 2 / config.box_width)


def features(config: Config, observations: NDArray[Any]) -> NDArray[np.float32]:
    """Map (worlds, agents, values) to (worlds, agents, features), each of the order of 1."""
    value = np.moveaxis(observations, -1, 0).astype(np.float32, order="C")
    offset = offsets(config, observations)
    distance, on_right = np.abs(offset), offset > 0
    side = 1 - 2 * on_right.astype(np.float32)
    left, right, up, down = _gaps(config, value[LEFT_RAY : DOWN_RAY + 1])
    columns = [
        side,  # so that the two sides can still take different parts
        np.minimum(distance, _FAR) / 4 - 1,
        np.minimum(distance, 2) - 1,
        np.minimum(distance, 0.5) * 4 - 1,
        value[HEIGHT] / 2 - 1,
        np.minimum(value[HEIGHT], 1) * 2 - 1,
        value[VX] * side,
        value[VY] * 2,
        np.clip(value[VY] * 16, -1, 1),  # a box settles at speeds far below a jump's
        value[ANGLE] * side * 4,
        np.clip(value[SPIN] * side, -3, 3),
        np.where(on_right, right, left) * 2 - 1,
        np.where(on_right, left, right) * 2 - 1,
        up * 2 - 1,
        down * 2 - 1,
        value[STABLE] * 2 - 1,
    ]
    rest = list(value[FIRST_OPTIONAL:])
    if config.include_highest:
        columns.append(rest.pop(0) / 2 - 2)
    if config.include_time:
        columns.append(rest.pop(0) * 4 - 2)
    if config.include_num_boxes:
        rest[-1] = np.log2(rest[-1]) / 4
    return np.ascontiguousarray(np.moveaxis(np.array(columns + rest, np.float32), 0, -1))


def unmirrored(config: Config, observations: NDArray[Any], choices: Actions) -> Actions:
    """The game's actions for a network's choices, in which "right" means towards the middle."""
    return np.where(offsets(config, observations) > 0, _MIRRORED[choices], choices)


def _gaps(config: Config, sensors: NDArray[np.float32]) -> NDArray[np.float32]:
    """The four sensors as gaps from 0 to 1. Those of v0 and v1 give distances between centres, in tiny units."""
    if config.rules.true_rays:
        return sensors
    units = [config.arena_width / config.box_width] * 2 + [_CENTRE_SENSOR_UNIT / config.box_height] * 2
    return np.clip(sensors * np.array(units, np.float32)[:, None, None] - 1, 0, 1)
