"""What an observation holds, and in what order. The kernel's offsets, the spaces' bounds, the names and the docs' table
all come from here. Importing it does not load Numba.
"""

import math
from collections import namedtuple
from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from boxjump.config import PLAIN, Config, Form
from boxjump.kernels.game.constants import MAX_DENSITY, MAX_SIZE, MAX_START_Y, MAX_STRENGTH
from boxjump.kernels.physics.constants import MAX_ROTATION, MAX_TRANSLATION, SKIN

VX_UNIT, VY_UNIT, SPIN_UNIT = 2, 8, 2  # what reads as 1
VERTICAL_UNIT = 20.0  # m that read as 1 up or down on the sensors of v0 and v1; sideways, the arena's width does


class Value(NamedTuple):
    name: str
    bounds: str  # a key of `_ranges`
    meaning: str  # under the v2 rules, in Markdown
    option: str = ""  # the flag that includes it, if it is optional
    per_agent: bool = False  # it has a column for each agent, and is left out of the global state


_RAY = "The {} ray: the gap from the box's outline to what it hits, over the ray's reach. No hit reads 1"

# About the agent's own box. These are always there, and always in these columns.
BODY_VALUES = (
    Value("x", "x", "x / `arena_width`, clipped to 0..1"),
    Value("height", "height", "Height in boxes: 0 on the floor, about k on k boxes, and never below -1"),
    Value("vx", "vx", f"Horizontal velocity / {VX_UNIT}; right is positive"),
    Value("vy", "vy", f"Vertical velocity / {VY_UNIT}; up is positive"),
    Value("angle", "angle", "Angle in quarter turns, wrapped to [-0.5, 0.5); anticlockwise is positive"),
    Value("spin", "spin", f"Angular velocity / {SPIN_UNIT}"),
    Value("left_ray", "side", _RAY.format("left")),
    Value("right_ray", "side", _RAY.format("right")),
    Value("up_ray", "up", _RAY.format("up")),
    Value("down_ray", "down", _RAY.format("down")),
    Value("stable", "flag", "1 if the box is stable, so that a jump sent now fires; else 0"),
)
OPTIONAL_VALUES = (
    Value("best_height", "best_height", "The best height so far, this step included", "include_highest"),
    Value("time", "time", "Time remaining: 1 at the reset, and 0 at the end", "include_time"),
    Value("agent", "flag", "A column for each agent: 1 in its own, and 0 in the others", "agent_one_hot", True),
    Value("num_boxes", "num_boxes", "The number of agents present", "include_num_boxes"),
)
# These follow, in the world's own units and with y up, under any rules. A box that is out of play reads 0 in all.
NEIGHBOUR_VALUES = (
    Value("present", "flag", "1 if there is such a body in play; otherwise this and the next six are 0", "neighbours"),
    Value("dx", "offset", "Its centre's x minus the box's own, in metres", "neighbours"),
    Value("dy", "offset", "The same for y", "neighbours"),
    Value("dvx", "relative_speed", "Its horizontal velocity minus the box's own, in m/s", "neighbours"),
    Value("dvy", "relative_speed", "The same for vertical velocity", "neighbours"),
    Value("width", "size", "Its width, in metres", "neighbours"),
    Value("height", "size", "Its height", "neighbours"),
)
OWN_BODY_VALUES = (
    Value("width", "size", "The box's own width, in metres", "include_body"),
    Value("height", "size", "Its height", "include_body"),
    Value("density", "density", "Its density; the default is 1", "include_body"),
    Value("strength", "strength", "Its strength; the default is 1", "include_body"),
    Value("sin", "sine", "The sine of its whole angle", "include_body"),
    Value("cos", "sine", "The cosine", "include_body"),
)

# The kernel fills in a `BodyValues` by name, and readers of an observation index it by `Column.HEIGHT` and the like.
BodyValues = cast(Any, namedtuple("BodyValues", [value.name for value in BODY_VALUES]))
Column: Any = cast(Any, IntEnum)("Column", [value.name.upper() for value in BODY_VALUES], start=0)


