"""One moment of one world, as the pictures need it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, kw_only=True)
class Scene:
    """Lengths are metres, y points up from the floor's surface, and arrays have one entry per agent, in order."""

    x: NDArray[np.float32]  # of the centre
    y: NDArray[np.float32]
    angle: NDArray[np.float32]  # radians, anticlockwise
    vx: NDArray[np.float32]
    vy: NDArray[np.float32]
    in_play: NDArray[np.bool_]  # False once a box has fallen and left the world
    stable: NDArray[np.bool_]
    box_width: float
    box_height: float
    floor_left: float
    floor_right: float
    arena_width: float  # the row starts centred on half of this
    best_height: float  # in box heights, as observed
    best_y: float  # the y of a box's centre at the best height
    steps_taken: int
    max_timestep: int
    step_seconds: float  # game time that one step covers
