"""Playing a trained team, with NumPy alone."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boxjump.config import Config
from boxjump.policies.policy import Actions, Policy
from boxjump.policies.readings import elapsed
from boxjump.policies.saved import SHIPPED, SavedPolicy, check_fit, read_saved


def load_saved(path: str | os.PathLike[str], config: Config, observation_size: int, seed: int | None) -> Policy:
    """The team saved at `path`, ready to play. Raises ValueError if it does not fit the environment."""
    saved = read_saved(path)
    check_fit(saved, config, Path(path).stem if Path(path) in SHIPPED.values() else os.fspath(path))
    return TrainedPolicy(saved, config, observation_size, seed)


class TrainedPolicy(Policy):
    """Decides every `hold` steps, counted in each world from the start of its episode, which the clock shows."""

    def __init__(self, saved: SavedPolicy, config: Config, observation_size: int, seed: int | None) -> None:
        super().__init__(config, observation_size, seed)
        self._network, self._hold, self._view = saved.network, saved.hold, saved.view._replace(config=config)
        self._forget(worlds=0)

    def reset(self) -> None:
        self._forget(worlds=0)

    def _forget(self, worlds: int) -> None:
        self._held = np.zeros((worlds, self._config.num_boxes), np.int64)
        self._steps_left = np.zeros(worlds, np.int64)

    def _act(self, observations: NDArray[Any]) -> Actions:
        config = self._config
        if len(observations) != len(self._held):
            self._forget(len(observations))
        due = self._steps_left == 0
        if config.include_time:
            due |= elapsed(config, observations[:, 0]) == 0
        if due.any():
            seen = observations[due]
            choices = self._network.choose(self._view.features(seen), self._generator)
            self._held[due] = self._view.translate(seen, choices)
            self._steps_left[due] = self._hold
        self._steps_left -= 1
        return self._held.copy()
