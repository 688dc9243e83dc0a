"""Proximal policy optimisation (Schulman et al., 2017), with the critic left open."""

from abc import abstractmethod

import jax
import numpy as np
from jax import Array
from numpy.typing import NDArray

from boxjump.policies.network import CHOICES, Network, forward
from boxjump.policies.policy import Actions
from boxjump.train.learner import Learner, Parameters, Samples, by_decision
from boxjump.train.losses import clipped_surrogate, entropy, taken, value_loss
from boxjump.train.networks import QUIET, new_layers
from boxjump.train.returns import lambda_returns
from boxjump.train.rollout import Episodes
from boxjump.train.settings import TrainSettings


class PPO(Learner):
    """`exploration` is the weight of the entropy bonus."""

    def __init__(self, settings: TrainSettings) -> None:
        super().__init__(settings)
        self._all_values = by_decision(self.values)
        self._all_log_chances = by_decision(lambda parameters, seen, made: taken(_log_chances(parameters, seen), made))

    @abstractmethod
    def new_critic(self, generator: np.random.Generator) -> Parameters: ...

    @abstractmethod
    def values(self, parameters: Parameters, features: Array) -> Array:
        """Map features (rows, agents, values) to each agent's expected return (rows, agents)."""

    def new_parameters(self, generator: np.random.Generator) -> Parameters:
        actor = new_layers(generator, [self.inputs, *self.settings.hidden, CHOICES], QUIET)
        return {"actor": actor, **self.new_critic(generator)}

    def network(self, parameters: Parameters) -> Network:
        return Network(parameters["actor"], temperature=self.settings.temperature)

    def explore(
        self, network: Network, features: NDArray[np.float32], exploration: float, generator: np.random.Generator
    ) -> Actions:
        return network._replace(temperature=1).choose(features, generator)

    def returns_and_values(
        self, parameters: Parameters, episodes: Episodes, rewards: NDArray[np.float32]
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        values = self._all_values(parameters, episodes.features)
        discount, trace = self.settings.discount, self.settings.trace
        return lambda_returns(rewards, values[1:], episodes.played, episodes.final, discount, trace), values[:-1]

    def samples(self, parameters: Parameters, episodes: Episodes, rewards: NDArray[np.float32]) -> Samples:
        returns, values = self.returns_and_values(parameters, episodes, rewards)
        advantages = returns - values
        played = advantages[episodes.played]
        return {
            "features": episodes.features[:-1],
            "choices": episodes.choices,
            "log_chances": self._all_log_chances(parameters, episodes.features[:-1], episodes.choices),
            "advantages": (advantages - played.mean()) / (played.std() + 1e-8),
            "returns": returns,
        }

    def policy_loss(self, log_chances: Array, batch: Samples) -> Array:
        chosen = taken(log_chances, batch["choices"])
        return clipped_surrogate(chosen, batch["log_chances"], batch["advantages"], self.settings.clip)

    def loss(self, parameters: Parameters, batch: Samples, exploration: Array) -> tuple[Array, dict[str, Array]]:
        log_chances = _log_chances(parameters, batch["features"])
        figures = {
            "policy_loss": self.policy_loss(log_chances, batch).mean(),
            "value_loss": value_loss(self.values(parameters, batch["features"]), batch["returns"]).mean(),
            "entropy": entropy(log_chances).mean(),
        }
        return figures["policy_loss"] + figures["value_loss"] - exploration * figures["entropy"], figures


def _log_chances(parameters: Parameters, features: Array) -> Array:
    return jax.nn.log_softmax(forward(parameters["actor"], features))
