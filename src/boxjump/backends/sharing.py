"""Shares a step's blocks among threads.

Each thread has a run of blocks, which stays in its cache from step to step. Once done, it helps with the others' runs.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boxjump.backends.threads import Seats, work_together
from boxjump.kernels.game.constants import NUM_ACTIONS
from boxjump.kernels.simd import LANES, inlined, kernel, spliced
from boxjump.kernels.simd.threading import call, count_up, pack_job
from boxjump.kernels.step import PLAY, RESUME, Batch, Outcome, Workspace

_ACCEPT = -1  # a task before PLAY: check and copy the actions
DONE, BAD_ACTION, STALLED = range(3)  # how a call ends. After STALLED, add contact rows and ask for RESUME

RUN_WORDS = 16  # a run's row fills two cache lines, so no two rows share one
_NEXT, _STOP, _VERDICT = range(3)


class Given(NamedTuple):
    """Actions not yet checked, flat, in either common type. All are empty if there are none."""

    int32: NDArray[np.int32]
    int64: NDArray[np.int64]
    accepted: NDArray[np.int32]  # where they go: the step's actions, flat


class Progress(NamedTuple):
    runs: NDArray[np.int64]  # a row for each thread
    stalls: NDArray[np.int64]  # for each block: how many substeps it has yet to play, for want of contact rows


class _Work(NamedTuple):
    step: int  # the address of `run_native`. Numba would compile it again for each kernel between here and there
    batch: Batch
    scratch: Workspace  # with a first axis for the threads
    outcome: Outcome
    actions: NDArray[np.int32]
    given: Given
    progress: Progress
    task: int


@inlined
def _accept(given: NDArray[np.integer], actions: NDArray[np.int32], block: int, size: int) -> bool:
    source, target, bits = given[block * size : (block + 1) * size], actions[block * size :], 0
    for index in range(len(source)):
        target[index] = source[index]
        bits |= source[index]
    return 0 <= bits < NUM_ACTIONS


@spliced
def _do_block(work: _Work, member: int, block: int) -> int:
    if work.task == _ACCEPT:
        (int32, int64, accepted), size = work.given, LANES * work.actions.shape[1]
        sound = _accept(int32, accepted, block, size) and _accept(int64, accepted, block, size)
        return DONE if sound else BAD_ACTION
    scratch, stalls, substeps = work.scratch, work.progress.stalls, work.batch.rules[0].substeps
    workspace = Workspace(scratch.bodies[member], scratch.notes[member], scratch.contacts[member])
    if work.task == RESUME and not stalls[block]:
        return DONE
    task, start = (PLAY, substeps - stalls[block]) if work.task == RESUME else (work.task, np.int64(0))
    left = call(work.step, (work.batch, workspace, work.outcome, work.actions, task, np.int64(block), start))
    if left != stalls[block]:  # seldom, so threads do not fight over these lines
        stalls[block] = left
    return STALLED if left else DONE


@kernel
def _do_runs(work: _Work, member: int) -> None:
    runs = work.progress.runs
    for turn in range(len(runs)):
        run = (member + turn) % len(runs)
        while runs[run, _NEXT] < runs[run, _STOP]:  # a finished run is only read
            block = count_up(runs, run * RUN_WORDS + _NEXT)
            if block < runs[run, _STOP]:
                runs[member, _VERDICT] |= _do_block(work, member, block)


@spliced
def _do_task(work: _Work, seats: Seats, members: int) -> int:
    runs, blocks, verdict = work.progress.runs, len(work.progress.stalls), DONE
    for run in range(len(runs)):
        runs[run, _NEXT], runs[run, _STOP] = blocks * run // len(runs), blocks * (run + 1) // len(runs)
        runs[run, _VERDICT] = DONE
    work_together(seats, members, pack_job(_do_runs, work))
    for run in range(len(runs)):
        verdict |= runs[run, _VERDICT]
    return verdict


def run_shared(
    step: int,
    batch: Batch,
    scratch: Workspace,
    outcome: Outcome,
    actions: NDArray[np.int32],
    given: Given,
    progress: Progress,
    task: int,
    seats: Seats,
    members: int,
) -> int:
    """Do `task` for every block. Any `given` actions are first copied into `actions`; a bad one stops the step."""
    now = _ACCEPT if len(given.accepted) else task
    while True:
        verdict = _do_task(_Work(step, batch, scratch, outcome, actions, given, progress, now), seats, members)
        if now == task or verdict != DONE:
            return verdict
        now = task
