"""One substep of the native engine, in Box2D's order."""

from boxjump.kernels.physics.constants import POSITION_ITERATIONS, SLOP
from boxjump.kernels.physics.impact import stop_at_floor
from boxjump.kernels.physics.islands import find_heaps
from boxjump.kernels.physics.motion import accelerate, travel, turn_to, wrapped
from boxjump.kernels.physics.solver import Correction, solve_positions, solve_velocities
from boxjump.kernels.physics.stages import Stage, enter
from boxjump.kernels.physics.tiles import Tile, cut_tiles, make_tile
from boxjump.kernels.physics.warm_start import recall, remember
from boxjump.kernels.simd import Constants, Table, floats, spliced

_CORRECTION = Correction(POSITION_ITERATIONS, 0.2, 3 * SLOP)  # faster would overshoot in a pile


@spliced
def _move_tile(
    physics: Constants, boxes: Table, memory: Table, bodies: Table, contacts: Table, tile: Tile, spare: int
) -> None:
    for rank in range(tile.start, tile.stop):
        accelerate(physics, boxes[rank], bodies[rank])
    enter(bodies, Stage.WARM_STARTS)
    recall(physics, boxes, memory, contacts, tile)
    enter(bodies, Stage.VELOCITY_SOLVER)
    find_heaps(physics, boxes, bodies, tile)
    solve_velocities(physics, boxes, bodies, contacts, tile)
    enter(bodies, Stage.WARM_STARTS)
    remember(physics, boxes, memory, contacts, tile)
    enter(bodies, Stage.ACTIONS_AND_MOTION)
    for rank in range(tile.start, tile.stop):
        box, body = boxes[rank], bodies[rank]
        body.start_x, body.start_y, body.start_angle = box.x, box.y, box.angle
        travel(contacts[0], box, body.moving, floats(physics.dt))
    enter(bodies, Stage.POSITION_SOLVER)
    solve_positions(physics, boxes, bodies, contacts, tile, _CORRECTION)
    enter(bodies, Stage.FLOOR_IMPACTS)
    stop_at_floor(physics, boxes, bodies, contacts, tile, spare)
    enter(bodies, Stage.ACTIONS_AND_MOTION)
    for rank in range(tile.start, tile.stop):
        turn_to(contacts[0], boxes[rank], bodies[rank].moving, wrapped(boxes[rank].angle))


@spliced
def move(physics: Constants, boxes: Table, memory: Table, bodies: Table, contacts: Table, count: int) -> None:
    """Advance the moving boxes under their forces, given the `count` contacts found, and a spare row after them."""
    cut_tiles(physics, bodies, contacts, count)
    start = 0
    while start < physics.num_boxes:
        tile = make_tile(start, bodies[start].tile_stop, bodies[start].first_contact)
        _move_tile(physics, boxes, memory, bodies, contacts, tile, count)
        start = tile.stop
