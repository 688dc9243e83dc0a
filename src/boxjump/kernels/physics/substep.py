"""One substep of the native engine, in Box2D's order."""

from boxjump.kernels.physics import in_place
from boxjump.kernels.physics.compaction import constraints, states
from boxjump.kernels.physics.impact_gathering import solve_impacts
from boxjump.kernels.physics.islands import cut_tiles, find_islands, open_tile
from boxjump.kernels.physics.rigid_body import integrate_position, integrate_velocity, set_angle, wrap_angle
from boxjump.kernels.physics.solver import solve_positions, solve_velocities
from boxjump.kernels.physics.unlike_masses import order_uneven
from boxjump.kernels.physics.workspace import Block, Stage, enter_stage
from boxjump.kernels.simd import Floats, floats, ints, select_by_field

_make_constraints = select_by_field("origin", present=constraints.make_constraints, absent=in_place.make_constraints)
_start_velocities = select_by_field("origin", present=constraints.start_velocities, absent=in_place.start_velocities)
_finish_velocities = select_by_field("origin", present=constraints.finish_velocities, absent=in_place.finish_velocities)
_start_positions = select_by_field("origin", present=states.start_positions, absent=in_place.start_positions)
_finish_positions = select_by_field("origin", present=states.finish_positions, absent=in_place.finish_positions)


def move(block: Block, gravity: Floats, count: int) -> None:
    """Advance the moving boxes under their forces, given the `count` contacts found. `step.py` makes it a kernel."""
    physics, boxes, bodies, first, start = block.physics, block.boxes, block.bodies, block.constraints[0], 0
    cut_tiles(physics, bodies, block.contacts, count)
    while start < physics.num_bodies:
        tile = open_tile(physics, bodies, block.contacts, count, start)
        for rank in range(tile.start, tile.stop):
            integrate_velocity(physics, boxes[rank], bodies[rank], gravity)
            bodies[rank].furthest = ints(0)
        enter_stage(bodies, Stage.CONTACTS)
        rows = _make_constraints(first, block, tile)
        enter_stage(bodies, Stage.WARM_STARTS)
        find_islands(physics, boxes, bodies, tile)
        delayed = order_uneven(first, boxes, bodies, block.contacts, tile)
        _start_velocities(first, block, tile, rows)
        enter_stage(bodies, Stage.VELOCITY_SOLVER)
        solve_velocities(block, tile, rows, delayed)
        enter_stage(bodies, Stage.WARM_STARTS)
        for rank in range(tile.start, tile.stop):
            boxes[rank].cached_contacts = ints(0)
        _finish_velocities(first, block, tile, rows)
        enter_stage(bodies, Stage.ACTIONS_AND_MOTION)
        for rank in range(tile.start, tile.stop):
            box, body = boxes[rank], bodies[rank]
            body.start_x, body.start_y, body.start_angle = box.x, box.y, box.angle
            integrate_position(first, box, body.moving, floats(physics.dt))
        enter_stage(bodies, Stage.POSITION_SOLVER)
        _start_positions(first, block, tile, rows)
        solve_positions(block, tile, rows)
        _finish_positions(first, block, tile)
        enter_stage(bodies, Stage.FLOOR_IMPACTS)
        solve_impacts(physics, boxes, bodies, block.constraints, tile)
        enter_stage(bodies, Stage.ACTIONS_AND_MOTION)
        for rank in range(tile.start, tile.stop):
            set_angle(first, boxes[rank], bodies[rank].moving, wrap_angle(boxes[rank].angle))
        start = tile.stop
