"""Carries boxes' velocities and poses into the solver, from one constraint to the next, and back out.

A row of constraints writes its results whole, into rows of its own, and the next constraint of each box fetches them by
a link. That is much cheaper than writing each lane back to its box. The links of a box form a ring, so one sweep
follows on from the last.
"""

from boxjump.kernels.physics.islands import Tile
from boxjump.kernels.physics.rigid_body import Pose, Velocity, get_pose, ground_pose, set_pose
from boxjump.kernels.physics.workspace import Block
from boxjump.kernels.simd import Ints, Row, Table, inlined, ints, kernel, lane_numbers, row_offset, where
from boxjump.kernels.simd.links import Links, link_to, links_in, load_linked, store_quads


@inlined
def link_to_state(states: Table, row: int) -> Ints:
    return link_to(states, "velocity", ints(row), lane_numbers())


@inlined
def b_state(states: Table, a_state: Ints) -> Ints:
    """A constraint leaves its b in the row after its a."""
    return a_state + link_to(states, "velocity", ints(1), ints(0))


@inlined
def load_velocity(states: Table, links: Links) -> Velocity:
    x, y, spin, _ = load_linked(states, "velocity", links)
    return Velocity(x, y, spin)


@inlined
def load_pose(states: Table, links: Links) -> Pose:
    x, y, cos, sin = load_linked(states, "pose", links)
    return Pose(x, y, cos, sin, load_linked(states, "angle", links)[0])


@inlined
def store_pose(state: Row, pose: Pose) -> None:
    store_quads(state, "pose", pose[:4])
    store_quads(state, "angle", pose[4:])


@inlined
def constraints_of(first: Row, block: Block) -> Table:
    return block.constraints


@inlined
def read_velocities(constraint: Row, block: Block, on_ground: bool) -> tuple[Velocity, Velocity]:
    b = load_velocity(block.states, links_in(constraint, "b_source"))
    return b if on_ground else load_velocity(block.states, links_in(constraint, "a_source")), b


@inlined
def write_velocities(constraint: Row, block: Block, on_ground: bool, moved: tuple[Velocity, Velocity]) -> None:
    a, b = block.states[constraint.state], block.states[constraint.state + 1]
    if not on_ground:
        store_quads(a, "velocity", moved[0][:])
    store_quads(b, "velocity", moved[1][:])


@inlined
def read_poses(constraint: Row, block: Block, on_ground: bool) -> tuple[Pose, Pose]:
    a = ground_pose() if on_ground else load_pose(block.states, links_in(constraint, "a_source"))
    return a, load_pose(block.states, links_in(constraint, "b_source"))


@inlined
def write_poses(constraint: Row, block: Block, on_ground: bool, a: Pose, b: Pose) -> None:
    row = constraint.state
    if not on_ground:
        store_pose(block.states[row], a)
    store_pose(block.states[row + 1], b)


@inlined
def start_from_homes(constraint: Row, states: Table) -> None:
    """Have the next sweep read each box's home at its first constraint, whose link leads on rather than back."""
    own = link_to(states, "velocity", ints(constraint.state), ints(0))
    constraint.a_source = where(constraint.a_link >= own, constraint.a_home, constraint.a_link)
    constraint.b_source = where(constraint.b_link >= own, constraint.b_home, constraint.b_link)
    constraint.solving = constraint.touching


@inlined
def follow_rings(constraint: Row, states: Table) -> None:
    """For later sweeps. A lane that has finished reads its own results, as the rows before it may leave the queue."""
    constraint.a_source = where(constraint.solving, constraint.a_link, constraint.own_state)
    constraint.b_source = where(constraint.solving, constraint.b_link, b_state(states, constraint.own_state))


@kernel
def start_positions(first: Row, block: Block, tile: Tile, rows: int) -> None:
    block.bodies[0].from_homes = 1
    for row in range(rows):
        block.constraints[row].queued = row_offset(block.constraints, row)
        start_from_homes(block.constraints[row], block.states)
    for rank in range(tile.start, tile.stop):
        store_pose(block.states[rank - tile.start], get_pose(block.boxes[rank]))


@kernel
def finish_positions(first: Row, block: Block, tile: Tile) -> None:
    for rank in range(tile.start, tile.stop):
        set_pose(first, block.boxes[rank], load_pose(block.states, links_in(block.bodies[rank], "latest")))
