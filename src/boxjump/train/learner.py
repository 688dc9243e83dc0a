"""What every learner provides, and the gradient descent that they share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import optax
from jax import Array
from numpy.typing import NDArray

from boxjump.policies.network import Layers, Network
from boxjump.policies.policy import Actions
from boxjump.train.rollout import Episodes
from boxjump.train.settings import TrainSettings

Parameters = dict[str, Layers]  # by the name of each network; all agents share them
Samples = dict[str, Any]  # arrays with leading axes (decisions, worlds), or in a minibatch, one axis of rows
MAX_GRADIENT_NORM = 1.0


class Learner(ABC):
    def __init__(self, settings: TrainSettings) -> None:
        self.settings, self.inputs = settings, settings.view.size
        self.optimiser = optax.chain(optax.clip_by_global_norm(MAX_GRADIENT_NORM), optax.scale_by_adam())
        self._compiled_descent = jax.jit(self._descend)

    @abstractmethod
    def new_parameters(self, generator: np.random.Generator) -> Parameters: ...

    @abstractmethod
    def network(self, parameters: Parameters) -> Network:
        """The part that acts, as it is saved."""

    @abstractmethod
    def explore(
        self, network: Network, features: NDArray[np.float32], exploration: float, generator: np.random.Generator
    ) -> Actions:
        """The choices (worlds, agents) to play in training."""

    @abstractmethod
    def samples(self, parameters: Parameters, episodes: Episodes, rewards: NDArray[np.float32]) -> Samples:
        """What `loss` reads about each decision. These stay fixed while the round's gradient steps are taken."""

    @abstractmethod
    def loss(self, parameters: Parameters, batch: Samples, exploration: Array) -> tuple[Array, dict[str, Array]]:
        """The loss of a minibatch, and any figures to log."""

    def learn(
        self,
        parameters: Parameters,
        optimiser_state: Any,
        samples: Samples,
        played: NDArray[np.bool_],
        learning_rate: float,
        exploration: float,
        generator: np.random.Generator,
    ) -> tuple[Parameters, Any, dict[str, float]]:
        """Take `epochs` passes over the decisions played, in shuffled minibatches of whole teams."""
        rows, size, epochs = np.flatnonzero(played), min(self.settings.minibatch, played.size), self.settings.epochs
        shape = max(1, len(rows) // size), size  # spare rows are dropped, or too few repeated
        order = np.concatenate([np.resize(generator.permutation(rows), shape) for _ in range(epochs)]).astype(np.int32)
        padded = np.resize(order, (played.size // size * epochs, size))  # a new shape would mean a new compilation
        flat = {name: values.reshape(played.size, *values.shape[2:]) for name, values in samples.items()}
        parameters, optimiser_state, totals = jax.device_get(
            self._compiled_descent(parameters, optimiser_state, flat, padded, len(order), learning_rate, exploration)
        )
        return parameters, optimiser_state, {name: float(total) / len(order) for name, total in totals.items()}

    def _descend(
        self,
        parameters: Parameters,
        state: Any,
        samples: Samples,
        order: Array,
        steps: Array,
        rate: Array,
        exploration: Array,
    ) -> Any:
        def step(index: Array, carried: Any) -> Any:
            parameters, state, totals = carried
            batch = {name: values[order[index]] for name, values in samples.items()}
            gradient, figures = jax.grad(self.loss, has_aux=True)(parameters, batch, exploration)
            direction, state = self.optimiser.update(gradient, state)
            parameters = jax.tree.map(lambda old, change: old - rate * change, parameters, direction)
            return parameters, state, {name: totals[name] + figures[name] for name in figures}

        _, figures = jax.eval_shape(self.loss, parameters, samples, exploration)
        return jax.lax.fori_loop(0, steps, step, (parameters, state, dict.fromkeys(figures, np.float32(0))))


def by_decision(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function(parameters, *arrays)` to run on one decision's rows at a time, which fit in the CPU's cache."""
    compiled = jax.jit(lambda parameters, *arrays: jax.lax.map(lambda rows: function(parameters, *rows), arrays))
    return lambda *arguments: jax.device_get(compiled(*arguments))
