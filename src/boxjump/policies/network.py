"""A trained team's network, and how its outputs become actions. Training acts through this same code.

In PairVDN, the team's Q-value is a sum round a ring of tables, one for each agent i and the next. Tables have shape
(worlds, agents, 4, 4), indexed by agent i's action and then the next agent's.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boxjump.kernels.game.constants import NUM_ACTIONS
from boxjump.policies.policy import Actions

Layers = Sequence[tuple[Any, Any]]  # weights (inputs, outputs) and biases (outputs,), in NumPy or JAX


class Network(NamedTuple):
    layers: Layers
    pairwise: bool = False  # it scores pairs of neighbours' actions, rather than one agent's
    temperature: float = 0  # 0 is greedy; otherwise the outputs divided by this are logits
    gaussian: bool = False  # its outputs are those of `gaussian_parameters`, and `temperature` multiplies the variance

    def act(self, features: NDArray[np.float32], generator: np.random.Generator) -> NDArray[Any]:
        """Map features (worlds, agents, values) to actions (worlds, agents), or to pairs that are not yet clipped."""
        if self.gaussian:
            mean, log_deviation = gaussian_parameters(forward(self.layers, features))
            noise = generator.standard_normal(mean.shape, np.float32) * self.temperature**0.5
            return np.asarray(mean + np.exp(log_deviation) * noise)
        if self.pairwise:
            return ring_argmax(pair_tables(self.layers, features))
        scores = np.moveaxis(forward(self.layers, features), -1, 0).copy()  # NumPy is slow along a short last axis
        if not self.temperature:
            return np.asarray(scores.argmax(axis=0))
        cumulative = np.exp((scores - scores.max(axis=0)) / self.temperature).cumsum(axis=0)
        return np.asarray((cumulative[:-1] <= generator.random(cumulative.shape[1:]) * cumulative[-1]).sum(axis=0))


def forward(layers: Layers, inputs: Any) -> Any:
    """An MLP over the last axis, with ReLU between its layers."""
    xp = inputs.__array_namespace__()
    values = inputs.reshape(-1, inputs.shape[-1])
    for depth, (weights, biases) in enumerate(layers):
        values = (xp.maximum(values, 0) if depth else values) @ weights
        values += biases
    return values.reshape(*inputs.shape[:-1], -1)


def gaussian_parameters(outputs: Any) -> tuple[Any, Any]:
    """The means and log deviations of push and jump. A deviation starts near 0.6, and stays between 0.05 and 1."""
    return outputs[..., :2], -3 + 1.5 * (1 + outputs.__array_namespace__().tanh(outputs[..., 2:] + 0.8))


def pair_tables(layers: Layers, features: Any) -> Any:
    """Map features (worlds, agents, values) to the tables of a ring."""
    return forward(layers, ring_pairs(features)).reshape(*features.shape[:2], NUM_ACTIONS, NUM_ACTIONS)


def ring_pairs(features: Any) -> Any:
    """Each agent's features (worlds, agents, values), followed by those of the next agent round the ring."""
    xp = features.__array_namespace__()
    return xp.concat([features, xp.roll(features, -1, axis=1)], axis=-1)


def ring_value(tables: Any, actions: Any) -> Any:
    """The value (worlds,) of the joint actions (worlds, agents)."""
    xp = tables.__array_namespace__()
    chosen = actions[..., None] == xp.arange(tables.shape[-1])
    return xp.sum(tables * (chosen[..., :, None] & xp.roll(chosen, -1, axis=1)[..., None, :]), axis=(1, 2, 3))


def ring_argmax(tables: NDArray[Any]) -> Actions:
    """The joint actions of the greatest value, exactly, in time linear in the number of agents.

    Fixing the first agent's action cuts the ring into a chain, which dynamic programming solves.
    """
    worlds, agents = np.arange(len(tables)), tables.shape[1]
    tables = tables.transpose(1, 2, 3, 0).copy()  # with worlds last, each maximum runs over whole rows
    best = [tables[0]]  # best[i][a, b]: the first i + 1 tables' greatest sum, if agent 0 takes a and agent i + 1, b
    for agent in range(1, agents):
        best.append((best[-1][:, :, None] + tables[agent]).max(axis=1))
    actions = np.empty((len(worlds), agents), np.int64)
    actions[:, 0] = first = following = best[-1].diagonal().argmax(axis=1)  # the chain ends at the agent that began it
    for agent in range(agents - 1, 0, -1):
        sums = best[agent - 1][first, :, worlds] + tables[agent][:, following, worlds].T
        actions[:, agent] = following = sums.argmax(axis=1)
    return actions
