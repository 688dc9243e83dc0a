"""The observation's layout as Gymnasium's spaces."""

import numpy as np
from gymnasium.spaces import Box

from boxjump.config import Config
from boxjump.kernels.game.observation_layout import ObservationLayout


def agent_space(config: Config) -> Box:
    low, high = ObservationLayout(config).bounds()
    return Box(low, high)


def team_space(config: Config) -> Box:
    low, high = np.repeat(ObservationLayout(config).bounds()[:, None], config.num_boxes, axis=1)
    return Box(low, high)


def state_space(config: Config) -> Box:
    layout = ObservationLayout(config)
    low, high = layout.bounds()[:, layout.state_indices() % layout.size]
    return Box(low, high)
