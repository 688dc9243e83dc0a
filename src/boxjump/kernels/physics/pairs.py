"""Finds what touches what."""

from boxjump.kernels.physics.constants import SKIN
from boxjump.kernels.physics.contact import collide
from boxjump.kernels.physics.geometry import box_outline, clearance, floor_outline, near_edge
from boxjump.kernels.simd import Constants, Mask, Row, Table, any_lane, floats, kernel, mask

OUT_OF_ROOM = -1


@kernel
def touch(physics: Constants, boxes: Table, contact: Row, a: int, b: int, near: Mask) -> bool:
    """Make `contact` that of two ranks, or of one with the floor if they are equal. Returns whether they touch."""
    first, second = boxes[a], boxes[b]
    contact.a, contact.b = a, b
    if a == b:
        # In Box2D the box always leads. That decides how it tips over an edge; elsewhere it only loses warm starts.
        outline, a_leads = floor_outline(physics, second.x), ~near_edge(physics, second)
    else:
        outline, a_leads = box_outline(physics, first), first.id < second.id
    contact.touching = collide(contact, outline, box_outline(physics, second), a_leads, near)
    return any_lane(contact.touching)  # type: ignore[no-any-return]


@kernel
def find_contacts(physics: Constants, boxes: Table, bodies: Table, contacts: Table, room: int) -> int:
    """List the contacts of sorted boxes, and return how many, or OUT_OF_ROOM if `room` rows are too few.

    The order is the solver's: the floor's, then pairs by their difference in rank. It is the same whatever the other
    lanes hold, and consecutive contacts seldom share a box, so the CPU can overlap them.
    """
    # Outlines touch by their gaps along the faces' normals, so corners may touch from a little beyond SKIN.
    reach = 2 * (floats(physics.radius) + SKIN)
    count = widest = 0
    for rank in range(physics.num_boxes):
        box, body = boxes[rank], bodies[rank]
        body.start_clearance, body.linked, body.restless = clearance(physics, box), mask(False), mask(False)
        near = body.moving & (body.start_clearance <= 2 * SKIN)
        if any_lane(near):
            count += touch(physics, boxes, contacts[count], rank, rank, near)
        last = rank + 1
        while last < physics.num_boxes and any_lane(body.moving & (boxes[last].x - box.x <= reach)):
            last += 1
        body.neighbours = last - rank - 1
        widest = max(widest, last - rank - 1)

    for distance in range(1, widest + 1):
        stride = 2 if distance == 1 else 1  # next-door pairs overlap, so take the even ones and then the odd
        for first in range(stride):
            for a in range(first, physics.num_boxes - distance, stride):
                if bodies[a].neighbours < distance:
                    continue
                b = a + distance
                dx, dy = boxes[b].x - boxes[a].x, boxes[b].y - boxes[a].y
                near = bodies[a].moving & bodies[b].moving & (dx * dx + dy * dy <= reach * reach)
                if not any_lane(near):
                    continue
                if count >= room:
                    return OUT_OF_ROOM
                if touch(physics, boxes, contacts[count], a, b, near):
                    for rank in range(a, b):
                        bodies[rank].linked |= contacts[count].touching
                    count += 1
    return count
