"""The batch: many worlds behind Gymnasium's vector interface."""

import os
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium.spaces import MultiDiscrete
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from _boxcommon.checks import check_choice, check_flag, check_whole
from boxjump._env.base import Frontend
from boxjump._env.checks import check_seeds
from boxjump._env.spaces import state_space, team_space
from boxjump.backends.cuda.support import require_gpu, require_native_engine
from boxjump.backends.threads import MAX_THREADS, available_cores
from boxjump.config import Config, make_config
from boxjump.kernels.game.constants import NUM_ACTIONS
from boxjump.simulation import Info, Simulation, Snapshot

if TYPE_CHECKING:
    from boxjump.backends.cuda.simulation import CudaSimulation

__all__ = ["BoxJumpVectorEnv"]

Observations = NDArray[np.float32]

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
        simulation = (
            _on_gpu(config, self.num_envs) if self.device == "cuda" else Simulation(config, self.num_envs, threads)
        )
        self._attach(simulation, render_mode, autoreset_mode=self.autoreset_mode)
        self.single_action_space = MultiDiscrete([NUM_ACTIONS] * self.num_boxes)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def _declare_spaces(self, config: Config) -> None:
        self.single_observation_space = team_space(config)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.single_state_space = state_space(config)
        vars(self).pop("state_space", None)

    @cached_property
    def state_space(self) -> Any:
        return batch_space(self.single_state_space, self.num_envs)

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[Observations, Info]:
        """Begin new episodes in every world, or in those of `options["reset_mask"]`.

        World i gets `seed` + i, or the i-th of a list of seeds. Without a seed, its random stream goes on.
        """
        seeds = check_seeds(seed, self.num_envs)
        first = self._simulation.begin(seeds, options)
        if isinstance(seeds, range):
            super().reset(seed=seeds[0])
        self._show_if_watched()
        return first

    def step(
        self, actions: Any
    ) -> tuple[Observations, NDArray[np.float64], NDArray[np.bool_], NDArray[np.bool_], Info]:
        self._require_reset("step")
        results = self._simulation.advance(actions, self.autoreset_mode, self.copy)
        self._show_if_watched()
        return results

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
        return self._simulation.resume(over.astype(np.bool_))

    def render(self, save_path: str | os.PathLike[str] | None = None) -> Any:
        """In "rgb_array" mode, a tuple with a picture of each world. The window and `save_path` get world 0."""
        return tuple(self._render(self.num_envs, save_path)) or None

    def close_extras(self, **kwargs: Any) -> None:
        self._close_window()


def _on_gpu(config: Config, num_worlds: int) -> "CudaSimulation":
    require_native_engine(config)
    require_gpu()
    from boxjump.backends.cuda.simulation import CudaSimulation

    return CudaSimulation(config, num_worlds)


def _check_autoreset_mode(given: Any) -> AutoresetMode:
    if isinstance(given, AutoresetMode):
        return given
    modes = {name: mode for mode in AutoresetMode for name in (mode.value, mode.name.lower())}
    return modes[check_choice("autoreset_mode", given, modes)]
