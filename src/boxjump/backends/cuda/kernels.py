"""What the GPU launches. A thread runs the CPU's own step on a batch of one world; the rest is bookkeeping.

World w is element w % THREADS_PER_ROW of its rows, and a thread uses the element numbered by its own index. So a grid
must be a multiple of THREADS_PER_ROW wide, and a thread may take only worlds that are a whole grid apart.
"""

from typing import Any, NamedTuple

from numba import cuda

from boxjump.backends.cuda.sources import for_one_lane
from boxjump.kernels.game.constants import NUM_ACTIONS
from boxjump.kernels.simd.single import THREADS_PER_ROW, backend
from boxjump.kernels.step import PLAY, RESTART, RESUME, Batch, Outcome, Workspace

any_lane, inlined, mask, part, table = backend.any_lane, backend.inlined, backend.mask, backend.part, backend.table
_run_native = backend.kernel(for_one_lane("boxjump.kernels.step").run_native)

RESTART_ONLY = -1  # a further task: as RESTART, but unmarked worlds are left unobserved

# Places in the report. Each holds the first of its kind, or NOTHING_TO_REPORT.
BAD_ACTION, FINISHED_WORLD, STALLED_WORLD = range(3)
NOTHING_TO_REPORT = 2**62


class Endings(NamedTuple):
    """What same-step autoreset would otherwise overwrite. Zero for a world that plays on."""

    ended: Any
    obs: Any
    agent_rewards: Any
    best_height: Any


@inlined
def _world_row(worlds: Any, world: int) -> Any:
    return table(worlds, 0)[world // THREADS_PER_ROW]


@inlined
def _own_batch(batch: Batch, world: int) -> Batch:
    block = world // THREADS_PER_ROW
    worlds, boxes, memory = part(batch.worlds, block), part(batch.boxes, block), part(batch.memory, block)
    return Batch(part(batch.rules, 0), part(batch.physics, 0), worlds, boxes, memory)


@inlined
def _own_workspace(scratch: Workspace, thread: int) -> Workspace:
    block = thread // THREADS_PER_ROW
    return Workspace(scratch.bodies[block], scratch.notes[block], scratch.contacts[block])


@inlined
def _own_outcome(outcome: Outcome, world: int) -> Outcome:
    return Outcome(
        part(outcome.obs, world),
        part(outcome.agent_rewards, world),
        part(outcome.team_reward, world),
        part(outcome.terminated, world),
        part(outcome.truncated, world),
        part(outcome.best_height, world),
    )


def run(batch: Batch, scratch: Workspace, outcome: Outcome, actions: Any, stalls: Any, report: Any, task: int) -> None:
    """Do `task` for every world. `stalls` keeps the number of substeps that each has yet to play, for RESUME.

    Being slow to compile, it is left to `compiling.cached_kernel`.
    """
    substeps = table(batch.rules, 0)[0].substeps
    workspace = _own_workspace(scratch, cuda.grid(1))
    stage = PLAY if task in (PLAY, RESUME) else RESTART
    for world in range(cuda.grid(1), len(actions), cuda.gridsize(1)):
        if task == RESTART_ONLY and not any_lane(_world_row(batch.worlds, world).restart):
            continue
        if task == RESUME and not stalls[world]:
            continue
        start = substeps - stalls[world] if task == RESUME else 0
        own_batch, own_outcome = _own_batch(batch, world), _own_outcome(outcome, world)
        stalls[world] = _run_native(own_batch, workspace, own_outcome, part(actions, world), stage, 0, start)
        if stalls[world]:
            cuda.atomic.min(report, STALLED_WORLD, world)


@cuda.jit
def check_actions(given: Any, actions: Any, worlds: Any, must_be_playing: bool, report: Any) -> None:
    """Convert the actions, whatever their type and strides, and report what forbids the step."""
    num_worlds, num_boxes = actions.shape
    for world in range(cuda.grid(1), num_worlds, cuda.gridsize(1)):
        if must_be_playing and any_lane(_world_row(worlds, world).over):
            cuda.atomic.min(report, FINISHED_WORLD, world)
        for box in range(num_boxes):
            action = given[world, box]
            if 0 <= action < NUM_ACTIONS and action == int(action):
                actions[world, box] = int(action)
            else:
                cuda.atomic.min(report, BAD_ACTION, world * num_boxes + box)


@cuda.jit
def mark_chosen(worlds: Any, chosen: Any, reported: Any, agent_rewards: Any) -> None:
    """Mark the chosen worlds to restart, and fill in the info that a reset returns."""
    for world in range(cuda.grid(1), len(chosen), cuda.gridsize(1)):
        reported[world] = chosen[world]
        if chosen[world]:
            _world_row(worlds, world).restart = mask(True)
        for box in range(agent_rewards.shape[1]):
            agent_rewards[world, box] = 0


@cuda.jit
def mark_ended(worlds: Any, outcome: Outcome, endings: Endings) -> None:
    """Mark the worlds whose episode has just ended to restart, and keep their last results."""
    num_worlds, num_boxes, num_values = outcome.obs.shape
    for world in range(cuda.grid(1), num_worlds, cuda.gridsize(1)):
        ended = outcome.terminated[world] or outcome.truncated[world]
        _world_row(worlds, world).restart = mask(ended)
        endings.ended[world] = ended
        endings.best_height[world] = outcome.best_height[world] if ended else 0
        for box in range(num_boxes):
            endings.agent_rewards[world, box] = outcome.agent_rewards[world, box] if ended else 0
    # By value rather than by world, so that neighbouring threads write neighbouring memory.
    for index in range(cuda.grid(1), outcome.obs.size, cuda.gridsize(1)):
        world, place = divmod(index, num_boxes * num_values)
        box, value = divmod(place, num_values)
        ended = outcome.terminated[world] or outcome.truncated[world]
        endings.obs[world, box, value] = outcome.obs[world, box, value] if ended else 0


@cuda.jit
def pick_values(obs: Any, places: Any, picked: Any) -> None:
    """`picked[world] = obs[world].flat[places]`."""
    for index in range(cuda.grid(1), picked.size, cuda.gridsize(1)):
        world, column = divmod(index, len(places))
        box, value = divmod(places[column], obs.shape[2])
        picked[world, column] = obs[world, box, value]
