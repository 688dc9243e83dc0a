"""IQL (Tan, 1993): each agent learns the value of its own actions, and takes the others for part of the world."""

import numpy as np
from jax import Array
from numpy.typing import NDArray

from boxjump.train.learner import Parameters
from boxjump.train.q_learning import QLearner


class IQL(QLearner):
    def values(self, parameters: Parameters, features: Array, choices: Array) -> Array:
        return self.utilities(parameters, features, choices)

    def credited(self, rewards: NDArray[np.float32]) -> NDArray[np.float32]:
        return rewards


LEARNER = IQL
