"""VDN (Sunehag et al., 2018): the team's value is the sum of the agents' utilities."""

from jax import Array

from boxjump.train.learner import Parameters
from boxjump.train.q_learning import QLearner


class VDN(QLearner):
    def values(self, parameters: Parameters, features: Array, choices: Array) -> Array:
        return self.utilities(parameters, features, choices).sum(axis=-1, keepdims=True)


LEARNER = VDN
