"""IPPO (de Witt et al., 2020): each agent's critic sees only what the agent sees."""

import numpy as np
from jax import Array

from boxjump.policies.network import forward
from boxjump.train.learner import Parameters
from boxjump.train.networks import new_layers
from boxjump.train.ppo import PPO


class IPPO(PPO):
    def new_critic(self, generator: np.random.Generator) -> Parameters:
        return {"critic": new_layers(generator, [self.inputs, *self.settings.hidden, 1])}

    def values(self, parameters: Parameters, features: Array) -> Array:
        values: Array = forward(parameters["critic"], features)
        return values[..., 0]


LEARNER = IPPO
