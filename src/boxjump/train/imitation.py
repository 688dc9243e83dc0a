"""Copying a teacher before reinforcement learning starts, by DAgger (Ross et al., 2011).

The teacher says what it would do at every step, whoever is playing, so the pupil also learns to mend its own slips.
"""

import numpy as np
from jax import Array
from numpy.typing import NDArray

from boxjump.train.learner import Parameters, Samples
from boxjump.train.learners.mappo import MAPPO
from boxjump.train.losses import taken
from boxjump.train.rollout import Episodes

LEARNING_RATE = 4e-3  # at the start. Copying bears a far higher one than fine-tuning does


class Imitation(MAPPO):
    """Trains MAPPO's actor on the teacher's choices, and its critic as usual, ready for MAPPO to take over."""

    def samples(self, parameters: Parameters, episodes: Episodes, rewards: NDArray[np.float32]) -> Samples:
        returns, _ = self.returns_and_values(parameters, episodes, rewards)
        return {"features": episodes.features[:-1], "advice": episodes.advice, "returns": returns}

    def policy_loss(self, log_chances: Array, batch: Samples) -> Array:
        return -taken(log_chances, batch["advice"])
