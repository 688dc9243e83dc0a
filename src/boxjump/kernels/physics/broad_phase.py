"""Broad phase, by sort and sweep: boxes are kept sorted by x, so a box's neighbours are among the next few rows."""

from boxjump.kernels.physics.constants import SKIN
from boxjump.kernels.physics.narrow_phase import FLOOR, may_touch
from boxjump.kernels.physics.properties import platform_rows, properties
from boxjump.kernels.physics.rigid_body import box_rectangle, clearance, greatest, platform_gaps, rotates
from boxjump.kernels.simd import Constants, Mask, Table, any_lane, inlined, kernel, mask, row_offset, swap_rows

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
def _list_contact(contacts: Table, index: int, a: int, b: int, near: Mask) -> bool:
    """Returns whether the row is needed. It is written in any case, as a branch would often be mispredicted.

    It is listed at its own position, which serves if the row of boxes is all one tile.
    """
    contact = contacts[index]
    contact.a, contact.b, contact.touching, contact.listed = a, b, near, row_offset(contacts, index)
    return any_lane(near)  # type: ignore[no-any-return]


@kernel
def find_contacts(
    physics: Constants, boxes: Table, bodies: Table, contacts: Table, constraints: Table, capacity: int
) -> int:
    """List what may touch among sorted boxes. Returns how many rows that takes, or CONTACT_OVERFLOW past `capacity`.

    The order is the solver's: the floor's contacts, each platform's, then pairs by their difference in rank. It is the
    same whatever the other lanes hold.
    """
    count, rotating = 0, rotates(constraints[0])
    for rank in range(physics.num_bodies):
        box, body = boxes[rank], bodies[rank]
        body.start_clearance, body.last_partner = clearance(physics, box), rank
        if platform_rows(box):
            contacts[count].ground = FLOOR
        count += _list_contact(contacts, count, rank, rank, body.moving & (body.start_clearance <= _NEAR_FLOOR))
        if count > capacity:
            return CONTACT_OVERFLOW

    for index in range(platform_rows(boxes[0])):
        platform = boxes[physics.num_bodies + index]
        for rank in range(physics.num_bodies if any_lane(platform.in_play) else 0):
            gaps = platform_gaps(box_rectangle(physics, boxes[rank]), box_rectangle(physics, platform))
            near = bodies[rank].moving & platform.in_play & (greatest(gaps) <= _NEAR_PLATFORM)
            contacts[count].ground = index + 1
            count += _list_contact(contacts, count, rank, rank, near)
            if count > capacity:
                return CONTACT_OVERFLOW

    # Outlines touch by their gaps along the faces' normals, so corners may touch from a little beyond SKIN.
    own = properties(boxes[0], physics)
    reach = 2 * ((own.greatest_radius if rotating else own.greatest_half_width) + SKIN)
    for distance in range(1, physics.num_bodies):
        stride, within_reach = 2 if distance == 1 else 1, mask(False)
        for first in range(stride):  # next-door pairs overlap, so take the even ones and then the odd
            for a in range(first, physics.num_bodies - distance, stride):
                b = a + distance
                left, right = box_rectangle(physics, boxes[a]), box_rectangle(physics, boxes[b])
                near = bodies[a].moving & (right.x - left.x <= reach)
                within_reach, near = within_reach | near, near & bodies[b].moving
                if rotating and not any_lane(near & (abs(right.y - left.y) <= reach)):
                    continue
                count += _list_contact(contacts, count, a, b, near & may_touch(constraints[0], left, right))
                if count > capacity:
                    return CONTACT_OVERFLOW
        if not any_lane(within_reach):
            break
    return count
