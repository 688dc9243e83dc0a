"""What each agent sees."""

import math

import numpy as np
from numpy.typing import NDArray

from boxjump.game.rewards import height_at
from boxjump.game.rules import BODY_VALUES, SPIN_UNIT, VX_UNIT, VY_UNIT
from boxjump.game.sensors import cast_rays, ray_readings
from boxjump.lanes import (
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
    scatter_records,
    where,
)

_UNDER_HALF = float(np.nextafter(np.float32(0.5), np.float32(0)))


@inlined
def _within(speed: Floats, cap: float) -> Floats:
    """A box can leave an impact faster than the cap, which the next substep then enforces. Report what it can keep."""
    return min(max(speed, -cap), cap)


@kernel
def observe(
    rules: Constants,
    physics: Constants,
    world: Row,
    boxes: Table,
    notes: Table,
    obs: NDArray[np.float32],
    first_world: int,
) -> None:
    """Write the observations of a block of sorted boxes into `obs`, of shape (worlds, agents, values)."""
    cast_rays(rules, physics, boxes, notes)
    worlds = min(LANES, len(obs) - first_world)
    start, rows = first_world * rules.num_boxes * rules.obs_size, lane_numbers() * rules.num_boxes
    filled = BODY_VALUES + rules.shared_values
    time_left = floats(world.horizon - world.clock) / floats(world.horizon)
    first_shared = floats(world.best_height) if rules.include_highest else time_left
    for rank in range(rules.num_boxes):
        box = boxes[rank]
        in_play = box.in_play
        across = box.x / rules.arena_width
        quarters = box.angle * (2 / math.pi)
        left, right, up, down = ray_readings(rules, notes[rank])
        values = (
            where(in_play, min(max(across, 0), 1), floats(across > 0.5)),
            where(in_play, max(floats(height_at(rules, box.y)), -1), -1),
            where(in_play, _within(box.vx, rules.top_speed) / VX_UNIT, 0),
            where(in_play, _within(box.vy, rules.top_speed) / VY_UNIT, 0),
            where(in_play, min(max(quarters - floor(quarters + 0.5), -0.5), _UNDER_HALF), 0),
            where(in_play, _within(box.spin, rules.top_spin) / SPIN_UNIT, 0),
            where(in_play, left, 1),
            where(in_play, right, 1),
            where(in_play, up, 1),
            where(in_play, down, 1),
            floats(box.stable),
            first_shared,
            time_left,
        )
        scatter_records(obs, start, (rows + box.id) * rules.obs_size, worlds, values, filled)

    if rules.agent_one_hot or rules.include_num_boxes:
        for index in range(first_world, first_world + worlds):
            for agent in range(rules.num_boxes):
                for column in range(filled, rules.obs_size):
                    obs[index, agent, column] = column - filled == agent
                if rules.include_num_boxes:
                    obs[index, agent, rules.obs_size - 1] = rules.num_boxes
