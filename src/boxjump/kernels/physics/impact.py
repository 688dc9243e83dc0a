"""Continuous collision with the floor, as in Box2D. Without it, a landing box would dip below the surface.

A box whose path in this substep meets the floor is taken back to that moment, stopped by the floor alone, and sent on
for the time that remains.
"""

from boxjump.kernels.physics.constants import SLOP
from boxjump.kernels.physics.islands import END, Tile, make_tile
from boxjump.kernels.physics.narrow_phase import update_contact
from boxjump.kernels.physics.rigid_body import (
    box_rectangle,
    clearance,
    face_gaps,
    floor_rectangle,
    integrate_position,
    near_edge,
    set_angle,
)
from boxjump.kernels.physics.solver import Correction, set_impulses, solve_positions, solve_velocities
from boxjump.kernels.simd import (
    Constants,
    Floats,
    Mask,
    Row,
    Table,
    any_lane,
    floats,
    inlined,
    ints,
    ir_inlined,
    kernel,
    mask,
    swap_rows,
    where,
)

IMPACT_GAP = SLOP  # m between the outlines at the moment of impact
IMPACT_TOLERANCE = SLOP / 4  # m of error in that gap
MAX_IMPACTS = 9  # per box and substep
MAX_SEARCH = 50  # iterations to find one moment of impact
_CORRECTION = Correction(20, 0.75, 1.5 * SLOP)  # stiffer than the ordinary one


@kernel
def _gap_at(physics: Constants, contact: Row, box: Row, body: Row, path: tuple[Floats, ...], share: Floats) -> Floats:
    """Put a sweeping box `share` of the way to the pose `path`, and return its gap from the floor."""
    chosen, back = body.sweeping, 1 - share
    box.x = where(chosen, path[0] + (body.start_x - path[0]) * back, box.x)
    box.y = where(chosen, path[1] + (body.start_y - path[1]) * back, box.y)
    set_angle(contact, box, chosen, path[2] + (body.start_angle - path[2]) * back)
    gap = clearance(physics, box)
    at_edge = chosen & near_edge(physics, box)
    if any_lane(at_edge):
        outline, ground = box_rectangle(physics, box), floor_rectangle(physics, box.x)
        own, other = face_gaps(outline, ground), face_gaps(ground, outline)
        gap = where(at_edge, max(max(own[0], own[1]), max(other[0], other[1])), gap)
    return gap


@inlined
def _move_to_impact(physics: Constants, contact: Row, box: Row, body: Row) -> Mask:
    """Take a sweeping box back to where it meets the floor, and return the lanes in which it does."""
    path = box.x, box.y, box.angle
    early, late = floats(0), floats(1)
    early_gap = _gap_at(physics, contact, box, body, path, early)
    late_gap = _gap_at(physics, contact, box, body, path, late)
    free = body.sweeping & (early_gap > 0)  # a box that starts inside the floor is left to the ordinary solver
    at_once = free & (early_gap < IMPACT_GAP + IMPACT_TOLERANCE)
    searching = free & ~at_once & (late_gap < IMPACT_GAP - IMPACT_TOLERANCE)
    body.sweeping = at_once | searching
    share = floats(0)
    for iteration in range(MAX_SEARCH):
        # Bisection is sure and the secant is quick, so they alternate.
        step = (early_gap - IMPACT_GAP) / (early_gap - late_gap) if iteration & 1 else floats(0.5)
        share = where(searching, early + (late - early) * step, share)
        gap = _gap_at(physics, contact, box, body, path, share)
        searching &= abs(gap - IMPACT_GAP) >= IMPACT_TOLERANCE
        if not any_lane(searching):
            break
        before = gap > IMPACT_GAP
        early, early_gap = where(before, share, early), where(before, gap, early_gap)
        late, late_gap = where(before, late, share), where(before, late_gap, gap)
    body.time_left *= 1 - share
    return body.sweeping


@inlined
def _may_hit_floor(physics: Constants, box: Row, body: Row) -> Mask:
    return min(body.start_clearance, clearance(physics, box)) < IMPACT_GAP + IMPACT_TOLERANCE


@ir_inlined
def _solve_impacts(physics: Constants, boxes: Table, bodies: Table, contacts: Table, rank: int, spare_row: int) -> None:
    """Handle every impact of one rank's sweeping boxes."""
    box, body, contact = boxes[rank], bodies[rank], contacts[spare_row]
    single_tile = make_tile(rank, rank + 1, spare_row)
    body.time_left, body.in_pile, contact.next = floats(physics.dt), mask(False), END
    for _ in range(MAX_IMPACTS):
        if not (any_lane(body.sweeping) and any_lane(_move_to_impact(physics, contact, box, body))):
            break
        update_contact(physics, boxes, contact, rank, rank, body.sweeping)
        set_impulses(contact, ints(0), (floats(0), floats(0), floats(0)))
        solve_positions(physics, boxes, bodies, contacts, single_tile, _CORRECTION)
        solve_velocities(physics, boxes, bodies, contacts, single_tile)
        body.start_x, body.start_y, body.start_angle = box.x, box.y, box.angle
        body.start_clearance = clearance(physics, box)
        integrate_position(contact, box, body.sweeping, body.time_left)
        body.sweeping &= _may_hit_floor(physics, box, body)


@kernel
def solve_floor_impacts(
    physics: Constants, boxes: Table, bodies: Table, contacts: Table, tile: Tile, spare_row: int
) -> None:
    """Handle the tile's impacts, using row `spare_row` of `contacts`.

    Few boxes land at once, and each lands alone. So one from each lane is swapped into a shared row, and solved there.
    """
    shared_box, waiting = boxes[tile.start], mask(False)
    for rank in range(tile.start, tile.stop):
        bodies[rank].impact_pending = bodies[rank].moving & _may_hit_floor(physics, boxes[rank], bodies[rank])
        waiting |= bodies[rank].impact_pending
    while any_lane(waiting):
        taken, waiting, shared_body = mask(False), mask(False), bodies[tile.start]
        for rank in range(tile.start, tile.stop):
            body = bodies[rank]
            swapped = body.impact_pending & ~taken
            body.swapped, body.impact_pending = swapped, body.impact_pending & taken
            taken, waiting = taken | swapped, waiting | body.impact_pending
            if any_lane(swapped):
                swap_rows(swapped, shared_box, boxes[rank])
                shared_body.start_x = where(swapped, body.start_x, shared_body.start_x)
                shared_body.start_y = where(swapped, body.start_y, shared_body.start_y)
                shared_body.start_angle = where(swapped, body.start_angle, shared_body.start_angle)
        shared_body.sweeping = taken
        _solve_impacts(physics, boxes, bodies, contacts, tile.start, spare_row)
        for rank in range(tile.start, tile.stop):
            if any_lane(bodies[rank].swapped):
                swap_rows(bodies[rank].swapped, shared_box, boxes[rank])
