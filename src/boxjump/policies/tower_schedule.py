"""The tower policy's schedule: when the tower jumps, and which boxes with it. It follows from the options alone.

Boxes take turns outwards from the middle, left then right. Turn 0 is the top of the tower, and turn k slides under it
during the k-th lift. Positions are in m to the right of the gap between the first two boxes, and times are in steps.
"""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from boxjump.config import REWARD_MODES, Config
from boxjump.kernels.game.constants import JUMP_FORCE, PUSH_FORCE, REST_SPEED, REST_SUBSTEPS, WALKING_SPEED
from boxjump.kernels.game.observation_layout import VX_UNIT
from boxjump.kernels.physics.constants import FLOOR_FRICTION, SKIN
from boxjump.policies.policy import Actions

Floats = NDArray[np.floating[Any]]
_Turn = TypeVar("_Turn", int, NDArray[np.int64])

_DIRECTIONS = np.array([0, -1, 1])  # of NOOP, LEFT and RIGHT. NOOP comes first, and so wins a tie
_OVERSPEED_COST = 1e6  # per unit of excess speed: it outweighs any error in position

_MAX_BOXES = 64  # in the tower. Any others stand still
RUN_UP_GAP = 0.01  # m left between a box and the tower as the gap opens. With none, it often clips the corner
_HEADROOM = 0.015  # m by which a jump must clear a level: a tower sinks about that far into its contacts

# How far, in pitches, a box and the tower must be able to close on one another while the gap is open: safest first.
# Less allows a lower jump, and so a shorter lift. Only fixed boxes can stand on a narrow ledge.
_REACHES = (math.inf, 1.5, 1.2, 0.9)
_FIXED_REACHES = (*_REACHES, 0.45, 0.2)
_WAITS_PER_BOX = (2, 1.5, 1, 0.5, 0.25, 0)  # spare substeps after a landing, for each box in the tower: safest first
_MIN_IMPROVEMENT = 0.1  # levels that a riskier schedule must add

# Measured: the solver takes time to pass an impulse along a tall stack.
_STIFF_BOXES = 4  # a tower of up to this many stops without bouncing
_BOUNCE = 0.17  # substeps that one bounces for, for each further box and each rest speed that it lands at
_TALL_BOXES = 9
_PROPAGATION = 1.0  # more substeps for each box beyond that many, however gently it lands
_SPEED_LOST = 0.01  # and the fraction of a jump's speed that each of them loses, when there are riders

# Limits on the options.
_MAX_EPISODE_STEPS = 1_000_000  # steps that a float32 time still resolves, with a margin
_MAX_STEP_SECONDS = 0.1  # an action held for longer is too coarse to line boxes up with
_MIN_GAP = 0.04  # m between the starts of rotating boxes
_MAX_DRAG = 0.9  # as a fraction of a push


class Mechanics:
    """What a box can do under the options. Speeds are in m a step."""

    def __init__(self, config: Config) -> None:
        mass = 1 if config.rules.forces_scale_with_mass else config.box_width * config.box_height
        seconds = config.step_seconds
        per_force = seconds**2 / (mass * config.physics_timestep_multiplier)
        self.substep = 1 / config.physics_steps_per_action
        self.gravity = config.gravity * seconds**2
        self.push = PUSH_FORCE * per_force
        self.drag = math.sqrt(config.friction * FLOOR_FRICTION) * self.gravity  # from friction with the floor
        self.jump_speed = JUMP_FORCE * per_force * self.substep
        self.walking_speed = WALKING_SPEED * seconds
        self.brake_distance = self.walking_speed**2 / (2 * (self.push + self.drag))
        self.rest_speed = REST_SPEED * seconds
        self.rest_steps = REST_SUBSTEPS * self.substep
        self.speed_unit = VX_UNIT * seconds  # what reads as 1 in an observation
        self.level_height = config.box_height + SKIN  # the rise that lets a box pass underneath
        self.pitch = config.box_width + SKIN  # between the centres of neighbours that just do not touch

    def rise(self, speed: float, steps: float = math.inf) -> float:
        """The greatest height within `steps` of taking off at `speed`."""
        speed = self._launch(speed)
        steps = min(max(steps, 0), speed / self.gravity)
        return speed * steps - self.gravity * steps**2 / 2

    def opening(self, speed: float) -> tuple[float, float]:
        """From when to when, after taking off at `speed`, a box is more than a level up."""
        speed = self._launch(speed)
        root = math.sqrt(max(speed**2 - 2 * self.gravity * self.level_height, 0))
        return (speed - root) / self.gravity, (speed + root) / self.gravity

    def sidestep(self, steps: float) -> float:
        """How far a box in the air can move sideways in `steps`, from rest to rest."""
        steps = max(steps - 1, 0)
        ramp = min(steps / 2, self.walking_speed / self.push)
        return self.push * ramp * (steps - ramp)

    def walk(self, speed: Floats, steps: Floats) -> Floats:
        """How far a box on the floor gets by pushing for `steps`."""
        accel = self.push - self.drag
        ramp = np.clip((self.walking_speed - speed) / accel, 0, steps)
        covered: Floats = (speed + accel * ramp) * steps - accel * ramp * (ramp - self.substep) / 2
        return covered

    def slide(self, runway: float, steps: float) -> float:
        """How far a box that has sped up along `runway` then gets in `steps`."""
        accel = self.push - self.drag
        speed = min(math.sqrt(2 * accel * max(runway, 0)), self.walking_speed)
        ramp = min((self.walking_speed - speed) / accel, steps)
        return (speed + accel * ramp) * steps - accel * ramp**2 / 2

    def steps_to_walk(self, distance: float) -> int:
        """From rest, rounded up."""
        lost_steps = self.walking_speed / (self.push - self.drag) / 2
        return math.ceil(distance / self.walking_speed + lost_steps) if distance > 0 else 0

    def steer(self, offset: Floats, speed: Floats, steps: Floats, *, on_floor: bool, must_stop: bool = True) -> Actions:
        """The action that leaves each box nearest to offset 0 after `steps`, if it brakes from the next step on."""
        directions, drag = _DIRECTIONS[:, None], self.drag * on_floor
        speeds = speed + self.push * directions * (directions * speed <= self.walking_speed)
        speeds -= np.clip(speeds, -drag, drag)
        magnitude, brake = np.abs(speeds), self.push + drag
        braking = np.minimum(magnitude / brake, steps - 1)
        slid = np.sign(speeds) * braking * np.maximum(magnitude - brake * (braking + 1) / 2, 0)
        cost = np.abs(offset + speeds + slid)
        if must_stop:
            cost += _OVERSPEED_COST * np.maximum(magnitude - brake * (steps - 0.5), 0)
        return np.asarray(cost.argmin(axis=0), np.int64)

    def _launch(self, speed: float) -> float:
        """The speed of the parabola through the engine's positions: it applies gravity before each move."""
        return max(speed - self.gravity * self.substep / 2, 0)


