"""A batch of worlds on any backend: seeding, autoreset and snapshots. Both environments are built on it."""

import os
import secrets
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray

from boxjump._checks import ResetNeededError
from boxjump._compat import upgrade_snapshot_fields
from boxjump.backends import make_backend
from boxjump.backends.arrays import FinalResults
from boxjump.config import Config
from boxjump.kernels.game.observation_layout import ObservationLayout
from boxjump.kernels.game.spawn import seed_fields
from boxjump.kernels.state import Fields, State
from boxjump.kernels.step import Outputs, make_params

SNAPSHOT_FORMAT = 2  # `fields` has the state's names, so changing those needs a new format, and a step in _compat.py


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Snapshot:
    """Worlds frozen mid-episode, for `restore`. Its contents are private."""

    format: int
    options: dict[str, Any]
    num_worlds: int
    fields: Fields
    histories: list[Any]  # for Box2D, which replays each episode

    def __repr__(self) -> str:
        return f"Snapshot({self.num_worlds} worlds of {self.options['num_boxes']} boxes)"


class Simulation:
    """Owns a state, and hands it to a backend. Actions, masks and results are that backend's `arrays`."""

    def __init__(self, config: Config, num_worlds: int, threads: int = 1, device: str = "cpu") -> None:
        self.config, self.num_worlds, self.threads, self._device = config, num_worlds, threads, device
        self.backend = make_backend(config, threads, device)
        self.backend.check_memory(num_worlds)
        self.arrays = self.backend.arrays
        self.state: State = self.backend.new_state(num_worlds)
        self.params = make_params(config)
        self.all_worlds = self.arrays.from_numpy(np.ones(num_worlds, np.bool_))  # as a mask
        layout = ObservationLayout(config)
        self._obs_shape = num_worlds, config.num_boxes, layout.size
        self._state_columns = self.arrays.from_numpy(layout.state_indices())
        self._reused: Outputs | None = None
        self.was_reset = False
        self.lock = threading.RLock()  # the environments hold it for the whole of each call
        _alive.add(self)

    @property
    def started(self) -> bool:
        """Whether every world has an episode to go on with."""
        return self.was_reset and not self.state.step_interrupted

    def check_partial_reset(self, mask: Any) -> None:
        if not self.started and not np.asarray(mask).all():
            raise ResetNeededError("Call reset() for every world before using reset_mask.")

    def reset(self, seeds: Sequence[int | None] | None = None, mask: Any = None) -> Outputs:
        """Start new episodes in every world, or in those of a checked mask, and observe them all.

        `seeds` has an entry for every world. Without a seed, a world's random stream goes on.
        """
        if seeds is not None or not self.started:  # otherwise a mask on a GPU stays there
            self._seed(np.flatnonzero(self.all_worlds if mask is None else mask), seeds)
        out = self.arrays.new_outputs(self._obs_shape)
        self.backend.reset(self.state, self.params, self.all_worlds if mask is None else mask, out)
        if mask is not None:
            self.backend.observe(self.state, self.params, out)
        self.was_reset, self.state.step_interrupted = True, False
        return out

    def _seed(self, worlds: NDArray[np.intp], seeds: Sequence[int | None] | None) -> None:
        chosen = {} if seeds is None else {world: seeds[world] for world in worlds.tolist()}
        seeded = {world: seed for world, seed in chosen.items() if seed is not None}
        if not self.started:
            seeded |= {world: secrets.randbits(128) for world in range(self.num_worlds) if world not in seeded}
        if seeded:
            for name, values in seed_fields(list(seeded.values())).items():
                self.state.set_world_field(name, np.array(list(seeded), np.intp), values)

    def step(
        self, actions: Any, autoreset: AutoresetMode = AutoresetMode.NEXT_STEP, copy: bool = True
    ) -> tuple[Outputs, FinalResults | None]:
        """Step with checked actions, as from `arrays.convert_actions`. Only same-step autoreset gives final results.

        Without `copy`, the next step overwrites the outputs.
        """
        if autoreset is AutoresetMode.DISABLED and (world := self.state.first_done()) is not None:
            raise ResetNeededError(
                f"The episode of world {world} is over and autoreset is disabled; "
                "call reset(options={'reset_mask': terminated | truncated})."
            )
        out = self._reused or self.arrays.new_outputs(self._obs_shape)
        self._reused = None if copy else out
        self.backend.step(self.state, self.params, actions, out)
        final = self.arrays.final_results(out) if autoreset is AutoresetMode.SAME_STEP else None
        if final is not None:
            self.backend.reset(self.state, self.params, final.mask, out)
        return out, final

    @contextmanager
    def paused(self, worlds: NDArray[np.intp]) -> Iterator[None]:
        """Steps in this block leave these worlds as they are, even if done. Observe afterwards for their results."""
        saved = self.state.save(worlds)
        for name in ("active", "done"):
            self.state.set_world_field(name, worlds, False)
        try:
            yield
        finally:
            self.state.write(worlds, saved)

    def observe(self) -> Outputs:
        """Only `obs` and `best_height` mean anything, as after a reset."""
        out = self.arrays.new_outputs(self._obs_shape)
        self.backend.observe(self.state, self.params, out)
        return out

    def global_state(self, obs: Any = None) -> Any:
        """Given the batch's current observations, it need not cast the rays again."""
        return self.arrays.take_columns(self.observe().obs if obs is None else obs, self._state_columns)

    def set_max_timestep(self, steps: int) -> None:
        """For episodes that begin from now on."""
        if steps != self.config.max_timestep:
            self.config = replace(self.config, max_timestep=steps)
            self.params = make_params(self.config)

    def snapshot(self, worlds: NDArray[np.intp]) -> Snapshot:
        return Snapshot(
            format=SNAPSHOT_FORMAT,
            options=asdict(self.config),
            num_worlds=len(worlds),
            fields=self.state.save(worlds),
            histories=self.state.save_histories(worlds),
        )

    def restore(self, snapshot: Snapshot) -> None:
        """Refuses, with nothing changed, a snapshot that does not fit."""
        if not isinstance(snapshot, Snapshot):
            raise ValueError(f"restore needs the result of snapshot(), not a {type(snapshot).__name__}.")
        if snapshot.format not in range(1, SNAPSHOT_FORMAT + 1):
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
        self.state.load(upgrade_snapshot_fields(snapshot.fields, snapshot.format), snapshot.histories)
        self.was_reset, self.state.step_interrupted = True, False

    def __getstate__(self) -> dict[str, Any]:
        """Options and a snapshot, which unlike the tables do not depend on the CPU."""
        with self.lock:
            snapshot = self.snapshot(np.arange(self.num_worlds)) if self.started else None
        size = self.num_worlds, self.threads
        return {"options": asdict(self.config), "size": size, "device": self._device, "snapshot": snapshot}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        num_worlds, threads = saved["size"]
        Simulation.__init__(self, Config(**saved["options"]), num_worlds, threads, saved.get("device", "cpu"))
        if saved["snapshot"] is not None:
            self.restore(saved["snapshot"])


def _release_locks() -> None:
    """In a forked child, a thread that was in the middle of a call no longer exists."""
    for simulation in _alive:
        if not simulation.lock.acquire(blocking=False):
            simulation.lock, simulation.state.step_interrupted = threading.RLock(), True
        else:
            simulation.lock.release()


_alive: weakref.WeakSet[Simulation] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_release_locks)
