"""Sequential impulses: sweep a tile's contacts again and again, until each island of boxes has converged."""

from typing import NamedTuple

from boxjump.kernels.physics import fixed, rotating
from boxjump.kernels.physics.constants import (
    IMPULSE_TOLERANCE,
    LOW,
    LOW_IMPULSE_TOLERANCE,
    PILE_ITERATIONS,
    PILE_PLAIN_ITERATIONS,
    PILE_RELAXATION,
    TALL,
    TALL_VELOCITY_ITERATIONS,
    VELOCITY_ITERATIONS,
)
from boxjump.kernels.physics.islands import TILE_RANKS, Tile, drop_converged, queue_all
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
    select_by_field,
    where,
)

# A contact's layout selects the code for rotating boxes, or the cheaper code for fixed ones.
prepare = select_by_field("two_points", present=rotating.prepare, absent=fixed.prepare)
over_relax = select_by_field("two_points", present=rotating.over_relax, absent=fixed.over_relax)
solve_velocity = select_by_field("two_points", present=rotating.solve_velocity, absent=fixed.solve_velocity)
solve_position = select_by_field("two_points", present=rotating.solve_position, absent=fixed.solve_position)

# The velocity iterations, from 0, after which islands may stop. A check costs up to half an iteration, and an island
# that has not converged early seldom does soon after.
_CHECKS = sum(1 << iteration for iteration in (1, 3, 5, 8, 11, 15, 22))


class Correction(NamedTuple):
    """The settings of `solve_positions`."""

    iterations: int  # at most
    rate: float  # the share of an overlap removed at each
    tolerance: float  # m of overlap that may remain


@inlined
def _reaches(physics: Constants, boxes: Table, contact: Row, heights: float) -> Mask:
    return max(boxes[contact.a].y, boxes[contact.b].y) >= floats(physics.half_height) * (2 * heights)


@inlined
def _solve_contact_velocity(contact: Row, physics: Constants, boxes: Table) -> Floats:
    """Passing constants gives the floor's contacts shorter code of their own."""
    if contact.a == contact.b:
        return solve_velocity(contact, physics, boxes, True)
    return solve_velocity(contact, physics, boxes, False)


@inlined
def _may_continue(iteration: int, physics: Constants, boxes: Table, bodies: Table, contact: Row) -> Mask:
    """Whether a contact keeps its island in the solver past this limit on iterations."""
    ordinary = ~bodies[contact.b].in_pile & mask(iteration < VELOCITY_ITERATIONS)
    return ordinary | _reaches(physics, boxes, contact, TALL)


@inlined
def _prefetch_next_tile(boxes: Table, tile: Tile, calls: int) -> int:
    """The solver waits on arithmetic, so it has time to fetch the next tile's boxes, a little at each call."""
    if calls < 4 * TILE_RANKS:
        prefetch_quarter(boxes[tile.stop], calls)
    return calls + 1


@kernel
def solve_velocities(physics: Constants, boxes: Table, bodies: Table, contacts: Table, tile: Tile) -> None:
    """Change the boxes' velocities so that the tile's contacts stop closing, and friction acts."""
    queued, fetched = queue_all(contacts, tile), 0
    for position in range(queued):
        contact = contacts[contacts[position].queued]
        contact.tolerance = where(_reaches(physics, boxes, contact, LOW), IMPULSE_TOLERANCE, LOW_IMPULSE_TOLERANCE)
        prepare(contact, physics, boxes)
    for iteration in range(TALL_VELOCITY_ITERATIONS):
        if iteration == PILE_PLAIN_ITERATIONS:
            for position in range(queued):
                contact = contacts[contacts[position].queued]
                if any_lane(bodies[contact.b].in_pile):
                    over_relax(contact, where(bodies[contact.b].in_pile, PILE_RELAXATION, 1.0))
        if iteration in (PILE_ITERATIONS, VELOCITY_ITERATIONS):
            for position in range(queued):
                contact = contacts[contacts[position].queued]
                continuing = _may_continue(iteration, physics, boxes, bodies, contact)
                bodies[contact.b].unconverged |= contact.solving & continuing
            queued = drop_converged(bodies, contacts, tile, queued)
        if queued == 0:
            break
        if not _CHECKS >> iteration & 1:
            for position in range(queued):
                _solve_contact_velocity(contacts[contacts[position].queued], physics, boxes)
                fetched = _prefetch_next_tile(boxes, tile, fetched)
            continue
        any_unconverged = mask(False)
        for position in range(queued):
            contact = contacts[contacts[position].queued]
            unconverged = contact.solving & (_solve_contact_velocity(contact, physics, boxes) > contact.tolerance)
            bodies[contact.b].unconverged |= unconverged
            any_unconverged |= unconverged
            fetched = _prefetch_next_tile(boxes, tile, fetched)
        if not any_lane(any_unconverged):
            break
        queued = drop_converged(bodies, contacts, tile, queued)


@kernel
def solve_positions(
    physics: Constants, boxes: Table, bodies: Table, contacts: Table, tile: Tile, correction: Correction
) -> None:
    """Push overlapping boxes apart, without changing their velocities."""
    queued = queue_all(contacts, tile)
    for iteration in range(correction.iterations):
        pile_rate = correction.rate if iteration < PILE_PLAIN_ITERATIONS else 2 * correction.rate
        piles_stop, any_unconverged = mask(iteration + 1 >= PILE_ITERATIONS), mask(False)
        for position in range(queued):
            contact = contacts[contacts[position].queued]
            body = bodies[contact.b]
            gap = solve_position(contact, physics, boxes, where(body.in_pile, pile_rate, correction.rate))
            unconverged = contact.solving & (gap < -correction.tolerance) & ~(body.in_pile & piles_stop)
            body.unconverged |= unconverged
            any_unconverged |= unconverged
        if not any_lane(any_unconverged):
            break
        queued = drop_converged(bodies, contacts, tile, queued)
