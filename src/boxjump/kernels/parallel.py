"""Shares a step's blocks among threads, by work stealing.

Each thread has a queue of blocks, which stay in its cache from step to step. Once that is empty, it takes from the
others' queues. Blocks share nothing that is written, so it does not matter which thread steps which.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boxjump.kernels.access import Motion
from boxjump.kernels.simd import kernel
from boxjump.kernels.state import Tables
from boxjump.kernels.step import OK, Outputs, Params, Workspace
from boxjump.kernels.thread_pool import WorkerSlots, atomic_increment, call_address, pack_job, run_job

QUEUE_WORDS = 16  # a queue's row fills two cache lines, so no two rows share one
_NEXT, _STOP, _STATUS = range(3)  # its columns


class Scratch(NamedTuple):
    """The working memory of one call. Every array has a first axis for the threads."""

    workspaces: Workspace
    queues: NDArray[np.int64]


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
    queues, blocks, status = scratch.queues, len(state.worlds), OK
    for index in range(len(queues)):
        queues[index, _NEXT], queues[index, _STOP] = blocks * index // len(queues), blocks * (index + 1) // len(queues)
        queues[index, _STATUS] = OK
    run_job(
        slots, threads, pack_job(_empty_queues, _Job(run_native, state, params, actions, out, scratch, task, export))
    )
    for index in range(len(queues)):
        status |= queues[index, _STATUS]
    return status


@kernel
def _empty_queues(job: _Job, thread: int) -> None:
    tables, queues = job.scratch
    workspace = Workspace(
        tables.bodies[thread],
        tables.scratch[thread],
        tables.contacts[thread],
        tables.constraints[thread],
        tables.states[thread],
    )
    for turn in range(len(queues)):
        index = (thread + turn) % len(queues)
        while queues[index, _NEXT] < queues[index, _STOP]:  # an empty queue is only read
            block = atomic_increment(queues, index * QUEUE_WORDS + _NEXT)
            if block < queues[index, _STOP]:
                arguments = job.state, job.params, job.actions, job.out, workspace, job.task, block
                queues[thread, _STATUS] |= call_address(job.run_native, arguments)
                if job.export.export_motion:
                    call_address(job.export.export_motion, (job.state, job.export.motion, block, block + 1))
