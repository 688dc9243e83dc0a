"""Warm starting: carries impulses from one substep to the next. Without them, 30 iterations cannot hold up a stack."""

from boxjump.kernels.physics import fixed, rotating
from boxjump.kernels.physics.islands import END, Tile
from boxjump.kernels.simd import Constants, Table, any_lane, floats, ints, kernel, select_by_field, where
from boxjump.kernels.state import CACHE_SLOTS, FLOOR_ID

set_impulses = select_by_field("two_points", present=rotating.set_impulses, absent=fixed.set_impulses)
_get_impulses = select_by_field("two_points", present=rotating.get_impulses, absent=fixed.get_impulses)


@kernel
def load_impulses(physics: Constants, boxes: Table, cache: Table, contacts: Table, tile: Tile) -> None:
    """Give each contact the impulses that the same two things exchanged in the last substep."""
    index = tile.first_contact
    while index != END:
        contact, index = contacts[index], contacts[index].next
        features, normal1, normal2, tangent = ints(0), floats(0), floats(0), floats(0)
        missing = contact.touching
        owner, other = contact.a, contact.b
        for _ in range(1 if owner == other else 2):  # two boxes may have changed places since
            other_id = ints(FLOOR_ID) if owner == other else boxes[other].id
            slot = 0
            while any_lane(missing & (boxes[owner].cached_contacts > slot)):
                old = cache[slot * physics.num_boxes + owner]
                found = missing & (boxes[owner].cached_contacts > slot) & (old.key >> 16 == other_id)
                features = where(found, old.key & 0xFFFF, features)
                normal1, normal2 = where(found, old.normal1, normal1), where(found, old.normal2, normal2)
                tangent = where(found, old.tangent, tangent)
                missing &= ~found
                slot += 1
            owner, other = other, owner
        set_impulses(contact, features, (normal1, normal2, tangent))


@kernel
def store_impulses(physics: Constants, boxes: Table, cache: Table, contacts: Table, tile: Tile) -> None:
    """Replace the tile's cache with its contacts' impulses."""
    for rank in range(tile.start, tile.stop):
        boxes[rank].cached_contacts = ints(0)
    index = tile.first_contact
    while index != END:
        contact, index = contacts[index], contacts[index].next
        owner = boxes[contact.a]
        key = (ints(FLOOR_ID) if contact.a == contact.b else boxes[contact.b].id) << 16 | contact.features
        normal1, normal2, tangent = _get_impulses(contact)
        kept = contact.touching & (owner.cached_contacts < CACHE_SLOTS)
        slot = 0
        while any_lane(kept & (owner.cached_contacts >= slot)):
            new, here = cache[slot * physics.num_boxes + contact.a], kept & (owner.cached_contacts == slot)
            new.key, new.tangent = where(here, key, new.key), where(here, tangent, new.tangent)
            new.normal1, new.normal2 = where(here, normal1, new.normal1), where(here, normal2, new.normal2)
            slot += 1
        owner.cached_contacts += ints(kept)
