"""The order of play for a block of worlds.

Each substep finds contacts, applies actions, moves the boxes, updates stability and accumulates rewards. The step then
ends episodes, resets worlds and observes. The native engine does all of it in `run_native`. Box2D replaces the contacts
and the move, and calls the same stages around them through `run_rules`.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boxjump.config import PLAIN, Config, Form
from boxjump.kernels.game.actions import apply_actions, update_stability
from boxjump.kernels.game.observation import observe
from boxjump.kernels.game.rewards import accumulate_rewards, count_absent, fall_penalty, update_supports
from boxjump.kernels.game.roles import role
from boxjump.kernels.game.rules import GENERAL_RULE_SCRATCH, RULE_SCRATCH, rule_constants
from boxjump.kernels.game.spawn import spawn
from boxjump.kernels.physics.broad_phase import CONTACT_OVERFLOW, find_contacts, sort_by_x
from boxjump.kernels.physics.constants import physics_constants
from boxjump.kernels.physics.substep import move
from boxjump.kernels.physics.workspace import BODY, STATE, Block, Stage, enter_stage, is_compacted, solver_layouts
from boxjump.kernels.simd import (
    LANES,
    Constants,
    Doubles,
    Mask,
    Row,
    Table,
    any_lane,
    doubles,
    external,
    floats,
    flush_denormals,
    inlined,
    ints,
    ir_inlined,
    lane_numbers,
    mask,
    prefetch_row,
    prefetch_span,
    restore_denormals,
    scatter,
    scatter_records,
    store_lanes,
    table,
    where,
)
from boxjump.kernels.state import MAX_PLATFORMS, Rows, Tables

# What a call does. The first three are a `Backend`'s methods. RESUME finishes a STEP that returned CONTACT_OVERFLOW.
STEP, RESET, OBSERVE, RESUME = range(4)
BEFORE_MOVE, AFTER_MOVE, END_STEP = range(4, 7)  # the parts of a STEP, for `run_rules`
OK = 0  # the status of a call that has finished

_move = external(move)  # about half of the step's code


class Params(NamedTuple):
    """The options as the kernels read them: one record each. Nothing changes them once they are made."""

    rules: Rows
    physics: Rows


def make_params(config: Config, form: Form = PLAIN) -> Params:
    return Params(rule_constants(config, form), physics_constants(config, form))


class Outputs(NamedTuple):
    """What a step writes, a row per world. RESET and OBSERVE write only `obs` and `best_height`."""

    obs: NDArray[np.float32]
    agent_rewards: NDArray[np.float64]
    team_reward: NDArray[np.float64]
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]
    best_height: NDArray[np.float32]


class Workspace(NamedTuple):
    """One thread's scratch tables. The first two have a row per body."""

    bodies: Rows
    scratch: Rows
    contacts: Rows
    constraints: Rows
    states: Rows


def workspace_layouts(config: Config, form: Form) -> tuple[np.dtype[np.void], ...]:
    """The row of each table in a `Workspace`."""
    scratch = GENERAL_RULE_SCRATCH if form.general else RULE_SCRATCH
    return BODY, scratch, *solver_layouts(config.fixed_rotation, form.general), STATE


def workspace_rows(config: Config, form: Form, contact_rows: int) -> tuple[int, ...]:
    """How many rows each has."""
    bodies = config.num_boxes + form.num_crates
    impact_rows = 1 + MAX_PLATFORMS * form.general  # one for each kind of ground
    if not is_compacted(config.fixed_rotation):
        return bodies, bodies, contact_rows, impact_rows, 1
    return bodies, bodies, contact_rows, max(contact_rows, impact_rows), bodies + 2 * contact_rows


class _Block(NamedTuple):
    """One block's part of the state, with the constants and the workspace, as the stages take them."""

    rules: Constants
    physics: Constants
    world: Row
    boxes: Table
    cache: Table
    bodies: Table
    scratch: Table
    contacts: Table
    constraints: Table
    states: Table
    first_world: int


