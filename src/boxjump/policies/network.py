"""A trained team's network, and how its outputs become actions. Training plays through this same code."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boxjump.policies.policy import Actions
from boxjump.policies.ring import best_round_the_ring, ring_pairs

CHOICES = 4
Layers = Sequence[tuple[Any, Any]]  # weights (inputs, outputs) and biases (outputs,), in NumPy or JAX


def forward(layers: Layers, inputs: Any) -> Any:
    """A perceptron over the last axis, with ReLU between its layers."""
    xp = inputs.__array_namespace__()
    values = inputs.reshape(-1, inputs.shape[-1])
    for depth, (weights, biases) in enumerate(layers):
        values = (xp.maximum(values, 0) if depth else values) @ weights
        values += biases
    return values.reshape(*inputs.shape[:-1], -1)


def pair_tables(layers: Layers, features: Any) -> Any:
    """Map features (worlds, agents, values) to the tables of a ring."""
    return forward(layers, ring_pairs(features)).reshape(*features.shape[:2], CHOICES, CHOICES)


class Network(NamedTuple):
    layers: Layers
    pairwise: bool = False  # it scores pairs of neighbours' actions, rather than one agent's
    temperature: float = 0  # 0 takes the best-scored action; otherwise scores over this are logits

    def choose(self, features: NDArray[np.float32], generator: np.random.Generator) -> Actions:
        """Map features (worlds, agents, values) to choices (worlds, agents)."""
        if self.pairwise:
            return np.asarray(best_round_the_ring(pair_tables(self.layers, features)))
        scores = np.moveaxis(forward(self.layers, features), -1, 0).copy()  # NumPy is slow along a short last axis
        if not self.temperature:
            return np.asarray(scores.argmax(axis=0))
        odds = np.exp((scores - scores.max(axis=0)) / self.temperature).cumsum(axis=0)
        return np.asarray((odds[:-1] <= generator.random(odds.shape[1:]) * odds[-1]).sum(axis=0))
