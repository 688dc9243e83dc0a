"""The scripted team that builds a tower from below. Arrays have an entry for each box, and no box reads another's."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boxjump.config import Config
from boxjump.kernels.game.constants import JUMP, LEFT, NOOP, RIGHT
from boxjump.kernels.game.observation_layout import Column
from boxjump.policies.features import centred_x, elapsed_fraction
from boxjump.policies.policy import Actions, Policy
from boxjump.policies.tower_schedule import RUN_UP_GAP, Floats, Lift, Mechanics, make_schedule, side_of, why_infeasible

_NO_TURN = 1 << 30  # later than any lift, so the box stands still

# A box in a standing tower pushes against a sway that it expects to carry it too far.
_SWAY_SECONDS = 0.2  # how far it looks ahead
_SWAY_WIDTHS = 0.06  # how far is too far
_MIN_SWAY_HEIGHT = 2  # box heights. Lower down, a push would sooner slide the tower than right it


class _BoxStates(NamedTuple):
    """What each box knows."""

    turn: NDArray[np.int64]
    step: Floats
    x: Floats
    speed: Floats
    height: Floats

    def only(self, chosen: NDArray[np.bool_]) -> "_BoxStates":
        return _BoxStates._make(values[chosen] for values in self)


class Tower(Policy):
    """In each lift the tower jumps, and the next box slides underneath. At the end the top box jumps alone."""

    def __init__(self, config: Config, observation_size: int, seed: int | None) -> None:
        super().__init__(config, observation_size, seed)
        self._plan()
        self.reset()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._plan()  # an older pickle's schedule has other field names

    def _plan(self) -> None:
        self._mechanics = Mechanics(self._config)
        if reason := why_infeasible(self._config, self._mechanics):
            raise ValueError(f"The 'tower' policy cannot build here: {reason}.")
        self._schedule = make_schedule(self._config, self._mechanics)
        self._lifts = np.array(self._schedule.lifts, [(name, np.float64) for name in Lift._fields])

    def reset(self) -> None:
        self._clear(0)

    def _clear(self, boxes: int) -> None:
        self._turns = np.full(boxes, _NO_TURN, np.int64)
        self._was_start = np.zeros(boxes, np.bool_)

    def _act(self, observations: NDArray[Any]) -> Actions:
        boxes, schedule = self._read(observations.reshape(-1, observations.shape[-1])), self._schedule
        actions = np.full(len(boxes.turn), NOOP, np.int64)
        lifts_begun = np.searchsorted(self._lifts["jumps"], boxes.step, side="right")
        in_tower = boxes.turn < lifts_begun
        actions[in_tower] = self._build(boxes.only(in_tower), lifts_begun[in_tower] - 1)
        if schedule.lifts:
            arriving = ~in_tower & (boxes.turn <= len(schedule.lifts))
            actions[arriving] = self._arrive(boxes.only(arriving))
        if schedule.booster is not None:
            actions[(boxes.turn == schedule.booster) & (boxes.step == schedule.final_jump - 1)] = JUMP
        actions[(boxes.turn == 0) & (boxes.step >= schedule.final_jump)] = JUMP
        return actions.reshape(observations.shape[:2])

    def _read(self, rows: NDArray[Any]) -> _BoxStates:
        """Convert observations to the schedule's units. A box that sees an episode start takes its turn afresh."""
        config = self._config
        if len(rows) != len(self._turns):
            self._clear(len(rows))
        from_middle = centred_x(config, rows[:, : Column.X + 1].astype(np.float64)) / 2 * config.arena_width
        x = from_middle - config.spacing / 2 * (config.num_boxes % 2)
        played = elapsed_fraction(config, rows) * config.max_timestep
        step = np.rint(played)
        start = played == 0
        self._turns[start] = 2 * (np.abs(x[start]) // config.spacing) + (x[start] > 0)

        if (self._turns == _NO_TURN).any():
            _warn("missed the start of the episode, so its boxes stand still until the next")
        elif (np.abs(played - step) > 0.2).any() or (step[self._was_start] > 1).any():
            _warn(f"expects to act on each of {config.max_timestep} steps; if max_timestep has changed, load it again")
        self._was_start = start
        return _BoxStates(self._turns, step, x, rows[:, Column.VX] * self._mechanics.speed_unit, rows[:, Column.HEIGHT])

    def _build(self, boxes: _BoxStates, lift_index: NDArray[np.intp]) -> Actions:
        """Jump on schedule, line up in the air, and keep balance in between."""
        config, lift = self._config, self._lifts[lift_index]
        actions = np.full(len(lift), NOOP, np.int64)
        offset = boxes.x - np.where(boxes.step < lift["opens"], lift["x"], lift["next_x"])
        steps_left = lift["lands"] - boxes.step
        flying = steps_left > 0
        actions[flying] = self._mechanics.steer(offset[flying], boxes.speed[flying], steps_left[flying], on_floor=False)
        if not config.fixed_rotation:
            sway = (offset + boxes.speed * (_SWAY_SECONDS / config.step_seconds)) / config.box_width
            swaying = ~flying & (boxes.height > _MIN_SWAY_HEIGHT) & (np.abs(sway) > _SWAY_WIDTHS)
            actions[swaying] = np.where(sway[swaying] > 0, LEFT, RIGHT)
        at_takeoff = boxes.step == lift["jumps"]
        actions[at_takeoff] = np.where(boxes.turn[at_takeoff] < lift["riders"][at_takeoff], NOOP, JUMP)
        return actions

    def _arrive(self, boxes: _BoxStates) -> Actions:
        """Set off just in time to reach the tower at full speed as the gap opens, and stop right under it."""
        mechanics, lift, side = self._mechanics, self._lifts[np.maximum(boxes.turn - 1, 0)], side_of(boxes.turn)
        steps_to_go, offset = lift["opens"] - boxes.step, boxes.x - lift["x"]
        distance = side * offset - mechanics.pitch - RUN_UP_GAP
        approaching = (steps_to_go > 0) & (mechanics.walk(-side * boxes.speed, steps_to_go.clip(0)) <= distance)
        actions = np.where(approaching, np.where(side < 0, RIGHT, LEFT), NOOP)

        if (under := (steps_to_go <= 0) & (boxes.step < lift["lands"])).any():  # the tower's weight will stop it
            error, steps_left = (boxes.x - lift["next_x"])[under], (lift["lands"] - boxes.step)[under]
            actions[under] = mechanics.steer(error, boxes.speed[under], steps_left, on_floor=True, must_stop=False)
        if (top := boxes.turn == 0).any():  # it only walks to where the first lift starts
            steps_left = (lift["jumps"] - boxes.step)[top]
            actions[top] = mechanics.steer(offset[top], boxes.speed[top], steps_left, on_floor=True)
        return actions


def _warn(problem: str) -> None:
    warnings.warn(f"The 'tower' policy {problem}.", stacklevel=5)
