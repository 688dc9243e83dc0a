"""A batch of worlds on either engine: what both environments are built on."""

import secrets
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray

from boxjump._env.checks import check_batch_actions, check_reset_mask, refuse_finished_world, require_whole_first_reset
from boxjump.backends.box2d import Box2DEngine
from boxjump.backends.engine import Engine
from boxjump.backends.native import NativeEngine
from boxjump.config import Config
from boxjump.footprint import check_memory
from boxjump.kernels.game.observation_layout import ObservationLayout
from boxjump.kernels.game.rules import rule_constants
from boxjump.kernels.game.spawn import seed_fields
from boxjump.kernels.physics.constants import physics_constants
from boxjump.kernels.state import Fields, State
from boxjump.kernels.step import Batch, Outcome
from boxjump.recycling import Recycler

SNAPSHOT_FORMAT = 1

Info = dict[str, Any]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Snapshot:
    """Worlds frozen mid-episode, for `restore`. Its contents are private."""

    format: int
    options: dict[str, Any]
    num_worlds: int
    fields: Fields
    histories: list[Any]  # for Box2D, which plays each episode again

    def __repr__(self) -> str:
        return f"Snapshot({self.num_worlds} worlds of {self.options['num_boxes']} boxes)"


class Simulation:
    """`begin`, `advance` and `resume` check their input and answer as Gymnasium does; the rest trusts its input."""

    def __init__(self, config: Config, num_worlds: int, threads: int = 1) -> None:
        check_memory(config, num_worlds)
        self.config, self.num_worlds, self._threads = config, num_worlds, threads
        self.state = state = State(num_worlds, config.num_boxes)
        self._batch = Batch(rule_constants(config), physics_constants(config), state.worlds, state.boxes, state.memory)
        self.engine = self._new_engine()
        self.actions = np.zeros((num_worlds, config.num_boxes), np.int32)  # filled in by the caller, before a step
        self.started = False
        self._obs_shape = num_worlds, config.num_boxes, ObservationLayout(config).size
        self._obs, self._agent_rewards = Recycler(self._obs_shape, np.float32), Recycler(self.actions.shape, np.float64)
        self._state_places = ObservationLayout(config).state_indices()
        self._states = Recycler((num_worlds, len(self._state_places)), np.float32)
        self._reused: Outcome | None = None
        self._everyone: Any = np.ones(num_worlds, np.bool_)

    def _new_engine(self) -> Engine:
        if self.config.engine == "box2d":
            return Box2DEngine(self.config, self._batch, self.state)
        return NativeEngine(self.config, self._batch, self._threads)

    @property
    def started(self) -> bool:
        """Whether there are whole episodes to go on with."""
        return self._started and not self.engine.torn

    @started.setter
    def started(self, started: bool) -> None:
        self._started, self.engine.torn = started, False

    def __getstate__(self) -> dict[str, Any]:
        """Options and a snapshot, which unlike the tables do not depend on the CPU."""
        snapshot = self.snapshot(np.arange(self.num_worlds)) if self.started else None
        return {"options": asdict(self.config), "size": (self.num_worlds, self._threads), "snapshot": snapshot}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        type(self).__init__(self, Config(**saved["options"]), *saved["size"])
        if saved["snapshot"] is not None:
            self.restore(saved["snapshot"])

    def set_max_timestep(self, steps: int) -> None:
        """For episodes that begin from now on."""
        self.config = replace(self.config, max_timestep=steps)
        self._batch.rules["max_timestep"] = steps

    def new_outcome(self) -> Outcome:
        count = self.num_worlds
        return Outcome(
            self._obs.take(),
            self._agent_rewards.take(),
            np.empty(count),
            np.empty(count, np.bool_),
            np.empty(count, np.bool_),
            np.empty(count, np.float32),
        )

    def reset(self, worlds: NDArray[np.intp], seeds: Sequence[int | None] | None = None) -> Outcome:
        """Begin new episodes in `worlds`. `seeds` has an entry for each; without one, a world's stream goes on."""
        self.seed(worlds, [None] * len(worlds) if seeds is None else seeds)
        self.state.set_world_field("restart", worlds, True)
        outcome = self.observe()
        self.started = True
        return outcome

    def seed(self, worlds: NDArray[np.intp], seeds: Sequence[int | None]) -> None:
        if not self.started:  # entropy is drawn no earlier, so that copies of a new environment differ
            seeds = [secrets.randbits(128) if seed is None else seed for seed in seeds]
        seeded = {world: seed for world, seed in zip(worlds.tolist(), seeds, strict=True) if seed is not None}
        for name, values in seed_fields(list(seeded.values())).items():
            self.state.set_world_field(name, np.array(list(seeded), np.intp), values)

    def observe(self) -> Outcome:
        """The observations and best heights of now; the outcome's other arrays mean nothing."""
        outcome = self.new_outcome()
        self.engine.restart(outcome, self.actions)
        return outcome

    def step_in_place(self) -> Outcome:
        """Play `actions`, into arrays that the next call overwrites."""
        self._reused = outcome = self._reused or self.new_outcome()
        self.engine.play(outcome, self.actions)
        return outcome

    def begin(self, seeds: Sequence[int | None], options: Any) -> tuple[Any, Info]:
        """What the batch's `reset` returns."""
        worlds = check_reset_mask(options, self.num_worlds)
        require_whole_first_reset(len(worlds) == self.num_worlds or self.started)
        outcome = self.reset(worlds, [seeds[world] for world in worlds.tolist()])
        reported = np.zeros(self.num_worlds, np.bool_)
        reported[worlds] = True
        return outcome.obs, _info(np.zeros_like(outcome.agent_rewards), outcome.best_height, reported)

    def resume(self, restarting: NDArray[np.bool_]) -> tuple[Any, Info]:
        """What the batch's `restore` returns, once the worlds of a mask have begun anew."""
        outcome = self.reset(np.flatnonzero(restarting))
        return outcome.obs, _info(np.zeros_like(outcome.agent_rewards), outcome.best_height, self._everyone)

    def advance(self, actions: Any, mode: AutoresetMode, copy: bool) -> tuple[Any, Any, Any, Any, Info]:
        """What the batch's `step` returns."""
        if mode is AutoresetMode.DISABLED and (over := self.state.world_field("over")).any():
            refuse_finished_world(int(over.argmax()))
        outcome = self._reused or self.new_outcome()
        if not self.engine.try_to_play(outcome, self.actions, actions):
            self.actions[:] = check_batch_actions(actions, self.actions.shape)
            self.engine.play(outcome, self.actions)
        self._reused = None if copy else outcome
        obs, info = outcome.obs, _info(outcome.agent_rewards, outcome.best_height, self._everyone)
        if mode is AutoresetMode.SAME_STEP and (ended := outcome.terminated | outcome.truncated).any():
            worlds = np.flatnonzero(ended)
            final_obs = np.full(self.num_worlds, None)
            for world, last in zip(worlds.tolist(), obs[worlds], strict=True):
                final_obs[world] = last
            final_info = _info(outcome.agent_rewards * ended[:, None], outcome.best_height * ended, ended)
            fresh = self.reset(worlds)
            obs, info["best_height"] = fresh.obs, fresh.best_height
            info |= {"final_obs": final_obs, "_final_obs": ended, "final_info": final_info, "_final_info": ended.copy()}
        return obs, outcome.team_reward, outcome.terminated, outcome.truncated, info

    def global_state(self) -> NDArray[np.float32]:
        return self.state_from(self.observe().obs)

    def state_from(self, obs: NDArray[np.float32]) -> NDArray[np.float32]:
        """The global state that goes with a whole batch of observations, on the CPU."""
        picked, whole = self._states.take(), np.ascontiguousarray(obs, np.float32).reshape(self._obs_shape)
        self.engine.pick(whole, self._state_places, picked)
        return picked

    def snapshot(self, worlds: NDArray[np.intp]) -> Snapshot:
        return Snapshot(
            format=SNAPSHOT_FORMAT,
            options=asdict(self.config),
            num_worlds=len(worlds),
            fields=self.state.save(worlds),
            histories=self.engine.save(worlds),
        )

    def restore(self, snapshot: Snapshot) -> None:
        """Refuses, with nothing changed, a snapshot that does not fit."""
        if not isinstance(snapshot, Snapshot):
            raise ValueError(f"restore needs the result of snapshot(), not a {type(snapshot).__name__}.")
        if snapshot.format != SNAPSHOT_FORMAT:
            raise ValueError(f"This snapshot has format {snapshot.format}, not {SNAPSHOT_FORMAT}; upgrade boxjump.")
        for name, theirs in snapshot.options.items():
            if name != "max_timestep" and theirs != (ours := getattr(self.config, name)):
                raise ValueError(
                    f"The snapshot has {name}={theirs!r} and this environment has {name}={ours!r}; "
                    "restore it into one made with the same options."
                )
        if snapshot.num_worlds not in (1, self.num_worlds):
            raise ValueError(
                f"The snapshot holds {snapshot.num_worlds} worlds and this environment has {self.num_worlds}; "
                "use a batch of the same size, or snapshot(world=i) to take one."
            )
        self.engine.load(snapshot.histories)
        self.state.load(snapshot.fields)
        self.started = True


def _info(agent_rewards: NDArray[np.float64], best_height: NDArray[np.float32], reported: NDArray[np.bool_]) -> Info:
    """Gymnasium's form, in which `_key` says which worlds report `key`."""
    return {
        "agent_rewards": agent_rewards,
        "_agent_rewards": reported.copy(),
        "best_height": best_height,
        "_best_height": reported.copy(),
    }
