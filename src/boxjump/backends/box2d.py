"""The reference engine: the same compiled rules, around a real Box2D world for each lane."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from boxjump.backends.engine import Engine
from boxjump.backends.native import new_workspace
from boxjump.config import Config
from boxjump.kernels.physics.reference import POSE_FIELDS, Box2DWorld, History, import_box2d
from boxjump.kernels.physics.workspace import UPRIGHT_CONTACT
from boxjump.kernels.simd import LANES, allocate, entry_point
from boxjump.kernels.simd.tables import from_bits, to_bits
from boxjump.kernels.state import State
from boxjump.kernels.step import AFTER_MOVE, BEFORE_MOVE, FINISH, RESTART, Batch, Outcome, run_rules


class Box2DEngine(Engine):
    def __init__(self, config: Config, batch: Batch, state: State) -> None:
        import_box2d()
        self._config, self._batch, self._state = config, batch, state
        # The rules read only the fields that both layouts have.
        self._workspace = new_workspace(config.num_boxes, UPRIGHT_CONTACT)
        self.worlds: dict[int, Box2DWorld] = {}

    def play(self, outcome: Outcome, actions: NDArray[np.int32]) -> None:
        run = self._rules(outcome, actions)
        for block in range(self._state.num_blocks):
            for substep in range(self._config.physics_steps_per_action):
                run(BEFORE_MOVE, block, substep)
                run(AFTER_MOVE, block, self._move(block))
            self._finish(run, FINISH, block)

    def restart(self, outcome: Outcome, actions: NDArray[np.int32]) -> None:
        run = self._rules(outcome, actions)
        for block in range(self._state.num_blocks):
            self._finish(run, RESTART, block)

    def save(self, worlds: NDArray[np.intp]) -> list[History]:
        return [self.worlds[world].history.copy() for world in worlds.tolist()]

    def load(self, saved: list[History]) -> None:
        count = self._state.num_worlds
        self.worlds = {world: Box2DWorld(self._config, saved[world % len(saved)]) for world in range(count)}

    def _rules(self, outcome: Outcome, actions: NDArray[np.int32]) -> Callable[[int, int, int], None]:
        kernel = entry_point(run_rules, "the rules for Box2D", self._batch, self._workspace, outcome, actions, 0, 0, 0)
        return lambda task, block, number: kernel.call(
            self._batch, self._workspace, outcome, actions, task, block, number
        )

    def _finish(self, run: Callable[[int, int, int], None], task: int, block: int) -> None:
        restarting = np.flatnonzero(self._state.worlds["restart"][block]) + block * LANES
        run(task, block, 0)
        for world in restarting.tolist():
            self.worlds[world] = Box2DWorld(self._config, History(self._state.box_fields(world, "x")[0]))

    def _move(self, block: int) -> int:
        """Move the block's worlds, write their boxes and contacts, and return the number of contacts."""
        boxes, bodies = self._state.boxes[block], self._workspace.bodies
        moves = np.stack([bodies["force_x"], bodies["force_y"], boxes["in_play"]], axis=-1)
        rows: list[tuple[int, int, int, float]] = []
        for lane in np.flatnonzero(from_bits(bodies["moving"]).any(axis=0)).tolist():
            world, ranks = self.worlds[block * LANES + lane], self._state.ranks(block * LANES + lane)
            world.move(moves[ranks, lane])
            poses = dict(zip(POSE_FIELDS, world.poses(), strict=True))
            poses["y_remainder"] = poses["y"] - poses["y"].astype(np.float32)
            for name, values in poses.items():
                boxes[name][ranks, lane] = values
            if self._config.rules.stable_needs_support:
                rows += [(ranks[a], ranks[b], lane, ny) for a, b, ny in world.contacts()]
        if len(rows) > len(self._workspace.contacts):
            self._workspace = self._workspace._replace(contacts=allocate(UPRIGHT_CONTACT, 2 * len(rows)))
        if rows:
            rows.sort(key=lambda row: row[0] != row[1])  # the rules want the floor's first
            contacts = self._workspace.contacts[: len(rows)]
            contacts["a"], contacts["b"], lanes, contacts["ny"].T[:] = zip(*rows, strict=True)
            contacts["touching"] = to_bits(np.equal.outer(lanes, np.arange(LANES)))
        return len(rows)
