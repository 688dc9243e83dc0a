"""The native engine: compiled steps, with the blocks shared among threads."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boxjump.config import Config
from boxjump.engines.threads import run_shares
from boxjump.game.rules import NOTES
from boxjump.lanes import allocate, entry_point
from boxjump.physics.workspace import BODY, TURNING_CONTACT, UPRIGHT_CONTACT
from boxjump.step import PLAY, RESTART, Batch, Outcome, Workspace, run_native

ROWS_PER_THREAD = 256  # a thread is worth waking for this many rows of boxes: about 0.2 ms of work at the least
CONTACTS_PER_BOX = 4  # rows to begin with; a pile-up that needs more gets more


def new_workspace(num_boxes: int, contact: np.dtype[np.void], rows: int) -> Workspace:
    return Workspace(allocate(BODY, num_boxes), allocate(NOTES, num_boxes), allocate(contact, rows))


class NativeEngine:
    def __init__(self, config: Config, batch: Batch, threads: int) -> None:
        self._batch = batch
        blocks = len(batch.worlds)
        shares = max(1, min(threads, blocks, blocks * config.num_boxes // ROWS_PER_THREAD))
        self._limits = [blocks * share // shares * config.physics_steps_per_action for share in range(shares + 1)]
        contact = UPRIGHT_CONTACT if config.fixed_rotation else TURNING_CONTACT
        rows = CONTACTS_PER_BOX * config.num_boxes
        self._workspaces = [new_workspace(config.num_boxes, contact, rows) for _ in range(shares)]
        self._purpose = f"the native engine for {'upright' if config.fixed_rotation else 'rotating'} boxes"
        self._kernel: Callable[..., int] | None = None

    def play(self, outcome: Outcome, actions: NDArray[np.int32]) -> None:
        self._run(PLAY, outcome, actions)

    def restart(self, outcome: Outcome, actions: NDArray[np.int32]) -> None:
        self._run(RESTART, outcome, actions)

    def save(self, worlds: NDArray[np.intp]) -> list[Any]:
        return []  # the state holds everything

    def load(self, saved: list[Any]) -> None:
        pass

    def _run(self, task: int, outcome: Outcome, actions: NDArray[np.int32]) -> None:
        batch, workspaces = self._batch, self._workspaces
        if self._kernel is None:
            self._kernel = entry_point(run_native, self._purpose, batch, workspaces[0], outcome, actions, task, 0, 0)
        kernel = self._kernel

        def work(share: int) -> None:
            position, stop = self._limits[share : share + 2]
            while (position := kernel(batch, workspaces[share], outcome, actions, task, position, stop)) < stop:
                contacts = workspaces[share].contacts
                workspaces[share] = workspaces[share]._replace(contacts=allocate(contacts.dtype, 2 * len(contacts)))

        run_shares(work, len(workspaces))
