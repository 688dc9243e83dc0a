"""Islands of boxes, and the queue of contacts that a solver is still sweeping.

An island is a run of ranks that contacts span without a break. It stops by its own progress alone, so a world's result
never depends on the worlds beside it. A contact whose lanes have all stopped leaves the queue.
"""

from boxjump.kernels.physics.constants import HEAP_BOXES, HEAP_WIDTH
from boxjump.kernels.physics.tiles import END, Tile
from boxjump.kernels.simd import Constants, Table, any_lane, floats, inlined, ints, kernel, mask, where


@kernel
def find_heaps(physics: Constants, boxes: Table, bodies: Table, tile: Tile) -> None:
    """Set `heaped` for the boxes of each island that is both large and wide."""
    joined, size, left = mask(False), ints(0), floats(0)
    for rank in range(tile.start, tile.stop):
        size, left = where(joined, size + 1, 1), where(joined, left, boxes[rank].x)
        wide = boxes[rank].x - left > floats(physics.half_width) * (2 * HEAP_WIDTH)
        bodies[rank].heaped, joined = wide & (size >= HEAP_BOXES), bodies[rank].linked
    carried = mask(False)
    for rank in range(tile.stop - 1, tile.start - 1, -1):
        carried = bodies[rank].heaped | (carried & bodies[rank].linked)
        bodies[rank].heaped = carried


@inlined
def queue_all(contacts: Table, tile: Tile) -> int:
    """Returns the queue's length."""
    length, index = 0, tile.first_contact
    while index != END:
        contact = contacts[index]
        contacts[length].queued, contact.solving = index, contact.touching
        length, index = length + 1, contact.following
    return length


@kernel
def drop_settled(bodies: Table, contacts: Table, tile: Tile, length: int) -> int:
    """Keep solving only the islands with a restless box, and clear those marks. Returns the queue's new length."""
    carried = mask(False)
    for rank in range(tile.start, tile.stop):
        body = bodies[rank]
        body.unsettled, body.restless = carried | body.restless, mask(False)
        carried = body.unsettled & body.linked
    for rank in range(tile.stop - 1, tile.start - 1, -1):
        carried = bodies[rank].unsettled | (carried & bodies[rank].linked)
        bodies[rank].unsettled = carried
    kept = 0
    for place in range(length):
        index = contacts[place].queued
        contact = contacts[index]
        contact.solving &= bodies[contact.b].unsettled
        contacts[kept].queued = index
        kept += any_lane(contact.solving)
    return kept