def run_native(
    state: Tables, params: Params, actions: NDArray[np.int32], out: Outputs, workspace: Workspace, task: int, index: int
) -> int:
    """Do `task` for block `index`. Returns OK, or CONTACT_OVERFLOW to ask for more contact rows and then RESUME."""
    block, substeps_left = _select_block(state, params, workspace, index), state.substeps_left[index]
    if (task == RESET and not any_lane(block.world.needs_reset)) or (task == RESUME and not substeps_left):
        return OK
    float_mode, substeps = flush_denormals(), block.rules.substeps
    capacity = len(workspace.contacts) - 1  # one more is written, to see whether it is needed
    if task in (STEP, RESUME):
        prefetch_row(table(state.worlds, 0)[index + 1])
        _prefetch_arrays(block, actions, out)
        for substep in range(substeps - substeps_left if task == RESUME else 0, substeps):
            enter_stage(block.bodies, Stage.CONTACTS)
            _start_substep(block, substep)
            count = find_contacts(block.physics, block.boxes, block.bodies, block.contacts, block.constraints, capacity)
            if count == CONTACT_OVERFLOW:
                state.substeps_left[index] = substeps - substep
                restore_denormals(float_mode)
                return CONTACT_OVERFLOW
            enter_stage(block.bodies, Stage.ACTIONS_AND_MOTION)
            _before_move(block, actions)
            tables = block.boxes, block.cache, block.bodies, block.contacts, block.constraints, block.states
            _move(Block(block.physics, *tables), block.world.gravity, count)
            enter_stage(block.bodies, Stage.STABILITY_AND_REWARDS)
            prefetch_span(out.agent_rewards, block.first_world * block.rules.num_boxes, LANES * block.rules.num_boxes)
            _after_move(block, count)
        _end_step(block, out)
    enter_stage(block.bodies, Stage.SENSORS_AND_OBSERVATIONS)
    _reset_and_observe(block, out, task in (STEP, RESUME))
    enter_stage(block.bodies, Stage.OUTSIDE)
    if substeps_left:  # written only if need be, as threads share its cache lines
        state.substeps_left[index] = 0
    restore_denormals(float_mode)
    return OK


def run_rules(
    state: Tables,
    params: Params,
    actions: NDArray[np.int32],
    out: Outputs,
    workspace: Workspace,
    task: int,
    index: int,
    substep: int,
    contact_count: int,
) -> None:
    """Do RESET, OBSERVE or one part of a step for block `index`."""
    block = _select_block(state, params, workspace, index)
    if task == BEFORE_MOVE:
        _start_substep(block, substep)
        _before_move(block, actions)
    elif task == AFTER_MOVE:
        _after_move(block, contact_count)
    else:
        if task == END_STEP:
            _end_step(block, out)
        _reset_and_observe(block, out, task == END_STEP)


@inlined
def _select_block(state: Tables, params: Params, workspace: Workspace, index: int) -> _Block:
    return _Block(
        table(params.rules, 0)[0],
        table(params.physics, 0)[0],
        table(state.worlds, 0)[index],
        table(state.boxes, index * state.boxes.shape[1]),
        table(state.contact_cache, index * state.contact_cache.shape[1]),
        table(workspace.bodies, 0),
        table(workspace.scratch, 0),
        table(workspace.contacts, 0),
        table(workspace.constraints, 0),
        table(workspace.states, 0),
        index * LANES,
    )


@inlined
def _prefetch_arrays(block: _Block, actions: NDArray[np.int32], out: Outputs) -> None:
    """The next block's actions, and this one's smaller results."""
    first = block.first_world
    prefetch_span(actions, (first + LANES) * actions.shape[1], LANES * actions.shape[1])
    prefetch_span(out.team_reward, first, LANES + 1)  # these doubles can straddle a further cache line
    prefetch_span(out.terminated, first, LANES)
    prefetch_span(out.truncated, first, LANES)
    prefetch_span(out.best_height, first, LANES)


