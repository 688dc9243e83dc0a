"""One substep of the native engine, in Box2D's order."""

from boxjump.lanes import Constants, Table, floats, inlined
from boxjump.physics.constants import POSITION_ITERATIONS, SLOP
from boxjump.physics.impact import stop_at_floor
from boxjump.physics.motion import accelerate, travel, turn_to, wrapped
from boxjump.physics.solver import solve_positions, solve_velocities
from boxjump.physics.warm_start import recall, remember

_CORRECTION = (POSITION_ITERATIONS, 0.2, 3 * SLOP)  # for solve_positions: faster would overshoot in a pile


@inlined
def move(physics: Constants, boxes: Table, memory: Table, bodies: Table, contacts: Table, count: int) -> None:
    """Advance the moving boxes under their forces, given the `count` contacts found, and a spare row for each box."""
    for rank in range(physics.num_boxes):
        accelerate(physics, boxes[rank], bodies[rank])
    recall(physics, boxes, memory, contacts, count)
    solve_velocities(physics, boxes, bodies, contacts, 0, count)
    remember(physics, boxes, memory, contacts, count)
    for rank in range(physics.num_boxes):
        box, body = boxes[rank], bodies[rank]
        body.start_x, body.start_y, body.start_angle = box.x, box.y, box.angle
        travel(contacts[0], box, body.moving, floats(physics.dt))
    solve_positions(physics, boxes, bodies, contacts, 0, count, _CORRECTION)
    stop_at_floor(physics, boxes, bodies, contacts, count)
    for rank in range(physics.num_boxes):
        turn_to(contacts[0], boxes[rank], bodies[rank].moving, wrapped(boxes[rank].angle))
