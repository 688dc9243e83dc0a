"""When the tower jumps, and who with. Every box works out the same timetable from the options alone.

Boxes take turns outwards from the middle, left then right. Turn 0 is the top of the tower, and turn k slides under it
on the k-th beat. Places are in m to the right of the gap between those first two.
"""

import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from boxjump.config import REWARD_MODES, Config
from boxjump.policies.tower.mechanics import Mechanics

MOST_BOXES = 64  # in the tower. Any others stand and watch
RUN_UP_GAP = 0.01  # m left between a box and the tower as the way opens. With none, it often clips the corner
_HEADROOM = 0.015  # m by which a jump must clear a storey: a tower sinks about that far into its contacts

# How far, in breadths, a box and the tower must be able to close on one another while the way is open: safest first.
# Less allows a lower jump, and so a shorter beat. Only upright boxes can stand on a mere ledge.
_REACHES = (math.inf, 1.5, 1.2, 0.9)
_UPRIGHT_REACHES = (*_REACHES, 0.45, 0.2)
_PATIENCES = (2, 1.5, 1, 0.5, 0.25, 0)  # spare substeps after a landing, for each box in the tower: safest first
_WORTH_A_RISK = 0.1  # storeys that a bolder timetable must add

# Measured: the solver takes time to pass an impulse along a tall stack.
_STIFF_BOXES = 4  # a tower of up to this many stops dead
_BOUNCE = 0.17  # substeps that one bounces for, for each further box and each calm speed that it lands at
_TALL_BOXES = 9
_RIPPLE = 1.0  # more substeps for each box beyond that many, however gently it lands
_SPEED_LOST = 0.01  # and the share of a jump's speed that each of them loses, when there are riders

_Turn = TypeVar("_Turn", int, NDArray[np.int64])


class Beat(NamedTuple):
    """One storey. Times are steps from the start of the episode."""

    jumps: int
    opens: int  # from now there is room underneath
    lands: int
    settles: int  # by now every box is stable again
    riders: int  # the boxes at the top that do not jump. The rest must lift them, so the jump is lower and shorter
    place: float  # where the tower stands
    next_place: float  # and where it lands: it goes to meet a box that could not get right under in time


class Timetable(NamedTuple):
    beats: list[Beat]
    leaps: int  # from this step on, the top box jumps alone
    booster: int | None  # the turn of a box that jumps one step earlier, and so adds its push to the leap
    height: float  # in storeys, if all goes well


def side_of(turn: _Turn) -> _Turn:
    """-1 for a box that comes from the left, and 1 from the right."""
    return 2 * (turn % 2) - 1


def least_reach(config: Config) -> float:
    return _reaches(config)[-1]


def reach(mechanics: Mechanics, speed: float, runway: float) -> float:
    """How far, in breadths, the tower and a box that has had this `runway` can close during a jump at `speed`."""
    if mechanics.rise(speed) < mechanics.storey + _HEADROOM:
        return 0
    opens, closes = mechanics.opening(speed)
    return (mechanics.slide(runway, closes - opens) + mechanics.sidestep(closes - opens)) / mechanics.breadth


def make_timetable(config: Config, mechanics: Mechanics) -> Timetable:
    """The safest timetable among those that build highest in the time allowed."""
    best = _finish(config, mechanics, [], 0)
    for patience, needed_reach in product(_PATIENCES, _reaches(config)):
        beats = list(_beats(config, mechanics, needed_reach, patience))
        for count in range(max(len(beats) - 1, 1), len(beats) + 1):  # the last beat may leave no time to leap
            candidate = _finish(config, mechanics, beats[:count], patience)
            if candidate.height > best.height + _WORTH_A_RISK:
                best = candidate
    return best


def _reaches(config: Config) -> tuple[float, ...]:
    return _UPRIGHT_REACHES if config.fixed_rotation else _REACHES


def _first_jump(config: Config, mechanics: Mechanics) -> int:
    return 0 if config.rules.stable_needs_support else math.ceil(mechanics.calm_steps)


def _rest(mechanics: Mechanics, size: int, patience: float) -> int:
    return int(patience * size * mechanics.substep)


def _beats(config: Config, mechanics: Mechanics, needed_reach: float, patience: float) -> Iterator[Beat]:
    """As many as settle before the episode ends."""
    ready, place = _first_jump(config, mechanics), -(mechanics.breadth + RUN_UP_GAP) / 2
    for size in range(1, min(config.num_boxes, MOST_BOXES)):  # the tower's size, which is the arriving box's turn
        runway = config.spacing * (size // 2 + 0.5) - side_of(size) * place - mechanics.breadth - RUN_UP_GAP
        shortest, longest = runway - config.random_spacing, runway + config.random_spacing
        riders = _most_riders(mechanics, size, shortest, needed_reach)
        opens = math.ceil(mechanics.opening(_least_speed(mechanics, size, riders))[0])
        lands = math.ceil(mechanics.opening(mechanics.jump_speed * (size - riders) / size)[1])
        arrives = mechanics.steps_to_walk(longest)
        if size > 1:
            jumps = max(ready, arrives - opens)
        else:  # The first two go to meet each other. They need not wait to, if there is time enough in the air.
            can_close = min(mechanics.slide(0, lands - opens), mechanics.sidestep(lands - opens))
            jumps = ready if can_close > longest + mechanics.breadth / 2 else max(ready, 2 * arrives)

        shortfall = mechanics.breadth + RUN_UP_GAP + mechanics.braking - mechanics.slide(shortest, lands - opens)
        if size == 1:
            shortfall = max(shortfall, -place)
        next_place = place + side_of(size) * min(max(shortfall, 0), mechanics.sidestep(lands - opens))

        impact = mechanics.gravity * (lands - opens) / 2 / mechanics.calm_speed
        bounce = _BOUNCE * impact * max(size - _STIFF_BOXES, 0) + _RIPPLE * max(size - _TALL_BOXES, 0)
        settles = jumps + lands + math.ceil(mechanics.calm_steps + bounce * mechanics.substep)
        if settles > config.max_timestep:
            return
        yield Beat(jumps, jumps + opens, jumps + lands, settles, riders, place, next_place)
        ready, place = settles + _rest(mechanics, size, patience), next_place


def _most_riders(mechanics: Mechanics, size: int, runway: float, needed_reach: float) -> int:
    riders = 0
    while reach(mechanics, _least_speed(mechanics, size, riders + 1), runway) >= needed_reach:
        riders += 1
    return riders


def _least_speed(mechanics: Mechanics, size: int, riders: int) -> float:
    """At take-off. Riders share the jumpers' momentum."""
    lost = _SPEED_LOST * max(size - _TALL_BOXES, 0) if riders else 0
    return mechanics.jump_speed * (size - riders) / size * (1 - lost)


def _finish(config: Config, mechanics: Mechanics, beats: list[Beat], patience: float) -> Timetable:
    """Add the top box's leap."""
    ready = beats[-1].settles + _rest(mechanics, len(beats), patience) if beats else _first_jump(config, mechanics)
    mode = REWARD_MODES[config.reward_mode]
    leap = 0 if mode.stable_only else mechanics.rise(mechanics.jump_speed, config.max_timestep - ready)
    height = len(beats) + leap / mechanics.storey

    # One jump shared among enough boxes lifts them so gently that, for one substep, the top one can still jump.
    booster = int(mechanics.jump_speed / (mechanics.calm_speed + mechanics.gravity * mechanics.substep))
    if mechanics.substep == 1 and 0 < booster <= len(beats):
        return Timetable(beats, ready + 1, booster, height)
    return Timetable(beats, beats[-1].lands if beats else 0, None, height)
