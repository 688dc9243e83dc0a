"""Sequential impulses: sweep the contacts again and again, until each island of boxes has settled.

An island is a run of ranks that contacts span without a break. It stops by its own progress alone, so a world's result
never depends on the worlds beside it. A contact whose lanes have all stopped leaves the queue.
"""

from boxjump.lanes import Constants, Floats, Row, Table, any_lane, inlined, kernel, mask, where
from boxjump.physics.constants import (
    LOW,
    LOW_SETTLED_IMPULSE,
    SETTLED_IMPULSE,
    TALL,
    TALL_VELOCITY_ITERATIONS,
    VELOCITY_ITERATIONS,
)
from boxjump.physics.contact import prepare, relax, separate

# The velocity iterations, from 0, after which islands may stop. A check costs up to half an iteration, and an island
# that is not settled early seldom is soon after.
_CHECKS = sum(1 << iteration for iteration in (1, 3, 5, 8, 11, 15, 19, 24))


@inlined
def _queue_all(contacts: Table, first: int, last: int) -> int:
    for index in range(first, last):
        contacts[index - first].queued = index
        contacts[index].solving = contacts[index].touching
    return last - first


@kernel
def _drop_settled(physics: Constants, bodies: Table, contacts: Table, queued: int) -> int:
    """Keep solving only the islands with a restless box, and clear those marks. Returns the queue's new length."""
    carried = mask(False)
    for rank in range(physics.num_boxes):
        body = bodies[rank]
        body.unsettled, body.restless = carried | body.restless, mask(False)
        carried = body.unsettled & body.linked
    for rank in range(physics.num_boxes - 1, -1, -1):
        carried = bodies[rank].unsettled | (carried & bodies[rank].linked)
        bodies[rank].unsettled = carried
    kept = 0
    for place in range(queued):
        index = contacts[place].queued
        contact = contacts[index]
        contact.solving &= bodies[contact.b].unsettled
        contacts[kept].queued = index
        kept += any_lane(contact.solving)
    return kept


@inlined
def _top(boxes: Table, contact: Row) -> Floats:
    return max(boxes[contact.a].y, boxes[contact.b].y)


@inlined
def _relax_either(contact: Row, physics: Constants, boxes: Table) -> Floats:
    """Passing constants gives the floor's contacts shorter code of their own."""
    return relax(contact, physics, boxes, True) if contact.a == contact.b else relax(contact, physics, boxes, False)


@kernel
def solve_velocities(physics: Constants, boxes: Table, bodies: Table, contacts: Table, first: int, last: int) -> None:
    """Change the boxes' velocities so that contacts `first` to `last` stop closing, and friction acts."""
    queued, height = _queue_all(contacts, first, last), physics.half_height + physics.half_height
    for index in range(first, last):
        prepare(contacts[index], physics, boxes)
    for iteration in range(TALL_VELOCITY_ITERATIONS):
        if iteration == VELOCITY_ITERATIONS:
            for place in range(queued):
                contact = contacts[contacts[place].queued]
                bodies[contact.b].restless |= contact.solving & (_top(boxes, contact) > TALL * height)
            queued = _drop_settled(physics, bodies, contacts, queued)
        if queued == 0:
            break
        if not _CHECKS >> iteration & 1:
            for place in range(queued):
                _relax_either(contacts[contacts[place].queued], physics, boxes)
            continue
        for place in range(queued):
            contact = contacts[contacts[place].queued]
            settled = where(_top(boxes, contact) < LOW * height, LOW_SETTLED_IMPULSE, SETTLED_IMPULSE)
            change = _relax_either(contact, physics, boxes)
            bodies[contact.b].restless |= contact.solving & (change > settled)
        queued = _drop_settled(physics, bodies, contacts, queued)


@kernel
def solve_positions(
    physics: Constants,
    boxes: Table,
    bodies: Table,
    contacts: Table,
    first: int,
    last: int,
    schedule: tuple[int, float, float],
) -> None:
    """Push overlapping boxes apart, without changing their velocities.

    `schedule` holds the most iterations, the share of an overlap removed at each, and the overlap (m) that may remain.
    """
    iterations, rate, tolerated = schedule
    queued = _queue_all(contacts, first, last)
    for _ in range(iterations):
        for place in range(queued):
            contact = contacts[contacts[place].queued]
            gap = separate(contact, physics, boxes, rate)
            bodies[contact.b].restless |= contact.solving & (gap < -tolerated)
        queued = _drop_settled(physics, bodies, contacts, queued)
        if queued == 0:
            break
