"""The observation's layout as Gymnasium's spaces."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box

from boxjump.config import Config
from boxjump.kernels.game.observation_layout import ObservationLayout


class Spaces:
    """If `unbounded`, every bound is infinite, so that games with the same columns have equal spaces."""

    def __init__(self, config: Config, unbounded: bool) -> None:
        self._num_boxes, self._layout = config.num_boxes, ObservationLayout(config)
        self._bounds = self._layout.bounds()
        if unbounded:
            self._bounds[:] = [[-np.inf], [np.inf]]

    def agent(self) -> Box:
        return Box(*self._bounds)

    def team(self) -> Box:
        return Box(*np.repeat(self._bounds[:, None], self._num_boxes, axis=1))

    def state(self) -> Box:
        return Box(*self._bounds[:, self._layout.state_indices() % self._layout.size])


def row_space(team: Any) -> Box:
    """One agent's space, from the team's."""
    return Box(team.low[0], team.high[0])
