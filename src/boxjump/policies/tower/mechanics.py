"""What a box can do under the options. Lengths are in m and times in steps, so speeds are in m a step."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boxjump.config import Config
from boxjump.policies.policy import Actions

Floats = NDArray[np.floating[Any]]

_DIRECTIONS = np.array([0, -1, 1])  # of IDLE, LEFT and RIGHT. Idling comes first, and so wins a tie
_RULED_OUT = 1e6  # a cost, per unit of excess speed, that outweighs any miss


class Mechanics:
    def __init__(self, config: Config) -> None:
        # These load Numba, which naming a policy should not.
        from boxjump.kernels.game.constants import JUMP_FORCE, PUSH_FORCE, REST_SPEED, REST_SUBSTEPS, WALKING_SPEED
        from boxjump.kernels.game.observation_layout import VX_UNIT
        from boxjump.kernels.physics.constants import FLOOR_FRICTION, SKIN

        mass = 1 if config.rules.forces_scale_with_mass else config.box_width * config.box_height
        seconds = config.step_seconds
        per_force = seconds**2 / (mass * config.physics_timestep_multiplier)
        self.substep = 1 / config.physics_steps_per_action
        self.gravity = config.gravity * seconds**2
        self.push = PUSH_FORCE * per_force
        self.drag = math.sqrt(config.friction * FLOOR_FRICTION) * self.gravity  # from the floor
        self.jump_speed = JUMP_FORCE * per_force * self.substep
        self.walking_speed = WALKING_SPEED * seconds
        self.braking = self.walking_speed**2 / (2 * (self.push + self.drag))  # the distance that a walking box stops in
        self.calm_speed = REST_SPEED * seconds
        self.calm_steps = REST_SUBSTEPS * self.substep
        self.speed_unit = VX_UNIT * seconds  # what reads as 1 in an observation
        self.storey = config.box_height + SKIN  # the lift that lets a box pass underneath
        self.breadth = config.box_width + SKIN  # between the centres of neighbours that just do not touch

    def rise(self, speed: float, steps: float = math.inf) -> float:
        """The greatest height within `steps` of taking off at `speed`."""
        speed = self._launch(speed)
        steps = min(max(steps, 0), speed / self.gravity)
        return speed * steps - self.gravity * steps**2 / 2

    def opening(self, speed: float) -> tuple[float, float]:
        """From when to when, after taking off at `speed`, a box is more than a storey up."""
        speed = self._launch(speed)
        spare = math.sqrt(max(speed**2 - 2 * self.gravity * self.storey, 0))
        return (speed - spare) / self.gravity, (speed + spare) / self.gravity

    def sidestep(self, steps: float) -> float:
        """How far a box in the air can move sideways in `steps`, from rest to rest."""
        steps = max(steps - 1, 0)
        speeding_up = min(steps / 2, self.walking_speed / self.push)
        return self.push * speeding_up * (steps - speeding_up)

    def walk(self, speed: Floats, steps: Floats) -> Floats:
        """How far a box on the floor gets by pushing for `steps`."""
        gain = self.push - self.drag
        speeding_up = np.clip((self.walking_speed - speed) / gain, 0, steps)
        covered: Floats = (speed + gain * speeding_up) * steps - gain * speeding_up * (speeding_up - self.substep) / 2
        return covered

    def slide(self, runway: float, steps: float) -> float:
        """How far a box that has sped up along `runway` then gets in `steps`."""
        gain = self.push - self.drag
        speed = min(math.sqrt(2 * gain * max(runway, 0)), self.walking_speed)
        speeding_up = min((self.walking_speed - speed) / gain, steps)
        return (speed + gain * speeding_up) * steps - gain * speeding_up**2 / 2

    def steps_to_walk(self, distance: float) -> int:
        """Enough of them, from rest."""
        lost_speeding_up = self.walking_speed / (self.push - self.drag) / 2
        return math.ceil(distance / self.walking_speed + lost_speeding_up) if distance > 0 else 0

    def steer(self, offset: Floats, speed: Floats, steps: Floats, *, on_floor: bool, must_stop: bool = True) -> Actions:
        """The action that leaves each box nearest to offset 0 after `steps`, if it brakes from the next step on."""
        directions, drag = _DIRECTIONS[:, None], self.drag * on_floor
        speeds = speed + self.push * directions * (directions * speed <= self.walking_speed)
        speeds -= np.clip(speeds, -drag, drag)
        pace, brake = np.abs(speeds), self.push + drag
        braking = np.minimum(pace / brake, steps - 1)
        cost = np.abs(offset + speeds + np.sign(speeds) * braking * np.maximum(pace - brake * (braking + 1) / 2, 0))
        if must_stop:
            cost += _RULED_OUT * np.maximum(pace - brake * (steps - 0.5), 0)
        return np.asarray(cost.argmin(axis=0), np.int64)

    def _launch(self, speed: float) -> float:
        """The speed of the parabola through the engine's positions: it applies gravity before each move."""
        return max(speed - self.gravity * self.substep / 2, 0)
