"""Fills the rows of constraints from a tile's contacts, and hands their impulses back."""

from boxjump.kernels.physics.compaction.convergence import number_islands, set_island
from boxjump.kernels.physics.compaction.schedule import schedule
from boxjump.kernels.physics.compaction.states import (
    b_state,
    follow_rings,
    link_to_state,
    load_pose,
    load_velocity,
    read_velocities,
    start_from_homes,
    write_velocities,
)
from boxjump.kernels.physics.constants import SUPPORT_NORMAL_Y
from boxjump.kernels.physics.constraint import get_impulses, prepare, set_impulses, set_limits, split_friction
from boxjump.kernels.physics.islands import Tile, listed_contact
from boxjump.kernels.physics.narrow_phase import collide, first_outline
from boxjump.kernels.physics.properties import Weights, set_weights, weights_of
from boxjump.kernels.physics.rigid_body import (
    Pose,
    Rectangle,
    floor_rectangle,
    get_pose,
    get_velocity,
    ground_pose,
    set_velocity,
)
from boxjump.kernels.physics.warm_start import load_impulses, store_impulses
from boxjump.kernels.physics.workspace import Block, Stage, enter_stage
from boxjump.kernels.simd import (
    Constants,
    Ints,
    Row,
    Table,
    any_lane,
    floats,
    inlined,
    ints,
    kernel,
    mask,
    row_offset,
    select_by_field,
    where,
)
from boxjump.kernels.simd.links import links_in, load_linked, store_quads

_IN_PILE, _UNEVEN, _DELAY_SHIFT = 1, 2, 2  # in a constraint's `flags`
_SUPPORTS_A, _SUPPORTS_B = 1 << 16, 1 << 17  # beside the features, in its `result`


@inlined
def _give_properties(contact: Row, physics: Constants, boxes: Table, first: Rectangle) -> None:
    b = boxes[contact.b]
    own = weights_of(boxes[contact.a], b, physics, contact.a == contact.b)
    store_quads(contact, "outline", (first.x, first.y, first.half_width, first.half_height))
    store_quads(contact, "weights", own[:4])
    store_quads(contact, "others", (own.friction, own.half_height, b.half_width, b.half_height))


@inlined
def _give_nothing(contact: Row, physics: Constants, boxes: Table, first: Rectangle) -> None:
    pass


@inlined
def _take_properties(
    constraint: Row, physics: Constants, contacts: Table, a: Pose, b: Pose
) -> tuple[Rectangle, Rectangle]:
    """Set the constraint's weights, and return its outlines."""
    origin = links_in(constraint, "origin")
    x, y, a_width, a_height = load_linked(contacts, "outline", origin)
    a_linear, b_linear, a_angular, b_angular = load_linked(contacts, "weights", origin)
    friction, lesser_height, b_width, b_height = load_linked(contacts, "others", origin)
    set_weights(constraint, Weights(a_linear, b_linear, a_angular, b_angular, friction, lesser_height))
    return Rectangle(x, y, a.cos, a.sin, a_width, a_height), Rectangle(b.x, b.y, b.cos, b.sin, b_width, b_height)


@inlined
def _take_defaults(
    constraint: Row, physics: Constants, contacts: Table, a: Pose, b: Pose
) -> tuple[Rectangle, Rectangle]:
    width, height = floats(physics.half_width), floats(physics.half_height)
    first = Rectangle(a.x, a.y, a.cos, a.sin, width, height)
    if constraint.on_ground:
        first = floor_rectangle(physics, b.x, floats(physics.radius))
    return first, Rectangle(b.x, b.y, b.cos, b.sin, width, height)


@inlined
def _give_delay(contact: Row, body: Row) -> Ints:
    return where(body.uneven, _UNEVEN, 0) | contact.delay << _DELAY_SHIFT


@inlined
def _give_no_delay(contact: Row, body: Row) -> Ints:
    return ints(0)


@inlined
def _take_delay(constraint: Row) -> None:
    constraint.delay = constraint.flags >> _DELAY_SHIFT


@inlined
def _take_no_delay(constraint: Row) -> None:
    pass


_give = select_by_field("delay", present=_give_properties, absent=_give_nothing)
_take = select_by_field("delay", present=_take_properties, absent=_take_defaults)
_delay_flags = select_by_field("delay", present=_give_delay, absent=_give_no_delay)
_set_delay = select_by_field("delay", present=_take_delay, absent=_take_no_delay)


@inlined
def _home_poses(constraint: Row, states: Table) -> tuple[Pose, Pose]:
    a = ground_pose() if constraint.on_ground else load_pose(states, links_in(constraint, "a_home"))
    return a, load_pose(states, links_in(constraint, "b_home"))


@inlined
def _pass_on(contact: Row, bodies: Table, states: Table) -> None:
    """Make the contact's constraint the latest of its boxes."""
    a, b, touching, a_state = bodies[contact.a], bodies[contact.b], contact.touching, contact.a_state
    a.latest = where(touching, a_state, a.latest)
    b.latest = where(touching, b_state(states, a_state), b.latest)


