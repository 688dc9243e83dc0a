"""A world and a belief as plain numbers, for the solvers.

A *place* is 0 for the spawn and b for box b. Items are numbered by their position in `BoxWorld.items`.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

TAKE_COST = 1.0  # paid for any Take, on top of the item's reward
WAIT_COST = 1.0  # paid for moving to the box at which the agent already stands


@dataclass(frozen=True, kw_only=True, eq=False)
class WorldArrays:
    positions: NDArray[np.float64]  # (places, 2)
    rewards: NDArray[np.float64]  # (items,), before TAKE_COST
    priors: NDArray[np.float64]  # (boxes, items); row b - 1 is box b's. The marginals, if the prior is joint
    joint_contents: NDArray[np.int32] | None  # (rows, boxes), distinct rows of positive probability
    joint_probabilities: NDArray[np.float64] | None  # (rows,)
    discount: float
    take_at_spawn_ends: bool


class Knowledge(NamedTuple):
    """A belief that is not terminal."""

    place: int
    seen: dict[int, int]  # the item in each box that has been opened, by box number; it includes `place`, if a box
