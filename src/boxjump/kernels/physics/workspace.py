"""What the physics needs only during one substep of one block. Each thread has its own."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from boxjump.kernels.simd import BITS, FLOATS, INDEX, INT_QUADS, INTS, LANES, QUADS, Constants, Table, inlined, layout

# One row per rank.
BODY = layout(
    force_x=FLOATS,  # at the centre, in N on a default box and more on a heavier one: the physics' input
    force_y=FLOATS,
    moving=BITS,  # the box takes part in this substep: the physics' other input
    start_x=FLOATS,  # the pose from which it is swept against the floor
    start_y=FLOATS,
    start_angle=FLOATS,
    start_clearance=FLOATS,  # m from its lowest corner to the floor's level, in that pose
    time_left=FLOATS,  # s of this substep that the sweep covers
    impact_pending=BITS,  # its path nears the floor, and has yet to be swept
    swapped=BITS,  # it has changed places with the first box of its tile, to be swept there
    rolls=INDEX,  # how many lanes that row was rolled by first, to make room
    sweeping=BITS,  # it may yet hit the floor
    furthest=INTS,  # the highest rank that it touches
    linked=BITS,  # a contact reaches from this rank or a lower one to a higher one, so the next rank shares its island
    in_pile=BITS,  # its island is a pile, which the solver over-relaxes
    uneven=BITS,  # its island's masses differ greatly. This and the next two serve `unlike_masses.py`
    root=INTS,  # the id of the body from which Box2D would order its contacts
    delay=INTS,  # the least of its contacts'
    island=INTS,  # its island's bit in `island_set.py`, or its number in `compaction/convergence.py`
    marks=INTS,  # not about this rank: a word of a set of islands, which need another iteration
    last_marks=INTS,  # the same at the last check. This and the next serve `island_set.py`
    onward=INTS,  # the bit of the island that goes on into the next word, or 0
    level=INTS,  # the least that its next contact could have. This and the next four serve `compaction/`
    latest=INTS,  # a link to the STATE that its last constraint leaves it in, or else to its home
    marked=INDEX,  # the union of all lanes' `marks`
    last_word=INDEX,  # of that set, in the first row only
    from_homes=INDEX,  # likewise: 1 until the position solver's first check
    last_partner=INDEX,  # the highest rank that it may touch, in any lane
    tile_start=INDEX,  # the first rank of its tile, whose row holds the next two
    tile_stop=INDEX,
    first_contact=INDEX,
    stage=INDEX,  # in the first row only: this thread's `Stage`
)

# A contact joins the same two ranks in every lane.
_CONTACT: dict[str, Any] = {
    "a": INDEX,
    "b": INDEX,  # above a, or equal to it for the contact of that box with the ground, which then acts as a
    "ground": INDEX,  # if so, 0 for the floor, or a platform's number from 1. The plain form leaves it 0
    "next": INDEX,  # the next contact of its tile
    "listed": INDEX,  # not about this row: the rows' `listed` fields hold the offsets of the open tile's contacts
    "touching": BITS,  # until the narrow phase, that they may
    "supports_a": BITS,  # b holds a up
    "supports_b": BITS,
}
_GENERAL_CONTACT = {"delay": INTS}  # how many sweeps after the first of its island it starts

# A constraint is a contact as the solver takes it: either more fields of the contact's row, or a lane of another row.
_CONSTRAINT: dict[str, Any] = {
    "on_ground": INDEX,  # 1 or 0, for the whole row
    "queued": INDEX,  # not about this row: the rows' `queued` fields hold the offsets of those still being solved
    "touching": BITS,
    "in_pile": BITS,
    "tall": BITS,
    "nx": FLOATS,  # unit normal, from a to b. The tangent is (ny, -nx)
    "ny": FLOATS,
    "plane": FLOATS,  # m from the origin of the body that owns the touched face to that face
    "features": INTS,  # as in a CONTACT_CACHE key
    "tolerance": FLOATS,  # the largest change in an impulse that counts as converged
    "solving": BITS,  # last, to share cache lines with the rest of what a sweep reads
}
_GENERAL_CONSTRAINT = {
    "delay": INTS,
    **dict.fromkeys(("a_linear", "b_linear", "a_angular", "b_angular", "friction", "half_height"), FLOATS),
}
_FIXED = dict(
    **_CONSTRAINT,
    impulse_x=FLOATS,  # on b, so far
    impulse_y=FLOATS,
    mass=FLOATS,  # the impulse that changes a speed by 1
    # How far each impulse may fall in an iteration: by itself, plus the other times these.
    **dict.fromkeys(("lower_x", "upper_x", "lower_y", "upper_y"), FLOATS),
)
_ROTATING = dict(
    **_CONSTRAINT,
    normal1=FLOATS,  # impulses so far
    normal2=FLOATS,
    tangent=FLOATS,
    two_points=BITS,
    # The geometry, fixed to the bodies: a face of one (the reference), and points on the other (the incident).
    b_is_reference=BITS,
    face_x=FLOATS,
    face_y=FLOATS,
    point1_x=FLOATS,
    point1_y=FLOATS,
    point2_x=FLOATS,
    point2_y=FLOATS,
    # Lever arms about each body's centre: of each point's normal, and of the tangent, on which both points lie.
    a_normal1=FLOATS,
    b_normal1=FLOATS,
    a_normal2=FLOATS,
    b_normal2=FLOATS,
    a_tangent=FLOATS,
    b_tangent=FLOATS,
    # The impulse that changes a speed by 1; 0 for a second point that is absent.
    normal_mass1=FLOATS,
    normal_mass2=FLOATS,
    tangent_mass=FLOATS,
    # The impulse at a point that does as much to its speed as a unit impulse at the other point, or of friction.
    coupling1=FLOATS,
    coupling2=FLOATS,
    friction_coupling1=FLOATS,
    friction_coupling2=FLOATS,
    joint_gain=FLOATS,  # 1 / (1 - coupling1 * coupling2), for solving both points at once
)
_POINT_FRICTION = {
    "split": BITS,  # each point has its own friction, in place of the shared one
    **dict.fromkeys(("tangent1", "tangent2"), FLOATS),  # impulses so far
    **dict.fromkeys(("a_tangent1", "b_tangent1", "a_tangent2", "b_tangent2"), FLOATS),
    **dict.fromkeys(("tangent_mass1", "tangent_mass2", "tangent_coupling"), FLOATS),
}

# What `in_place.py` adds.
_IN_PLACE = {
    **dict.fromkeys(("a_box", "b_box"), INDEX),  # the offsets of those rows
    "word": INDEX,  # and of the row with its islands' word; see `island_set.py`
    "bit": INTS,  # its island's in that word, or 0 where it does not touch
}
_OFTEN_READ = dict.fromkeys(("a_box", "b_box", "word", "a", "b", "listed", "queued", "on_ground"), INDEX)

# What `compaction/` adds. A contact and its constraint fetch each other's quads.
_COMPACTED_CONTACT = {
    "level": INDEX,
    "place": INTS,  # among its world's contacts of that level
    "target": INTS,  # a link to its constraint's `result`
    "target_origin": INTS,  # and to its `origin`
    "a_state": INTS,  # to the STATE in which that leaves a. It leaves b in the next row
    "homes": INT_QUADS,  # the constraint's `a_home` and `b_home`, and whether a's face is preferred
    "links": INT_QUADS,  # its `a_link`, `b_link`, its island's number, and its flags
    "cached": QUADS,  # the last substep's features and impulses
}
_COMPACTED_GENERAL_CONTACT = dict.fromkeys(("outline", "weights", "others"), QUADS)
_COMPACTED_CONSTRAINT = {
    "level_places": INTS,  # about the level with this row's number: how many each world needs, and then its first
    "state": INDEX,  # the row of STATE in which it leaves its a's. Its b's are in the next
    "origin": INTS,  # a link to its contact
    **dict.fromkeys(("a_home", "b_home"), INTS),  # to the STATE from which the box starts
    **dict.fromkeys(("a_link", "b_link"), INTS),  # to where the box's constraint before leaves it, or else its last
    **dict.fromkeys(("a_source", "b_source"), INTS),  # to the STATE that the next sweep reads
    "own_state": INTS,  # to that in which it leaves its a
    "first_bit": INTS,  # its island's, in the first word of a set of islands
    **dict.fromkeys(("word", "bit"), INTS),  # the same in a later word. The next two are the row's range of those
    **dict.fromkeys(("first_word", "last_word"), INDEX),
    "unconverged": BITS,
    "flags": INTS,
    "result": QUADS,  # the features and which box is held up, and the impulses
}
# A box on its way through the solver. The first rows are *homes*: a tile's ranks as they enter it.
STATE = layout(velocity=QUADS, pose=QUADS, angle=QUADS)


def is_compacted(fixed_rotation: bool) -> bool:
    return LANES > 1 and not fixed_rotation


def solver_layouts(fixed_rotation: bool, general: bool) -> tuple[np.dtype[np.void], np.dtype[np.void]]:
    """The rows of contacts and of constraints. Their fields decide which solver is compiled."""
    contact, constraint = _CONTACT, _FIXED if fixed_rotation else _ROTATING
    if general:
        contact = contact | _GENERAL_CONTACT
        constraint = constraint | _GENERAL_CONSTRAINT | ({} if fixed_rotation else _POINT_FRICTION)
    if not is_compacted(fixed_rotation):
        return (layout(**_OFTEN_READ | contact | constraint | _IN_PLACE),) * 2  # so that those share a cache line
    contact = contact | _COMPACTED_CONTACT | (_COMPACTED_GENERAL_CONTACT if general else {})
    return layout(**contact), layout(**constraint | _COMPACTED_CONSTRAINT)


class Block(NamedTuple):
    """One block's part of the state, with the constants and the workspace, as the physics takes them."""

    physics: Constants
    boxes: Table
    cache: Table
    bodies: Table
    contacts: Table
    constraints: Table  # unless they are compacted, only those of an impact
    states: Table


class Stage(IntEnum):
    """What a thread is doing. `boxjump bench` samples it, as a profiler would."""

    OUTSIDE = 0
    CONTACTS = 1
    ACTIONS_AND_MOTION = 2
    WARM_STARTS = 3
    VELOCITY_SOLVER = 4
    POSITION_SOLVER = 5
    FLOOR_IMPACTS = 6
    STABILITY_AND_REWARDS = 7
    SENSORS_AND_OBSERVATIONS = 8
    COMPACTION = 9


@inlined
def enter_stage(bodies: Table, stage: Stage) -> None:
    bodies[0].stage = stage.value
