"""What a trained agent's network reads: its own observation, rescaled, and by default mirrored to the left half.

Saved networks depend on every number here, so a change needs a new `saved.FORMAT`.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boxjump.config import Config
from boxjump.policies.policy import IDLE, JUMP, LEFT, RIGHT, Actions
from boxjump.policies.readings import ANGLE, DOWN_RAY, FIRST_OPTIONAL, HEIGHT, LEFT_RAY, SPIN, STABLE, VX, VY, offsets

MAX_CLOCK_WAVES = 16
_BODY_FEATURES = 16
_FAR = 12  # box widths from the middle. Any place beyond reads the same, so a wider arena holds nothing new
_CENTRE_SENSOR_UNIT = 20  # m that read as 1 above and below, in v0 and v1
_MIRRORED = np.array([IDLE, RIGHT, LEFT, JUMP])


class View(NamedTuple):
    config: Config
    mirror: bool = True  # an agent right of the middle sees and acts as its mirror image, so both halves learn as one
    clock_waves: int = 0  # sines and cosines of the clock, with 1, 2, 4, ... cycles an episode, for exact timing

    @property
    def size(self) -> int:
        config = self.config
        optional = config.include_highest + config.include_time + config.include_num_boxes
        return _BODY_FEATURES + optional + 2 * self.clock_waves + config.agent_one_hot * config.num_boxes

    def features(self, observations: NDArray[Any]) -> NDArray[np.float32]:
        """Map (worlds, agents, values) to (worlds, agents, size), each of the order of 1."""
        value, flipped = np.moveaxis(observations, -1, 0).astype(np.float32, order="C"), self._flipped(observations)
        side = 1 - 2 * flipped.astype(np.float32)
        short_of_middle = -side * offsets(self.config, observations)
        left, right, up, down = _gaps(self.config, value[LEFT_RAY : DOWN_RAY + 1])
        columns = [
            side,  # so that the two halves can still take different parts
            np.clip(short_of_middle, -_FAR, _FAR) / 4 - self.mirror,
            np.clip(short_of_middle, -2, 2) - self.mirror,
            np.clip(short_of_middle, -0.5, 0.5) * 4 - self.mirror,
            value[HEIGHT] / 2 - 1,
            np.minimum(value[HEIGHT], 1) * 2 - 1,
            value[VX] * side,
            value[VY] * 2,
            np.clip(value[VY] * 16, -1, 1),  # a box settles at speeds far below a jump's
            value[ANGLE] * side * 4,
            np.clip(value[SPIN] * side, -3, 3),
            np.where(flipped, right, left) * 2 - 1,
            np.where(flipped, left, right) * 2 - 1,
            up * 2 - 1,
            down * 2 - 1,
            value[STABLE] * 2 - 1,
            *self._optional(list(value[FIRST_OPTIONAL:])),
        ]
        return np.ascontiguousarray(np.moveaxis(np.array(columns, np.float32), 0, -1))

    def translate(self, observations: NDArray[Any], choices: Actions) -> Actions:
        """The game's actions for a network's choices, or the reverse: a mirror undoes itself."""
        return np.where(self._flipped(observations), _MIRRORED[choices], choices)

    def _flipped(self, observations: NDArray[Any]) -> NDArray[np.bool_]:
        return np.asarray((offsets(self.config, observations) > 0) & self.mirror)

    def _optional(self, values: list[NDArray[Any]]) -> list[NDArray[Any]]:
        columns = []
        if self.config.include_highest:
            columns.append(values.pop(0) / 2 - 2)
        if self.config.include_time:
            clock = values.pop(0)
            columns.append(clock * 4 - 2)
            for octave in range(self.clock_waves):
                columns += [wave(2 * np.pi * 2**octave * clock) for wave in (np.sin, np.cos)]
        if self.config.include_num_boxes:
            values[-1] = np.log2(values[-1]) / 4
        return columns + values


def _gaps(config: Config, sensors: NDArray[np.float32]) -> NDArray[np.float32]:
    """The four sensors as gaps from 0 to 1. Those of v0 and v1 give distances between centres, in tiny units."""
    if config.rules.true_rays:
        return sensors
    units = [config.arena_width / config.box_width] * 2 + [_CENTRE_SENSOR_UNIT / config.box_height] * 2
    return np.clip(sensors * np.array(units, np.float32)[:, None, None] - 1, 0, 1)
