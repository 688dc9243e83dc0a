"""MAPPO (Yu et al., 2022): the critic sees the whole team. It pools over agents, so their order does not matter."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from boxjump.policies.network import forward
from boxjump.train.learner import Parameters
from boxjump.train.networks import QUIET, new_layers
from boxjump.train.ppo import PPO


class MAPPO(PPO):
    def new_critic(self, generator: np.random.Generator) -> Parameters:
        width = self.settings.hidden[0]
        return {
            "encoder": new_layers(generator, [self.inputs, width]),
            "team_value": new_layers(generator, [width + self.inputs, 2 * width, 2 * width, 1], QUIET),
            "own_value": new_layers(generator, [width, 1], QUIET),
        }

    def values(self, parameters: Parameters, features: Array) -> Array:
        """The team's value, plus a little for each agent, whose rewards may differ from the others'."""
        encoded = jax.nn.relu(forward(parameters["encoder"], features))
        team = jnp.concatenate([encoded.mean(axis=1), features.max(axis=1)], axis=-1)
        values: Array = forward(parameters["team_value"], team) + forward(parameters["own_value"], encoded)[..., 0]
        return values


LEARNER = MAPPO
