"""Divides a row of boxes into the independent groups that the solver works on.

An *island* is a run of ranks that contacts span without a break, in one lane. It leaves the solver by its own progress
alone, so a world's result never depends on the other lanes.

A *tile* is a run of ranks that no contact leaves, in any lane. It is moved while it is in the CPU's cache. Where the
cuts fall depends on all the lanes, but changes no result: an island is never cut, and keeps its order.
"""

from typing import NamedTuple

from boxjump.kernels.physics.constants import PILE_BOXES, PILE_WIDTH
from boxjump.kernels.physics.properties import properties
from boxjump.kernels.simd import Constants, Row, Table, floats, inlined, ints, kernel, mask, row_at, row_offset, where

TILE_RANKS = 16  # the least; what a sweep reads of a tile of this size fits a first-level cache
_END = 2**31 - 1  # of a list of contacts


class Tile(NamedTuple):
    """A run of ranks, and how many contacts it has. The contacts' `listed` fields list those."""

    start: int
    stop: int
    contacts: int


@kernel
def cut_tiles(physics: Constants, bodies: Table, contacts: Table, count: int) -> None:
    """Set each body's `tile_start`; and `tile_stop` and `first_contact` in the first body of each tile."""
    start = furthest = 0
    for index in range(count if physics.num_bodies > TILE_RANKS else 0):  # a box's furthest contact is its last
        bodies[contacts[index].a].last_partner = contacts[index].b
    for rank in range(physics.num_bodies):
        if rank - start >= TILE_RANKS and furthest < rank:
            start = rank
        bodies[rank].tile_start, bodies[rank].first_contact = start, _END
        bodies[start].tile_stop, furthest = rank + 1, max(furthest, bodies[rank].last_partner)
    for index in range(count - 1 if start else -1, -1, -1):  # a lone tile has them all
        head = bodies[bodies[contacts[index].a].tile_start]
        contacts[index].next, head.first_contact = head.first_contact, index


@inlined
def open_tile(physics: Constants, bodies: Table, contacts: Table, count: int, start: int) -> Tile:
    """List the contacts of the tile that starts at this rank."""
    stop = bodies[start].tile_stop + 0  # the sum is 64 bits wide, like the others
    length, index = count if stop - start == physics.num_bodies else 0, bodies[start].first_contact
    while index != _END:
        contacts[length].listed = row_offset(contacts, index)
        length, index = length + 1, contacts[index].next
    return Tile(start, stop, length)


@inlined
def listed_contact(contacts: Table, position: int) -> Row:
    return row_at(contacts, contacts[position].listed)


@kernel
def find_islands(physics: Constants, boxes: Table, bodies: Table, tile: Tile) -> None:
    """From `furthest`, set `linked`; and `in_pile` for the boxes of each island that is large and wide."""
    joined, furthest, size, left = mask(False), ints(0), ints(0), floats(0)
    for rank in range(tile.start, tile.stop):
        box, body = boxes[rank], bodies[rank]
        size, left = where(joined, size + 1, 1), where(joined, left, box.x)
        wide = box.x - left > properties(box, physics).half_width * (2 * PILE_WIDTH)
        furthest = max(furthest, body.furthest)
        body.in_pile = wide & (size >= PILE_BOXES)
        body.linked = joined = furthest > rank
    carried = mask(False)
    for rank in range(tile.stop - 1, tile.start - 1, -1):
        carried = (bodies[rank].in_pile & ~bodies[rank].linked) | (carried & bodies[rank].linked)
        bodies[rank].in_pile = carried
