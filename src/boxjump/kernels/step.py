"""The order of play for a block of worlds: act, move, judge and pay for each substep; then end, restart and observe.

The native engine runs all of it in one call. Box2D replaces only the move, and calls the same stages around it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boxjump.kernels.game.actions import act
from boxjump.kernels.game.observation import observe
from boxjump.kernels.game.rewards import fall_cost, pay
from boxjump.kernels.game.spawn import spawn
from boxjump.kernels.game.stability import judge_boxes
from boxjump.kernels.game.tower import update_supports
from boxjump.kernels.physics.native import move
from boxjump.kernels.physics.pairs import OUT_OF_ROOM, find_contacts
from boxjump.kernels.physics.ranks import sort_by_x
from boxjump.kernels.physics.stages import Stage, enter
from boxjump.kernels.simd import (
    LANES,
    Constants,
    Row,
    Table,
    any_lane,
    doubles,
    floats,
    flush_denormals,
    inlined,
    ints,
    lane_numbers,
    restore_denormals,
    scatter,
    spliced,
    table,
)
from boxjump.kernels.state import MEMORY_SLOTS

Rows = NDArray[np.void]

# What a call does: play a step; finish one that ran out of contact rows; only begin the episodes marked `restart`;
# or, for Box2D, one part of a step.
PLAY, RESUME, RESTART, BEFORE_MOVE, AFTER_MOVE, FINISH = range(6)


class Batch(NamedTuple):
    """The constants and the state."""

    rules: Rows
    physics: Rows
    worlds: Rows
    boxes: Rows
    memory: Rows


class Workspace(NamedTuple):
    """One thread's scratch tables."""

    bodies: Rows
    notes: Rows
    contacts: Rows


class Outcome(NamedTuple):
    """What a step returns, a row per world."""

    obs: NDArray[np.float32]
    agent_rewards: NDArray[np.float64]
    team_reward: NDArray[np.float64]
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]
    best_height: NDArray[np.float32]


class Block(NamedTuple):
    rules: Constants
    physics: Constants
    world: Row
    boxes: Table
    memory: Table
    bodies: Table
    notes: Table
    contacts: Table
    first_world: int


@inlined
def _open(batch: Batch, workspace: Workspace, index: int) -> Block:
    first_box = index * batch.boxes.shape[1]
    return Block(
        table(batch.rules, 0)[0],
        table(batch.physics, 0)[0],
        table(batch.worlds, 0)[index],
        table(batch.boxes, first_box),
        table(batch.memory, first_box * MEMORY_SLOTS),
        table(workspace.bodies, 0),
        table(workspace.notes, 0),
        table(workspace.contacts, 0),
        index * LANES,
    )


@inlined
def _begin_substep(block: Block, substep: int) -> None:
    """Say which boxes move. A world whose episode ended in the last step sits this one out, and then restarts."""
    world = block.world
    if substep == 0:
        world.stepping, world.restart, world.earlier_best = world.playing, world.over, world.best_height
    for rank in range(block.rules.num_boxes):
        box = block.boxes[rank]
        block.bodies[rank].moving = world.playing & box.in_play
        if substep == 0:
            box.reward = doubles(0)


@spliced
def _judge(block: Block, contact_count: int) -> None:
    judge_boxes(block.rules, block.world, block.boxes, block.notes, block.contacts, contact_count)
    pay(block.rules, block.world, block.boxes, block.notes)


@spliced
def _before_move(block: Block, actions: NDArray[np.int32]) -> None:
    if block.rules.rewards_before_move:
        _judge(block, 0)
    act(block.rules, block.boxes, block.bodies, actions, block.first_world)


@spliced
def _after_move(block: Block, contact_count: int) -> None:
    if not block.rules.rewards_before_move:
        _judge(block, contact_count)
    sort_by_x(block.physics, block.boxes, block.memory)


@inlined
def _end_step(block: Block, outcome: Outcome) -> None:
    """Advance the clock, end the episodes that are out of time, and report rewards and endings."""
    rules, world, first, lanes = block.rules, block.world, block.first_world, lane_numbers()
    exists = lanes < len(outcome.obs) - first
    if rules.reward_only_biggest_tower:
        update_supports(rules, block.physics, world, block.boxes)
    cost, total = fall_cost(rules, world, block.boxes), doubles(0)
    for rank in range(rules.num_boxes):
        box = block.boxes[rank]
        scatter(
            outcome.agent_rewards, first * rules.num_boxes, lanes * rules.num_boxes + box.id, exists, box.reward - cost
        )
        total += box.reward - cost
    world.clock += ints(world.stepping)
    terminated, truncated = (
        world.stepping & ~world.playing,
        world.stepping & (world.clock >= world.horizon + rules.unrewarded_steps),
    )
    world.playing &= ~truncated
    world.over |= terminated | truncated
    scatter(outcome.team_reward, first, lanes, exists, total / rules.team_divisor)
    scatter(outcome.terminated, first, lanes, exists, terminated)
    scatter(outcome.truncated, first, lanes, exists, truncated)


@spliced
def _restart_and_observe(block: Block, outcome: Outcome) -> None:
    world, first, lanes = block.world, block.first_world, lane_numbers()
    if any_lane(world.restart):
        spawn(block.rules, world, block.boxes)
    sort_by_x(block.physics, block.boxes, block.memory)
    observe(block.rules, block.physics, world, block.boxes, block.notes, outcome.obs, first)
    scatter(outcome.best_height, first, lanes, lanes < len(outcome.obs) - first, floats(world.best_height))


def run_native(
    batch: Batch, workspace: Workspace, outcome: Outcome, actions: NDArray[np.int32], task: int, index: int, start: int
) -> int:
    """Do `task`, PLAY or RESTART, for a block, from substep `start`.

    Returns the number of substeps left. If there are any, the contacts needed more rows: go on from there with more.
    """
    mode, block = flush_denormals(), _open(batch, workspace, index)
    room = len(workspace.contacts) - 1  # the last is for impacts
    if task == PLAY:
        for substep in range(start, block.rules.substeps):
            enter(block.bodies, Stage.CONTACTS)
            _begin_substep(block, substep)
            count = find_contacts(block.physics, block.boxes, block.bodies, block.contacts, room)
            if count == OUT_OF_ROOM:
                restore_denormals(mode)
                return int(block.rules.substeps - substep)
            enter(block.bodies, Stage.ACTIONS_AND_MOTION)
            _before_move(block, actions)
            move(block.physics, block.boxes, block.memory, block.bodies, block.contacts, count)
            enter(block.bodies, Stage.STABILITY_AND_REWARDS)
            _after_move(block, count)
        _end_step(block, outcome)
    enter(block.bodies, Stage.SENSORS_AND_OBSERVATIONS)
    _restart_and_observe(block, outcome)
    enter(block.bodies, Stage.OUTSIDE)
    restore_denormals(mode)
    return 0


def run_rules(
    batch: Batch, workspace: Workspace, outcome: Outcome, actions: NDArray[np.int32], task: int, index: int, number: int
) -> None:
    """Do one part of a step for a block. `number` is the substep before a move, and the count of contacts after it."""
    block = _open(batch, workspace, index)
    if task == BEFORE_MOVE:
        _begin_substep(block, number)
        _before_move(block, actions)
    elif task == AFTER_MOVE:
        _after_move(block, number)
    else:
        if task == FINISH:
            _end_step(block, outcome)
        _restart_and_observe(block, outcome)
