"""The rewards that depend on the place alone."""

import numpy as np
from numpy.typing import NDArray

from boxesworld.arrays import WAIT_COST, WorldArrays


def move_rewards(arrays: WorldArrays, box: int) -> NDArray[np.float64]:
    """The reward for moving to `box` from each place: shape (places,)."""
    rewards: NDArray[np.float64] = -np.hypot(*(arrays.positions - arrays.positions[box]).T)
    rewards[box] = -WAIT_COST
    return rewards
