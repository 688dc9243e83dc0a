"""The GPU's copy of the state, its scratch memory, and the launches that step it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from boxjump.backends.cuda import driver, kernels
from boxjump.backends.cuda.compiling import cached_kernel
from boxjump.backends.cuda.sources import for_one_lane
from boxjump.backends.engine import Engine
from boxjump.config import Config
from boxjump.kernels.simd.single import THREADS_PER_ROW
from boxjump.kernels.step import PLAY, RESTART, RESUME, Batch, Outcome, Workspace

SCRATCH_SHARE = 1 / 8  # of the GPU's free memory: the most that is spent to give every pair of boxes a contact row
CONTACTS_PER_BOX = 8  # rows to begin with, where that is too much

_layouts, _rules = for_one_lane("boxjump.kernels.physics.workspace"), for_one_lane("boxjump.kernels.game.rules")
_STATE_TABLES = ("worlds", "boxes", "memory")


def new_scratch(config: Config, threads: int, contact_rows: int) -> Workspace:
    blocks = threads // THREADS_PER_ROW
    return Workspace(
        driver.allocate((blocks, config.num_boxes), _layouts.BODY),
        driver.allocate((blocks, config.num_boxes), _rules.NOTES),
        driver.allocate((blocks, contact_rows), _contact_layout(config)),
    )


def _contact_layout(config: Config) -> Any:
    return _layouts.UPRIGHT_CONTACT if config.fixed_rotation else _layouts.TURNING_CONTACT


class CudaEngine(Engine):
    """Its outcomes are `DeviceArray`s. The state moves to the host only when `lend_state` asks for it."""

    def __init__(self, config: Config, host: Batch, num_worlds: int) -> None:
        self._config, self._host, self._state_is_on_host = config, host, True
        self._batch = Batch(*map(driver.upload, host))
        self._blocks = driver.blocks_for(num_worlds)
        self._stalls = driver.allocate((num_worlds,), np.int64)
        self._report = driver.upload(np.full(3, kernels.NOTHING_TO_REPORT))
        self._launchers: dict[Any, Any] = {}

        boxes, self._threads = config.num_boxes, self._blocks * driver.THREADS_PER_BLOCK
        self._rows_for_any_pile = boxes * (boxes - 1) // 2 + boxes + 1  # the pairs, the floor's, and one for impacts
        needed = self._threads // THREADS_PER_ROW * self._rows_for_any_pile * _contact_layout(config).itemsize
        affordable = needed <= SCRATCH_SHARE * driver.free_bytes()
        self._make_room(self._rows_for_any_pile if affordable else CONTACTS_PER_BOX * boxes)

    def lend_state(self) -> None:
        """Bring the host's tables up to date. Whatever is done to them reaches the GPU before its next launch."""
        if not self._state_is_on_host:
            for name in _STATE_TABLES:
                driver.download(getattr(self._batch, name), getattr(self._host, name))
            self._state_is_on_host = True

    def update_rules(self) -> None:
        driver.upload(self._host.rules, self._batch.rules)

    def check(self, given: Any, actions: Any, must_be_playing: bool) -> NDArray[np.int64]:
        """Convert `given` into `actions`, and wait for the report on them."""
        self._launcher(kernels.check_actions)(given, actions, self._worlds(), must_be_playing, self._report)
        return self._read_report()

    def play(self, outcome: Outcome, actions: Any) -> None:
        self._run(PLAY, outcome, actions)
        # Only with fewer rows than pairs can a world stall, and only then must the host wait to find out.
        while (rows := self._scratch.contacts.shape[1]) < self._rows_for_any_pile and self._has_stalled():
            self._make_room(2 * rows)
            self._run(RESUME, outcome, actions)

    def restart(self, outcome: Outcome, actions: Any) -> None:
        self._run(RESTART, outcome, actions)

    def mark(self, chosen: Any, reported: Any, agent_rewards: Any) -> None:
        self._launcher(kernels.mark_chosen)(self._worlds(), chosen, reported.memory, agent_rewards.memory)

    def restart_ended(self, outcome: Outcome, actions: Any, endings: kernels.Endings) -> None:
        self._launcher(kernels.mark_ended)(self._worlds(), _memory_of(outcome), _memory_of(endings))
        self._run(kernels.RESTART_ONLY, outcome, actions)

    def pick(self, obs: Any, places: Any, picked: Any) -> None:
        self._launcher(kernels.pick_values)(obs.memory, places, picked.memory)

    def _make_room(self, rows: int) -> None:
        self._scratch = new_scratch(self._config, self._threads, min(rows, self._rows_for_any_pile))

    def _worlds(self) -> Any:
        """The table of worlds, with the whole state back on the GPU."""
        if self._state_is_on_host:
            for name in _STATE_TABLES:
                driver.upload(getattr(self._host, name), getattr(self._batch, name))
            self._state_is_on_host = False
        return self._batch.worlds

    def _launcher(self, kernel: Any) -> Any:
        if kernel not in self._launchers:
            self._launchers[kernel] = driver.configure(kernel, self._blocks)
        return self._launchers[kernel]

    def _run(self, task: int, outcome: Outcome, actions: Any) -> None:
        self._worlds()
        arguments = self._batch, self._scratch, _memory_of(outcome), actions, self._stalls, self._report, task
        if kernels.run not in self._launchers:
            purpose = f"the native engine for {'upright' if self._config.fixed_rotation else 'rotating'} boxes"
            self._launchers[kernels.run] = driver.configure(
                cached_kernel(kernels.run, purpose, arguments), self._blocks
            )
        self._launchers[kernels.run](*arguments)

    def _has_stalled(self) -> bool:
        return bool(self._read_report()[kernels.STALLED_WORLD] != kernels.NOTHING_TO_REPORT)

    def _read_report(self) -> NDArray[np.int64]:
        report = driver.download(self._report)
        if (report != kernels.NOTHING_TO_REPORT).any():
            driver.upload(np.full_like(report, kernels.NOTHING_TO_REPORT), self._report)
        return report


def _memory_of(arrays: Any) -> Any:
    return type(arrays)(*(array.memory for array in arrays))
