"""Cuts a long row of boxes into tiles that no contact joins, so that each can be moved while it is in the CPU's cache.

Where the cuts fall depends on all the lanes, but changes no result: an island is never cut, and keeps its order.
"""

from typing import NamedTuple

from boxjump.kernels.simd import Constants, Table, any_lane, inlined, kernel

TILE_RANKS = 16  # the least; a tile of this size and its contacts fill about 32 KB, a first-level cache
END = 2**31 - 1  # of a list of contacts


class Tile(NamedTuple):
    """A run of ranks, and the first of its contacts. Each contact's `following` names the next."""

    start: int
    stop: int
    first_contact: int


@inlined
def make_tile(start: int, stop: int, first_contact: int) -> Tile:
    """A kernel widens its integers, so all tiles have one type, and what takes one is compiled once."""
    return Tile(start, stop, first_contact)


@kernel
def cut_tiles(physics: Constants, bodies: Table, contacts: Table, count: int) -> None:
    """Set each body's `tile_start`; and `tile_stop` and `first_contact` in the first body of each tile."""
    start = 0
    for rank in range(physics.num_boxes):
        if rank - start >= TILE_RANKS and not any_lane(bodies[rank - 1].linked):
            start = rank
        bodies[rank].tile_start, bodies[rank].first_contact = start, END
        bodies[start].tile_stop = rank + 1
    for index in range(count - 1, -1, -1):
        head = bodies[bodies[contacts[index].a].tile_start]
        contacts[index].following, head.first_contact = head.first_contact, index
