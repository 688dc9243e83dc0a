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
from boxjump.config import Config, Form
from boxjump.kernels.physics.constants import (
    FLOOR_DEPTH,
    FLOOR_FRICTION,
    POSITION_ITERATIONS,
    RESTING_GAP,
    SUPPORT_NORMAL_Y,
    VELOCITY_ITERATIONS,
)
from boxjump.kernels.simd import LANES, allocate, entry_point
from boxjump.kernels.simd.layouts import from_bits, to_bits
from boxjump.kernels.state import Fields, State
from boxjump.kernels.step import AFTER_MOVE, BEFORE_MOVE, END_STEP, OBSERVE, RESET, Outputs, Params, run_rules

SCREEN_FLOOR_Y = 15.0  # where y points down
POSE_FIELDS = "x", "y", "angle", "cos", "sin", "vx", "vy", "spin"
_START_FIELDS = "y", "angle", "vx", "vy", "spin"
_GENERAL_FIELDS = "half_width", "half_height", "density", "inverse_mass", "box_friction"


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
    start: Fields | None = None  # unless it is the plain game's: other fields of each body, gravity and platforms

    def copy(self) -> "History":
        return History(self.starts, list(self.moves), self.start)


class Box2DWorld:
    """One `b2World`, brought to the end of `history`."""

    def __init__(self, config: Config, history: History) -> None:
        box2d = _import_box2d()
        self._dt = config.substep_seconds
        # Rounding depends on the frame, so an exact replay of the original needs the original's.
        self._up = -1 if config.rules.screen_frame else 1
        self._surface = SCREEN_FLOOR_Y if config.rules.screen_frame else 0.0
        plain = dict.fromkeys(_START_FIELDS, 0.0) | {
            "y": config.box_height / 2 + RESTING_GAP * config.rules.allows_for_gap,
            "half_width": config.box_width / 2,
            "half_height": config.box_height / 2,
            "density": 1,
            "inverse_mass": 1,
            "box_friction": config.friction,
        }
        given = {"x": history.starts} | (history.start or {})
        platforms = given.pop("platforms", np.zeros((0, 4))).tolist()
        gravity = float(given.pop("gravity", config.gravity))
        starts = [
            plain | {name: float(values[index]) for name, values in given.items()}
            for index in range(len(history.starts))
        ]
        self.world = box2d.b2World(gravity=(0, -self._up * gravity))  # resting boxes sleep; a force wakes them
        self._masses = [1 / start["inverse_mass"] for start in starts]
        fixture = box2d.b2FixtureDef(shape=box2d.b2PolygonShape())  # only one, as each leaks its shape

        def outline(half_width: float, half_height: float, density: float, friction: float) -> Any:
            fixture.shape.box, fixture.density, fixture.friction = (half_width, half_height), density, friction
            return fixture

        self.bodies = [
            self.world.CreateDynamicBody(
                position=(start["x"], self._surface + self._up * start["y"]),
                angle=start["angle"],
                linearVelocity=(start["vx"], start["vy"]),
                angularVelocity=start["spin"],
                fixtures=outline(start["half_width"], start["half_height"], start["density"], start["box_friction"]),
                fixedRotation=config.fixed_rotation,
                angularDamping=config.angular_damping,
            )
            for start in starts
        ]
        left, right = config.floor_left, config.arena_width
        floor = (left + right) / 2, self._surface - self._up * FLOOR_DEPTH / 2, (right - left) / 2, FLOOR_DEPTH / 2
        self._agents = {int(body.fixtures[0].this): agent for agent, body in enumerate(self.bodies)}
        for x, y, across, upward in (floor, *platforms):
            ground = self.world.CreateStaticBody(position=(x, y), fixtures=outline(across, upward, 0, FLOOR_FRICTION))
            self._agents[int(ground.fixtures[0].this)] = len(self.bodies)
        self.seconds_in_step = 0.0  # wall-clock time inside b2World.Step, which the benchmark compares against
        self.history = History(history.starts, start=history.start)
        for move in history.moves:
            self.move(move)

    def move(self, move: NDArray[np.float32]) -> None:
        """One substep; `move` is as in History."""
        self.history.moves.append(move)
        for body, mass, (force_x, force_y, in_play) in zip(self.bodies, self._masses, move.tolist(), strict=True):
            if not in_play:
                body.active = False
            elif force_x or force_y:
                body.ApplyForceToCenter((mass * force_x, mass * self._up * force_y), True)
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
        """(a, b, y of the normal from a to b) for all that touches, by agent; the ground's contact with b has a = b."""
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

    def __init__(self, config: Config, form: Form, num_worlds: int) -> None:
        super().__init__(num_worlds, config.num_boxes, form)
        self._config = config
        self.box2d_worlds: dict[int, Box2DWorld] = {}
        # The rules read only the fields that both kinds of contact have, so one compiled form serves both.
        self.workspace = new_workspace(replace(config, fixed_rotation=True), form, CONTACTS_PER_BOX * self.num_bodies)

    def begin(self, worlds: NDArray[np.intp], fields: Fields) -> None:
        super().begin(worlds, fields)
        names = "x", *_START_FIELDS, *_GENERAL_FIELDS * self.form.general
        for world in worlds.tolist():
            start = dict(zip(names, self.box_fields(world, *names), strict=True))
            start["gravity"] = self.world_value(world, "gravity")
            if self.form.general:
                rows, lane = self.tables.boxes[world // LANES, self.num_bodies :], world % LANES
                platforms = np.array([rows[name][:, lane] for name in ("x", "y", "half_width", "half_height")]).T
                start["platforms"] = platforms[rows["in_play"][:, lane] != 0]
            self.box2d_worlds[world] = Box2DWorld(self._config, History(start.pop("x"), start=start))

    def save_histories(self, worlds: NDArray[np.intp]) -> list[History]:
        return [self.box2d_worlds[world].history.copy() for world in worlds.tolist()]

    def load(self, saved: Fields, histories: list[History]) -> None:
        worlds = range(self.num_worlds)
        self.box2d_worlds = {world: Box2DWorld(self._config, histories[world % len(histories)]) for world in worlds}
        super().load(saved, histories)


class Box2DBackend(Backend[Box2DState]):
    def __init__(self, config: Config, form: Form) -> None:
        _import_box2d()
        super().__init__(config, form, Arrays())

    def new_state(self, num_worlds: int) -> Box2DState:
        return Box2DState(self.config, self.form, num_worlds)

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
            self.num_bodies,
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
        boxes, bodies = state.tables.boxes[block, : state.num_bodies], state.workspace.bodies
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
            rows.sort(key=lambda row: row[0] != row[1])  # the rules want the ground's first
            contacts = state.workspace.contacts[: len(rows)]
            contacts["a"], contacts["b"], lanes, ny = zip(*rows, strict=True)
            upward = np.where(np.equal.outer(lanes, np.arange(LANES)), np.array(ny, np.float32)[:, None], 0)
            contacts["supports_a"] = to_bits(upward <= -SUPPORT_NORMAL_Y)
            contacts["supports_b"] = to_bits(upward >= SUPPORT_NORMAL_Y)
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
    purpose = f"the rules for Box2D{' and boxes of any size' * state.form.general}"
    entry_point(run_rules, purpose, *arguments).call(*arguments)
