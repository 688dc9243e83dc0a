"""Finds which islands have converged, when each contact is solved in its own row.

Each world has a set of its islands, with a bit for each. A word of it serves a run of ranks, so all of a contact's
lanes use the same word. The words are in the bodies' first rows. `compaction/convergence.py` does this job there.
"""

from boxjump.kernels.physics.constraint import QUEUE_BITS, shorten_queue
from boxjump.kernels.physics.islands import Tile
from boxjump.kernels.physics.workspace import Block
from boxjump.kernels.simd import (
    Ints,
    Mask,
    Row,
    Table,
    any_lane,
    inlined,
    ints,
    kernel,
    mask,
    row_at,
    row_offset,
    where,
)

_WORD_RANKS = 16  # under 32, so that no word is negative


@inlined
def _count_words(tile: Tile) -> int:
    return (tile.stop - tile.start + _WORD_RANKS - 1) // _WORD_RANKS


@inlined
def number_islands(bodies: Table, tile: Tile) -> None:
    """Set each body's `island` to its bit. An island that goes on into the next word has the first bit there."""
    for word in range(_count_words(tile)):
        bit, first = ints(1), tile.start + word * _WORD_RANKS
        for rank in range(first, min(first + _WORD_RANKS, tile.stop)):
            bodies[rank].island = bit
            bit = where(bodies[rank].linked, bit, bit + bit)
        last = bodies[min(first + _WORD_RANKS, tile.stop) - 1]
        bodies[word].onward = where(last.linked, last.island, 0)


@inlined
def set_island(contact: Row, bodies: Table, tile: Tile) -> None:
    contact.word = row_offset(bodies, (contact.b - tile.start) // _WORD_RANKS)
    contact.bit = where(contact.touching, bodies[contact.b].island, 0)


@inlined
def start_solving(bodies: Table, tile: Tile) -> None:
    for word in range(_count_words(tile)):
        bodies[word].marks, bodies[word].last_marks = ints(0), ints(-1)


@inlined
def mark_unconverged(contact: Row, block: Block, lanes: Mask) -> Ints:
    """Add these lanes' islands to the set. Those of its first word are returned instead, to stay in a register."""
    marks = where(lanes, contact.bit, 0)
    if contact.word:
        row_at(block.bodies, contact.word).marks |= marks
        return ints(0)
    return marks


@kernel
def _join_words(bodies: Table, tile: Tile, first_marks: Ints) -> tuple[Mask, Mask]:
    """Move the set to `last_marks`. Returns the lanes in which an island has just finished, and those with any left."""
    bodies[0].marks = first_marks
    for word in range(1, _count_words(tile)):
        bodies[word].marks |= ints(bodies[word - 1].marks & bodies[word - 1].onward != 0)
    finished = unfinished = carried = mask(False)
    for word in range(_count_words(tile) - 1, -1, -1):
        own = bodies[word]
        marks = own.marks | where(carried, own.onward, 0)
        finished, unfinished = finished | (own.last_marks != marks), unfinished | (marks != 0)
        own.last_marks, own.marks, carried = marks, ints(0), marks & 1 != 0
    return finished, unfinished


@kernel
def _keep_marked(bodies: Table, contacts: Table, length: int) -> int:
    kept = 0
    for first_row in range(0, length, QUEUE_BITS):
        stop, solving = min(first_row + QUEUE_BITS, length), 0
        for position in range(stop - 1, first_row - 1, -1):
            contact = row_at(contacts, contacts[position].queued)
            contact.solving = contact.bit & row_at(bodies, contact.word).last_marks > 0
            solving += solving + any_lane(contact.solving)
        kept = shorten_queue(contacts, kept, first_row, stop, solving)
    return kept


@inlined
def drop_converged(first: Row, block: Block, tile: Tile, length: int, first_marks: Ints) -> int:
    """Keep solving only the islands in the set, and empty it. Returns the queue's new length."""
    bodies, contacts = block.bodies, block.contacts
    if tile.stop - tile.start <= _WORD_RANKS:
        finished, unfinished, bodies[0].last_marks = bodies[0].last_marks != first_marks, first_marks != 0, first_marks
    else:
        finished, unfinished = _join_words(bodies, tile, first_marks)
    if not any_lane(unfinished):
        return 0
    if not any_lane(finished):
        return length
    return _keep_marked(bodies, contacts, length)