class ObservationLayout:
    """The columns of an observation under these options."""

    def __init__(self, config: Config, form: Form = PLAIN) -> None:
        self._config, self._task_values = config, form.task_values
        self._columns: list[Value] = []  # but for the task's, which come last
        self.names: list[str] = []
        self.offsets: dict[str, int] = {}  # the first column of each value, or group of values, that is included
        for value in (*BODY_VALUES, *(value for value in OPTIONAL_VALUES if getattr(config, value.option))):
            names = [f"{value.name}_{agent}" for agent in range(config.num_boxes)] if value.per_agent else [value.name]
            self._append(value.name, names, [value] * len(names))
        self._shared = [column for column, value in enumerate(self._columns) if value.option and not value.per_agent]
        for index in range(config.neighbours):
            self._append(
                "neighbour", [f"neighbour_{index}_{value.name}" for value in NEIGHBOUR_VALUES], NEIGHBOUR_VALUES
            )
        if config.include_body:
            self._append("own_body", [f"body_{value.name}" for value in OWN_BODY_VALUES], OWN_BODY_VALUES)
        self._append("task", [value.name for value in form.task_values], ())
        self.size = len(self.names)

    def _append(self, group: str, names: list[str], values: Sequence[Value]) -> None:
        self.offsets.setdefault(group, len(self.names))
        self.names += names
        self._columns += values

    def bounds(self, any_start: bool = False) -> NDArray[np.float32]:
        """The least and the greatest observation, from the plain game's start or from any: shape (2, size)."""
        ranges = _ranges(self._config, any_start)
        appended = [(value.low, value.high) for value in self._task_values]
        return np.array([ranges[value.bounds] for value in self._columns] + appended, np.float32).T

    def state_indices(self) -> NDArray[np.uint32]:
        """Where the global state is in a world's flattened observations.

        First comes each agent's body, then the shared values once, then each agent's `include_body` and task values.
        """
        rows = np.arange(self._config.num_boxes)[:, None] * self.size
        own = np.arange(self.offsets.get("own_body", self.offsets["task"]), self.size)
        parts = rows + np.arange(len(BODY_VALUES)), self._shared, rows + own
        return np.concatenate(parts, axis=None).astype(np.uint32)


def speed_limits(config: Config) -> tuple[float, float]:
    """The greatest speed (m/s) and spin (rad/s) that an observation reports."""
    speed, spin = MAX_TRANSLATION / config.substep_seconds, MAX_ROTATION / config.substep_seconds
    if config.rules.clips_speeds:
        return speed, spin
    # An impact adds no energy, but may turn all of a box's speed into spin, or its spin into speed.
    gyration = math.hypot(config.box_width, config.box_height) / math.sqrt(12)
    most = 1.001 * math.hypot(speed, spin * gyration)
    return most, most / gyration


def _ranges(config: Config, any_start: bool) -> dict[str, tuple[float, float]]:
    rules, (speed, spin) = config.rules, speed_limits(config)
    # Flying at the speed limit for the whole episode, from the end of a pile of all the boxes.
    pile = config.num_boxes * (math.hypot(config.box_width, config.box_height) + SKIN)
    if any_start:
        pile = MAX_START_Y + config.num_boxes * 2 * MAX_SIZE
    reach = pile + MAX_TRANSLATION * (config.max_timestep + rules.unrewarded_steps) * config.physics_steps_per_action
    span = max(1, 2 * (reach + config.spacing * config.num_boxes / 2 + config.random_spacing) / config.arena_width)
    drop = max(1, 2 * reach / VERTICAL_UNIT)
    return {
        "x": (-span, span) if rules.screen_frame else (0, 1),
        "height": (-1, reach / config.box_height),
        "vx": (-speed / VX_UNIT, speed / VX_UNIT),
        "vy": (-speed / VY_UNIT, speed / VY_UNIT),
        "angle": (-0.5, 0.5),
        "spin": (-spin / SPIN_UNIT, spin / SPIN_UNIT),
        "side": (0, 1 if rules.true_rays else span),
        "up": (0, 1 if rules.true_rays else drop),
        "down": (0, 1) if rules.true_rays else (-drop, drop),
        "flag": (0, 1),
        "best_height": (0, reach / config.box_height),
        "time": (0, 1 + rules.unrewarded_steps),
        "num_boxes": (0, config.num_boxes),
        "offset": (-3 * config.arena_width - 2 * reach, 3 * config.arena_width + 2 * reach),
        "relative_speed": (-2 * speed, 2 * speed),
        "size": (0, MAX_SIZE if any_start else max(config.box_width, config.box_height)),
        "density": (0, MAX_DENSITY if any_start else 1),
        "strength": (0, MAX_STRENGTH if any_start else 1),
        "sine": (-1, 1),
    }
