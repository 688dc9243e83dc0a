"""Keeps each contact's impulses from one substep for the next. Without them, 30 iterations cannot hold up a stack."""

from boxjump.kernels.physics.islands import Tile
from boxjump.kernels.physics.properties import platform_rows
from boxjump.kernels.physics.rigid_body import rotates
from boxjump.kernels.physics.workspace import Block
from boxjump.kernels.simd import (
    LANES,
    Constants,
    Floats,
    Ints,
    Row,
    Table,
    any_lane,
    floats,
    inlined,
    ints,
    prefetch_row,
    where,
)
from boxjump.kernels.state import CACHE_SLOTS, FLOOR_ID

Impulses = tuple[Floats, Floats, Floats]  # at each point along the normal, and along the tangent


@inlined
def _ground_id(boxes: Table, contact: Row) -> Ints:
    return ints(FLOOR_ID - (contact.ground if platform_rows(boxes[0]) else 0))


@inlined
def prefetch_impulses(physics: Constants, boxes: Table, cache: Table, rank: int) -> None:
    """A large batch does not fit the CPU's cache, and `load_impulses` would wait for each row in turn."""
    for slot in range(2):
        prefetch_row(cache[slot * physics.num_bodies + rank])
    if any_lane(boxes[rank].cached_contacts > 1):
        prefetch_row(cache[2 * physics.num_bodies + rank])


@inlined
def _usual_slots(tile: Tile, contact: Row) -> int:
    """How many slots to visit whether or not a lane needs them. That costs less than a mispredicted branch."""
    return 3 if LANES > 1 and contact.a != contact.b and tile.contacts > 2 * (tile.stop - tile.start) else 1


@inlined
def load_impulses(block: Block, tile: Tile, contact: Row) -> tuple[Ints, Impulses]:
    """The features at which the same two things touched in the last substep, and the impulses that they exchanged."""
    physics, boxes, cache = block[:3]
    key, normal1, normal2, tangent = ints(0), floats(0), floats(0), floats(0)
    missing, owner, other, usual = contact.touching, contact.a, contact.b, _usual_slots(tile, contact)
    for _ in range(1 if owner == other else 2):  # two boxes may have changed places since
        other_id = _ground_id(boxes, contact) if owner == other else boxes[other].id
        slot, left = 0, where(missing, boxes[owner].cached_contacts, 0)
        while any_lane(max(left, ints(usual - slot)) > 0):
            old = cache[slot * physics.num_bodies + owner]
            found = (left > 0) & (old.key >> 16 == other_id)
            key, tangent = where(found, old.key, key), where(found, old.tangent, tangent)
            normal1, normal2 = where(found, old.normal1, normal1), where(found, old.normal2, normal2)
            slot, left, missing = slot + 1, where(found, 0, left - 1), missing & ~found
        if not any_lane(missing):
            break
        owner, other = other, owner
    return key & 0xFFFF, (normal1, normal2, tangent)


@inlined
def store_impulses(block: Block, tile: Tile, contact: Row, features: Ints, impulses: Impulses) -> None:
    """Add to the cache of the contact's a."""
    physics, boxes, cache = block[:3]
    owner, (normal1, normal2, tangent) = boxes[contact.a], impulses
    key = (_ground_id(boxes, contact) if contact.a == contact.b else boxes[contact.b].id) << 16 | features
    kept = contact.touching & (owner.cached_contacts < CACHE_SLOTS)
    slot, left = 0, where(kept, owner.cached_contacts, -1)
    owner.cached_contacts += ints(kept)
    while any_lane(max(left, ints(_usual_slots(tile, contact) - 1 - slot)) >= 0):
        new, here = cache[slot * physics.num_bodies + contact.a], left == 0
        new.key, new.tangent = where(here, key, new.key), where(here, tangent, new.tangent)
        new.normal1 = where(here, normal1, new.normal1)
        if rotates(block.constraints[0]):
            new.normal2 = where(here, normal2, new.normal2)
        slot, left = slot + 1, left - 1
