"""Finds which lanes' islands have converged, when an island's constraints may lie in any rows and lanes.

The tile's islands are numbered from 1, and those that need another iteration form a set, with a bit for each. A box
that touches one thing alone needs no number, so the first word nearly always holds them all. That one stays in a
register, and any others are in the bodies' rows.
"""

from boxjump.kernels.physics.compaction.states import follow_rings
from boxjump.kernels.physics.constraint import QUEUE_BITS, shorten_queue
from boxjump.kernels.physics.islands import Tile
from boxjump.kernels.physics.workspace import Block
from boxjump.kernels.simd import Ints, Mask, Row, Table, any_lane, inlined, ints, kernel, mask, row_at, where
from boxjump.kernels.simd.links import lane_maximum, lane_union, sum_before

_ALONE = -(2**30)  # in place of a number
_ELSEWHERE = 1  # the first word's bit for every island that has none of its own there


@inlined
def number_islands(bodies: Table, tile: Tile) -> Ints:
    """Set each body's `island`, and empty the set. Returns what to add in each world for numbers that differ."""
    joined, count = mask(False), ints(0)
    for rank in range(tile.start, tile.stop):
        body = bodies[rank]
        numbered = joined | body.linked | (body.level > 1)
        count += ints(numbered & ~joined)
        body.island, joined = where(numbered, count, _ALONE), body.linked
    before = sum_before(count)
    bodies[0].last_word = lane_maximum(before + count) >> 5
    for word in range(1, bodies[0].last_word + 1):
        bodies[word].marks = ints(0)
    return before


@inlined
def set_island(constraint: Row, bodies: Table, number: Ints) -> None:
    word, bit = number >> 5, 1 << (number & 31)
    constraint.first_bit = where(constraint.touching, where(word == 0, bit, _ELSEWHERE), 0)
    constraint.first_word, constraint.last_word = 1, 0
    if bodies[0].last_word:
        later = constraint.touching & (number > 31)
        constraint.word, constraint.bit = word, where(later, bit, 0)
        constraint.last_word = last = lane_maximum(where(later, word, 0))
        constraint.first_word = max(1, last - lane_maximum(where(later, last - word, 0)))


@inlined
def mark_unconverged(constraint: Row, block: Block, lanes: Mask) -> Ints:
    """Add these lanes' islands to the set. Those of its first word are returned instead."""
    constraint.unconverged = lanes
    if constraint.last_word:
        for word in range(constraint.first_word, constraint.last_word + 1):
            block.bodies[word].marks |= where(lanes & (constraint.word == word), constraint.bit, 0)
    return where(lanes, constraint.first_bit, 0)


@kernel
def drop_converged(first: Row, block: Block, tile: Tile, length: int, first_marks: Ints) -> int:
    if not any_lane(first_marks != 0):
        return 0
    bodies, constraints, kept = block.bodies, block.constraints, 0
    marked = ints(lane_union(first_marks) & ~_ELSEWHERE)
    for word in range(1, bodies[0].last_word + 1):
        bodies[word].marked, bodies[word].marks = lane_union(bodies[word].marks), ints(0)
    for first_row in range(0, length, QUEUE_BITS):
        stop, solving = min(first_row + QUEUE_BITS, length), 0
        for position in range(stop - 1, first_row - 1, -1):
            c = row_at(constraints, constraints[position].queued)
            lanes = c.unconverged | (c.first_bit & marked != 0)
            if c.last_word:
                for word in range(c.first_word, c.last_word + 1):
                    lanes |= (c.word == word) & (c.bit & bodies[word].marked != 0)
            c.solving = lanes
            solving += solving + any_lane(lanes)
        kept = shorten_queue(constraints, kept, first_row, stop, solving)
    # While every row stays, a ring hands a finished island's values round unchanged.
    for position in range(kept if kept < length or bodies[0].from_homes else 0):
        follow_rings(row_at(constraints, constraints[position].queued), block.states)
    bodies[0].from_homes = 0
    return kept
