"""Solves each contact in its own row, where it reads and writes the boxes' rows directly.

`compaction/` has a namesake of each kernel here. The layout of the first argument selects between the two.
"""

from boxjump.kernels.physics.constants import SUPPORT_NORMAL_Y
from boxjump.kernels.physics.constraint import (
    QUEUE_BITS,
    get_impulses,
    prepare,
    set_impulses,
    set_limits,
    shorten_queue,
    split_friction,
)
from boxjump.kernels.physics.islands import Tile
from boxjump.kernels.physics.narrow_phase import collide, first_outline
from boxjump.kernels.physics.properties import set_weights, weights_of
from boxjump.kernels.physics.rigid_body import (
    Pose,
    Velocity,
    box_rectangle,
    get_pose,
    get_velocity,
    ground_pose,
    set_pose,
    set_velocity,
)
from boxjump.kernels.physics.warm_start import load_impulses, store_impulses
from boxjump.kernels.physics.workspace import Block
from boxjump.kernels.simd import Mask, Row, Table, any_lane, inlined, kernel, mask, row_at, row_offset, where


@inlined
def constraints_of(first: Row, block: Block) -> Table:
    return block.contacts


@kernel
def make_constraints(first: Row, block: Block, tile: Tile) -> int:
    """Run the narrow phase, and set each body's `furthest`. Returns the number of rows."""
    physics, boxes, contacts = block.physics, block.boxes, block.contacts
    for position in range(tile.contacts):
        contact = contacts[contacts[position].listed]
        a, b, body = boxes[contact.a], boxes[contact.b], block.bodies[contact.a]
        contact.a_box, contact.b_box = row_offset(boxes, contact.a), row_offset(boxes, contact.b)
        contact.b_body = row_offset(block.bodies, contact.b)
        on_ground = contact.a == contact.b
        contact.on_ground = int(on_ground)
        outline, a_preferred = first_outline(physics, boxes, contact)
        contact.touching &= collide(contact, outline, box_rectangle(physics, b), on_ground, a_preferred)
        set_weights(contact, weights_of(a, b, physics, on_ground))
        body.furthest = where(contact.touching, contact.b, body.furthest)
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
    contacts[position].queued = offset = row_offset(contacts, contacts[position].listed)
    contact = row_at(contacts, offset)
    contact.solving = contact.touching
    return contact


@inlined
def _start_islands(bodies: Table, tile: Tile) -> None:
    for rank in range(tile.start, tile.stop):
        bodies[rank].island_unconverged = mask(True)


@kernel
def start_velocities(first: Row, block: Block, tile: Tile, rows: int) -> None:
    """Queue and prepare every row, which applies the impulses that it starts from."""
    physics = block.physics
    _start_islands(block.bodies, tile)
    for position in range(rows):
        contact = _queue(block.contacts, position)
        body, on_ground = row_at(block.bodies, contact.b_body), contact.on_ground != 0
        contact.in_pile = body.in_pile
        features, impulses = load_impulses(block, tile, contact)
        set_impulses(contact, features, impulses)
        a, b = read_poses(contact, block, on_ground)
        a_velocity, b_velocity = read_velocities(contact, block, on_ground)
        set_limits(contact, physics, b.y if on_ground else max(a.y, b.y))
        write_velocities(contact, block, on_ground, prepare(contact, physics, a, b, a_velocity, b_velocity, on_ground))
        split_friction(contact, physics, a, b, on_ground, contact.touching & body.uneven)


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
    _start_islands(block.bodies, tile)


@inlined
def finish_positions(first: Row, block: Block, tile: Tile) -> None:
    pass


@inlined
def mark_unconverged(contact: Row, block: Block, lanes: Mask) -> None:
    row_at(block.bodies, contact.b_body).unconverged |= lanes


@kernel
def drop_converged(first: Row, block: Block, tile: Tile, length: int) -> int:
    """Keep solving only the islands with an unconverged box, and clear those marks. Returns the queue's new length."""
    bodies, contacts, carried = block.bodies, block.contacts, mask(False)
    for rank in range(tile.start, tile.stop):
        bodies[rank].unconverged |= carried
        carried = bodies[rank].unconverged & bodies[rank].linked
    finished = mask(False)
    for rank in range(tile.stop - 1, tile.start - 1, -1):
        body = bodies[rank]
        carried = body.unconverged | (carried & body.linked)
        finished |= body.island_unconverged & ~carried
        body.island_unconverged, body.unconverged = carried, mask(False)
    if not any_lane(finished):
        return length
    kept = 0
    for first_row in range(0, length, QUEUE_BITS):
        stop, solving = min(first_row + QUEUE_BITS, length), 0
        for position in range(stop - 1, first_row - 1, -1):
            contact = row_at(contacts, contacts[position].queued)
            contact.solving &= row_at(bodies, contact.b_body).island_unconverged
            solving += solving + any_lane(contact.solving)
        kept = shorten_queue(contacts, kept, first_row, stop, solving)
    return kept
