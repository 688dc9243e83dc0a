"""Follows Box2D's velocity solver more closely in an *uneven* island: one whose masses differ greatly.

The iterations leave a light body under a heavy one far from converged. So its speed depends on two things that
otherwise hardly matter: the order of the contacts, and where on each the friction acts.

Box2D's order spreads out from the island's last body. Ours must be the same in every lane, but starting each contact a
few sweeps late, and stopping it as late, makes the same updates, at least along a chain of bodies.
"""

from boxjump.kernels.physics.constants import MAX_DELAY, UNEVEN_MASS_RATIO
from boxjump.kernels.physics.islands import Tile, listed_contact
from boxjump.kernels.simd import (
    Row,
    Table,
    any_lane,
    floats,
    inlined,
    ints,
    kernel,
    mask,
    select_by_field,
    where,
)


@inlined
def _find_uneven(boxes: Table, bodies: Table, tile: Tile) -> bool:
    """Set `uneven` for the boxes of those islands, none of which is solved as a pile. Returns whether there are any."""
    joined, least, most = mask(False), floats(1), floats(1)
    for rank in range(tile.start, tile.stop):
        own = boxes[rank].inverse_mass
        least, most = where(joined, min(least, own), own), where(joined, max(most, own), own)
        bodies[rank].uneven, joined = most > UNEVEN_MASS_RATIO * least, bodies[rank].linked
    carried = found = mask(False)
    for rank in range(tile.stop - 1, tile.start - 1, -1):
        body = bodies[rank]
        carried = body.uneven | (carried & body.linked)
        body.uneven, body.in_pile, found = carried, body.in_pile & ~carried, found | carried
    return any_lane(found)  # type: ignore[no-any-return]


@inlined
def _find_roots(boxes: Table, bodies: Table, contacts: Table, tile: Tile) -> None:
    """Give each body of an uneven island the greatest id among those that it is joined to."""
    for rank in range(tile.start, tile.stop):
        bodies[rank].root = boxes[rank].id
    changed = mask(True)
    while any_lane(changed):
        changed = mask(False)
        for position in range(tile.contacts):
            contact = listed_contact(contacts, position)
            a, b = bodies[contact.a], bodies[contact.b]
            differ, root = contact.touching & b.uneven & (a.root != b.root), max(a.root, b.root)
            a.root, b.root, changed = where(differ, root, a.root), where(differ, root, b.root), changed | differ


@inlined
def _set_delays(boxes: Table, bodies: Table, contacts: Table, tile: Tile) -> None:
    """A contact starts in the first sweep that reaches it from its root. Outside uneven islands, all start last."""
    for rank in range(tile.start, tile.stop):
        body = bodies[rank]
        body.delay = where(body.uneven & (body.root == boxes[rank].id), 0, MAX_DELAY)
    for position in range(tile.contacts):
        listed_contact(contacts, position).delay = ints(MAX_DELAY)
    for sweep in range(MAX_DELAY):
        for position in range(tile.contacts):
            contact = listed_contact(contacts, position)
            a, b = bodies[contact.a], bodies[contact.b]
            delay = where(contact.touching & (min(a.delay, b.delay) <= sweep), sweep, MAX_DELAY)
            a.delay, b.delay, contact.delay = min(a.delay, delay), min(b.delay, delay), min(contact.delay, delay)


@kernel
def _order(first: Row, boxes: Table, bodies: Table, contacts: Table, tile: Tile) -> bool:
    """Find the uneven islands, and set every contact's delay if there are any. Returns whether there are."""
    found = _find_uneven(boxes, bodies, tile)
    if found:
        _find_roots(boxes, bodies, contacts, tile)
        _set_delays(boxes, bodies, contacts, tile)
    return found


@inlined
def _all_alike(first: Row, boxes: Table, bodies: Table, contacts: Table, tile: Tile) -> bool:
    return False


order_uneven = select_by_field("delay", present=_order, absent=_all_alike)
