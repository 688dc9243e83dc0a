"""What passes between the state and a task's NumPy: bodies in their own order, random numbers, and rewards."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boxjump.kernels.game.spawn import next_uniform
from boxjump.kernels.simd import LANES, entry_point, ints, lane_numbers, prefetch_span, scatter, store_lanes, table
from boxjump.kernels.simd.compiling import Compiled
from boxjump.kernels.state import Rows, State, Tables


class Motion(NamedTuple):
    """The fields that change in an episode."""

    values: NDArray[np.float32]  # (6, worlds, bodies): x, y, angle, vx, vy and spin
    status: NDArray[np.int32]  # (worlds, bodies), whose bytes are `in_play`, `stable` and `rest_substeps`
    best_height: NDArray[np.float64]  # this and the rest are (worlds,)
    clock: NDArray[np.int32]
    idle: NDArray[np.bool_]  # it did not take the last step


def new_motion(num_worlds: int, num_bodies: int) -> Motion:
    values, status = np.empty((6, num_worlds, num_bodies), np.float32), np.empty((num_worlds, num_bodies), np.int32)
    return Motion(values, status, np.empty(num_worlds), np.empty(num_worlds, np.int32), np.empty(num_worlds, np.bool_))


def motion_exporter(state: State, motion: Motion) -> Compiled:
    """`export_motion`, for this form of the state. The motion serves only for its type."""
    purpose = f"exporting motion, general={state.form.general}"
    return entry_point(export_motion, purpose, state.tables, motion, 0, 0, announce=False)


def read_motion(state: State) -> Motion:
    motion = new_motion(state.num_worlds, state.num_bodies)
    motion_exporter(state, motion).call(state.tables, motion, 0, state.num_blocks)
    return motion


def export_motion(state: Tables, motion: Motion, first_block: int, stop_block: int) -> int:
    (_, worlds, bodies), boxes = motion.values.shape, state.boxes
    for block in range(first_block, stop_block):
        rows, start = table(boxes, block * boxes.shape[1]), block * LANES * bodies
        exists = lane_numbers() < worlds - block * LANES
        world = table(state.worlds, 0)[block]
        store_lanes(motion.best_height, block * LANES, world.best_height)
        store_lanes(motion.clock, block * LANES, world.clock)
        store_lanes(motion.idle, block * LANES, ~world.was_active)
        for rank in range(bodies):
            box = rows[rank]
            offsets, ahead = lane_numbers() * bodies + box.id, start + (bodies + rank) * LANES  # in the next block
            prefetch_span(motion.status, ahead, LANES)
            for index, value in enumerate((box.x, box.y, box.angle, box.vx, box.vy, box.spin)):
                prefetch_span(motion.values, index * worlds * bodies + ahead, LANES)
                scatter(motion.values, index * worlds * bodies + start, offsets, exists, value)
            status = ints(box.in_play) | ints(box.stable) << 8 | box.rest_substeps << 16
            scatter(motion.status, start, offsets, exists, status)
    return 0


def export_properties(boxes: Rows, values: NDArray[np.float32], present: NDArray[np.bool_]) -> None:
    """The same for the general form's fields that a start sets."""
    _, worlds, bodies = values.shape
    for block in range(len(boxes)):
        rows, start = table(boxes, block * boxes.shape[1]), block * LANES * bodies
        exists = lane_numbers() < worlds - block * LANES
        for rank in range(bodies):
            box = rows[rank]
            offsets = lane_numbers() * bodies + box.id
            for index, value in enumerate((2 * box.half_width, 2 * box.half_height, box.density, box.strength)):
                scatter(values, index * worlds * bodies + start, offsets, exists, value)
            scatter(present, start, offsets, exists, box.present)


def draw_numbers(worlds: Rows, num_worlds: int, count: int) -> NDArray[np.float64]:
    out = np.empty((num_worlds, count))
    entry_point(draw_uniform, "drawing starts", worlds, out, announce=False).call(worlds, out)
    return out


def draw_uniform(worlds: Rows, out: NDArray[np.float64]) -> None:
    """Fill each row of `out` with the next numbers in [0, 1) from one world's generator."""
    count = out.shape[1]
    for block in range(len(worlds)):
        world, exists = table(worlds, 0)[block], lane_numbers() < len(out) - block * LANES
        for column in range(count):
            scatter(out, block * LANES * count + column, lane_numbers() * count, exists, next_uniform(world, exists))


def share_rewards(given: NDArray[Any], present: NDArray[np.bool_], idle: NDArray[np.bool_], agents: int) -> Any:
    """Each agent's reward and the team's, from a column or a column per agent; and whether all are finite."""
    rewards, team = np.empty((len(given), agents)), np.empty(len(given))
    arguments = given.astype(np.float64, "C", copy=False), present, bool(present.all()), idle, rewards, team
    fill = entry_point(fill_rewards, "sharing rewards", *arguments, announce=False, vectorize=True).call
    return rewards, team, fill(*arguments)


def fill_rewards(
    given: NDArray[np.float64],
    present: NDArray[np.bool_],
    everyone: bool,
    idle: NDArray[np.bool_],
    rewards: NDArray[np.float64],
    team: NDArray[np.float64],
) -> bool:
    agents, stride, finite = rewards.shape[1], given.shape[1] > 1, True
    for world in range(len(rewards)):
        total, count = 0.0, agents
        if everyone and stride and not idle[world]:  # the usual case, with no branch for each agent
            for agent in range(agents):
                rewards[world, agent] = given[world, agent]
                total += given[world, agent]
        else:
            for agent in range(agents):
                reward = given[world, agent * stride] if present[world, agent] and not idle[world] else 0.0
                rewards[world, agent] = reward
                total, count = total + reward, count - (not present[world, agent])
        team[world] = total / count
        finite &= total - total == 0
    return finite


def append_values(values: NDArray[np.float32], obs: NDArray[np.float32]) -> None:
    fill = entry_point(fill_last_columns, "appending a task's values", values, values, announce=False, vectorize=True)
    fill.call(values, obs)


def fill_last_columns(values: NDArray[np.float32], obs: NDArray[np.float32]) -> None:
    """`obs[..., -count:] = values`. A large batch's observations have left the cache, so they are prefetched."""
    (worlds, agents, count), size = values.shape, obs.shape[2]
    for world in range(worlds):
        prefetch_span(obs, (world + 4) * agents * size, agents * size)
        for column in range(count):
            source, target = values[world, :, column], obs[world, :, size - count + column]
            for agent in range(agents):
                target[agent] = source[agent]
