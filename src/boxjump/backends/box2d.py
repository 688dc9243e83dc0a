"""The reference engine: the same compiled rules, around a real Box2D world for each lane."""

import math
import time
import warnings
from dataclasses import dataclass, field, replace
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from _boxcommon.imports import missing_extra
from boxjump.backends.arrays import Arrays
from boxjump.backends.base import Backend
from boxjump.backends.cpu import CONTACTS_PER_BOX, NO_ACTIONS, new_workspace
from boxjump.config import Config
from boxjump.kernels.physics.constants import (
    FLOOR_DEPTH,
    FLOOR_FRICTION,
    POSITION_ITERATIONS,
    RESTING_GAP,
    VELOCITY_ITERATIONS,
)
from boxjump.kernels.simd import LANES, allocate, entry_point
from boxjump.kernels.simd.layouts import from_bits, to_bits
from boxjump.kernels.state import Fields, State
from boxjump.kernels.step import AFTER_MOVE, BEFORE_MOVE, END_STEP, OBSERVE, RESET, Outputs, Params, run_rules

SCREEN_FLOOR_Y = 15.0  # where y points down
POSE_FIELDS = "x", "y", "angle", "cos", "sin", "vx", "vy", "spin"


def _import_box2d() -> ModuleType:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # from SWIG, which crashes if they are errors
            import Box2D
    except ImportError as error:
        feature = "engine='box2d', the default for a single v0 or v1 environment,"
        raise missing_extra(feature, "box2d", ", or choose engine='native'") from error
    return Box2D  # type: ignore[no-any-return]


@dataclass
class History:
    """All that has been done to a world. Box2D's hidden state cannot be copied, but it can be replayed."""

    starts: NDArray[np.float32]  # each box's x
    moves: list[NDArray[np.float32]] = field(default_factory=list)  # each (boxes, 3): force x, force y, 1 if in play

    def copy(self) -> "History":
        return History(self.starts, list(self.moves))


class Box2DWorld:
    """One `b2World`, brought to the end of `history`."""

    def __init__(self, config: Config, history: History) -> None:
        box2d = _import_box2d()
        self._dt = config.substep_seconds
        # Rounding depends on the frame, so an exact replay of the original needs the original's.
        self._up = -1 if config.rules.screen_frame else 1
        self._surface = SCREEN_FLOOR_Y if config.rules.screen_frame else 0.0
        self.world = box2d.b2World(gravity=(0, -self._up * config.gravity))  # resting boxes sleep; a force wakes them
        start_y = config.box_height / 2 + RESTING_GAP * config.rules.allows_for_gap
        shape = box2d.b2PolygonShape(box=(config.box_width / 2, config.box_height / 2))
        fixture = box2d.b2FixtureDef(shape=shape, density=1, friction=config.friction)
        self.bodies = [
            self.world.CreateDynamicBody(
                position=(x, self._surface + self._up * start_y),
                fixtures=fixture,
                fixedRotation=config.fixed_rotation,
                angularDamping=config.angular_damping,
            )
            for x in history.starts.tolist()
        ]
        shape = box2d.b2PolygonShape(box=((config.arena_width - config.floor_left) / 2, FLOOR_DEPTH / 2))
        floor = self.world.CreateStaticBody(
            position=((config.floor_left + config.arena_width) / 2, self._surface - self._up * FLOOR_DEPTH / 2),
            fixtures=box2d.b2FixtureDef(shape=shape, friction=FLOOR_FRICTION),
        )
        self._agents = {int(body.fixtures[0].this): agent for agent, body in enumerate([*self.bodies, floor])}
        self.seconds_in_step = 0.0  # wall-clock time inside b2World.Step, which the benchmark compares against
        self.history = History(history.starts)
        for move in history.moves:
            self.move(move)

    def move(self, move: NDArray[np.float32]) -> None:
        """One substep; `move` is as in History."""
        self.history.moves.append(move)
        for body, (force_x, force_y, in_play) in zip(self.bodies, move.tolist(), strict=True):
            if not in_play:
                body.active = False
            elif force_x or force_y:
                body.ApplyForceToCenter((force_x, self._up * force_y), True)
        step, dt = self.world.Step, self._dt
        began = time.perf_counter()
        step(dt, VELOCITY_ITERATIONS, POSITION_ITERATIONS)
        self.seconds_in_step += time.perf_counter() - began

    def poses(self) -> NDArray[np.float64]:
        """The POSE_FIELDS of every box: shape (fields, boxes)."""
        x, y, angle, vx, vy, spin = np.array([_pose(body) for body in self.bodies]).T
        up, angle = self._up, self._up * angle
        return np.array([x, up * (y - self._surface), angle, np.cos(angle), np.sin(angle), vx, up * vy, up * spin])

    def contacts(self) -> list[tuple[int, int, float]]:
        """(a, b, y of the normal from a to b) for all that touches, by agent; the floor's contact with b has a = b."""
        found, floor = [], len(self.bodies)
        for contact in self.world.contacts:
            if contact.touching:
                a, b = self._agents[int(contact.fixtureA.this)], self._agents[int(contact.fixtureB.this)]
                manifold = contact.worldManifold  # kept alive, as its normal points into it
                ny = self._up * manifold.normal.y
                found.append((a, a, -ny) if b == floor else (b, b, ny) if a == floor else (a, b, ny))
        return found


