"""A policy as a graph: what every method returns."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boxesworld.arrays import Knowledge

TAKE = 0  # in `actions`; any other number is the box to move to


@dataclass(frozen=True, eq=False)
class Controller:
    """Play starts at node 0. A node acts, and the item seen after a move picks the next node.

    Nodes may be shared and may form loops. A Take that does not end the episode, at the spawn, repeats for ever. While
    no new box is opened, the action depends on the place alone.
    """

    start: Knowledge
    actions: NDArray[np.int32]  # (nodes,)
    successors: NDArray[np.int32]  # (nodes, items); any node will do for an item that cannot be seen

    def action_at(self, knowledge: Knowledge) -> int | None:
        """The action, or None if this controller never leads there."""
        place, seen = self.start.place, knowledge.seen
        if not self.start.seen.items() <= seen.items():
            return None
        unopened, node, passed = seen.keys() - self.start.seen.keys(), 0, set()
        while True:
            action = int(self.actions[node])
            if not unopened and place == knowledge.place:
                return action
            if action not in seen or node in passed:
                return None
            passed.add(node)
            unopened.discard(action)
            place, node = action, int(self.successors[node, seen[action]])


class Certificate(NamedTuple):
    """The optimal value at the controller's start is at most `upper`, and the controller is worth at least `lower`."""

    lower: float
    upper: float
    controller: Controller
