"""How each box follows the timetable. Arrays have an entry for each box, and no box reads another's."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boxjump.config import Config
from boxjump.policies.policy import IDLE, JUMP, LEFT, RIGHT, Actions, Policy
from boxjump.policies.readings import HEIGHT, VX, X, across, elapsed
from boxjump.policies.tower.limits import check_buildable
from boxjump.policies.tower.mechanics import Floats, Mechanics
from boxjump.policies.tower.timetable import RUN_UP_GAP, Beat, make_timetable, side_of

_NO_TURN = 1 << 30  # later than any beat, so the box stands still

# A box in a standing tower pushes against a sway that it expects to carry it too far.
_SWAY_SECONDS = 0.2  # how far it looks ahead
_SWAY_WIDTHS = 0.06  # how far is too far
_LOWEST_SWAYING = 2  # box heights. Lower down, a push would sooner slide the tower than right it


class _Boxes(NamedTuple):
    """What each box knows."""

    turn: NDArray[np.int64]
    step: Floats
    place: Floats
    speed: Floats
    height: Floats

    def only(self, chosen: NDArray[np.bool_]) -> "_Boxes":
        return _Boxes._make(values[chosen] for values in self)


class Tower(Policy):
    """On each beat the tower jumps, and the next box slides underneath. At the end the top box leaps."""

    def __init__(self, config: Config, observation_size: int, seed: int | None) -> None:
        super().__init__(config, observation_size, seed)
        self._mechanics = Mechanics(config)
        check_buildable(config, self._mechanics)
        self._timetable = make_timetable(config, self._mechanics)
        self._beats = np.array(self._timetable.beats, [(name, np.float64) for name in Beat._fields])
        self.reset()

    def reset(self) -> None:
        self._forget(0)

    def _forget(self, boxes: int) -> None:
        self._turns = np.full(boxes, _NO_TURN, np.int64)
        self._was_start = np.zeros(boxes, np.bool_)

    def _act(self, observations: NDArray[Any]) -> Actions:
        boxes, timetable = self._read(observations.reshape(-1, observations.shape[-1])), self._timetable
        actions = np.full(len(boxes.turn), IDLE, np.int64)
        beats_begun = np.searchsorted(self._beats["jumps"], boxes.step, side="right")
        in_tower = boxes.turn < beats_begun
        actions[in_tower] = self._build(boxes.only(in_tower), beats_begun[in_tower] - 1)
        if timetable.beats:
            arriving = ~in_tower & (boxes.turn <= len(timetable.beats))
            actions[arriving] = self._arrive(boxes.only(arriving))
        if timetable.booster is not None:
            actions[(boxes.turn == timetable.booster) & (boxes.step == timetable.leaps - 1)] = JUMP
        actions[(boxes.turn == 0) & (boxes.step >= timetable.leaps)] = JUMP
        return actions.reshape(observations.shape[:2])

    def _read(self, rows: NDArray[Any]) -> _Boxes:
        """Turn observations into the timetable's units. A box that sees an episode start takes its turn afresh."""
        config = self._config
        if len(rows) != len(self._turns):
            self._forget(len(rows))
        from_middle = across(config, rows[:, : X + 1].astype(np.float64)) / 2 * config.arena_width
        place = from_middle - config.spacing / 2 * (config.num_boxes % 2)
        played = elapsed(config, rows) * config.max_timestep
        step = np.rint(played)
        start = played == 0
        self._turns[start] = 2 * (np.abs(place[start]) // config.spacing) + (place[start] > 0)

        if (self._turns == _NO_TURN).any():
            _warn("missed the start of the episode, so its boxes stand still until the next")
        elif (np.abs(played - step) > 0.2).any() or (step[self._was_start] > 1).any():
            _warn(f"expects to act on each of {config.max_timestep} steps; if max_timestep has changed, load it again")
        self._was_start = start
        return _Boxes(self._turns, step, place, rows[:, VX] * self._mechanics.speed_unit, rows[:, HEIGHT])

    def _build(self, boxes: _Boxes, beat_index: NDArray[np.intp]) -> Actions:
        """Jump on the beat, line up in the air, and keep balance in between."""
        config, beat = self._config, self._beats[beat_index]
        actions = np.full(len(beat), IDLE, np.int64)
        offset = boxes.place - np.where(boxes.step < beat["opens"], beat["place"], beat["next_place"])
        steps_left = beat["lands"] - boxes.step
        flying = steps_left > 0
        actions[flying] = self._mechanics.steer(offset[flying], boxes.speed[flying], steps_left[flying], on_floor=False)
        if not config.fixed_rotation:
            sway = (offset + boxes.speed * (_SWAY_SECONDS / config.step_seconds)) / config.box_width
            swaying = ~flying & (boxes.height > _LOWEST_SWAYING) & (np.abs(sway) > _SWAY_WIDTHS)
            actions[swaying] = np.where(sway[swaying] > 0, LEFT, RIGHT)
        on_beat = boxes.step == beat["jumps"]
        actions[on_beat] = np.where(boxes.turn[on_beat] < beat["riders"][on_beat], IDLE, JUMP)
        return actions

    def _arrive(self, boxes: _Boxes) -> Actions:
        """Set off just in time to reach the tower at full speed as the way opens, and stop right under it."""
        mechanics, beat, side = self._mechanics, self._beats[np.maximum(boxes.turn - 1, 0)], side_of(boxes.turn)
        steps_to_go, offset = beat["opens"] - boxes.step, boxes.place - beat["place"]
        distance = side * offset - mechanics.breadth - RUN_UP_GAP
        hurrying = (steps_to_go > 0) & (mechanics.walk(-side * boxes.speed, steps_to_go.clip(0)) <= distance)
        actions = np.where(hurrying, np.where(side < 0, RIGHT, LEFT), IDLE)

        if (under := (steps_to_go <= 0) & (boxes.step < beat["lands"])).any():  # the tower's weight will stop it
            miss, steps_left = (boxes.place - beat["next_place"])[under], (beat["lands"] - boxes.step)[under]
            actions[under] = mechanics.steer(miss, boxes.speed[under], steps_left, on_floor=True, must_stop=False)
        if (top := boxes.turn == 0).any():  # it only walks to where the first beat starts
            steps_left = (beat["jumps"] - boxes.step)[top]
            actions[top] = mechanics.steer(offset[top], boxes.speed[top], steps_left, on_floor=True)
        return actions


def _warn(fault: str) -> None:
    warnings.warn(f"The 'tower' policy {fault}.", stacklevel=5)
