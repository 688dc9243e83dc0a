"""Q-learning from fresh episodes, with the way that agents' values combine left open.

As in PQN (Gallici et al., 2025), many worlds at once stand in for a replay buffer. Targets are Q(lambda) returns under
the parameters from the start of the round, which serve as the target network.
"""

from abc import abstractmethod

import numpy as np
from jax import Array
from numpy.typing import NDArray

from boxjump.policies.network import CHOICES, Layers, Network, forward
from boxjump.policies.policy import Actions
from boxjump.train.learner import Learner, Parameters, Samples, by_decision
from boxjump.train.losses import taken, value_loss
from boxjump.train.networks import QUIET, new_layers
from boxjump.train.returns import lambda_returns
from boxjump.train.rollout import Episodes
from boxjump.train.settings import TrainSettings


class QLearner(Learner):
    """`exploration` is the chance that an agent acts at random."""

    # Scores are the network's outputs times this: a value that all actions share, and an advantage for each (Wang et
    # al., 2016). An action matters little beside the state, and would be lost in the noise of four separate values.
    basis = np.vstack([np.ones(CHOICES), (np.eye(CHOICES) - 1 / CHOICES) / 4]).astype(np.float32)
    pairwise = False

    def __init__(self, settings: TrainSettings) -> None:
        super().__init__(settings)
        self._all_values = by_decision(self.values)

    @abstractmethod
    def values(self, parameters: Parameters, features: Array, choices: Array) -> Array:
        """The value of the choices (rows, agents): the team's (rows, 1), or each agent's (rows, agents)."""

    def credited(self, rewards: NDArray[np.float32]) -> NDArray[np.float32]:
        """The rewards that `values` predicts."""
        return np.asarray(rewards.sum(axis=-1, keepdims=True))

    def new_parameters(self, generator: np.random.Generator) -> Parameters:
        widths = [self.inputs * (2 if self.pairwise else 1), *self.settings.hidden, len(self.basis)]
        return {"scores": new_layers(generator, widths, QUIET)}

    def layers(self, parameters: Parameters) -> Layers:
        *hidden, (weights, biases) = parameters["scores"]
        return [*hidden, (weights @ self.basis, biases @ self.basis)]

    def utilities(self, parameters: Parameters, features: Array, choices: Array) -> Array:
        """Each agent's score (rows, agents) for its own choice."""
        return taken(forward(self.layers(parameters), features), choices)

    def network(self, parameters: Parameters) -> Network:
        return Network(self.layers(parameters), self.pairwise)

    def explore(
        self, network: Network, features: NDArray[np.float32], exploration: float, generator: np.random.Generator
    ) -> Actions:
        greedy = network.choose(features, generator)
        at_random = generator.random(greedy.shape) < exploration
        return np.where(at_random, generator.integers(CHOICES, size=greedy.shape), greedy)

    def samples(self, parameters: Parameters, episodes: Episodes, rewards: NDArray[np.float32]) -> Samples:
        network, settings, unused = self.network(parameters), self.settings, np.random.default_rng(0)
        greedy = np.array([network.choose(features, unused) for features in episodes.features[1:]], np.int32)
        best_next = self._all_values(parameters, episodes.features[1:], greedy)
        returns = lambda_returns(
            self.credited(rewards), best_next, episodes.played, episodes.final, settings.discount, settings.trace
        )
        return {"features": episodes.features[:-1], "choices": episodes.choices, "returns": returns}

    def loss(self, parameters: Parameters, batch: Samples, exploration: Array) -> tuple[Array, dict[str, Array]]:
        values = self.values(parameters, batch["features"], batch["choices"])
        sharers = batch["choices"].shape[-1] / values.shape[-1]  # errors are per agent, whatever the size of the team
        loss = value_loss(values / sharers, batch["returns"] / sharers).mean()
        return loss, {"value_loss": loss}