@inlined
def _start_substep(block: _Block, substep: int) -> None:
    """Mark the boxes that move. This is also next-step autoreset: a world that is done skips the step, and is reset."""
    world = block.world
    if substep == 0:
        world.was_active, world.needs_reset, world.previous_best = world.active, world.done, world.best_height
    for rank in range(block.rules.num_bodies):
        box = block.boxes[rank]
        block.bodies[rank].moving = world.active & box.in_play
        if substep == 0:
            box.reward = doubles(0)


@ir_inlined
def _before_move(block: _Block, actions: NDArray[np.int32]) -> None:
    if block.rules.rewards_before_move:
        _update_stability_and_rewards(block, 0)
    apply_actions(block.rules, block.boxes, block.bodies, actions, block.first_world)


@ir_inlined
def _after_move(block: _Block, contact_count: int) -> None:
    if not block.rules.rewards_before_move:
        _update_stability_and_rewards(block, contact_count)
    sort_by_x(block.physics, block.boxes, block.cache)


@ir_inlined
def _update_stability_and_rewards(block: _Block, contact_count: int) -> None:
    update_stability(block.rules, block.world, block.boxes, block.scratch, block.contacts, contact_count)
    accumulate_rewards(block.rules, block.world, block.boxes, block.scratch)


@inlined
def _write_rewards(block: _Block, rewards: NDArray[np.float64], exists: Mask) -> Doubles:
    """Returns their sum."""
    rules, start, rows = block.rules, block.first_world * block.rules.num_boxes, lane_numbers() * block.rules.num_boxes
    penalty, total, differ = fall_penalty(rules, block.world, block.boxes), doubles(0), mask(rules.num_boxes < 4)
    common = block.boxes[0].reward - penalty
    for rank in range(rules.num_bodies):
        box = block.boxes[rank]
        is_agent = role(box, rules).is_agent
        total += where(is_agent, box.reward - penalty, 0)
        differ |= ~is_agent | (box.reward - penalty != common)
    if any_lane(differ):
        for rank in range(rules.num_bodies):
            box = block.boxes[rank]
            own = role(box, rules)
            scatter(rewards, start, rows + box.id, exists & own.has_index, where(own.is_agent, box.reward - penalty, 0))
    else:  # as in most reward modes, so the agents' order does not matter
        for agent in range(0, rules.num_boxes, 4):
            scatter_records(
                rewards, start + min(agent, rules.num_boxes - 4), rows, exists, (common, common, common, common), 4
            )
    return total


@inlined
def _end_step(block: _Block, out: Outputs) -> None:
    """Advance the clock, truncate the episodes that are out of time, and write the rewards and the two flags."""
    rules, world, first = block.rules, block.world, block.first_world
    if rules.reward_only_biggest_tower:
        update_supports(rules, block.physics, world, block.boxes)
    total = _write_rewards(block, out.agent_rewards, lane_numbers() < len(out.obs) - first)
    world.clock += ints(world.was_active)
    terminated = world.was_active & ~world.active
    truncated = world.was_active & (world.clock >= world.horizon + rules.unrewarded_steps)
    world.active &= ~truncated
    world.done |= terminated | truncated
    store_lanes(out.team_reward, first, total / (rules.team_divisor - doubles(count_absent(rules, block.boxes))))
    store_lanes(out.terminated, first, terminated)
    store_lanes(out.truncated, first, truncated)


@ir_inlined
def _reset_and_observe(block: _Block, out: Outputs, stepped: bool) -> None:
    world, first = block.world, block.first_world
    resetting = any_lane(world.needs_reset)
    if resetting:
        spawn(block.rules, block.physics, world, block.boxes)
    if resetting or not stepped:  # a step leaves the boxes sorted
        sort_by_x(block.physics, block.boxes, block.cache)
    observe(block.rules, block.physics, world, block.boxes, block.scratch, out.obs, first)
    store_lanes(out.best_height, first, floats(world.best_height))
