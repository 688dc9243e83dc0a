"""Solves each contact in its own row, where it reads and writes the boxes' rows directly.

`compaction/` has a namesake of each kernel here. The first argument serves to select between the two.
"""

from boxjump.kernels.physics.constants import SUPPORT_NORMAL_Y
from boxjump.kernels.physics.constraint import get_impulses, prepare, set_impulses, set_limits, split_friction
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
from boxjump.kernels.simd import Mask, Row, Table, any_lane, inlined, kernel, mask, where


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
        contact.on_ground = on_ground = contact.a == contact.b
        outline, a_preferred = first_outline(physics, boxes, contact)
        contact.touching &= collide(contact, outline, box_rectangle(physics, b), on_ground, a_preferred)
        set_weights(contact, weights_of(a, b, physics, on_ground))
        body.furthest = where(contact.touching, contact.b, body.furthest)
    return tile.contacts


@inlined
def read_velocities(contact: Row, block: Block, on_ground: bool) -> tuple[Velocity, Velocity]:
    return get_velocity(block.boxes[contact.b if on_ground else contact.a]), get_velocity(block.boxes[contact.b])


@inlined
def write_velocities(contact: Row, block: Block, on_ground: bool, moved: tuple[Velocity, Velocity]) -> None:
    a, b = block.boxes[contact.a], block.boxes[contact.b]
    if not on_ground:
        set_velocity(contact, a, moved[0])
    set_velocity(contact, b, moved[1])


@inlined
def read_poses(contact: Row, block: Block, on_ground: bool) -> tuple[Pose, Pose]:
    return ground_pose() if on_ground else get_pose(block.boxes[contact.a]), get_pose(block.boxes[contact.b])


@inlined
def write_poses(contact: Row, block: Block, on_ground: bool, a: Pose, b: Pose) -> None:
    if not on_ground:
        set_pose(contact, block.boxes[contact.a], a)
    set_pose(contact, block.boxes[contact.b], b)


@kernel
def start_velocities(first: Row, block: Block, tile: Tile, rows: int) -> None:
    """Queue and prepare every row, which applies the impulses that it starts from."""
    physics, contacts = block.physics, block.contacts
    for position in range(rows):
        contacts[position].queued = index = contacts[position].listed
        contact = contacts[index]
        body, on_ground = block.bodies[contact.b], contact.on_ground != 0
        contact.solving, contact.in_pile = contact.touching, body.in_pile
        features, impulses = load_impulses(physics, block.boxes, block.cache, contact)
        set_impulses(contact, features, impulses)
        set_limits(contact, physics, max(block.boxes[contact.a].y, block.boxes[contact.b].y))
        (a, b), (a_velocity, b_velocity) = (
            read_poses(contact, block, on_ground),
            read_velocities(contact, block, on_ground),
        )
        write_velocities(contact, block, on_ground, prepare(contact, physics, a, b, a_velocity, b_velocity, on_ground))
        split_friction(contact, physics, a, b, on_ground, contact.touching & body.uneven)


@kernel
def finish_velocities(first: Row, block: Block, tile: Tile, rows: int) -> None:
    """Cache the impulses, and tell each contact which box it holds up."""
    for position in range(rows):
        contact = block.contacts[block.contacts[position].listed]
        contact.supports_a = contact.touching & (contact.ny <= -SUPPORT_NORMAL_Y)
        contact.supports_b = contact.touching & (contact.ny >= SUPPORT_NORMAL_Y)
        store_impulses(block.physics, block.boxes, block.cache, contact, contact.features, get_impulses(contact))


@inlined
def start_positions(first: Row, block: Block, tile: Tile, rows: int) -> None:
    for position in range(rows):
        block.contacts[position].queued = index = block.contacts[position].listed
        block.contacts[index].solving = block.contacts[index].touching


@inlined
def finish_positions(first: Row, block: Block, tile: Tile) -> None:
    pass


@inlined
def mark_unconverged(contact: Row, block: Block, lanes: Mask) -> None:
    block.bodies[contact.b].unconverged |= lanes


@kernel
def drop_converged(first: Row, block: Block, tile: Tile, length: int) -> int:
    """Keep solving only the islands with an unconverged box, and clear those marks. Returns the queue's new length."""
    bodies, contacts, carried = block.bodies, block.contacts, mask(False)
    for rank in range(tile.start, tile.stop):
        body = bodies[rank]
        body.island_unconverged, body.unconverged = carried | body.unconverged, mask(False)
        carried = body.island_unconverged & body.linked
    for rank in range(tile.stop - 1, tile.start - 1, -1):
        carried = bodies[rank].island_unconverged | (carried & bodies[rank].linked)
        bodies[rank].island_unconverged = carried
    kept = 0
    for position in range(length):
        index = contacts[position].queued
        contact = contacts[index]
        contact.solving &= bodies[contact.b].island_unconverged
        contacts[kept].queued = index
        kept += any_lane(contact.solving)
    return kept
