"""One world in real Box2D."""

import math
import time
import warnings
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from _boxcommon.imports import missing_extra
from boxjump.config import Config
from boxjump.kernels.physics.constants import (
    FLOOR_DEPTH,
    FLOOR_FRICTION,
    POSITION_ITERATIONS,
    RESTING_GAP,
    VELOCITY_ITERATIONS,
)

SCREEN_FLOOR_Y = 15.0  # where y points down
POSE_FIELDS = "x", "y", "angle", "cos", "sin", "vx", "vy", "spin"


def import_box2d() -> ModuleType:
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
    """All that has been done to a world. Box2D's hidden state cannot be copied, but it can be played again."""

    starts: NDArray[np.float32]  # each box's x
    moves: list[NDArray[np.float32]] = field(default_factory=list)  # each (boxes, 3): force x, force y, 1 if in play

    def copy(self) -> "History":
        return History(self.starts, list(self.moves))


class Box2DWorld:
    def __init__(self, config: Config, history: History) -> None:
        box2d = import_box2d()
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
