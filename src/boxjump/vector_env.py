"""The batch: many worlds behind Gymnasium's vector interface."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from _boxcommon.checks import check_choice, check_flag, check_whole, describe_unknown
from _boxcommon.limits import available_cores
from boxjump._checks import check_seeds
from boxjump._env.base import EnvBase, synchronized
from boxjump._env.options import OPTIONS, FixedOptionError, check_reset_options
from boxjump._env.seeding import UNKNOWN_SEED
from boxjump._env.spaces import Spaces, team_action_space
from boxjump.config import make_config
from boxjump.kernels.step import Outputs
from boxjump.kernels.thread_pool import MAX_THREADS
from boxjump.simulation import Simulation, Snapshot
from boxjump.tasks import Task, make_task

__all__ = ["BoxJumpVectorEnv"]

Observations = NDArray[np.float32]
Info = dict[str, Any]

MAX_WORLDS = 10**12  # memory runs out long before


class BoxJumpVectorEnv(EnvBase, VectorEnv[Observations, Any, NDArray[Any]]):
    """`num_envs` worlds of Box Jump, stepped together. Other keywords are the options of `BoxJumpEnvironment`.

    Observations have shape (num_envs, num_boxes, values) and actions (num_envs, num_boxes). The reward is the team's;
    `info["agent_rewards"]` has each agent's.

    Args:
        task: a `Task`, or a name that `make_task` takes. It adds `info["score"]` and `info["present"]`.
        threads: the most threads to use; by default, one per core. Results do not depend on it.
        device: "cpu", or "cuda" for an NVIDIA GPU, where the results then stay. See docs/boxjump/cuda.md.
        autoreset_mode: a `gymnasium.vector.AutoresetMode`, or its name.
        copy: if False, each step overwrites the arrays that the last one returned.
        unbounded_observations: declare infinite bounds, which are the same for any team size and episode length.
        use_action_mask: add `info["action_mask"]`, which is `action_masks()` as int8.
    """

    def __init__(
        self,
        num_envs: int = 1,
        *,
        task: Task | type[Task] | str | None = None,
        threads: int | None = None,
        device: str = "cpu",
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        copy: bool = True,
        render_mode: str | None = None,
        unbounded_observations: bool = False,
        use_action_mask: bool = False,
        **options: Any,
    ) -> None:
        self.num_envs = check_whole("num_envs", num_envs, 1, MAX_WORLDS)
        threads = available_cores() if threads is None else check_whole("threads", threads, 1, MAX_THREADS)
        self.device = check_choice("device", device, ("cpu", "cuda"))
        self.autoreset_mode: AutoresetMode = cast(AutoresetMode, autoreset_mode)  # `_assign_option` checks these two
        self.copy = copy
        config = make_config(**options)
        simulation = Simulation(config, self.num_envs, threads, self.device, None if task is None else make_task(task))
        self._set_simulation(simulation, render_mode, unbounded_observations, use_action_mask)
        self.single_action_space = team_action_space(config)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    @property
    def threads(self) -> int:
        """The most threads that a step uses."""
        return self._simulation.threads

    def _assign_option(self, name: str, value: Any) -> None:
        if name == "autoreset_mode":
            vars(self)[name] = mode = _check_autoreset_mode(value)
            self.metadata = self.metadata | {name: mode}
        elif name == "copy":
            vars(self)[name] = check_flag(name, value)
        else:
            super()._assign_option(name, value)

    def _declare_spaces(self, spaces: Spaces) -> None:
        self.single_observation_space = spaces.team()
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.single_state_space = spaces.state()
        vars(self).pop("state_space", None)

    @cached_property
    def state_space(self) -> Any:
        return batch_space(self.single_state_space, self.num_envs)

    @synchronized
    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[Observations, Info]:
        """Begin new episodes in every world, or in those of `options["reset_mask"]`.

        World i gets `seed` + i, or the i-th of a list of seeds. Without a seed, its random stream goes on.
        `options["start"]` is a `Start` for these episodes alone. Its fields replace the task's.
        """
        start = check_reset_options(options, self)
        seeds = check_seeds(seed, self.num_envs)
        given = options.get("reset_mask") if isinstance(options, Mapping) else None
        mask = None if given is None else self._simulation.arrays.convert_mask(given, self.num_envs)
        if mask is not None:
            self._simulation.check_partial_reset(mask)
        with self._undoing_seed_on_error():
            out = self._simulation.reset(self._choose_seeds(seeds), mask, start)
        self._widen_spaces(self.config)
        if seeds and mask is not None and not np.all(np.asarray(mask)):
            self._np_random_seed = UNKNOWN_SEED
        self._render_if_human()
        return out.obs, self._reset_info(out, mask)

    @synchronized
    def step(
        self, actions: Any
    ) -> tuple[Observations, NDArray[np.float64], NDArray[np.bool_], NDArray[np.bool_], Info]:
        self._require_reset("step")
        simulation = self._simulation
        config, arrays = simulation.config, simulation.arrays
        convert = arrays.convert_continuous_actions if config.continuous_actions else arrays.convert_actions
        checked = convert(actions, (self.num_envs, config.num_boxes))
        out, final = simulation.step(checked, self.autoreset_mode, self.copy)
        info = {  # as `_info` would make it, without its loop: this is on every step's path
            "agent_rewards": out.agent_rewards,
            "_agent_rewards": arrays.mask_for_info(simulation.all_worlds),
            "best_height": out.best_height,
            "_best_height": arrays.mask_for_info(simulation.all_worlds),
        }
        if simulation.runner or self.use_action_mask:
            info |= self._info(simulation.all_worlds, **self._optional_info(out))
        if final is not None:
            final_info = self._info(
                final.mask, agent_rewards=final.agent_rewards, best_height=final.best_height, **final.task_info
            )
            info |= self._info(final.mask, final_obs=final.obs, final_info=final_info)
        self._render_if_human()
        return out.obs, out.team_reward, out.terminated, out.truncated, info

    @synchronized
    def state(self) -> NDArray[np.float32]:
        """The global state of every world, for a centralised critic: shape (num_envs, values)."""
        self._require_reset("state")
        state: NDArray[np.float32] = self._simulation.global_state()
        return state

    @synchronized
    def action_masks(self) -> NDArray[np.bool_]:
        """Shape (num_envs, num_boxes, 4): False where an action would do nothing, "nothing" aside."""
        self._require_reset("action_masks")
        return self._simulation.action_masks()

    @synchronized
    def snapshot(self, world: int | None = None) -> Snapshot:
        """Freeze every world, or one, with its random stream."""
        self._require_reset("snapshot")
        if world is None:
            return self._simulation.snapshot(np.arange(self.num_envs))
        return self._simulation.snapshot(np.array([check_whole("world", world, 0, self.num_envs - 1)]))

    @synchronized
    def restore(self, snapshot: Snapshot) -> tuple[Observations, Info]:
        """Go back to a snapshot, and return what `reset` would there. A snapshot of one world fills the batch."""
        self._restore(snapshot)
        simulation = self._simulation
        if self.autoreset_mode is AutoresetMode.SAME_STEP:  # which never leaves a world done, as a snapshot may be
            out = simulation.reset(mask=simulation.arrays.from_numpy(simulation.state.world_field("done") != 0))
        else:
            out = simulation.observe()
        return out.obs, self._reset_info(out)

    def render(self, save_path: str | os.PathLike[str] | None = None) -> Any:
        """In "rgb_array" mode, a tuple with a picture of each world. The window and `save_path` get world 0."""
        return tuple(self._render(self.num_envs, save_path)) or None

    def close_extras(self, **kwargs: Any) -> None:
        self._close()

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """As in Gymnasium's vector environments: each world's value of an attribute, or its result of a method.

        The methods are `render`, `state`, `action_masks` and `snapshot`.
        """
        if name == "render":
            return self.render(*args, **kwargs) or (None,) * self.num_envs
        if name in ("state", "action_masks"):
            return tuple(np.asarray(getattr(self, name)(*args, **kwargs)))
        if name == "snapshot":
            with self._simulation.lock:
                return tuple(self.snapshot(world, *args, **kwargs) for world in range(self.num_envs))
        if name == "np_random_seed" and self.np_random_seed != UNKNOWN_SEED:
            return tuple(range(self.np_random_seed, self.np_random_seed + self.num_envs))
        value = getattr(self, f"single_{name}" if name.endswith("_space") and "single" not in name else name)
        if callable(value):
            raise ValueError(f"call({name!r}) is not allowed, as the worlds share one batch; use its own {name}().")
        return (value,) * self.num_envs

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """An attribute's value for each world."""
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Assign an attribute, from one value or a list of equal ones: the worlds share it."""
        if isinstance(values, list | tuple):
            if len(values) != self.num_envs or any(value != values[0] for value in values):
                raise ValueError(f"{name}={values!r} is not allowed, as the worlds share one batch; give one value.")
            values = values[0]
        if not hasattr(self, name):
            raise FixedOptionError(describe_unknown("option", name, sorted(OPTIONS)))
        setattr(self, name, values)

    @synchronized
    def _seed_next_episodes(self, seed: int | None) -> None:
        if self._simulation.started:
            self._simulation._seed(np.arange(self.num_envs), self._choose_seeds(check_seeds(seed, self.num_envs)))

    def _choose_seeds(self, seeds: Sequence[int | None] | None) -> Sequence[int | None] | None:
        if isinstance(seeds, list) and (given := [seed for seed in seeds if seed is not None]):
            self._choose_seed(given[0])
            self._np_random_seed = UNKNOWN_SEED
            return seeds
        first = self._choose_seed(seeds[0] if seeds else None)
        return None if first is None else range(first, first + self.num_envs)

    def _reset_info(self, out: Outputs, mask: Any = None) -> Info:
        zeros = self._simulation.arrays.zeros((self.num_envs, self.num_boxes), np.float64)
        reported = self._simulation.all_worlds if mask is None else mask
        return self._info(reported, agent_rewards=zeros, best_height=out.best_height, **self._optional_info(out))

    def _optional_info(self, out: Outputs) -> Info:
        simulation = self._simulation
        info = simulation.task_info(out.best_height)
        if self.use_action_mask:  # Gymnasium's spaces sample only with int8
            info["action_mask"] = simulation.arrays.from_numpy(simulation.action_masks().astype(np.int8))
        return info

    def _info(self, mask: Any, **values: Any) -> Info:
        """Gymnasium's form, in which `_key` says which worlds report `key`."""
        info = {}
        for key, value in values.items():
            info[key], info[f"_{key}"] = value, self._simulation.arrays.mask_for_info(mask)
        return info


def _check_autoreset_mode(given: Any) -> AutoresetMode:
    if isinstance(given, AutoresetMode):
        return given
    modes = {name: mode for mode in AutoresetMode for name in (mode.value, mode.name.lower())}
    return modes[check_choice("autoreset_mode", given, modes)]
