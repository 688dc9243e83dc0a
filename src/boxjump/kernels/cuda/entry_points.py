"""What the GPU launches. In `run`, a thread runs the CPU's own step on a batch of one world; the rest is bookkeeping.

World w is element w % LANES of its rows, and a thread uses the element numbered by its own index. So a grid must be a
multiple of LANES wide, and a thread may take only worlds that are a whole grid apart.

A `first` argument is an array of one integer, which a kernel lowers to the least index at which it finds something.
"""

from typing import Any

from numba import cuda

from boxjump.kernels.cuda.compiling import import_for_gpu
from boxjump.kernels.cuda.primitives import any_lane, inlined, kernel, mask, slice_one, table
from boxjump.kernels.game.constants import ACTION_SCALE, NUM_ACTIONS
from boxjump.kernels.simd import LANES
from boxjump.kernels.state import Tables
from boxjump.kernels.step import OK, Outputs, Params, Workspace

_step = import_for_gpu("boxjump.kernels.step")
_run_native = kernel(_step.run_native)
workspace_layouts, workspace_rows = _step.workspace_layouts, _step.workspace_rows


def run(state: Tables, params: Params, actions: Any, out: Outputs, tables: Workspace, task: int, first: Any) -> None:
    """Do `task` for every world, and find the first whose status is not OK. `cached_kernel` compiles this."""
    row = cuda.grid(1) // LANES
    workspace = Workspace(
        tables.bodies[row], tables.scratch[row], tables.contacts[row], tables.constraints[row], tables.states[row]
    )
    for world in range(cuda.grid(1), len(out.obs), cuda.gridsize(1)):
        own_state, own_out = _own_state(state, world), _own_outputs(out, world)
        if _run_native(own_state, params, slice_one(actions, world), own_out, workspace, task, 0) != OK:
            cuda.atomic.min(first, 0, world)


@inlined
def _own_state(state: Tables, world: int) -> Tables:
    block = world // LANES
    return Tables(
        slice_one(state.worlds, block),
        slice_one(state.boxes, block),
        slice_one(state.contact_cache, block),
        slice_one(state.substeps_left, world),
    )


@inlined
def _own_outputs(out: Outputs, world: int) -> Outputs:
    return Outputs(
        slice_one(out.obs, world),
        slice_one(out.agent_rewards, world),
        slice_one(out.team_reward, world),
        slice_one(out.terminated, world),
        slice_one(out.truncated, world),
        slice_one(out.best_height, world),
    )


@cuda.jit
def find_done(worlds: Any, num_worlds: int, first: Any) -> None:
    for world in range(cuda.grid(1), num_worlds, cuda.gridsize(1)):
        if any_lane(table(worlds, 0)[world // LANES].done):
            cuda.atomic.min(first, 0, world)


@cuda.jit
def mark_for_reset(worlds: Any, chosen: Any) -> None:
    for world in range(cuda.grid(1), len(chosen), cuda.gridsize(1)):
        table(worlds, 0)[world // LANES].needs_reset = mask(chosen[world])


@cuda.jit
def convert_actions(given: Any, actions: Any, first: Any) -> None:
    """Copy the actions, whatever their type and strides, and find the first bad one by its flat index."""
    for index in range(cuda.grid(1), actions.size, cuda.gridsize(1)):
        world, box = divmod(index, actions.shape[1])
        action = given[world, box]
        if 0 <= action < NUM_ACTIONS and action == int(action):
            actions[world, box] = int(action)
        else:
            cuda.atomic.min(first, 0, index)


@cuda.jit
def convert_continuous_actions(given: Any, actions: Any, first: Any) -> None:
    for index in range(cuda.grid(1), actions.size, cuda.gridsize(1)):
        world, column = divmod(index, actions.shape[1])
        value = given[world, column // 2, column % 2]
        if -1 <= value <= 1:
            actions[world, column] = int(value * float(ACTION_SCALE))
        else:
            cuda.atomic.min(first, 0, index)


@cuda.jit
def copy_mask(given: Any, copied: Any) -> None:
    for world in range(cuda.grid(1), len(given), cuda.gridsize(1)):
        copied[world] = given[world]


@cuda.jit
def fill_zeros(matrix: Any) -> None:
    for index in range(cuda.grid(1), matrix.size, cuda.gridsize(1)):
        matrix[divmod(index, matrix.shape[1])] = 0


@cuda.jit
def copy_final_results(out: Outputs, ended: Any, obs: Any, agent_rewards: Any, best_height: Any) -> None:
    """Keep the results of the worlds whose episode has just ended, and write zeros for the others."""
    num_worlds, num_boxes, num_values = out.obs.shape
    for world in range(cuda.grid(1), num_worlds, cuda.gridsize(1)):
        ended[world] = done = out.terminated[world] or out.truncated[world]
        best_height[world] = out.best_height[world] if done else 0
        for box in range(num_boxes):
            agent_rewards[world, box] = out.agent_rewards[world, box] if done else 0
    # By value rather than by world, so that neighbouring threads write neighbouring memory.
    for index in range(cuda.grid(1), out.obs.size, cuda.gridsize(1)):
        world, column = divmod(index, num_boxes * num_values)
        box, value = divmod(column, num_values)
        obs[world, box, value] = out.obs[world, box, value] if out.terminated[world] or out.truncated[world] else 0


@cuda.jit
def take_columns(obs: Any, columns: Any, out: Any) -> None:
    """`out[world] = obs[world].flat[columns]`."""
    for index in range(cuda.grid(1), out.size, cuda.gridsize(1)):
        world, column = divmod(index, len(columns))
        box, value = divmod(columns[column], obs.shape[2])
        out[world, column] = obs[world, box, value]
