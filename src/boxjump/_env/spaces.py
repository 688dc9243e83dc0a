"""The observation's layout and the actions, as Gymnasium's spaces."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete

from boxjump.config import Config, Form
from boxjump.kernels.game.constants import NUM_ACTIONS
from boxjump.kernels.game.observation_layout import ObservationLayout


class Spaces:
    """If `unbounded`, every bound is infinite, so that games with the same columns have equal spaces."""

    def __init__(self, config: Config, form: Form, any_start: bool, unbounded: bool) -> None:
        self._num_boxes, self._layout = config.num_boxes, ObservationLayout(config, form)
        self._bounds = self._layout.bounds(any_start)
        if unbounded:
            self._bounds[:] = [[-np.inf], [np.inf]]

    def agent(self) -> Box:
        return Box(*self._bounds)

    def team(self) -> Box:
        return Box(*np.repeat(self._bounds[:, None], self._num_boxes, axis=1))

    def state(self) -> Box:
        return Box(*self._bounds[:, self._layout.state_indices() % self._layout.size])


def agent_action_space(config: Config) -> Any:
    return Box(-1, 1, (2,), np.float32) if config.continuous_actions else Discrete(NUM_ACTIONS)


def team_action_space(config: Config) -> Any:
    count = config.num_boxes
    return Box(-1, 1, (count, 2), np.float32) if config.continuous_actions else MultiDiscrete([NUM_ACTIONS] * count)


def row_space(team: Any) -> Box:
    """One agent's space, from the team's."""
    return Box(team.low[0], team.high[0])
