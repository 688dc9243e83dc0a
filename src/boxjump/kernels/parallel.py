"""Shares a step's blocks among threads, by work stealing.

Each thread has a queue: a run of blocks, which stay in its cache from step to step. Once that is empty, it takes from
the far ends of the others'. A block that changes cores can take twice as long, so the runs lie round a ring, and what
was taken from one run's end starts the next run in later steps. Blocks share nothing that is written, so it does not
matter to the results which thread steps which.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boxjump.kernels.access import Motion
from boxjump.kernels.simd import kernel
from boxjump.kernels.state import Tables
from boxjump.kernels.step import OK, STEP, Outputs, Params, Workspace
from boxjump.kernels.thread_pool import WorkerSlots, atomic_add, call_address, pack_job, run_job

QUEUE_WORDS = 16  # a queue's row fills two cache lines, so no two rows share one
# Its columns: its run, how often either end has been taken from, how many its own thread took, and that one's status.
_FIRST, _LENGTH, _TAKEN, _KEPT, _STATUS = range(5)
_FRONT, _BACK = 1, 1 << 32  # what taking a block adds to _TAKEN
_WORKSPACE_STRIDE = 2  # without a spare one between, a core's prefetcher would take the next core's rows


class Scratch(NamedTuple):
    """The working memory of one call. Every array has a first axis for the threads."""

    workspaces: Workspace  # `count_workspaces` of them
    queues: NDArray[np.int64]


def count_workspaces(threads: int) -> int:
    return _WORKSPACE_STRIDE * (threads - 1) + 1


class Export(NamedTuple):
    """Copies each block's motion out after its step, while it is in the cache of the thread that has stepped it."""

    export_motion: int  # its address, or 0 for no export
    motion: Motion


class _Job(NamedTuple):
    run_native: int  # its address: Numba would compile it again for each kernel between here and there
    state: Tables
    params: Params
    actions: NDArray[np.int32]
    out: Outputs
    scratch: Scratch
    task: int
    export: Export


def run_parallel(
    run_native: int,
    state: Tables,
    params: Params,
    actions: NDArray[np.int32],
    out: Outputs,
    scratch: Scratch,
    task: int,
    export: Export,
    slots: WorkerSlots,
    threads: int,
) -> int:
    """Call `step.run_native` for every block. Returns OK if every call did, and otherwise their status."""
    queues, blocks, status, listed = scratch.queues, len(state.worlds), OK, 0
    for queue in queues:
        queue[_TAKEN], queue[_KEPT], queue[_STATUS] = 0, 0, OK
        listed += queue[_LENGTH]
    for index in range(len(queues) if listed != blocks else 0):  # at first, or for another batch
        queues[index, _FIRST] = blocks * index // len(queues)
        queues[index, _LENGTH] = blocks * (index + 1) // len(queues) - queues[index, _FIRST]
    run_job(
        slots, threads, pack_job(_empty_queues, _Job(run_native, state, params, actions, out, scratch, task, export))
    )
    gained = queues[-1, _LENGTH] - queues[-1, _KEPT]
    for queue in queues:
        status |= queue[_STATUS]
        if task == STEP:  # the other tasks skip blocks, so say little about the threads' speeds
            lost = queue[_LENGTH] - queue[_KEPT]
            queue[_FIRST], queue[_LENGTH], gained = (queue[_FIRST] - gained) % blocks, queue[_KEPT] + gained, lost
    return status


@kernel
def _empty_queues(job: _Job, thread: int) -> None:
    (tables, queues), own = job.scratch, _WORKSPACE_STRIDE * thread
    workspace = Workspace(
        tables.bodies[own], tables.scratch[own], tables.contacts[own], tables.constraints[own], tables.states[own]
    )
    for turn in range(len(queues)):
        index = (thread - turn) % len(queues)
        first, length = queues[index, _FIRST], queues[index, _LENGTH]
        while queues[index, _TAKEN] // _BACK + queues[index, _TAKEN] % _BACK < length:  # an empty queue is only read
            back, front = divmod(atomic_add(queues, index * QUEUE_WORDS + _TAKEN, _BACK if turn else _FRONT), _BACK)
            if back + front < length:
                block = (first + (length - 1 - back if turn else front)) % len(job.state.worlds)
                arguments = job.state, job.params, job.actions, job.out, workspace, job.task, block
                queues[thread, _STATUS] |= call_address(job.run_native, arguments)
                queues[thread, _KEPT] += turn == 0
                if job.export.export_motion:
                    call_address(job.export.export_motion, (job.state, job.export.motion, block, block + 1))
