"""Keeps each contact's impulses from one substep for the next. Without them, 30 iterations cannot hold up a stack."""

from boxjump.kernels.physics.islands import Tile
from boxjump.kernels.physics.properties import platform_rows
from boxjump.kernels.physics.rigid_body import rotates
from boxjump.kernels.physics.workspace import Block
from boxjump.kernels.simd import (
    LANES,
    Floats,
    Ints,
    Mask,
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
Entry = tuple[Ints, Floats, Floats, Floats]  # a contact's key and impulses in the cache; all 0 if it is not there


@inlined
def _ground_id(boxes: Table, contact: Row) -> Ints:
    return ints(FLOOR_ID - (contact.ground if platform_rows(boxes[0]) else 0))


@inlined
def is_crowded(tile: Tile) -> bool:
    """Whether it has over two rows of contacts a rank.

    The first slots are then visited even if no lane needs them, which costs less than a mispredicted branch.
    """
    return LANES > 1 and tile.contacts > 2 * (tile.stop - tile.start)


@inlined
def prefetch_impulses(block: Block, tile: Tile, offset: int) -> None:
    """Those of the box at this offset in the next tile, which may be the next block's first."""
    count = block.physics.num_bodies
    row = offset + (tile.stop if tile.stop < count else CACHE_SLOTS * count)
    for slot in range(4 if is_crowded(tile) else 2):
        prefetch_row(block.cache[slot * count + row])


@inlined
def _read_slot(block: Block, owner: int, slot: int, other_id: Ints, entry: Entry) -> Entry:
    """The slot's entry where it is about that other, and elsewhere `entry`."""
    old = block.cache[slot * block.physics.num_bodies + owner]
    found = (block.boxes[owner].cached_contacts > slot) & (old.key >> 16 == other_id)
    normal1, normal2 = where(found, old.normal1, entry[1]), where(found, old.normal2, entry[2])
    return where(found, old.key, entry[0]), normal1, normal2, where(found, old.tangent, entry[3])


@inlined
def _may_have_cached(block: Block, owner: int, other_id: Ints) -> Mask:
    """A test without branches. It spares most new contacts a search, whose branches would be mispredicted."""
    first, second = block.cache[owner], block.cache[block.physics.num_bodies + owner]
    return (first.key >> 16 == other_id) | (second.key >> 16 == other_id) | (block.boxes[owner].cached_contacts > 2)


@inlined
def load_impulses(block: Block, tile: Tile, contact: Row, on_ground: bool) -> tuple[Ints, Impulses]:
    """The features at which the same two things touched in the last substep, and the impulses that they exchanged.

    Lanes that do not touch now may get any.
    """
    boxes, a, b, slot = block.boxes, contact.a, contact.b, 1
    other_id = _ground_id(boxes, contact) if on_ground else boxes[b].id
    entry = _read_slot(block, a, 0, other_id, (ints(0), floats(0), floats(0), floats(0)))
    if not on_ground:
        entry, slot = _read_slot(block, a, 1, other_id, entry), 2
        if is_crowded(tile):
            entry, slot = _read_slot(block, a, 2, other_id, entry), 3
    elsewhere = boxes[a].cached_contacts > slot
    if not on_ground:
        elsewhere |= _may_have_cached(block, b, boxes[a].id)
    if any_lane(contact.touching & (entry[0] == 0) & elsewhere):
        while any_lane(contact.touching & (entry[0] == 0) & (boxes[a].cached_contacts > slot)):
            entry, slot = _read_slot(block, a, slot, other_id, entry), slot + 1
        slot = 0  # two boxes may have changed places since
        while not on_ground and any_lane(contact.touching & (entry[0] == 0) & (boxes[b].cached_contacts > slot)):
            entry, slot = _read_slot(block, b, slot, boxes[a].id, entry), slot + 1
    return entry[0] & 0xFFFF, entry[1:]


@inlined
def _write_slot(block: Block, owner: int, slot: int, slots: Ints, key: Ints, impulses: Impulses) -> None:
    """In the lanes for which `slots` has this one."""
    new, here = block.cache[slot * block.physics.num_bodies + owner], slots == slot
    normal1, normal2, tangent = impulses
    new.key, new.tangent = where(here, key, new.key), where(here, tangent, new.tangent)
    new.normal1 = where(here, normal1, new.normal1)
    if rotates(block.constraints[0]):
        new.normal2 = where(here, normal2, new.normal2)


@inlined
def store_impulses(block: Block, tile: Tile, contact: Row, features: Ints, impulses: Impulses) -> None:
    """Add to the cache of the contact's a."""
    boxes, a, b, slot = block.boxes, contact.a, contact.b, 1
    key = (_ground_id(boxes, contact) if a == b else boxes[b].id) << 16 | features
    kept = contact.touching & (boxes[a].cached_contacts < CACHE_SLOTS)
    slots = where(kept, boxes[a].cached_contacts, -1)
    boxes[a].cached_contacts += ints(kept)
    _write_slot(block, a, 0, slots, key, impulses)
    if a != b and is_crowded(tile):
        _write_slot(block, a, 1, slots, key, impulses)
        slot = 2
        if b - a > 1:  # only the floor's contact comes before one with the next rank
            _write_slot(block, a, 2, slots, key, impulses)
            slot = 3
    while any_lane(slots >= slot):
        _write_slot(block, a, slot, slots, key, impulses)
        slot += 1