class Lift(NamedTuple):
    """One jump of the tower, which adds a level. Times are steps from the start of the episode."""

    jumps: int
    opens: int  # from now there is room underneath
    lands: int
    settles: int  # by now every box is stable again
    riders: int  # the boxes at the top that do not jump. The rest must carry them, so the jump is lower and shorter
    x: float  # where the tower stands
    next_x: float  # and where it lands: it goes to meet a box that could not get right under in time


class Schedule(NamedTuple):
    lifts: list[Lift]
    final_jump: int  # from this step on, the top box jumps alone
    booster: int | None  # the turn of a box that jumps one step earlier, and so adds its push to the final jump
    height: float  # in levels, if all goes well


def side_of(turn: _Turn) -> _Turn:
    """-1 for a box that comes from the left, and 1 from the right."""
    return 2 * (turn % 2) - 1


def _reach(mechanics: Mechanics, speed: float, runway: float) -> float:
    """How far, in pitches, the tower and a box that has had this `runway` can close during a jump at `speed`."""
    if mechanics.rise(speed) < mechanics.level_height + _HEADROOM:
        return 0
    opens, closes = mechanics.opening(speed)
    return (mechanics.slide(runway, closes - opens) + mechanics.sidestep(closes - opens)) / mechanics.pitch


def make_schedule(config: Config, mechanics: Mechanics) -> Schedule:
    """The safest schedule among those that build highest in the time allowed."""
    best = _with_final_jump(config, mechanics, [], 0)
    for wait_per_box, min_reach in product(_WAITS_PER_BOX, _reaches(config)):
        lifts = list(_lifts(config, mechanics, min_reach, wait_per_box))
        for count in range(max(len(lifts) - 1, 1), len(lifts) + 1):  # the last may leave no time to jump alone
            candidate = _with_final_jump(config, mechanics, lifts[:count], wait_per_box)
            if candidate.height > best.height + _MIN_IMPROVEMENT:
                best = candidate
    return best


def _reaches(config: Config) -> tuple[float, ...]:
    return _FIXED_REACHES if config.fixed_rotation else _REACHES


def _first_jump(config: Config, mechanics: Mechanics) -> int:
    return 0 if config.rules.stable_needs_support else math.ceil(mechanics.rest_steps)


def _wait(mechanics: Mechanics, size: int, wait_per_box: float) -> int:
    return int(wait_per_box * size * mechanics.substep)


