"""Keeps each contact's impulses from one substep for the next. Without them, 30 iterations cannot hold up a stack."""

from boxjump.kernels.physics.properties import platform_rows
from boxjump.kernels.simd import (
    Constants,
    Floats,
    Ints,
    Row,
    Table,
    any_lane,
    floats,
    inlined,
    ints,
    prefetch_quarter,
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
    slot = 0
    while slot == 0 or any_lane(boxes[rank].cached_contacts > slot):
        for quarter in range(4):
            prefetch_quarter(cache[slot * physics.num_bodies + rank], quarter)
        slot += 1


@inlined
def load_impulses(physics: Constants, boxes: Table, cache: Table, contact: Row) -> tuple[Ints, Impulses]:
    """The features at which the same two things touched in the last substep, and the impulses that they exchanged."""
    features, normal1, normal2, tangent = ints(0), floats(0), floats(0), floats(0)
    missing = contact.touching
    owner, other = contact.a, contact.b
    for _ in range(1 if owner == other else 2):  # two boxes may have changed places since
        other_id = _ground_id(boxes, contact) if owner == other else boxes[other].id
        slot = 0
        while any_lane(missing & (boxes[owner].cached_contacts > slot)):
            old = cache[slot * physics.num_bodies + owner]
            found = missing & (boxes[owner].cached_contacts > slot) & (old.key >> 16 == other_id)
            features = where(found, old.key & 0xFFFF, features)
            normal1, normal2 = where(found, old.normal1, normal1), where(found, old.normal2, normal2)
            tangent = where(found, old.tangent, tangent)
            missing &= ~found
            slot += 1
        owner, other = other, owner
    return features, (normal1, normal2, tangent)


@inlined
def store_impulses(
    physics: Constants, boxes: Table, cache: Table, contact: Row, features: Ints, impulses: Impulses
) -> None:
    """Add to the cache of the contact's a."""
    owner, (normal1, normal2, tangent) = boxes[contact.a], impulses
    key = (_ground_id(boxes, contact) if contact.a == contact.b else boxes[contact.b].id) << 16 | features
    kept = contact.touching & (owner.cached_contacts < CACHE_SLOTS)
    slot = 0
    while any_lane(kept & (owner.cached_contacts >= slot)):
        new, here = cache[slot * physics.num_bodies + contact.a], kept & (owner.cached_contacts == slot)
        new.key, new.tangent = where(here, key, new.key), where(here, tangent, new.tangent)
        new.normal1, new.normal2 = where(here, normal1, new.normal1), where(here, normal2, new.normal2)
        slot += 1
    owner.cached_contacts += ints(kept)
