"""What each agent sees."""

import math

import numpy as np
from numpy.typing import NDArray

from boxjump.kernels.game.constants import FALL_DEPTH
from boxjump.kernels.game.extras import observe_extras
from boxjump.kernels.game.observation_layout import BODY_VALUES, SPIN_UNIT, VX_UNIT, VY_UNIT, BodyValues
from boxjump.kernels.game.rewards import count_absent, height_of
from boxjump.kernels.game.roles import role
from boxjump.kernels.game.rules import ABSENT
from boxjump.kernels.game.sensors import cast_rays, centre_readings, find_centres, ray_readings
from boxjump.kernels.simd import (
    LANES,
    Constants,
    Floats,
    Row,
    Table,
    floats,
    floor,
    inlined,
    kernel,
    lane_numbers,
    prefetch_span,
    scatter,
    scatter_records,
    where,
)

_BODY_SIZE = len(BODY_VALUES)
_UNDER_HALF = float(np.nextafter(np.float32(0.5), np.float32(0)))


@inlined
def _clip(speed: Floats, cap: float) -> Floats:
    """Keeps the declared bounds true."""
    return min(max(speed, -cap), cap)


@inlined
def _body_values(rules: Constants, box: Row) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """Place across the arena, height, vertical speed, angle and spin, in the rule set's frame."""
    across, height = box.x / rules.arena_width, height_of(rules, box)
    if rules.screen_frame:
        return 2 * across - 1, where(height < -FALL_DEPTH, -1, floats(height)), 0 - box.vy, 0 - box.angle, 0 - box.spin
    return min(max(across, 0), 1), max(floats(height), -1), box.vy, box.angle, box.spin


@kernel
def observe(
    rules: Constants,
    physics: Constants,
    world: Row,
    boxes: Table,
    scratch: Table,
    obs: NDArray[np.float32],
    first_world: int,
) -> None:
    """Write the observations of a block of sorted boxes into `obs`, of shape (worlds, agents, values)."""
    if rules.true_rays:
        cast_rays(rules, physics, boxes, scratch)
    else:
        find_centres(rules, boxes, scratch)
    worlds = min(LANES, len(obs) - first_world)
    exists = lane_numbers() < worlds
    start, rows = first_world * rules.num_boxes * rules.obs_size, lane_numbers() * rules.num_boxes
    # The best height and the time follow the body's values, and are written with them.
    filled = max(_BODY_SIZE, max(rules.best_height_column, rules.time_column) + 1)
    span = LANES * rules.obs_size
    clock = floats(world.clock if rules.clock_counts_up else world.horizon - world.clock) / floats(world.horizon)
    per_reach = 1 / floats(rules.ray_x), 1 / floats(rules.ray_y)
    best = floats(world.previous_best if rules.best_height_lags else world.best_height)
    for rank in range(rules.num_bodies):
        box, sensor = boxes[rank], scratch[rank]
        in_play = box.in_play
        across, height, vy, angle, spin = _body_values(rules, box)
        quarters = angle * (2 / math.pi)
        left, right, up, down = (
            ray_readings(sensor, per_reach) if rules.true_rays else centre_readings(rules, box, sensor)
        )
        body = BodyValues(
            x=where(in_play, across, floats(across > 0.5)),
            height=where(in_play, height, -1),
            vx=where(in_play, _clip(box.vx, rules.max_speed) / VX_UNIT, 0),
            vy=where(in_play, _clip(vy, rules.max_speed) / VY_UNIT, 0),
            angle=where(in_play, min(max(quarters - floor(quarters + 0.5), -0.5), _UNDER_HALF), 0),
            spin=where(in_play, _clip(spin, rules.max_spin) / SPIN_UNIT, 0),
            left_ray=where(in_play, left, 1),
            right_ray=where(in_play, right, 1),
            up_ray=where(in_play, up, 1),
            down_ray=where(in_play, down, 1),
            stable=floats(box.stable),
        )
        shared = best if rules.best_height_column == _BODY_SIZE else clock, clock
        if first_world + LANES < len(obs):  # the next block's, a little at a time
            prefetch_span(obs, start + (rules.num_boxes + rank) * span, span)
        chosen = exists & role(box, rules).has_index
        scatter_records(obs, start, (rows + box.id) * rules.obs_size, chosen, body[:] + shared, filled)

    for index in range(first_world, first_world + worlds if rules.agent_column != ABSENT else 0):
        for agent in range(rules.num_boxes):
            for other in range(rules.num_boxes):
                obs[index, agent, rules.agent_column + other] = other == agent
    if rules.num_boxes_column != ABSENT:
        present = floats(rules.num_boxes - count_absent(rules, boxes))
        for agent in range(rules.num_boxes):
            scatter(obs, start + rules.num_boxes_column, (rows + agent) * rules.obs_size, exists, present)
    observe_extras(boxes[0], rules, boxes, scratch, obs, start, exists)


def take_columns(rows: NDArray[np.float32], columns: NDArray[np.uint32], out: NDArray[np.float32]) -> None:
    """`out[:] = rows[:, columns]`, for the global state. TorchRL needs it at every step, and NumPy's is slower."""
    for world in range(len(rows)):
        row, target = rows[world], out[world]
        for index in range(len(columns)):
            target[index] = row[columns[index]]
