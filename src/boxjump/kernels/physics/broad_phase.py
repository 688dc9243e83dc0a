"""Broad phase, by sort and sweep: boxes are kept sorted by x, so a box's neighbours are among the next few rows."""

from boxjump.kernels.physics.constants import SKIN
from boxjump.kernels.physics.narrow_phase import FLOOR, update_contact
from boxjump.kernels.physics.properties import platform_rows, properties
from boxjump.kernels.physics.rigid_body import box_rectangle, clearance, greatest, platform_gaps
from boxjump.kernels.physics.solver import prefetch_impulses
from boxjump.kernels.simd import Constants, Table, any_lane, kernel, mask, swap_rows

CONTACT_OVERFLOW = -1  # in place of a number of contacts


@kernel
def sort_by_x(physics: Constants, boxes: Table, cache: Table) -> None:
    """An insertion sort: linear on a nearly sorted row, and stable, so no lane's order depends on another's."""
    count = physics.num_bodies
    for first in range(1, count):
        for rank in range(first, 0, -1):
            left, right = boxes[rank - 1], boxes[rank]
            crossed = right.x < left.x
            if not any_lane(crossed):
                break
            swap_rows(crossed, left, right)
            used, slot = max(left.cached_contacts, right.cached_contacts), 0
            while any_lane(crossed & (used > slot)):
                swap_rows(crossed, cache[slot * count + rank - 1], cache[slot * count + rank])
                slot += 1


@kernel
def find_contacts(physics: Constants, boxes: Table, cache: Table, bodies: Table, contacts: Table, capacity: int) -> int:
    """List the contacts of sorted boxes, and return how many, or CONTACT_OVERFLOW if `capacity` rows are too few.

    The order is the solver's: the floor's, each platform's, then pairs by their difference in rank. It is the same
    whatever the other lanes hold, and consecutive contacts seldom share a box, so the CPU can overlap them.
    """
    count = widest = 0
    for rank in range(physics.num_bodies):
        box, body = boxes[rank], bodies[rank]
        prefetch_impulses(physics, boxes, cache, rank)
        body.start_clearance, body.linked, body.unconverged = clearance(physics, box), mask(False), mask(False)
        near = body.moving & (body.start_clearance <= 2 * SKIN)
        if any_lane(near):
            count += update_contact(physics, boxes, contacts[count], rank, rank, FLOOR, near)
        # Outlines touch by their gaps along the faces' normals, so corners may touch from a little beyond SKIN.
        own, last = properties(box, physics), rank + 1
        reach = own.radius + own.greatest_radius + 2 * SKIN
        while last < physics.num_bodies and any_lane(body.moving & (boxes[last].x - box.x <= reach)):
            last += 1
        body.neighbours = last - rank - 1
        widest = max(widest, last - rank - 1)

    for index in range(platform_rows(boxes[0])):
        platform = boxes[physics.num_bodies + index]
        for rank in range(physics.num_bodies if any_lane(platform.in_play) else 0):
            gaps = platform_gaps(box_rectangle(physics, boxes[rank]), box_rectangle(physics, platform))
            near = bodies[rank].moving & platform.in_play & (greatest(gaps) <= 2 * SKIN)
            if any_lane(near):
                if count >= capacity:
                    return CONTACT_OVERFLOW
                count += update_contact(physics, boxes, contacts[count], rank, rank, index + 1, near)

    for distance in range(1, widest + 1):
        stride = 2 if distance == 1 else 1  # next-door pairs overlap, so take the even ones and then the odd
        for first in range(stride):
            for a in range(first, physics.num_bodies - distance, stride):
                if bodies[a].neighbours < distance:
                    continue
                b = a + distance
                dx, dy = boxes[b].x - boxes[a].x, boxes[b].y - boxes[a].y
                reach = properties(boxes[a], physics).radius + properties(boxes[b], physics).radius + 2 * SKIN
                near = bodies[a].moving & bodies[b].moving & (dx * dx + dy * dy <= reach * reach)
                if not any_lane(near):
                    continue
                if count >= capacity:
                    return CONTACT_OVERFLOW
                if update_contact(physics, boxes, contacts[count], a, b, FLOOR, near):
                    for rank in range(a, b):
                        bodies[rank].linked |= contacts[count].touching
                    count += 1
    return count
