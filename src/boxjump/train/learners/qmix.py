"""QMIX (Rashid et al., 2018): a network mixes the utilities, with weights that the whole team's state decides.

The weights are never negative, so each agent's best action is also the team's.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from boxjump.policies.network import forward
from boxjump.train.learner import Parameters
from boxjump.train.networks import QUIET, new_layers
from boxjump.train.q_learning import QLearner

MIXING_WIDTH = 16


class QMIX(QLearner):
    def new_parameters(self, generator: np.random.Generator) -> Parameters:
        agents, width = self.settings.env.num_boxes, self.settings.hidden[0]
        outputs = {"first_weights": agents * MIXING_WIDTH, "first_biases": MIXING_WIDTH, "last_weights": MIXING_WIDTH}
        return {
            **super().new_parameters(generator),
            "encoder": new_layers(generator, [agents * self.inputs, width]),
            "last_bias": new_layers(generator, [width, 1], QUIET),
            **{name: new_layers(generator, [width, count], QUIET) for name, count in outputs.items()},
        }

    def values(self, parameters: Parameters, features: Array, choices: Array) -> Array:
        return mix(parameters, self.utilities(parameters, features, choices), features)


def mix(parameters: Parameters, utilities: Array, features: Array) -> Array:
    """The team's value (rows, 1). Weights start near 1 and pass through means, so at first this is close to VDN."""
    rows, agents = utilities.shape
    state = jax.nn.relu(forward(parameters["encoder"], features.reshape(rows, -1)))
    first_weights = jnp.abs(1 + forward(parameters["first_weights"], state)).reshape(rows, agents, MIXING_WIDTH)
    last_weights = jnp.abs(1 + forward(parameters["last_weights"], state))
    mixed = jax.nn.elu((utilities[..., None] * first_weights).mean(axis=1) + forward(parameters["first_biases"], state))
    per_agent: Array = (mixed * last_weights).mean(axis=1, keepdims=True) + forward(parameters["last_bias"], state)
    return agents * per_agent


LEARNER = QMIX
