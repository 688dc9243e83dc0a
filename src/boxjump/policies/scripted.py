"""Teams that follow a fixed rule: baselines, and the benchmark's workloads."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from boxjump.kernels.game.constants import JUMP, LEFT, NOOP, RIGHT
from boxjump.kernels.game.observation_layout import Column
from boxjump.policies.features import centred_x
from boxjump.policies.policy import Actions, Policy


class RandomPolicy(Policy):
    """Every box draws each action uniformly."""

    reads_observations = False

    def _act(self, observations: NDArray[Any]) -> NDArray[Any]:
        if self._config.continuous_actions:
            return self._generator.uniform(-1, 1, (*observations.shape[:2], 2)).astype(np.float32)
        return self._generator.integers(NOOP, JUMP, size=observations.shape[:2], endpoint=True)


class LoneJumper(Policy):
    """Box 0 always jumps and the rest stand still: the height to be had without co-operating."""

    reads_observations = False

    def _act(self, observations: NDArray[Any]) -> Actions:
        actions = np.full(observations.shape[:2], NOOP, np.int64)
        actions[:, 0] = JUMP
        return actions


class Crowd(Policy):
    """Every box walks towards the middle, and jumps at whatever blocks its way unless it is carrying another."""

    def _act(self, observations: NDArray[Any]) -> Actions:
        close = 0.5 if self._config.rules.true_rays else 0.05
        heads_right = centred_x(self._config, observations) < 0
        blocked = np.where(heads_right, observations[..., Column.RIGHT_RAY], observations[..., Column.LEFT_RAY]) < close
        free_to_jump = (observations[..., Column.STABLE] == 1) & (observations[..., Column.UP_RAY] >= 1)
        return np.where(blocked & free_to_jump, JUMP, np.where(heads_right, RIGHT, LEFT))
