"""The biggest tower, for `reward_only_biggest_tower`: the highest box, and the chain of boxes that it last stood on."""

from boxjump.kernels.simd import Constants, Row, Table, any_lane, floats, ints, kernel, mask, where
from boxjump.kernels.state import FLOOR_ID


@kernel
def update_supports(rules: Constants, physics: Constants, world: Row, boxes: Table) -> None:
    """Note what each of the sorted boxes stands on, rotation ignored. One in the air keeps its last support."""
    for rank in range(rules.num_boxes):
        box = boxes[rank]
        on_floor = abs(box.y - physics.half_height) <= rules.support_y
        support, least = where(on_floor, FLOOR_ID, box.support), floats(rules.support_y)
        found = mask(False)
        for direction in range(-1, 2, 2):
            for other_rank in range(rank + direction, -1 if direction < 0 else rules.num_boxes, direction):
                other = boxes[other_rank]
                near = box.in_play & (abs(other.x - box.x) <= rules.support_x)
                if not any_lane(near):
                    break
                gap = abs(box.y - other.y - 2 * physics.half_height)
                closer = (gap < least) | ((gap == least) & (~found | (other.id < support)))
                closer &= near & other.in_play & (other.y < box.y)
                support, least = where(closer, other.id, support), where(closer, gap, least)
                found |= closer
        box.support = where(world.stepping & box.in_play, support, box.support)


@kernel
def mark_tower(rules: Constants, boxes: Table, notes: Table) -> None:
    """Set `paid` on the boxes of the tower. Of equally high boxes, the first agent's is the top."""
    wanted, top = ints(FLOOR_ID), floats(-1e30)
    for rank in range(rules.num_boxes):
        box = boxes[rank]
        notes[rank].paid = mask(False)
        higher = box.in_play & (box.y > rules.tower_y) & ((box.y > top) | ((box.y == top) & (box.id < wanted)))
        wanted, top = where(higher, box.id, wanted), where(higher, box.y, top)
    while any_lane(wanted != FLOOR_ID):
        below = ints(FLOOR_ID)
        for rank in range(rules.num_boxes):
            reached = (boxes[rank].id == wanted) & ~notes[rank].paid  # old supports can form a loop
            notes[rank].paid |= reached
            below = where(reached, boxes[rank].support, below)
        wanted = below
