"""The native engine: compiled steps, with the blocks shared among threads."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boxjump.backends.engine import Engine
from boxjump.backends.sharing import BAD_ACTION, RUN_WORDS, STALLED, Given, Progress, run_shared
from boxjump.backends.threads import ALONE, Crew
from boxjump.config import Config
from boxjump.kernels.game.rules import NOTES
from boxjump.kernels.physics.workspace import BODY, TURNING_CONTACT, UPRIGHT_CONTACT
from boxjump.kernels.simd import allocate, entry_point
from boxjump.kernels.step import PLAY, RESTART, RESUME, Batch, Outcome, Workspace, run_native

ROWS_PER_THREAD = 128  # a thread is worth waking for this many rows of boxes: about 0.1 ms of work at the least
CONTACTS_PER_BOX = 4  # rows to begin with; a pile-up that needs more gets more

_NOTHING = Given(np.empty(0, np.int32), np.empty(0, np.int64), np.empty(0, np.int32))


def new_workspace(num_boxes: int, contact: np.dtype[np.void], *threads: int) -> Workspace:
    contacts = allocate(contact, *threads, CONTACTS_PER_BOX * num_boxes)
    return Workspace(allocate(BODY, *threads, num_boxes), allocate(NOTES, *threads, num_boxes), contacts)


class NativeEngine(Engine):
    def __init__(self, config: Config, batch: Batch, threads: int) -> None:
        self._batch = batch
        blocks = len(batch.worlds)
        self.threads = max(1, min(threads, blocks, blocks * config.num_boxes // ROWS_PER_THREAD))
        contact = UPRIGHT_CONTACT if config.fixed_rotation else TURNING_CONTACT
        self.scratch = new_workspace(config.num_boxes, contact, self.threads)
        self._progress = Progress(np.zeros((self.threads, RUN_WORDS), np.int64), np.zeros(blocks, np.int64))
        self._purpose = f"the native engine for {'upright' if config.fixed_rotation else 'rotating'} boxes"
        self._kernel: Callable[..., int] | None = None

    def play(self, outcome: Outcome, actions: NDArray[np.int32]) -> None:
        self._run(PLAY, outcome, actions)

    def try_to_play(self, outcome: Outcome, actions: NDArray[np.int32], given: Any) -> bool:
        """Play `given` if it is a plain array of valid actions, which the threads then check between them."""
        if type(given) is not np.ndarray or given.shape != actions.shape or not given.flags.aligned:
            return False
        if given.dtype == np.int64:
            return self._run(PLAY, outcome, actions, Given(_NOTHING.int32, given.ravel(), actions.ravel()))
        if given.dtype == np.int32:
            return self._run(PLAY, outcome, actions, Given(given.ravel(), _NOTHING.int64, actions.ravel()))
        return False

    def restart(self, outcome: Outcome, actions: NDArray[np.int32]) -> None:
        self._run(RESTART, outcome, actions)

    def _run(self, task: int, outcome: Outcome, actions: NDArray[np.int32], given: Given = _NOTHING) -> bool:
        try:
            verdict = self._call(task, outcome, actions, given)
            while verdict == STALLED:
                rows = allocate(self.scratch.contacts.dtype, self.threads, 2 * self.scratch.contacts.shape[1])
                self.scratch = self.scratch._replace(contacts=rows)
                verdict = self._call(RESUME, outcome, actions, _NOTHING)
        except BaseException:  # Ctrl-C, or no memory for the rows
            self.torn = bool(self._progress.stalls.any())
            raise
        return verdict != BAD_ACTION

    def _call(self, task: int, outcome: Outcome, actions: NDArray[np.int32], given: Given) -> int:
        arguments = self._batch, self.scratch, outcome, actions, given, self._progress, task
        if self._kernel is None:
            own = Workspace(*(rows[0] for rows in self.scratch))
            step = entry_point(run_native, self._purpose, self._batch, own, outcome, actions, 0, 0, 0).address
            shared = entry_point(run_shared, f"sharing {self._purpose}", step, *arguments, ALONE, 1, announce=False)
            self._kernel = partial(shared.call, step)
        if self.threads == 1:
            return self._kernel(*arguments, ALONE, 1)
        crew = Crew.take(self.threads)
        try:
            return self._kernel(*arguments, crew.seats, min(crew.size, self.threads))
        finally:
            crew.give_back()
