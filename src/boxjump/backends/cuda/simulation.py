"""A batch of worlds on the GPU, with the parts of Gymnasium's reset and step that must stay there too."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from boxjump._env.checks import (
    check_batch_actions,
    check_reset_mask,
    refuse_action,
    refuse_finished_world,
    require_whole_first_reset,
)
from boxjump.backends.cuda import driver
from boxjump.backends.cuda.engine import CudaEngine
from boxjump.backends.cuda.inputs import actions_on_gpu, mask_on_gpu
from boxjump.backends.cuda.kernels import BAD_ACTION, FINISHED_WORLD, NOTHING_TO_REPORT, Endings
from boxjump.backends.cuda.results import Pool
from boxjump.config import Config
from boxjump.footprint import BatchTooLargeError, bytes_needed
from boxjump.kernels.state import State
from boxjump.kernels.step import Outcome
from boxjump.simulation import Info, Simulation


class CudaSimulation(Simulation):
    """Its results are `DeviceArray`s, wherever `Simulation` gives NumPy's."""

    engine: CudaEngine

    def __init__(self, config: Config, num_worlds: int, threads: int = 1) -> None:
        _check_gpu_memory(config, num_worlds)
        super().__init__(config, num_worlds)
        self._pool = Pool()
        self.actions = driver.upload(self.actions)
        self._everyone = self._pool.take((num_worlds,), np.bool_)
        driver.upload(np.ones(num_worlds, np.bool_), self._everyone.memory)
        self._state_places = driver.upload(self._state_places)

    def _new_engine(self) -> CudaEngine:
        return CudaEngine(self.config, self._batch, self.num_worlds)

    @property
    def state(self) -> State:
        """The host's copy, made current: for seeds, snapshots and pictures."""
        self.engine.lend_state()
        return self._host_state

    @state.setter
    def state(self, state: State) -> None:
        self._host_state = state

    def set_max_timestep(self, steps: int) -> None:
        super().set_max_timestep(steps)
        self.engine.update_rules()

    def new_outcome(self) -> Outcome:
        if (current := driver.device()) != self._pool.device:
            raise RuntimeError(
                f"These worlds are on GPU {self._pool.device[1]}, and GPU {current[1]} is now current; switch back."
            )
        shape, worlds = self._obs_shape, self._obs_shape[:1]
        shapes = shape, shape[:2], worlds, worlds, worlds, worlds
        kinds = np.float32, np.float64, np.float64, np.bool_, np.bool_, np.float32
        arrays: list[Any] = list(map(self._pool.take, shapes, kinds))
        return Outcome(*arrays)

    def observe(self) -> Outcome:
        outcome = self.new_outcome()
        self._pool.wait_for_readers()
        self.engine.restart(outcome, self.actions)
        return outcome

    def global_state(self) -> Any:
        picked = self._pool.take((self.num_worlds, len(self._state_places)), np.float32)
        self.engine.pick(self.observe().obs, self._state_places, picked)
        return picked

    def begin(self, seeds: Sequence[int | None], options: Any) -> tuple[Any, Info]:
        """What `reset` returns. Without seeds, neither the state nor a mask on the GPU visits the host."""
        chosen = mask_on_gpu(options.get("reset_mask"), self.num_worlds) if isinstance(options, Mapping) else None
        if chosen is None:
            on_host = np.zeros(self.num_worlds, np.bool_)
            on_host[check_reset_mask(options, self.num_worlds)] = True
            chosen = driver.upload(on_host)
        outcome, reported = self.new_outcome(), self._pool.take((self.num_worlds,), np.bool_)
        if not self.started or any(seed is not None for seed in seeds):
            worlds = np.flatnonzero(driver.fetch(chosen))
            require_whole_first_reset(len(worlds) == self.num_worlds or self.started)
            self.seed(worlds, [seeds[world] for world in worlds.tolist()])
        self._pool.wait_for_readers()
        self.engine.mark(chosen, reported, outcome.agent_rewards)
        driver.wait_for_ours()  # the mask's owner may reuse its memory once this returns
        self.engine.restart(outcome, self.actions)
        self.started = True
        return outcome.obs, _info(outcome.agent_rewards, outcome.best_height, reported)

    def resume(self, restarting: Any) -> tuple[Any, Info]:
        """What `restore` returns, once the worlds of a mask have begun anew."""
        obs, info = self.begin((), {"reset_mask": restarting})
        return obs, _info(info["agent_rewards"], info["best_height"], self._everyone)

    def advance(self, actions: Any, mode: AutoresetMode, copy: bool) -> tuple[Any, Any, Any, Any, Info]:
        """What `step` returns. The host waits for the check, and not for the step."""
        outcome = self._reused or self.new_outcome()
        endings = self._new_endings() if mode == AutoresetMode.SAME_STEP else None
        self._pool.wait_for_readers()
        self._accept(actions, must_be_playing=mode == AutoresetMode.DISABLED)
        self._reused = None if copy else outcome
        self.engine.play(outcome, self.actions)
        info = _info(outcome.agent_rewards, outcome.best_height, self._everyone)
        if endings is not None:
            self.engine.restart_ended(outcome, self.actions, endings)
            final_info = _info(endings.agent_rewards, endings.best_height, endings.ended)
            info |= {"final_obs": endings.obs, "final_info": final_info}
            info |= {"_final_obs": endings.ended, "_final_info": endings.ended}
        return outcome.obs, outcome.team_reward, outcome.terminated, outcome.truncated, info

    def _accept(self, actions: Any, must_be_playing: bool) -> None:
        shape = self._obs_shape[:2]
        if (given := actions_on_gpu(actions, shape)) is None:
            given = driver.upload(np.array(check_batch_actions(actions, shape), np.int32, order="C"), self.actions)
        report = self.engine.check(given, self.actions, must_be_playing).tolist()
        if report[FINISHED_WORLD] != NOTHING_TO_REPORT:
            refuse_finished_world(report[FINISHED_WORLD])
        if report[BAD_ACTION] != NOTHING_TO_REPORT:
            world, box = divmod(report[BAD_ACTION], self.config.num_boxes)
            refuse_action(world, box, driver.fetch(given)[world, box].item())

    def _new_endings(self) -> Endings:
        shape, take = self._obs_shape, self._pool.take
        return Endings(
            take(shape[:1], np.bool_), take(shape, np.float32), take(shape[:2], np.float64), take(shape[:1], np.float32)
        )


def _info(agent_rewards: Any, best_height: Any, reported: Any) -> Info:
    masks = {"_agent_rewards": reported, "_best_height": reported}
    return {"agent_rewards": agent_rewards, "best_height": best_height} | masks


def _check_gpu_memory(config: Config, num_worlds: int) -> None:
    if (needed := bytes_needed(config, num_worlds)) > (free := driver.free_bytes()):
        raise BatchTooLargeError(
            f"num_envs={num_worlds} with num_boxes={config.num_boxes} needs over {needed / 1e9:,.1f} GB on the GPU, "
            f"and {free / 1e9:,.1f} GB is free; use fewer worlds or fewer boxes."
        )
