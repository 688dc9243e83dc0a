"""The GPU's copy of the state, and the launches that step it."""

import math
from bisect import bisect_right
from typing import Any

import numpy as np

from boxjump.backends.base import Backend
from boxjump.backends.cuda import driver
from boxjump.backends.cuda.arrays import CudaArrays, DeviceArray, device_memory
from boxjump.config import Config, Form, describe_engine
from boxjump.kernels.cuda import compiling, entry_points
from boxjump.kernels.simd import LANES
from boxjump.kernels.state import MAX_PLATFORMS, State, Tables
from boxjump.kernels.step import OBSERVE, RESET, RESUME, STEP, Outputs, Params, Workspace

SCRATCH_SHARE = 1 / 8  # of the GPU's free memory: the most that is spent to give every pair of boxes a contact row
CONTACTS_PER_BOX = 8  # rows to begin with, where that is too much


class Scratch:
    """The size of the workspaces of the grid that steps `num_worlds` worlds. Each thread has its own."""

    def __init__(self, config: Config, form: Form, num_worlds: int) -> None:
        self._config, self._form, self.layouts = config, form, entry_points.workspace_layouts(config, form)
        self._bodies = config.num_boxes + form.num_crates
        self._rows_of_threads = driver.blocks_for(num_worlds) * driver.THREADS_PER_BLOCK // LANES
        # Pairs; for the floor and each platform, one with each body; and one spare.
        self.max_contacts = math.comb(self._bodies, 2) + (1 + MAX_PLATFORMS * form.general) * self._bodies + 1

    def first_contact_rows(self, free_bytes: int) -> int:
        row_bytes = self._rows_of_threads * Workspace(*self.layouts).contacts.itemsize
        affordable = row_bytes * self.max_contacts <= SCRATCH_SHARE * free_bytes
        return self.max_contacts if affordable else CONTACTS_PER_BOX * self._bodies

    def shapes(self, contact_rows: int) -> list[tuple[int, int]]:
        rows = entry_points.workspace_rows(self._config, self._form, min(contact_rows, self.max_contacts))
        return [(self._rows_of_threads, count) for count in rows]

    def bytes_needed(self, free_bytes: int) -> int:
        tables = zip(self.shapes(self.first_contact_rows(free_bytes)), self.layouts, strict=True)
        return sum(math.prod(shape) * int(layout.itemsize) for shape, layout in tables)


class CudaState(State):
    """Is current on the host or on the GPU, and is copied when the other is asked for. It owns its grid's scratch."""

    def __init__(self, config: Config, form: Form, num_worlds: int) -> None:
        super().__init__(num_worlds, config.num_boxes, form)
        # Threads diverge, so each world has its own count of substeps left.
        self._device_tables = Tables(
            *map(driver.upload, self._tables._replace(substeps_left=np.zeros(num_worlds, np.int64)))
        )
        self._is_on_host = False
        self.first_world = driver.FirstIndex()  # that a kernel reports

        self._scratch = Scratch(config, form, num_worlds)
        self.allocate_workspaces(self._scratch.first_contact_rows(driver.free_bytes()))

    @property
    def tables(self) -> Tables:
        if not self._is_on_host:
            for host, device in zip(self._tables[:-1], self._device_tables[:-1], strict=True):
                driver.download(device, host)
            self._is_on_host = True
        return self._tables

    @property
    def device_tables(self) -> Tables:
        if self._is_on_host:
            for host, device in zip(self._tables[:-1], self._device_tables[:-1], strict=True):
                driver.upload(host, device)
            self._is_on_host = False
        return self._device_tables

    def first_done(self) -> int | None:
        worlds = self.device_tables.worlds
        driver.launch(entry_points.find_done, self.num_worlds, worlds, self.num_worlds, self.first_world.memory)
        return self.first_world.pop()

    def allocate_workspaces(self, contact_rows: int) -> None:
        self.workspaces = Workspace(*map(driver.allocate, self._scratch.shapes(contact_rows), self._scratch.layouts))
        self.may_overflow = contact_rows < self._scratch.max_contacts


class CudaBackend(Backend[CudaState]):
    """Queues its work and returns. Its actions, masks and outputs are `DeviceArray`s."""

    arrays: CudaArrays

    def __init__(self, config: Config, form: Form) -> None:
        super().__init__(config, form, CudaArrays())
        self._no_actions = self.arrays.empty((1, 1), np.int32)  # for the tasks that read none
        self._uploaded: tuple[Params, Params] | None = None  # the last params, on the host and on the GPU
        self.kernel: Any = None  # `entry_points.run`, loaded by the first launch

    def new_state(self, num_worlds: int) -> CudaState:
        return CudaState(self.config, self.form, num_worlds)

    def step(self, state: CudaState, params: Params, actions: DeviceArray, out: Outputs) -> None:
        self._launch(state, params, actions, out, STEP)
        while state.may_overflow and state.first_world.pop() is not None:  # only then must the host wait
            state.allocate_workspaces(2 * state.workspaces.contacts.shape[1])
            self._launch(state, params, actions, out, RESUME)

    def reset(self, state: CudaState, params: Params, mask: DeviceArray, out: Outputs) -> None:
        driver.launch(entry_points.mark_for_reset, state.num_worlds, state.device_tables.worlds, mask.memory)
        self._launch(state, params, self._no_actions, out, RESET)

    def observe(self, state: CudaState, params: Params, out: Outputs) -> None:
        self._launch(state, params, self._no_actions, out, OBSERVE)

    def check_memory(self, num_worlds: int) -> None:
        free = driver.free_bytes()

        def needed(worlds: int) -> int:
            return self.bytes_needed(worlds) + Scratch(self.config, self.form, worlds).bytes_needed(free)

        if needed(num_worlds) > free:
            # Searched for, as the scratch stops growing once the grid fills the GPU.
            most = bisect_right(range(1, num_worlds), free, key=needed)
            raise self._too_large(num_worlds, needed(num_worlds), free, "on the GPU", most or None)
        super().check_memory(num_worlds)

    def _launch(self, state: CudaState, params: Params, actions: DeviceArray, out: Outputs, task: int) -> None:
        if (uploaded := self._uploaded) is None or uploaded[0] is not params:
            uploaded = self._uploaded = params, Params(*map(driver.upload, params))
        arguments: tuple[Any, ...] = state.device_tables, uploaded[1], actions.memory, device_memory(out)
        arguments += state.workspaces, task, state.first_world.memory
        if self.kernel is None:
            purpose = describe_engine(self.config, self.form)
            bounds = driver.THREADS_PER_BLOCK, driver.BLOCKS_PER_PROCESSOR
            self.kernel = compiling.cached_kernel(entry_points.run, purpose, arguments, bounds)
        self.arrays.wait_for_readers()
        driver.launch(self.kernel, state.num_worlds, *arguments)
