"""What the agents' actions do."""

import numpy as np
from numpy.typing import NDArray

from boxjump.kernels.game.constants import JUMP, LEFT, RIGHT, WALKING_SPEED
from boxjump.kernels.simd import Constants, Table, gather, kernel, lane_numbers, where


@kernel
def act(rules: Constants, boxes: Table, bodies: Table, actions: NDArray[np.int32], first_world: int) -> None:
    """Set the force on each moving box. `actions` has a row per world, in the agents' order."""
    rows = lane_numbers() * rules.num_boxes
    for rank in range(rules.num_boxes):
        box, body = boxes[rank], bodies[rank]
        action = gather(actions, first_world * rules.num_boxes, rows + box.id, body.moving)
        left, right = (action == LEFT) & (box.vx >= -WALKING_SPEED), (action == RIGHT) & (box.vx <= WALKING_SPEED)
        body.force_x = where(left, -rules.push_force, where(right, rules.push_force, 0))
        body.force_y = where((action == JUMP) & box.stable, rules.jump_force, 0)
