"""The native engine on the CPU: one compiled call a step, with the blocks shared among threads."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boxjump.backends.arrays import Arrays
from boxjump.backends.base import Backend
from boxjump.config import Config, Form, describe_engine
from boxjump.kernels.access import Motion, motion_exporter, new_motion
from boxjump.kernels.parallel import QUEUE_WORDS, Export, Scratch, count_workspaces, run_parallel
from boxjump.kernels.physics.broad_phase import CONTACT_OVERFLOW
from boxjump.kernels.physics.substep import move
from boxjump.kernels.physics.workspace import Block
from boxjump.kernels.simd import FLOATS, allocate
from boxjump.kernels.simd.compiling import EntryPoint
from boxjump.kernels.simd.linking import link
from boxjump.kernels.simd.rows import MAX_TABLE_BYTES
from boxjump.kernels.state import State, Tables
from boxjump.kernels.step import (
    OBSERVE,
    RESET,
    RESUME,
    STEP,
    Outputs,
    Params,
    Workspace,
    run_native,
    workspace_layouts,
    workspace_rows,
)
from boxjump.kernels.thread_pool import NO_WORKERS, ThreadPool

ROWS_PER_THREAD = 128  # a thread is worth waking for this many rows of boxes: about 0.1 ms of work at the least
CONTACTS_PER_BOX = 4  # rows to begin with; a pile that needs more gets more
NO_ACTIONS = np.zeros((0, 0), np.int32)  # for the tasks that read none
_NO_EXPORT = Export(0, new_motion(0, 0))


def new_workspace(config: Config, form: Form, contact_rows: int, *threads: int) -> Workspace:
    layouts, rows = workspace_layouts(config, form), workspace_rows(config, form, contact_rows)
    if max(layout.itemsize * count for layout, count in zip(layouts, rows, strict=True)) > MAX_TABLE_BYTES:
        raise MemoryError(f"Room for {contact_rows:,} contacts is over the limit; let fewer boxes overlap.")
    return Workspace(*(allocate(layout, *threads, count) for layout, count in zip(layouts, rows, strict=True)))


class CpuBackend(Backend[State]):
    def __init__(self, config: Config, form: Form, threads: int) -> None:
        super().__init__(config, form, Arrays())
        self._max_threads = threads
        # By number of threads. A call takes one out for as long as it runs, which makes the backend re-entrant.
        self.idle_scratch: defaultdict[int, list[Scratch]] = defaultdict(list)
        self.kernel: Callable[..., int] | None = None  # `run_parallel`, loaded by the first call

    def new_state(self, num_worlds: int) -> State:
        return State(num_worlds, self.config.num_boxes, self.form)

    def step(self, state: State, params: Params, actions: NDArray[np.int32], out: Outputs) -> None:
        self._run(state, params, actions, out, STEP)

    def step_and_read(self, state: State, params: Params, actions: NDArray[np.int32], out: Outputs) -> Motion:
        motion = new_motion(state.num_worlds, state.num_bodies)
        self._run(state, params, actions, out, STEP, Export(motion_exporter(state, motion).address, motion))
        return motion

    def reset(self, state: State, params: Params, mask: NDArray[np.bool_], out: Outputs) -> None:
        state.set_world_field("needs_reset", np.flatnonzero(mask), True)
        self._run(state, params, NO_ACTIONS, out, RESET)

    def observe(self, state: State, params: Params, out: Outputs) -> None:
        self._run(state, params, NO_ACTIONS, out, OBSERVE)

    def threads_for(self, state: State) -> int:
        blocks = state.num_blocks
        return min(self._max_threads, blocks, blocks * self.num_bodies // ROWS_PER_THREAD) or 1

    def _run(
        self,
        state: State,
        params: Params,
        actions: NDArray[np.int32],
        out: Outputs,
        task: int,
        export: Export = _NO_EXPORT,
    ) -> None:
        threads = 1 if self._max_threads == 1 else self.threads_for(state)
        idle = self.idle_scratch[threads]
        try:
            scratch = idle.pop()
        except IndexError:
            scratch = self._new_scratch(threads, CONTACTS_PER_BOX * self.num_bodies)
        try:
            while self._call(threads, state.tables, params, actions, out, scratch, task, export) == CONTACT_OVERFLOW:
                scratch, task = self._new_scratch(threads, 2 * scratch.workspaces.contacts.shape[1]), RESUME
        except BaseException:  # Ctrl-C, or no memory for the rows
            state.step_interrupted |= bool(state.tables.substeps_left.any())
            raise
        finally:
            idle.append(scratch)

    def _new_scratch(self, threads: int, contact_rows: int) -> Scratch:
        workspaces = new_workspace(self.config, self.form, contact_rows, count_workspaces(threads))
        return Scratch(workspaces, np.zeros((threads, QUEUE_WORDS), np.int64))

    def _call(self, threads: int, *arguments: Any) -> int:
        if self.kernel is None:
            self.kernel = self._load_kernel(*arguments)
        if threads == 1:
            return self.kernel(*arguments, NO_WORKERS, 1)
        pool = ThreadPool.acquire(threads)
        try:
            return self.kernel(*arguments, pool.slots, min(pool.size, threads))
        finally:
            pool.release()

    def _load_kernel(
        self, state: Tables, params: Params, _: Any, out: Outputs, scratch: Scratch, *__: Any
    ) -> partial[int]:
        """The arguments serve only for their types."""
        shared, tables = (state, params, NO_ACTIONS, out), scratch.workspaces
        step, threads = parallel_entry_points(run_native, describe_engine(self.config, self.form), shared, scratch)
        solver_tables = tables.bodies, tables.contacts, tables.constraints, tables.states
        block = Block(params.physics[0], state.boxes, state.contact_cache, *solver_tables)
        link(move, (block, np.zeros((), FLOATS), 0), step, threads)
        return partial(threads.load().call, step.load().address)


def parallel_entry_points(
    function: Any, purpose: str, shared: tuple[Any, ...], scratch: Scratch
) -> tuple[EntryPoint, EntryPoint]:
    """`function`, which takes `shared` as `run_native` takes its first four; and `run_parallel`, for its address."""
    workspace = Workspace(*(rows[0] for rows in scratch.workspaces))
    return (
        EntryPoint(function, purpose, (*shared, workspace, STEP, 0), by_address=True),
        EntryPoint(run_parallel, f"threads of {purpose}", (0, *shared, scratch, STEP, _NO_EXPORT, NO_WORKERS, 1)),
    )
