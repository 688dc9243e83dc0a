"""Sequential impulses: sweep the contacts again and again, until each island of touching boxes has settled.

An island stops by its own progress alone, so a world's result never depends on the worlds beside it. A contact whose
lanes have all stopped leaves the queue.
"""

from boxjump.lanes import Constants, Table, any_lane, inlined, kernel, mask
from boxjump.physics.constants import SETTLED_IMPULSE, TALL, TALL_VELOCITY_ITERATIONS, VELOCITY_ITERATIONS
from boxjump.physics.contact import prepare, relax, separate

# The velocity iterations, from 0, after which islands may stop. A check costs about a third of an iteration, and an
# island that is not settled early seldom is soon after.
_CHECKS = sum(1 << iteration for iteration in (0, 1, 3, 6, 10, 15, 21))


@inlined
def _queue_all(bodies: Table, contacts: Table, first: int, last: int) -> int:
    for index in range(first, last):
        contact = contacts[index]
        contacts[index - first].queued = index
        contact.solving = contact.touching
        bodies[contact.a].restless = bodies[contact.b].restless = mask(False)
    return last - first


@kernel
def _drop_settled(bodies: Table, contacts: Table, queued: int) -> int:
    """Keep solving only the islands with a restless box, and clear those marks. Returns the queue's new length."""
    spreading, backwards = True, True
    while spreading:
        spread = mask(False)
        for place in range(queued):
            contact = contacts[contacts[queued - 1 - place if backwards else place].queued]
            a, b = bodies[contact.a], bodies[contact.b]
            crossing = (a.restless ^ b.restless) & contact.solving
            a.restless |= crossing
            b.restless |= crossing
            spread |= crossing
        spreading, backwards = any_lane(spread), not backwards
    kept = 0
    for place in range(queued):
        index = contacts[place].queued
        contact = contacts[index]
        contact.solving &= bodies[contact.b].restless
        contacts[kept].queued = index
        kept += any_lane(contact.solving)
    for place in range(kept):
        contact = contacts[contacts[place].queued]
        bodies[contact.a].restless = bodies[contact.b].restless = mask(False)
    return kept


@inlined
def _keep_tall(physics: Constants, boxes: Table, bodies: Table, contacts: Table, queued: int) -> int:
    found = mask(False)
    for place in range(queued):
        contact = contacts[contacts[place].queued]
        tall = contact.solving & (max(boxes[contact.a].y, boxes[contact.b].y) > 2 * TALL * physics.half_height)
        bodies[contact.b].restless |= tall
        found |= tall
    return _drop_settled(bodies, contacts, queued) if any_lane(found) else 0


@kernel
def solve_velocities(physics: Constants, boxes: Table, bodies: Table, contacts: Table, first: int, last: int) -> None:
    """Change the boxes' velocities so that contacts `first` to `last` stop closing, and friction acts."""
    queued = _queue_all(bodies, contacts, first, last)
    for index in range(first, last):
        prepare(contacts[index], physics, boxes)
    for iteration in range(TALL_VELOCITY_ITERATIONS):
        if iteration == VELOCITY_ITERATIONS:
            queued = _keep_tall(physics, boxes, bodies, contacts, queued)
        if queued == 0:
            break
        checking = _CHECKS >> iteration & 1
        for place in range(queued):
            contact = contacts[contacts[place].queued]
            change = relax(contact, physics, boxes)
            if checking:
                bodies[contact.b].restless |= contact.solving & (change > SETTLED_IMPULSE)
        if checking:
            queued = _drop_settled(bodies, contacts, queued)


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
    queued = _queue_all(bodies, contacts, first, last)
    for _ in range(iterations):
        for place in range(queued):
            contact = contacts[contacts[place].queued]
            gap = separate(contact, physics, boxes, rate)
            bodies[contact.b].restless |= contact.solving & (gap < -tolerated)
        queued = _drop_settled(bodies, contacts, queued)
        if queued == 0:
            break
