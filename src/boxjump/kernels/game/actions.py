"""What the agents' actions do, and which boxes are stable, so that they may jump."""

import numpy as np
from numpy.typing import NDArray

from boxjump.kernels.game.constants import (
    ACTION_SCALE,
    JUMP,
    LEFT,
    NUM_ACTIONS,
    REST_SPEED,
    REST_SUBSTEPS,
    RIGHT,
    WALKING_SPEED,
)
from boxjump.kernels.game.roles import role
from boxjump.kernels.simd import (
    Constants,
    Row,
    Table,
    floats,
    gather,
    ints,
    kernel,
    lane_bits,
    lane_numbers,
    mask,
    where,
)


def are_actions(actions: NDArray[np.int64]) -> bool:
    """Whether all are allowed. After a step has emptied the CPU's caches, NumPy takes 5 % of the next to say so."""
    bits = np.int64(0)
    for index in range(actions.size):
        bits |= actions.flat[index]
    return bool(0 <= bits < NUM_ACTIONS)


@kernel
def apply_actions(rules: Constants, boxes: Table, bodies: Table, actions: NDArray[np.int32], first_world: int) -> None:
    """Set the force on each moving box.

    `actions` has a row per world, with one or two words for each agent. Two are a continuous action, or the halves of
    a discrete one in 64 bits: most trainers give those, and converting them would take a pass of its own.
    """
    width = actions.shape[1] // rules.num_boxes
    start, rows = first_world * actions.shape[1], lane_numbers() * rules.num_boxes
    for rank in range(rules.num_bodies):
        box, body = boxes[rank], bodies[rank]
        own, index = role(box, rules), (rows + box.id) * width
        acting = body.moving & own.is_agent
        action = gather(actions, start, index, acting)
        if rules.continuous_actions:
            push = floats(action) * (1 / ACTION_SCALE)
            jump = floats(gather(actions, start + 1, index, acting)) * (1 / ACTION_SCALE)
        else:
            push, jump = where(action == LEFT, -1.0, floats(action == RIGHT)), floats(action == JUMP)
        pushing = ((push < 0) & (box.vx >= -WALKING_SPEED)) | ((push > 0) & (box.vx <= WALKING_SPEED))
        body.force_x = where(pushing, push * own.strength * rules.push_force, 0)
        body.force_y = where((jump > 0) & box.stable, jump * own.strength * rules.jump_force, 0)


@kernel
def update_stability(rules: Constants, world: Row, boxes: Table, scratch: Table, contacts: Table, count: int) -> None:
    """Update `in_play`, `rest_substeps` and `stable`, given the last substep's contacts, the ground's first."""
    for rank in range(rules.num_bodies):
        scratch[rank].supported = lane_bits(mask(not rules.stable_needs_support))
    grounded, propagating = 0, rules.stable_needs_support
    while grounded < count and contacts[grounded].a == contacts[grounded].b:
        scratch[contacts[grounded].b].supported |= lane_bits(contacts[grounded].supports_b)
        grounded += 1
    while propagating:  # from the ground up, until no further box can be supported
        newly_supported = waiting = 0
        for index in range(grounded, count):
            contact = contacts[index]
            a, b = scratch[contact.a], scratch[contact.b]
            holds_a = lane_bits(contact.supports_a) & ~a.supported
            holds_b = lane_bits(contact.supports_b) & ~b.supported
            gains_support = (holds_b & a.supported) | (holds_a & b.supported)
            a.supported, b.supported = a.supported | gains_support, b.supported | gains_support
            newly_supported, waiting = newly_supported | gains_support, waiting | (holds_a | holds_b) ^ gains_support
        propagating = newly_supported & waiting != 0

    active = world.active
    for rank in range(rules.num_bodies):
        box = boxes[rank]
        box.in_play &= box.y >= rules.removal_y
        at_rest = where(abs(box.vy) < REST_SPEED, min(box.rest_substeps + 1, REST_SUBSTEPS), 0)
        box.rest_substeps = where(active, at_rest, box.rest_substeps)
        supported = (ints(scratch[rank].supported) & (1 << lane_numbers())) != 0
        box.stable = where(active, box.in_play & supported & (at_rest == REST_SUBSTEPS), box.stable)