@kernel
def make_constraints(first: Row, block: Block, tile: Tile) -> int:
    physics, boxes, _, bodies, contacts, constraints, states = block
    enter_stage(bodies, Stage.COMPACTION)
    for rank in range(tile.start, tile.stop):
        home = states[rank - tile.start]
        store_quads(home, "pose", get_pose(boxes[rank])[:4])
        store_quads(home, "velocity", get_velocity(boxes[rank])[:])
        bodies[rank].level, bodies[rank].latest = ints(0), link_to_state(states, rank - tile.start)
    for position in range(tile.contacts):
        contact = listed_contact(contacts, position)
        outline, a_preferred = first_outline(physics, boxes, contact, contact.a == contact.b)
        a_home, b_home = link_to_state(states, contact.a - tile.start), link_to_state(states, contact.b - tile.start)
        store_quads(contact, "homes", (a_home, b_home, ints(a_preferred)))
        _give(contact, physics, boxes, outline)
    rows = schedule(block, tile)
    for row in range(rows):
        c = constraints[row]
        c.a_home, c.b_home, c.flags, _ = load_linked(contacts, "homes", links_in(c, "origin"))

    enter_stage(bodies, Stage.CONTACTS)
    missed = mask(False)
    for row in range(rows):
        c = constraints[row]
        a, b = _home_poses(c, states)
        a_outline, b_outline = _take(c, physics, contacts, a, b)
        touching = collide(c, a_outline, b_outline, c.on_ground != 0, c.flags != 0)
        missed |= c.touching & ~touching
        c.touching &= touching

    enter_stage(bodies, Stage.COMPACTION)
    for row in range(rows if any_lane(missed) else 0):
        store_quads(constraints[row], "result", (floats(constraints[row].touching),))
    for position in range(tile.contacts):
        contact = listed_contact(contacts, position)
        if any_lane(missed):
            contact.touching &= load_linked(constraints, "result", links_in(contact, "target"))[0] != 0
        _pass_on(contact, bodies, states)
        bodies[contact.a].furthest = where(contact.touching, contact.b, bodies[contact.a].furthest)
    return rows


@kernel
def start_velocities(first: Row, block: Block, tile: Tile, rows: int) -> None:
    physics, _, _, bodies, contacts, constraints, states = block
    first_islands = number_islands(bodies, tile)
    for position in range(tile.contacts):  # going round the rings once more leaves `latest` as it was
        contact = listed_contact(contacts, position)
        a, b = bodies[contact.a], bodies[contact.b]
        island, flags = b.island + first_islands, where(b.in_pile, _IN_PILE, 0) | _delay_flags(contact, b)
        store_quads(contact, "links", (a.latest, b.latest, island, flags))
        _pass_on(contact, bodies, states)
        features, (normal1, normal2, tangent) = load_impulses(block, tile, contact, contact.a == contact.b)
        store_quads(contact, "cached", (floats(features), normal1, normal2, tangent))
    for row in range(rows):
        c = constraints[row]
        c.a_link, c.b_link, island, c.flags = load_linked(contacts, "links", links_in(c, "origin"))
        features, normal1, normal2, tangent = load_linked(contacts, "cached", links_in(c, "origin"))
        set_impulses(c, ints(features), (normal1, normal2, tangent))
        c.queued, c.in_pile = row_offset(constraints, row), c.flags & _IN_PILE != 0
        c.own_state = link_to_state(states, c.state)
        _set_delay(c)
        set_island(c, bodies, island)
        start_from_homes(c, states)
    for row in range(rows):
        c = constraints[row]
        (a, b), on_ground = _home_poses(c, states), c.on_ground != 0
        a_velocity, b_velocity = read_velocities(c, block, on_ground)
        set_limits(c, physics, b.y if on_ground else max(a.y, b.y))
        write_velocities(c, block, on_ground, prepare(c, physics, a, b, a_velocity, b_velocity, on_ground))
        split_friction(c, physics, a, b, on_ground, c.touching & (c.flags & _UNEVEN != 0))
        follow_rings(c, states)


@kernel
def finish_velocities(first: Row, block: Block, tile: Tile, rows: int) -> None:
    _, boxes, _, bodies, contacts, constraints, states = block
    for row in range(rows):
        c = constraints[row]
        holds = where(c.ny >= SUPPORT_NORMAL_Y, _SUPPORTS_B, where(c.ny <= -SUPPORT_NORMAL_Y, _SUPPORTS_A, 0))
        normal1, normal2, tangent = get_impulses(c)
        store_quads(c, "result", (floats(c.features | holds), normal1, normal2, tangent))
    for rank in range(tile.start, tile.stop):
        set_velocity(first, boxes[rank], load_velocity(states, links_in(bodies[rank], "latest")))
    for position in range(tile.contacts):
        contact = listed_contact(contacts, position)
        flags, normal1, normal2, tangent = load_linked(constraints, "result", links_in(contact, "target"))
        contact.supports_a = contact.touching & (ints(flags) & _SUPPORTS_A != 0)
        contact.supports_b = contact.touching & (ints(flags) & _SUPPORTS_B != 0)
        store_impulses(block, tile, contact, ints(flags) & 0xFFFF, (normal1, normal2, tangent))
