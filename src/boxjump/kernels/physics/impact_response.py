"""Stops a box that has just met the ground, as Box2D does: it is pushed out first, and then its velocity is solved.

It touches nothing else here, so it stays in its own lane, and takes a row of constraints for each kind of ground.
"""

from boxjump.kernels.physics.constants import CHECKS, SLOP, TALL_VELOCITY_ITERATIONS, VELOCITY_ITERATIONS
from boxjump.kernels.physics.constraint import prepare, set_impulses, set_limits, solve_position, solve_velocity
from boxjump.kernels.physics.narrow_phase import collide
from boxjump.kernels.physics.properties import platform_rows, properties, set_weights, weights_of
from boxjump.kernels.physics.rigid_body import (
    box_rectangle,
    floor_rectangle,
    get_pose,
    get_velocity,
    ground_pose,
    near_edge,
    set_pose,
    set_velocity,
)
from boxjump.kernels.simd import Constants, Mask, Row, Table, any_lane, floats, inlined, ints, kernel, mask

# Stiffer than the ordinary position solver.
_ITERATIONS = 20
_RATE = 0.75
_OVERLAP = 1.5 * SLOP


@inlined
def _find_constraints(physics: Constants, boxes: Table, constraints: Table, box: Row, chosen: Mask) -> int:
    outline, rows = box_rectangle(physics, box), 1
    floor = floor_rectangle(physics, box.x, properties(box, physics).radius)
    constraints[0].touching = chosen & collide(constraints[0], floor, outline, True, ~near_edge(physics, box))
    for index in range(platform_rows(box)):
        platform, constraint = boxes[physics.num_bodies + index], constraints[rows]
        if any_lane(chosen & platform.in_play):
            touching = collide(constraint, box_rectangle(physics, platform), outline, True, mask(False))
            constraint.touching = chosen & platform.in_play & touching
            rows += any_lane(constraint.touching)
    return rows


@kernel
def respond_to_impact(physics: Constants, boxes: Table, constraints: Table, box: Row, chosen: Mask) -> None:
    rows = _find_constraints(physics, boxes, constraints, box, chosen)
    for row in range(rows):
        set_weights(constraints[row], weights_of(box, box, physics, True))
        set_impulses(constraints[row], ints(0), (floats(0), floats(0), floats(0)))

    pose, solving = get_pose(box), chosen
    for _ in range(_ITERATIONS):
        unconverged = mask(False)
        for row in range(rows):
            lanes = solving & constraints[row].touching
            _, pose, gap = solve_position(constraints[row], physics, ground_pose(), pose, True, lanes, floats(_RATE))
            unconverged |= lanes & (gap < -_OVERLAP)
        solving = unconverged
        if not any_lane(solving):
            break
    set_pose(constraints[0], box, pose)

    velocity, solving = get_velocity(box), chosen
    for row in range(rows):
        set_limits(constraints[row], physics, pose.y)
        velocity = prepare(constraints[row], physics, ground_pose(), pose, velocity, velocity, True)[1]
    for iteration in range(TALL_VELOCITY_ITERATIONS):
        unconverged = mask(False)
        for row in range(rows):
            lanes = solving & constraints[row].touching
            moved, change = solve_velocity(constraints[row], physics, velocity, velocity, True, lanes)
            velocity, unconverged = moved[1], unconverged | (change > constraints[row].tolerance)
        if CHECKS >> iteration & 1 or iteration + 1 == VELOCITY_ITERATIONS:
            solving &= constraints[0].tall if iteration + 1 == VELOCITY_ITERATIONS else unconverged
            if not any_lane(solving):
                break
    set_velocity(constraints[0], box, velocity)
