"""The batch: many worlds behind Gymnasium's vector interface."""

import os
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium.spaces import MultiDiscrete
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from boxjump.checks import (
    check_batch_actions,
    check_reset_mask,
    check_seeds,
    refuse_finished_world,
    require_whole_first_reset,
)
from boxjump.config import Config, check_choice, check_flag, check_whole, make_config
from boxjump.cuda.support import require_gpu, require_native_engine
from boxjump.engines.threads import MAX_THREADS, available_cores
from boxjump.frontend import Frontend
from boxjump.game.rules import NUM_ACTIONS
from boxjump.game.spaces import state_space, team_space
from boxjump.simulation import Simulation, Snapshot
from boxjump.step import Outcome

if TYPE_CHECKING:
    from boxjump.cuda.simulation import CudaSimulation

__all__ = ["BoxJumpVectorEnv"]

Observations = NDArray[np.float32]
Info = dict[str, Any]

MAX_WORLDS = 10**12  # memory runs out long before


class BoxJumpVectorEnv(Frontend, VectorEnv[Observations, Any, NDArray[Any]]):
    """`num_envs` worlds of Box Jump, stepped together. Other keywords are the options of `BoxJumpEnvironment`.

    Observations have shape (num_envs, num_boxes, values) and actions (num_envs, num_boxes). The reward is the team's;
    `info["agent_rewards"]` has each agent's.

    Args:
        threads: the most threads to use; by default, one per core. Results do not depend on it.
        device: "cpu", or "cuda" for an NVIDIA GPU, where the results then stay. See docs/cuda.md.
        autoreset_mode: a `gymnasium.vector.AutoresetMode`, or its name.
        copy: if False, each step overwrites the arrays that the last one returned.
    """

    def __init__(
        self,
        num_envs: int = 1,
        *,
        threads: int | None = None,
        device: str = "cpu",
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        copy: bool = True,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        self.num_envs = check_whole("num_envs", num_envs, 1, MAX_WORLDS)
        threads = available_cores() if threads is None else check_whole("threads", threads, 1, MAX_THREADS)
        self.device = check_choice("device", device, ("cpu", "cuda"))
        self.autoreset_mode = _check_autoreset_mode(autoreset_mode)
        self.copy = check_flag("copy", copy)
        config = make_config(**options)
        self._gpu = _on_gpu(config, self.num_envs) if self.device == "cuda" else None
        simulation = self._gpu or Simulation(config, self.num_envs, threads)
        self._attach(simulation, render_mode, autoreset_mode=self.autoreset_mode)
        self.single_action_space = MultiDiscrete([NUM_ACTIONS] * self.num_boxes)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._reused: Outcome | None = None

    def _declare_spaces(self, config: Config) -> None:
        self.single_observation_space = team_space(config)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.single_state_space = state_space(config)

    @property
    def state_space(self) -> Any:
        return batch_space(self.single_state_space, self.num_envs)

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[Observations, Info]:
        """Begin new episodes in every world, or in those of `options["reset_mask"]`.

        World i gets `seed` + i, or the i-th of a list of seeds. Without a seed, its random stream goes on.
        """
        seeds = check_seeds(seed, self.num_envs)
        if self._gpu:
            first = self._gpu.begin(seeds, options)
        else:
            worlds = check_reset_mask(options, self.num_envs)
            require_whole_first_reset(len(worlds) == self.num_envs or self._simulation.started)
            outcome = self._simulation.reset(worlds, [seeds[world] for world in worlds.tolist()])
            first = self._first_observation(outcome, worlds)
        if isinstance(seeds, range):
            super().reset(seed=seeds[0])
        self._show_if_watched()
        return first

    def step(
        self, actions: Any
    ) -> tuple[Observations, NDArray[np.float64], NDArray[np.bool_], NDArray[np.bool_], Info]:
        simulation = self._simulation
        self._require_reset("step")
        if self._gpu:
            results = self._gpu.advance(actions, self.autoreset_mode, self.copy)
            self._show_if_watched()
            return results
        if self.autoreset_mode == AutoresetMode.DISABLED and (over := simulation.state.world_field("over")).any():
            refuse_finished_world(int(over.argmax()))
        simulation.actions[:] = check_batch_actions(actions, simulation.actions.shape)
        outcome = self._reused or simulation.new_outcome()
        self._reused = None if self.copy else outcome
        simulation.step(outcome)
        self._show_if_watched()
        info = _info(outcome.agent_rewards, outcome.best_height, np.ones(self.num_envs, np.bool_))
        obs = outcome.obs
        if self.autoreset_mode == AutoresetMode.SAME_STEP and (ended := outcome.terminated | outcome.truncated).any():
            worlds = np.flatnonzero(ended)
            final_obs = np.full(self.num_envs, None)
            for world, last in zip(worlds.tolist(), obs[worlds], strict=True):
                final_obs[world] = last
            final_info = _info(outcome.agent_rewards * ended[:, None], outcome.best_height * ended, ended.copy())
            fresh = simulation.reset(worlds)
            obs, info["best_height"] = fresh.obs, fresh.best_height
            info |= {"final_obs": final_obs, "_final_obs": ended, "final_info": final_info, "_final_info": ended.copy()}
        return obs, outcome.team_reward, outcome.terminated, outcome.truncated, info

    def state(self) -> NDArray[np.float32]:
        """The global state of every world, for a centralised critic: shape (num_envs, values)."""
        self._require_reset("state")
        return self._simulation.global_state()

    def snapshot(self, world: int | None = None) -> Snapshot:
        """Freeze every world, or one, with its random stream."""
        self._require_reset("snapshot")
        if world is None:
            return self._simulation.snapshot(np.arange(self.num_envs))
        return self._simulation.snapshot(np.array([check_whole("world", world, 0, self.num_envs - 1)]))

    def restore(self, snapshot: Snapshot) -> tuple[Observations, Info]:
        """Go back to a snapshot, and return what `reset` would there. A snapshot of one world fills the batch."""
        self._restore(snapshot)
        # In same-step mode no world is ever left finished, so one that the snapshot caught so begins anew.
        over = self._simulation.state.world_field("over") * (self.autoreset_mode == AutoresetMode.SAME_STEP)
        if self._gpu:
            return self._gpu.resume(over.astype(np.bool_))
        return self._first_observation(self._simulation.reset(np.flatnonzero(over)), np.arange(self.num_envs))

    def render(self, save_path: str | os.PathLike[str] | None = None) -> Any:
        """In "rgb_array" mode, a tuple with a picture of each world. The window and `save_path` get world 0."""
        return tuple(self._render(self.num_envs, save_path)) or None

    def close_extras(self, **kwargs: Any) -> None:
        self._close_window()

    def _first_observation(self, outcome: Outcome, worlds: NDArray[np.intp]) -> tuple[Observations, Info]:
        reported = np.zeros(self.num_envs, np.bool_)
        reported[worlds] = True
        return outcome.obs, _info(np.zeros_like(outcome.agent_rewards), outcome.best_height, reported)


def _on_gpu(config: Config, num_worlds: int) -> "CudaSimulation":
    require_native_engine(config)
    require_gpu()
    from boxjump.cuda.simulation import CudaSimulation

    return CudaSimulation(config, num_worlds)


def _info(agent_rewards: NDArray[np.float64], best_height: NDArray[np.float32], reported: NDArray[np.bool_]) -> Info:
    """Gymnasium's form, in which `_key` says which worlds report `key`."""
    return {
        "agent_rewards": agent_rewards,
        "_agent_rewards": reported,
        "best_height": best_height,
        "_best_height": reported.copy(),
    }


def _check_autoreset_mode(given: Any) -> AutoresetMode:
    if isinstance(given, AutoresetMode):
        return given
    modes = {name: mode for mode in AutoresetMode for name in (mode.value, mode.name.lower())}
    return modes[check_choice("autoreset_mode", given, modes)]