def _lifts(config: Config, mechanics: Mechanics, min_reach: float, wait_per_box: float) -> Iterator[Lift]:
    """As many as settle before the episode ends."""
    ready, x = _first_jump(config, mechanics), -(mechanics.pitch + RUN_UP_GAP) / 2
    for size in range(1, min(config.num_boxes, _MAX_BOXES)):  # the tower's size, which is the arriving box's turn
        runway = config.spacing * (size // 2 + 0.5) - side_of(size) * x - mechanics.pitch - RUN_UP_GAP
        shortest, longest = runway - config.random_spacing, runway + config.random_spacing
        riders = _max_riders(mechanics, size, shortest, min_reach)
        opens = math.ceil(mechanics.opening(_takeoff_speed(mechanics, size, riders))[0])
        lands = math.ceil(mechanics.opening(mechanics.jump_speed * (size - riders) / size)[1])
        arrives = mechanics.steps_to_walk(longest)
        if size > 1:
            jumps = max(ready, arrives - opens)
        else:  # The first two go to meet each other. They need not wait to, if there is time enough in the air.
            can_close = min(mechanics.slide(0, lands - opens), mechanics.sidestep(lands - opens))
            jumps = ready if can_close > longest + mechanics.pitch / 2 else max(ready, 2 * arrives)

        shortfall = mechanics.pitch + RUN_UP_GAP + mechanics.brake_distance - mechanics.slide(shortest, lands - opens)
        if size == 1:
            shortfall = max(shortfall, -x)
        next_x = x + side_of(size) * min(max(shortfall, 0), mechanics.sidestep(lands - opens))

        impact = mechanics.gravity * (lands - opens) / 2 / mechanics.rest_speed
        bounce = _BOUNCE * impact * max(size - _STIFF_BOXES, 0) + _PROPAGATION * max(size - _TALL_BOXES, 0)
        settles = jumps + lands + math.ceil(mechanics.rest_steps + bounce * mechanics.substep)
        if settles > config.max_timestep:
            return
        yield Lift(jumps, jumps + opens, jumps + lands, settles, riders, x, next_x)
        ready, x = settles + _wait(mechanics, size, wait_per_box), next_x


def _max_riders(mechanics: Mechanics, size: int, runway: float, min_reach: float) -> int:
    riders = 0
    while _reach(mechanics, _takeoff_speed(mechanics, size, riders + 1), runway) >= min_reach:
        riders += 1
    return riders


def _takeoff_speed(mechanics: Mechanics, size: int, riders: int) -> float:
    """A lower bound. Riders share the jumpers' momentum."""
    lost = _SPEED_LOST * max(size - _TALL_BOXES, 0) if riders else 0
    return mechanics.jump_speed * (size - riders) / size * (1 - lost)


def _with_final_jump(config: Config, mechanics: Mechanics, lifts: list[Lift], wait_per_box: float) -> Schedule:
    """Add the top box's final jump."""
    ready = lifts[-1].settles + _wait(mechanics, len(lifts), wait_per_box) if lifts else _first_jump(config, mechanics)
    mode = REWARD_MODES[config.reward_mode]
    rise = 0 if mode.stable_only else mechanics.rise(mechanics.jump_speed, config.max_timestep - ready)
    height = len(lifts) + rise / mechanics.level_height

    # One jump shared among enough boxes lifts them so gently that, for one substep, the top one can still jump.
    booster = int(mechanics.jump_speed / (mechanics.rest_speed + mechanics.gravity * mechanics.substep))
    if mechanics.substep == 1 and 0 < booster <= len(lifts):
        return Schedule(lifts, ready + 1, booster, height)
    return Schedule(lifts, lifts[-1].lands if lifts else 0, None, height)


def why_infeasible(config: Config, mechanics: Mechanics) -> str | None:
    """Why no tower can be built this way, with the remedy; None if one can."""
    if not config.include_time:
        return "it reads the time from its observations; set include_time=True"
    if config.max_timestep > _MAX_EPISODE_STEPS:
        return f"the clock is too coarse at max_timestep={config.max_timestep}; use at most {_MAX_EPISODE_STEPS}"
    if config.num_boxes > 1 and 2 * config.random_spacing >= config.spacing:
        return (
            f"a box takes its turn from where it starts, which random_spacing={config.random_spacing:g} hides; "
            f"keep that under half of spacing={config.spacing:g}"
        )
    closest = round(config.box_width + _MIN_GAP, 6)
    if config.num_boxes > 1 and not config.fixed_rotation and config.spacing < closest:
        return (
            f"at spacing={config.spacing:g} the first box to jump rubs on its neighbours and spins; "
            f"raise spacing to {closest:g}, or set fixed_rotation=True"
        )
    if config.step_seconds > _MAX_STEP_SECONDS * (1 + 1e-9):
        return (
            f"an action lasts {config.step_seconds:g} s, too long to steer by; lower physics_steps_per_action or "
            f"physics_timestep_multiplier until it is at most {_MAX_STEP_SECONDS:g} s"
        )
    if config.gravity == 0:
        return "at gravity=0 a jump never lands; raise gravity"
    if mechanics.drag > _MAX_DRAG * mechanics.push:
        return (
            f"at friction={config.friction:g} and gravity={config.gravity:g} a box can hardly walk; lower either, "
            "or physics_timestep_multiplier"
        )
    if _reach(mechanics, mechanics.jump_speed, runway=0) < _reaches(config)[-1]:
        return (
            f"a jump of {mechanics.rise(mechanics.jump_speed):.2f} m leaves no time for a box of "
            f"{config.box_width:g} x {config.box_height:g} m to slide underneath; "
            "lower gravity, box_height or box_width"
        )
    return None
