"""Broad phase, by sort and sweep: boxes are kept sorted by x, so a box's neighbours are among the next few rows."""

from boxjump.kernels.physics.constants import SKIN
from boxjump.kernels.physics.narrow_phase import FLOOR, may_touch
from boxjump.kernels.physics.properties import platform_rows, properties
from boxjump.kernels.physics.rigid_body import box_rectangle, clearance, greatest, platform_gaps, rotates
from boxjump.kernels.physics.warm_start import prefetch_impulses
from boxjump.kernels.simd import Constants, Mask, Row, Table, any_lane, inlined, kernel, swap_rows

CONTACT_OVERFLOW = -1  # in place of a number of contacts
# In m, with room for rounding: that of a platform's gap grows with its width, which can be 300 km.
_NEAR_FLOOR, _NEAR_PLATFORM = 1.05 * SKIN, 4 * SKIN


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
                swap_rows(crossed & (used > slot), cache[slot * count + rank - 1], cache[slot * count + rank])
                slot += 1


@inlined
def _list_contact(contact: Row, a: int, b: int, ground: int, near: Mask) -> bool:
    """Returns whether the row is needed. It is written in any case, as a branch would often be mispredicted."""
    contact.a, contact.b, contact.ground, contact.touching = a, b, ground, near
    return any_lane(near)  # type: ignore[no-any-return]


@kernel
def find_contacts(
    physics: Constants, boxes: Table, cache: Table, bodies: Table, contacts: Table, constraints: Table, capacity: int
) -> int:
    """List what may touch among sorted boxes. Returns how many rows that takes, or CONTACT_OVERFLOW past `capacity`.

    The order is the solver's: the floor's contacts, each platform's, then pairs by their difference in rank. It is the
    same whatever the other lanes hold.
    """
    count, widest, rotating = 0, 0, rotates(constraints[0])
    for rank in range(physics.num_bodies):
        box, body = boxes[rank], bodies[rank]
        prefetch_impulses(physics, boxes, cache, rank)
        body.start_clearance, body.last_partner = clearance(physics, box), rank
        count += _list_contact(contacts[count], rank, rank, FLOOR, body.moving & (body.start_clearance <= _NEAR_FLOOR))
        # Outlines touch by their gaps along the faces' normals, so corners may touch from a little beyond SKIN.
        own, last = properties(box, physics), rank + 1
        extent = own.radius + own.greatest_radius if rotating else own.half_width + own.greatest_half_width
        while last < physics.num_bodies and any_lane(body.moving & (boxes[last].x - box.x <= extent + 2 * SKIN)):
            last += 1
        body.neighbours = last - rank - 1
        widest = max(widest, last - rank - 1)
        if count > capacity:
            return CONTACT_OVERFLOW

    for index in range(platform_rows(boxes[0])):
        platform = boxes[physics.num_bodies + index]
        for rank in range(physics.num_bodies if any_lane(platform.in_play) else 0):
            gaps = platform_gaps(box_rectangle(physics, boxes[rank]), box_rectangle(physics, platform))
            near = bodies[rank].moving & platform.in_play & (greatest(gaps) <= _NEAR_PLATFORM)
            count += _list_contact(contacts[count], rank, rank, index + 1, near)
            if count > capacity:
                return CONTACT_OVERFLOW

    for distance in range(1, widest + 1):
        stride = 2 if distance == 1 else 1  # next-door pairs overlap, so take the even ones and then the odd
        for first in range(stride):
            for a in range(first, physics.num_bodies - distance, stride):
                if bodies[a].neighbours < distance:
                    continue
                b = a + distance
                near = bodies[a].moving & bodies[b].moving
                near &= may_touch(constraints[0], box_rectangle(physics, boxes[a]), box_rectangle(physics, boxes[b]))
                count += _list_contact(contacts[count], a, b, FLOOR, near)
                if count > capacity:
                    return CONTACT_OVERFLOW
    return count
