"""Sequential impulses: sweep a tile's contacts again and again, until each island of boxes has settled."""

from typing import NamedTuple

from boxjump.kernels.physics.constants import (
    HEAP_ITERATIONS,
    HEAP_OVERSHOOT,
    HEAP_PLAIN_ITERATIONS,
    LOW,
    LOW_SETTLED_IMPULSE,
    SETTLED_IMPULSE,
    TALL,
    TALL_VELOCITY_ITERATIONS,
    VELOCITY_ITERATIONS,
)
from boxjump.kernels.physics.contact import overshoot, prepare, relax, separate
from boxjump.kernels.physics.islands import drop_settled, queue_all
from boxjump.kernels.physics.tiles import TILE_RANKS, Tile
from boxjump.kernels.simd import (
    Constants,
    Floats,
    Mask,
    Row,
    Table,
    any_lane,
    floats,
    inlined,
    kernel,
    mask,
    prefetch_quarter,
    where,
)

# The velocity iterations, from 0, after which islands may stop. A check costs up to half an iteration, and an island
# that is not settled early seldom is soon after.
_CHECKS = sum(1 << iteration for iteration in (1, 3, 5, 8, 11, 15, 22))


class Correction(NamedTuple):
    """How firmly `solve_positions` works."""

    iterations: int  # at most
    rate: float  # the share of an overlap removed at each
    tolerated: float  # m of overlap that may remain


@inlined
def _reaches(physics: Constants, boxes: Table, contact: Row, heights: float) -> Mask:
    return max(boxes[contact.a].y, boxes[contact.b].y) >= floats(physics.half_height) * (2 * heights)


@inlined
def _relax_either(contact: Row, physics: Constants, boxes: Table) -> Floats:
    """Passing constants gives the floor's contacts shorter code of their own."""
    return relax(contact, physics, boxes, True) if contact.a == contact.b else relax(contact, physics, boxes, False)


@inlined
def _may_go_on(iteration: int, physics: Constants, boxes: Table, bodies: Table, contact: Row) -> Mask:
    """Whether a contact earns its island this iteration, and those up to the next limit."""
    ordinary = ~bodies[contact.b].heaped & mask(iteration < VELOCITY_ITERATIONS)
    return ordinary | _reaches(physics, boxes, contact, TALL)


@inlined
def _fetch_ahead(boxes: Table, tile: Tile, calls: int) -> int:
    """The solver waits on arithmetic, so it has time to fetch the next tile's boxes, a little at each call."""
    if calls < 4 * TILE_RANKS:
        prefetch_quarter(boxes[tile.stop], calls)
    return calls + 1


@kernel
def solve_velocities(physics: Constants, boxes: Table, bodies: Table, contacts: Table, tile: Tile) -> None:
    """Change the boxes' velocities so that the tile's contacts stop closing, and friction acts."""
    queued, fetched = queue_all(contacts, tile), 0
    for place in range(queued):
        contact = contacts[contacts[place].queued]
        contact.tolerance = where(_reaches(physics, boxes, contact, LOW), SETTLED_IMPULSE, LOW_SETTLED_IMPULSE)
        prepare(contact, physics, boxes)
    for iteration in range(TALL_VELOCITY_ITERATIONS):
        if iteration == HEAP_PLAIN_ITERATIONS:
            for place in range(queued):
                contact = contacts[contacts[place].queued]
                if any_lane(bodies[contact.b].heaped):
                    overshoot(contact, where(bodies[contact.b].heaped, HEAP_OVERSHOOT, 1.0))
        if iteration in (HEAP_ITERATIONS, VELOCITY_ITERATIONS):
            for place in range(queued):
                contact = contacts[contacts[place].queued]
                bodies[contact.b].restless |= contact.solving & _may_go_on(iteration, physics, boxes, bodies, contact)
            queued = drop_settled(bodies, contacts, tile, queued)
        if queued == 0:
            break
        if not _CHECKS >> iteration & 1:
            for place in range(queued):
                _relax_either(contacts[contacts[place].queued], physics, boxes)
                fetched = _fetch_ahead(boxes, tile, fetched)
            continue
        somewhere = mask(False)
        for place in range(queued):
            contact = contacts[contacts[place].queued]
            restless = contact.solving & (_relax_either(contact, physics, boxes) > contact.tolerance)
            bodies[contact.b].restless |= restless
            somewhere |= restless
            fetched = _fetch_ahead(boxes, tile, fetched)
        if not any_lane(somewhere):
            break
        queued = drop_settled(bodies, contacts, tile, queued)


@kernel
def solve_positions(
    physics: Constants, boxes: Table, bodies: Table, contacts: Table, tile: Tile, correction: Correction
) -> None:
    """Push overlapping boxes apart, without changing their velocities."""
    queued = queue_all(contacts, tile)
    for iteration in range(correction.iterations):
        heap_rate = correction.rate if iteration < HEAP_PLAIN_ITERATIONS else 2 * correction.rate
        heaps_end, somewhere = mask(iteration + 1 >= HEAP_ITERATIONS), mask(False)
        for place in range(queued):
            contact = contacts[contacts[place].queued]
            body = bodies[contact.b]
            gap = separate(contact, physics, boxes, where(body.heaped, heap_rate, correction.rate))
            restless = contact.solving & (gap < -correction.tolerated) & ~(body.heaped & heaps_end)
            body.restless |= restless
            somewhere |= restless
        if not any_lane(somewhere):
            break
        queued = drop_settled(bodies, contacts, tile, queued)
