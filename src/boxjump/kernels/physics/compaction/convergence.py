"""Finds which lanes' islands have converged, when an island's constraints may lie in any rows and lanes.

The tile's islands are numbered, and those that need another iteration form a set, with a bit for each. Its words are in
the bodies' first rows. A box that touches one thing alone needs no number, so one word nearly always holds them all.
"""

from boxjump.kernels.physics.compaction.states import follow_rings
from boxjump.kernels.physics.constraint import QUEUE_BITS, shorten_queue
from boxjump.kernels.physics.islands import Tile
from boxjump.kernels.physics.workspace import Block
from boxjump.kernels.simd import Ints, Mask, Row, Table, any_lane, inlined, ints, kernel, mask, row_at, where
from boxjump.kernels.simd.links import lane_maximum, lane_union, sum_before

_ALONE = -(2**30)  # in place of a number


@inlined
def number_islands(bodies: Table, tile: Tile) -> Ints:
    """Set each body's `island`, and empty the set. Returns what to add in each world for numbers that differ."""
    joined, count = mask(False), ints(0)
    for rank in range(tile.start, tile.stop):
        body = bodies[rank]
        numbered = joined | body.linked | (body.level > 1)
        count += ints(numbered & ~joined)
        body.island, joined = where(numbered, count - 1, _ALONE), body.linked
    before = sum_before(count)
    bodies[0].last_word = lane_maximum(before + count) >> 5
    for word in range(bodies[0].last_word + 1):
        bodies[word].marks = ints(0)
    return before


@inlined
def set_island(constraint: Row, number: Ints) -> None:
    numbered, word = constraint.touching & (number >= 0), number >> 5
    constraint.word, constraint.bit = word, where(numbered, 1 << (number & 31), 0)
    constraint.last_word = last = lane_maximum(where(numbered, word, 0))
    constraint.first_word = last - lane_maximum(where(numbered, last - word, 0))


@inlined
def mark_unconverged(constraint: Row, block: Block, lanes: Mask) -> Ints:
    """The result only tells `drop_converged` whether there were any."""
    constraint.unconverged = lanes
    for word in range(constraint.first_word, constraint.last_word + 1):
        block.bodies[word].marks |= where(lanes & (constraint.word == word), constraint.bit, 0)
    return ints(lanes)


@kernel
def drop_converged(first: Row, block: Block, tile: Tile, length: int, marks: Ints) -> int:
    if not any_lane(marks != 0):
        return 0
    bodies, constraints, kept = block.bodies, block.constraints, 0
    for word in range(bodies[0].last_word + 1):
        bodies[word].marked, bodies[word].marks = lane_union(bodies[word].marks), ints(0)
    for first_row in range(0, length, QUEUE_BITS):
        stop, solving = min(first_row + QUEUE_BITS, length), 0
        for position in range(stop - 1, first_row - 1, -1):
            c = row_at(constraints, constraints[position].queued)
            lanes = c.unconverged
            for word in range(c.first_word, c.last_word + 1):
                lanes |= (c.word == word) & (c.bit & bodies[word].marked != 0)
            c.solving = lanes
            follow_rings(c, block.states)
            solving += solving + any_lane(lanes)
        kept = shorten_queue(constraints, kept, first_row, stop, solving)
    return kept
