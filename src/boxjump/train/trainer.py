"""A round of training: play, work out targets, descend."""

from dataclasses import asdict
from importlib import import_module
from typing import Any

import jax
import numpy as np

from boxjump.policies.network import Network
from boxjump.policies.tensor_files import Tensors
from boxjump.train.checkpoint import Metrics
from boxjump.train.learner import Learner
from boxjump.train.rollout import play_round
from boxjump.train.settings import TrainSettings
from boxjump.train.shaping import standing_heights, training_rewards
from boxjump.vector_env import BoxJumpVectorEnv


def make_learner(settings: TrainSettings) -> Learner:
    learner: Learner = import_module(f"boxjump.train.learners.{settings.learner}").LEARNER(settings)
    return learner


class Trainer:
    """Keeps nothing between rounds: each is a function of the settings, its number and the arrays passed in."""

    def __init__(self, settings: TrainSettings, threads: int | None) -> None:
        self._settings, self._learner = settings, make_learner(settings)
        self._envs = BoxJumpVectorEnv(settings.worlds, threads=threads, copy=False, **asdict(settings.env))
        parameters = self._learner.new_parameters(np.random.default_rng([0, settings.seed]))
        state = jax.device_get({"parameters": parameters, "optimiser": self._learner.optimiser.init(parameters)})
        self._structure: Any = jax.tree.structure(state)
        self.first_arrays = _named(state)

    def network(self, arrays: Tensors) -> Network:
        return self._learner.network(self._nested(arrays)["parameters"])

    def run_round(self, arrays: Tensors, index: int) -> tuple[Tensors, Metrics]:
        settings, learner, state = self._settings, self._learner, self._nested(arrays)
        generator, progress = np.random.default_rng([1 + index, settings.seed]), index / settings.rounds
        exploration = settings.exploration + progress * (settings.final_exploration - settings.exploration)
        network = self.network(arrays)
        episodes = play_round(
            self._envs, lambda seen: learner.explore(network, seen, exploration, generator), settings.hold, generator
        )
        samples = learner.samples(state["parameters"], episodes, training_rewards(episodes, settings, progress))
        parameters, optimiser, figures = learner.learn(
            state["parameters"],
            state["optimiser"],
            samples,
            episodes.played,
            settings.learning_rate * (1 - progress),
            exploration,
            generator,
        )
        arrays = _named({"parameters": parameters, "optimiser": optimiser})
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise RuntimeError(f"Training diverged in round {index + 1}; lower learning_rate or reward_scale.")
        scores = {
            "best_height": episodes.best_heights,
            "best_stable_height": standing_heights(episodes.observations).max(axis=(0, 2)),
            "team_return": episodes.team_returns,
        }
        return arrays, {name: float(values.mean()) for name, values in scores.items()} | figures

    def _nested(self, arrays: Tensors) -> Any:
        return jax.tree.unflatten(self._structure, [arrays[name] for name in self.first_arrays])


def _named(tree: Any) -> Tensors:
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator="."): np.asarray(leaf) for path, leaf in leaves}
