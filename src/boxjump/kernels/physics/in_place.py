"""Solves each contact in its own row, where it reads and writes the boxes' rows directly.

`compaction/` has a namesake of each public kernel here. The layout of the first argument selects between the two.
A constant for `on_ground` gives the ground's rows and the others shorter code of their own.
"""

from boxjump.kernels.physics.constants import SUPPORT_NORMAL_Y
from boxjump.kernels.physics.constraint import get_impulses, prepare, set_impulses, set_limits, split_friction
from boxjump.kernels.physics.island_set import number_islands, set_island, start_solving
from boxjump.kernels.physics.islands import Tile, listed_contact
from boxjump.kernels.physics.narrow_phase import collide, first_outline
from boxjump.kernels.physics.properties import set_weights, weights_of
from boxjump.kernels.physics.rigid_body import (
    Pose,
    Velocity,
    box_rectangle,
    get_pose,
    get_velocity,
    ground_pose,
    rotates,
    set_pose,
    set_velocity,
)
from boxjump.kernels.physics.warm_start import load_impulses, store_impulses
from boxjump.kernels.physics.workspace import Block
from boxjump.kernels.simd import Row, Table, inlined, kernel, row_at, row_offset, where


@inlined
def constraints_of(first: Row, block: Block) -> Table:
    return block.contacts


@inlined
def _make_constraint(contact: Row, block: Block, on_ground: bool) -> None:
    physics, boxes = block.physics, block.boxes
    a, b, a_rank, b_rank = boxes[contact.a], boxes[contact.b], contact.a, contact.b
    outline, a_preferred = first_outline(physics, boxes, contact, on_ground)
    touches = collide(contact, outline, box_rectangle(physics, b), on_ground, a_preferred)
    if on_ground or rotates(contact):  # between fixed boxes, the broad phase was exact
        contact.touching &= touches
    set_weights(contact, weights_of(a, b, physics, on_ground))
    if not on_ground:
        block.bodies[a_rank].furthest = where(contact.touching, b_rank, block.bodies[a_rank].furthest)
    contact.a_box, contact.b_box = row_offset(boxes, a_rank), row_offset(boxes, b_rank)
    contact.on_ground = int(on_ground)


@kernel
def make_constraints(first: Row, block: Block, tile: Tile) -> int:
    """Run the narrow phase, and set each body's `furthest`. Returns the number of rows."""
    for position in range(tile.contacts):
        contact = listed_contact(block.contacts, position)
        if contact.a == contact.b:
            _make_constraint(contact, block, True)
        else:
            _make_constraint(contact, block, False)
    return tile.contacts


@inlined
def read_velocities(contact: Row, block: Block, on_ground: bool) -> tuple[Velocity, Velocity]:
    return get_velocity(row_at(block.boxes, contact.a_box)), get_velocity(row_at(block.boxes, contact.b_box))


@inlined
def write_velocities(contact: Row, block: Block, on_ground: bool, moved: tuple[Velocity, Velocity]) -> None:
    a, b = row_at(block.boxes, contact.a_box), row_at(block.boxes, contact.b_box)
    if not on_ground:
        set_velocity(contact, a, moved[0])
    set_velocity(contact, b, moved[1])


@inlined
def read_poses(contact: Row, block: Block, on_ground: bool) -> tuple[Pose, Pose]:
    a = ground_pose() if on_ground else get_pose(row_at(block.boxes, contact.a_box))
    return a, get_pose(row_at(block.boxes, contact.b_box))


@inlined
def write_poses(contact: Row, block: Block, on_ground: bool, a: Pose, b: Pose) -> None:
    if not on_ground:
        set_pose(contact, row_at(block.boxes, contact.a_box), a)
    set_pose(contact, row_at(block.boxes, contact.b_box), b)


@inlined
def _queue(contacts: Table, position: int) -> Row:
    """Queue the contact that is listed at this position, and return it."""
    contacts[position].queued = offset = contacts[position].listed
    contact = row_at(contacts, offset)
    contact.solving = contact.touching
    return contact


@inlined
def _start_velocity(contact: Row, block: Block, tile: Tile, on_ground: bool) -> None:
    physics, body = block.physics, block.bodies[contact.b]
    contact.in_pile = body.in_pile
    set_island(contact, block.bodies, tile)
    features, impulses = load_impulses(block, tile, contact, on_ground)
    set_impulses(contact, features, impulses)
    a, b = read_poses(contact, block, on_ground)
    a_velocity, b_velocity = read_velocities(contact, block, on_ground)
    set_limits(contact, physics, b.y if on_ground else max(a.y, b.y))
    write_velocities(contact, block, on_ground, prepare(contact, physics, a, b, a_velocity, b_velocity, on_ground))
    split_friction(contact, physics, a, b, on_ground, contact.touching & body.uneven)


@kernel
def start_velocities(first: Row, block: Block, tile: Tile, rows: int) -> None:
    """Queue and prepare every row, which applies the impulses that it starts from."""
    number_islands(block.bodies, tile)
    start_solving(block.bodies, tile)
    for position in range(rows):
        contact = _queue(block.contacts, position)
        if contact.on_ground:
            _start_velocity(contact, block, tile, True)
        else:
            _start_velocity(contact, block, tile, False)


@kernel
def finish_velocities(first: Row, block: Block, tile: Tile, rows: int) -> None:
    """Cache the impulses, and tell each contact which box it holds up. This also queues the rows again."""
    for position in range(rows):
        contact = _queue(block.contacts, position)
        contact.supports_a = contact.touching & (contact.ny <= -SUPPORT_NORMAL_Y)
        contact.supports_b = contact.touching & (contact.ny >= SUPPORT_NORMAL_Y)
        store_impulses(block, tile, contact, contact.features, get_impulses(contact))


@inlined
def start_positions(first: Row, block: Block, tile: Tile, rows: int) -> None:
    start_solving(block.bodies, tile)


@inlined
def finish_positions(first: Row, block: Block, tile: Tile) -> None:
    pass