def _pose(body: Any) -> tuple[float, ...]:
    position, velocity, angle = body.position, body.linearVelocity, math.remainder(body.angle, math.tau)
    return position.x, position.y, angle, velocity.x, velocity.y, body.angularVelocity


class Box2DState(State):
    """The tables, and the Box2D worlds whose poses they mirror."""

    def __init__(self, config: Config, num_worlds: int) -> None:
        super().__init__(num_worlds, config.num_boxes)
        self._config = config
        self.box2d_worlds: dict[int, Box2DWorld] = {}
        # The rules read only the fields that both kinds of contact have, so one compiled form serves both.
        self.workspace = new_workspace(replace(config, fixed_rotation=True), CONTACTS_PER_BOX * config.num_boxes)

    def save_histories(self, worlds: NDArray[np.intp]) -> list[History]:
        return [self.box2d_worlds[world].history.copy() for world in worlds.tolist()]

    def load(self, saved: Fields, histories: list[History]) -> None:
        worlds = range(self.num_worlds)
        self.box2d_worlds = {world: Box2DWorld(self._config, histories[world % len(histories)]) for world in worlds}
        super().load(saved, histories)


class Box2DBackend(Backend[Box2DState]):
    def __init__(self, config: Config) -> None:
        _import_box2d()
        super().__init__(config, Arrays())

    def new_state(self, num_worlds: int) -> Box2DState:
        return Box2DState(self.config, num_worlds)

    def step(self, state: Box2DState, params: Params, actions: NDArray[np.int32], out: Outputs) -> None:
        state.step_interrupted = True  # until the end, as Ctrl-C can stop this loop anywhere
        for block in range(state.num_blocks):
            for substep in range(self.config.physics_steps_per_action):
                _call_rules(state, params, out, BEFORE_MOVE, block, actions, substep)
                _call_rules(state, params, out, AFTER_MOVE, block, contact_count=self._move(state, block))
            self._finish(state, params, out, END_STEP, block)
        state.step_interrupted = False

    def reset(self, state: Box2DState, params: Params, mask: NDArray[np.bool_], out: Outputs) -> None:
        state.set_world_field("needs_reset", np.flatnonzero(mask), True)
        for block in range(state.num_blocks):
            self._finish(state, params, out, RESET, block)

    def observe(self, state: Box2DState, params: Params, out: Outputs) -> None:
        for block in range(state.num_blocks):
            _call_rules(state, params, out, OBSERVE, block)

    def bytes_needed(self, num_worlds: int) -> int:
        """A `b2World` holds a 100 KB stack; and an episode's moves are kept, for snapshots."""
        boxes, moves = (
            self.config.num_boxes,
            min(self.config.max_timestep, 10_000) * self.config.physics_steps_per_action,
        )
        return super().bytes_needed(num_worlds) + num_worlds * (110_000 + 2_000 * boxes + moves * (12 * boxes + 150))

    def _finish(self, state: Box2DState, params: Params, out: Outputs, task: int, block: int) -> None:
        """Do a task that may reset worlds, and give each of those a new `b2World`."""
        resetting = np.flatnonzero(state.tables.worlds["needs_reset"][block]) + block * LANES
        _call_rules(state, params, out, task, block)
        for world in resetting.tolist():
            state.box2d_worlds[world] = Box2DWorld(self.config, History(state.box_fields(world, "x")[0]))

    def _move(self, state: Box2DState, block: int) -> int:
        """Move the block's worlds, write their boxes and contacts, and return the number of contacts."""
        boxes, bodies = state.tables.boxes[block], state.workspace.bodies
        moves = np.stack([bodies["force_x"], bodies["force_y"], boxes["in_play"]], axis=-1)
        rows: list[tuple[int, int, int, float]] = []
        for lane in np.flatnonzero(from_bits(bodies["moving"]).any(axis=0)).tolist():
            world, ranks = state.box2d_worlds[block * LANES + lane], state.ranks(block * LANES + lane)
            world.move(moves[ranks, lane])
            poses = dict(zip(POSE_FIELDS, world.poses(), strict=True))
            poses["y_remainder"] = poses["y"] - poses["y"].astype(np.float32)
            for name, values in poses.items():
                boxes[name][ranks, lane] = values
            if self.config.rules.stable_needs_support:
                rows += [(ranks[a], ranks[b], lane, ny) for a, b, ny in world.contacts()]
        if len(rows) > len(state.workspace.contacts):
            state.workspace = state.workspace._replace(contacts=allocate(state.workspace.contacts.dtype, 2 * len(rows)))
        if rows:
            rows.sort(key=lambda row: row[0] != row[1])  # the rules want the floor's first
            contacts = state.workspace.contacts[: len(rows)]
            contacts["a"], contacts["b"], lanes, contacts["ny"].T[:] = zip(*rows, strict=True)
            contacts["touching"] = to_bits(np.equal.outer(lanes, np.arange(LANES)))
        return len(rows)


def _call_rules(
    state: Box2DState,
    params: Params,
    out: Outputs,
    task: int,
    block: int,
    actions: NDArray[np.int32] = NO_ACTIONS,
    substep: int = 0,
    contact_count: int = 0,
) -> None:
    arguments = state.tables, params, actions, out, state.workspace, task, block, substep, contact_count
    entry_point(run_rules, "the rules for Box2D", *arguments).call(*arguments)
