"""A round of training: play, work out targets, descend."""

from dataclasses import asdict
from importlib import import_module
from typing import Any, NamedTuple

import jax
import numpy as np

from boxjump.policies import Policy, load_policy
from boxjump.policies.network import Network
from boxjump.policies.tensor_files import Tensors
from boxjump.train import imitation
from boxjump.train.checkpoint import Metrics
from boxjump.train.learner import Learner
from boxjump.train.rollout import play_round
from boxjump.train.settings import TrainSettings
from boxjump.train.shaping import standing_heights, training_rewards
from boxjump.vector_env import BoxJumpVectorEnv


def make_learner(settings: TrainSettings) -> Learner:
    learner: Learner = import_module(f"boxjump.train.learners.{settings.learner}").LEARNER(settings)
    return learner


class _Stage(NamedTuple):
    """How one round is played and learnt from."""

    learner: Learner
    learning_rate: float
    exploration: float
    teacher: Policy | None = None
    taught_worlds: int = 0  # the teacher plays these, and they count in no score


class Trainer:
    """Keeps nothing between rounds: each is a function of the settings, its number and the arrays passed in."""

    def __init__(self, settings: TrainSettings, threads: int | None) -> None:
        self._settings, self._learner = settings, make_learner(settings)
        self._envs = BoxJumpVectorEnv(settings.worlds, threads=threads, copy=False, **asdict(settings.env))
        self._pupil = imitation.Imitation(settings)
        self._stage(0)  # so that a teacher which does not fit the game is refused before anything is written
        parameters = self._learner.new_parameters(np.random.default_rng([0, settings.seed]))
        with _on_cpu():
            state = jax.device_get({"parameters": parameters, "optimiser": self._learner.optimiser.init(parameters)})
        self._structure: Any = jax.tree.structure(state)
        self.first_arrays = _named(state)

    def network(self, arrays: Tensors) -> Network:
        return self._learner.network(self._nested(arrays)["parameters"])

    def run_round(self, arrays: Tensors, index: int) -> tuple[Tensors, Metrics]:
        """The new arrays, and the round's figures: `standing_height` is the peak of what `stable_bonus` pays for."""
        with _on_cpu():
            return self._play_and_learn(arrays, index)

    def _play_and_learn(self, arrays: Tensors, index: int) -> tuple[Tensors, Metrics]:
        settings, state, network = self._settings, self._nested(arrays), self.network(arrays)
        generator, stage = np.random.default_rng([1 + index, settings.seed]), self._stage(index)
        episodes = play_round(
            self._envs,
            settings,
            lambda seen: stage.learner.explore(network, seen, stage.exploration, generator),
            generator,
            stage.teacher,
            stage.taught_worlds,
        )
        rewards = training_rewards(episodes, settings, index / settings.rounds)
        parameters, optimiser, figures = stage.learner.learn(
            state["parameters"],
            state["optimiser"],
            stage.learner.samples(state["parameters"], episodes, rewards),
            episodes.played,
            stage.learning_rate,
            stage.exploration,
            generator,
        )
        arrays = _named({"parameters": parameters, "optimiser": optimiser})
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise RuntimeError(f"Training diverged in round {index + 1}; lower learning_rate or reward_scale.")
        scores = {
            "best_height": episodes.best_heights,
            "standing_height": standing_heights(episodes.observations).max(axis=(0, 2)),
            "team_return": episodes.team_returns,
        }
        return arrays, {name: float(values[stage.taught_worlds :].mean()) for name, values in scores.items()} | figures

    def _stage(self, index: int) -> _Stage:
        """Imitation, if any, and then reinforcement. Within each, the learning rate falls in a line to 0."""
        settings = self._settings
        if index < (lessons := round(settings.imitation * settings.rounds)):
            left, teacher = 1 - index / lessons, load_policy(settings.teacher, self._envs, seed=index)
            return _Stage(self._pupil, imitation.LEARNING_RATE * left, 0.0, teacher, int(left * settings.worlds / 2))
        left = 1 - (index - lessons) / (settings.rounds - lessons)
        exploration = left * settings.exploration + (1 - left) * settings.final_exploration
        return _Stage(self._learner, settings.learning_rate * left, exploration)

    def _nested(self, arrays: Tensors) -> Any:
        return jax.tree.unflatten(self._structure, [arrays[name] for name in self.first_arrays])


def _on_cpu() -> Any:
    """Even where JAX has a GPU, whose sums can differ from run to run: a resumed run would then differ too."""
    return jax.default_device(jax.devices("cpu")[0])


def _named(tree: Any) -> Tensors:
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator="."): np.asarray(leaf) for path, leaf in leaves}
