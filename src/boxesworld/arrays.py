"""A world and a belief as plain numbers, for the solvers.

A *place* is 0 for the spawn and b for box b. Items are numbered by their position in `BoxWorld.items`.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

TAKE_COST = 1.0  # paid for any Take, on top of the item's reward
WAIT_COST = 1.0  # paid for moving to the box at which the agent already stands


def move_cost(locations: Sequence[Sequence[float]], place: int, box: int) -> float:
    return WAIT_COST if box == place else math.dist(locations[place], locations[box])


@dataclass(frozen=True, kw_only=True, eq=False)
class WorldArrays:
    positions: NDArray[np.float64]  # (places, 2)
    rewards: NDArray[np.float64]  # (items,), before TAKE_COST
    priors: NDArray[np.float64]  # (boxes, items); row b - 1 is box b's. The marginals, if the prior is joint
    joint_contents: NDArray[np.int32] | None  # (rows, boxes), distinct rows of positive probability
    joint_probabilities: NDArray[np.float64] | None  # (rows,)
    discount: float
    take_at_spawn_ends: bool

    def move_costs(self, box: int) -> NDArray[np.float64]:
        """`move_cost` from every place at once: a new array, (places,)."""
        costs: NDArray[np.float64] = np.hypot(*(self.positions - self.positions[box]).T)
        costs[box] = WAIT_COST
        return costs

    def all_move_costs(self) -> NDArray[np.float64]:
        """(places, places), and symmetric."""
        return np.array([self.move_costs(place) for place in range(len(self.positions))])

    def joint_posterior(self, seen: Mapping[int, int]) -> tuple[NDArray[np.int32], NDArray[np.float64]] | None:
        """The joint prior's rows that agree with the items seen, and their chances; None without a joint prior."""
        rows, probabilities = self.joint_contents, self.joint_probabilities
        if rows is None or probabilities is None:
            return None
        agree = (rows[:, np.fromiter(seen, np.intp) - 1] == list(seen.values())).all(axis=1)
        return rows[agree], probabilities[agree] / probabilities[agree].sum()


class Knowledge(NamedTuple):
    """A belief that is not terminal."""

    place: int
    seen: dict[int, int]  # the item in each box that has been opened, by box number; it includes `place`, if a box
