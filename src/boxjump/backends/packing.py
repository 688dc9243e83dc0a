"""The native engine on the CPU, for worlds that the caller keeps as rows of int32: see `kernels/packing.py`."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boxjump.backends.cpu import NO_ACTIONS, CpuBackend, parallel_entry_points
from boxjump.config import Config, Form, describe_engine
from boxjump.kernels.packing import (
    PACK,
    UNPACK,
    Packing,
    row_layout,
    run_packed,
    set_float_mode,
    start_keeping_denormals,
)
from boxjump.kernels.parallel import Scratch
from boxjump.kernels.simd import entry_point
from boxjump.kernels.state import State, Tables
from boxjump.kernels.step import Outputs, Params

NO_ROWS = np.zeros((0, 0), np.int32)


class PackedState(State):
    """Tables that serve as working memory for `rows`, which are contiguous and have a row for each world."""

    rows: NDArray[np.int32] = NO_ROWS


class PackingBackend(CpuBackend):
    """A step goes from the state's rows to its rows, by way of its tables. A reset starts from the tables."""

    def __init__(self, config: Config, form: Form, threads: int) -> None:
        super().__init__(config, form, threads)
        self._layout = row_layout(config.num_boxes, form)

    def new_state(self, num_worlds: int) -> PackedState:
        return PackedState(num_worlds, self.config.num_boxes, self.form)

    def unpack(self, state: PackedState, params: Params, out: Outputs) -> None:
        """Copy the rows to the tables. `params` and `out` serve only for their types."""
        self._run(state, params, NO_ACTIONS, out, UNPACK)

    def pack(self, state: PackedState, params: Params, out: Outputs) -> None:
        """Copy the tables to the rows, which must hold zeros or worlds."""
        self._run(state, params, NO_ACTIONS, out, PACK)

    def _run(self, state: Any, params: Params, actions: Any, *arguments: Any) -> None:
        super()._run(state, params, (actions, state.rows), *arguments)  # type: ignore[arg-type]

    def _load_kernel(
        self, state: Tables, params: Params, _: Any, out: Outputs, scratch: Scratch, *__: Any
    ) -> partial[int]:
        (run_native,) = super()._load_kernel(state, params, NO_ACTIONS, out, scratch).args
        shared = state, params, Packing(run_native, NO_ACTIONS, NO_ROWS, self._layout), out
        purpose = f"packing for {describe_engine(self.config, self.form)}"
        step, threads = parallel_entry_points(run_packed, purpose, shared, scratch)
        kernel: partial[int] = partial(threads.load().call, step.load().address)

        def call(tables: Tables, params: Params, actions_and_rows: tuple[Any, Any], *arguments: Any) -> int:
            return kernel(tables, params, Packing(run_native, *actions_and_rows, self._layout), *arguments)

        return partial(call)


@contextmanager
def keeping_denormals() -> Iterator[None]:
    """XLA flushes them to zero on its threads, where a task's NumPy would then give other bytes than in a batch."""
    restore = entry_point(set_float_mode, "setting the float mode", 0, announce=False).call
    mode = entry_point(start_keeping_denormals, "keeping denormals", announce=False).call()
    try:
        yield
    finally:
        restore(mode)
