"""Gives each of a tile's contacts a lane in a row of constraints.

A contact's *level* is above that of every earlier contact of its boxes. The constraints are laid out by level, and
within a level by world. So no row holds a box twice, and each box meets its contacts in their own order, wherever they
land. That is why compaction changes no result.
"""

from boxjump.kernels.physics.islands import Tile, listed_contact
from boxjump.kernels.physics.narrow_phase import FLOOR
from boxjump.kernels.physics.workspace import Block
from boxjump.kernels.simd import LANES, Row, Table, inlined, ints, kernel, lane_numbers, where
from boxjump.kernels.simd.links import lane_maximum, link_to, links_in, store_linked, sum_before

_ROW_SHIFT = LANES.bit_length() - 1  # from a place among the constraints to its row


@inlined
def _is_floor(contact: Row) -> bool:
    return contact.a == contact.b and contact.ground == FLOOR  # type: ignore[no-any-return]


@inlined
def _assign_levels(bodies: Table, contacts: Table, constraints: Table, tile: Tile) -> tuple[int, int]:
    """Count each level's contacts in each world. Returns how many levels are the ground's, and how many there are."""
    levels = ground_levels = 0
    for position in range(tile.contacts):
        contact = listed_contact(contacts, position)
        a, b, touching = bodies[contact.a], bodies[contact.b], contact.touching
        level = 0
        if not _is_floor(contact):
            lowest = ground_levels if contact.a != contact.b else min(ground_levels, 1)  # the floor's level is its own
            level = max(lowest, lane_maximum(where(touching, max(a.level, b.level), 0)))
        a.level = where(touching, level + 1, a.level)
        b.level = where(touching, level + 1, b.level)
        constraints[levels].level_places = ints(0)  # in case this contact is the first of a level
        contact.level, contact.place = level, constraints[level].level_places
        constraints[level].level_places += ints(touching)
        levels = max(levels, level + 1)
        ground_levels = levels if contact.a == contact.b else ground_levels
    return ground_levels, levels


@inlined
def _place_levels(constraints: Table, ground_levels: int, levels: int) -> tuple[int, int]:
    """Turn each level's counts into its worlds' first places. Returns the same two numbers for rows.

    A level may begin in the row where the one before it ends, unless that would put two levels of a world in one row.
    """
    place, ground_rows, next_row = 0, 0, ints(0)
    for level in range(levels):
        counts = constraints[level].level_places
        before = sum_before(counts)
        place = max(place, lane_maximum(where(counts > 0, next_row - before, 0)))
        constraints[level].level_places = before + place
        next_row = where(counts > 0, (before + counts + (place + LANES - 1)) & -LANES, next_row)
        place += lane_maximum(before + counts)
        if level + 1 == ground_levels:  # those rows have code of their own
            ground_rows = (place + LANES - 1) // LANES
            place = ground_rows * LANES
    return ground_rows, (place + LANES - 1) // LANES


@inlined
def _put_lone_boxes_last(bodies: Table, contacts: Table, constraints: Table, tile: Tile) -> None:
    """Reorder the floor's level. A box that touches nothing else converges early, so its row soon leaves the queue."""
    joined, rows = ints(0), 0
    while rows < tile.contacts and _is_floor(listed_contact(contacts, rows)):
        contact = listed_contact(contacts, rows)
        joined, rows = joined + ints(contact.touching & (bodies[contact.b].level > 1)), rows + 1
    before = sum_before(joined)
    # Both are relative to the world's first place in the level, which `schedule` adds.
    next_joined, lone_shift = before - constraints[0].level_places, lane_maximum(before + joined) - before
    for position in range(rows):
        contact = listed_contact(contacts, position)
        is_joined = contact.touching & (bodies[contact.b].level > 1)
        contact.place = where(is_joined, next_joined, lone_shift + contact.place)
        next_joined, lone_shift = next_joined + ints(is_joined), lone_shift - ints(is_joined)


@kernel
def schedule(block: Block, tile: Tile) -> int:
    """Link the contacts and their constraints to each other. Returns the rows filled: at most one a contact."""
    contacts, constraints, homes = block.contacts, block.constraints, tile.stop - tile.start
    ground_levels, levels = _assign_levels(block.bodies, contacts, constraints, tile)
    ground_rows, rows = _place_levels(constraints, ground_levels, levels)
    _put_lone_boxes_last(block.bodies, contacts, constraints, tile)
    for index in range(rows):
        constraint = constraints[index]
        constraint.on_ground, constraint.state, constraint.origin = index < ground_rows, homes + 2 * index, ints(-1)
    unused = link_to(constraints, "origin", ints(rows), lane_numbers())
    for position in range(tile.contacts):
        contact = listed_contact(contacts, position)
        place = contact.place + constraints[contact.level].level_places
        row = place >> _ROW_SHIFT
        contact.target = link_to(constraints, "result", row, place)
        contact.target_origin = where(contact.touching, link_to(constraints, "origin", row, place), unused)
        contact.a_state = link_to(block.states, "velocity", row + row + homes, place)
    for position in range(tile.contacts):
        origin = link_to(contacts, "homes", ints(0), lane_numbers()) + contacts[position].listed
        store_linked(constraints, "origin", links_in(listed_contact(contacts, position), "target_origin"), origin)
    for index in range(rows):  # an empty lane may follow any link
        constraint = constraints[index]
        constraint.touching, constraint.origin = constraint.origin >= 0, max(constraint.origin, 0)
    return rows
