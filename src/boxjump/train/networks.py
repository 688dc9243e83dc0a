"""New networks. `policies.network.forward` runs them."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from boxjump.policies.network import Layers

QUIET = 0.01  # a last layer this small starts with every action alike


def new_layers(generator: np.random.Generator, widths: Sequence[int], last_scale: float = 1.0) -> Layers:
    """A perceptron with these widths, from inputs to outputs, initialised as in He et al. (2015)."""
    layers = []
    for depth, (inputs, outputs) in enumerate(pairwise(widths), start=2):
        scale = (last_scale if depth == len(widths) else np.sqrt(2)) / np.sqrt(inputs)
        weights = generator.normal(0, scale, (inputs, outputs)).astype(np.float32)
        layers.append((weights, np.zeros(outputs, np.float32)))
    return layers
