"""Chooses a compiled method for a world, and runs it within the limits."""

import math
import sys
import time
from collections.abc import Callable
from functools import cache
from typing import Any, Literal

import numpy as np
from numba.core import event

from _boxcommon.interrupts import reliable_interrupts
from _boxcommon.pipeline import fast_compiling
from boxesworld._model.arrays import Certificate, InfoState, WorldArrays, pad_bounds
from boxesworld.solver.branch_and_bound import BranchAndBound, MemoryLimitReached
from boxesworld.solver.joint import check_joint_size, solve_joint, warm_up_joint
from boxesworld.solver.kernels.nodes import NODE, copy_nodes

Stopped = Literal["gap", "time", "memory", "interrupt"]
Report = Callable[[str], None]

DEFAULT_MEMORY = 2e9


def _run_within_limits(
    solver: BranchAndBound,
    gap: float,
    deadline: float,
    report: Report,
    max_work: float,
) -> Stopped:
    """It stops early enough to build the policy too, which it times once, halfway."""
    trial_at = (time.perf_counter() + deadline) / 2
    try:
        for _ in solver.tighten(gap * 0.999):  # leaves room for `pad_bounds`
            report(f"{solver.lower:.6f} to {solver.upper:.6f}, gap {solver.upper - solver.lower:.2g}")
            if trial_at < (now := time.perf_counter()) < deadline:
                solver.controller()
                deadline, trial_at = deadline - 2.5 * (time.perf_counter() - now), math.inf
            if time.perf_counter() > deadline or solver.work > max_work:
                return "gap" if solver.upper - solver.lower <= gap * 0.999 else "time"
    except (MemoryLimitReached, MemoryError):
        return "memory"
    except KeyboardInterrupt:
        return "interrupt"
    return "gap"


def certify(
    arrays: WorldArrays,
    start: InfoState,
    gap: float,
    deadline: float = math.inf,
    memory_limit: float = DEFAULT_MEMORY,
    report: Report = lambda _: None,
    max_work: float = math.inf,
) -> tuple[Certificate, Stopped]:
    """`deadline` is by `time.perf_counter`."""
    if arrays.joint_contents is None:
        solver = BranchAndBound(arrays, start, memory_limit)
        stopped = _run_within_limits(solver, gap, deadline, report, max_work)
        return Certificate(*pad_bounds(arrays, solver.lower, solver.upper), solver.controller()), stopped

    def should_continue(done: float) -> bool:
        report(f"{done:.0%} of the table")
        return time.perf_counter() <= deadline

    try:
        lower, upper, controller = solve_joint(arrays, start, memory_limit, should_continue)
        stopped = "gap" if upper - lower <= gap else "time" if time.perf_counter() > deadline else "memory"
    except KeyboardInterrupt:
        (lower, upper, controller), stopped = solve_joint(arrays, start, memory_limit, lambda _: False), "interrupt"
    return Certificate(*pad_bounds(arrays, lower, upper), controller), stopped


class _CompileListener(event.Listener):  # type: ignore[misc]
    """Says why the program pauses, if Numba really compiles rather than loads."""

    def __init__(self, method: str) -> None:
        self._method, self._announced = method, False

    def on_start(self, started: Any) -> None:
        if not self._announced:
            message = f"boxesworld: compiling the solver for {self._method}. This takes about 15 s; it is then cached."
            print(message, file=sys.stderr, flush=True)
        self._announced = True

    def on_end(self, ended: Any) -> None:
        pass


def load_method(arrays: WorldArrays, start: InfoState) -> None:
    """Refuse a world that is too large before compiling for it."""
    if joint := arrays.joint_contents is not None:
        check_joint_size(arrays, start)
    load_kernels(joint)


@cache
def load_kernels(joint: bool) -> None:
    """Compile or load one method's kernels, so that no clock has to count that."""
    listener = _CompileListener("large joint priors" if joint else "large worlds")
    with reliable_interrupts(), event.install_listener("numba:compile", listener), fast_compiling():
        if joint:
            return warm_up_joint()
        arrays = WorldArrays(
            positions=np.array([[0.0, 0], [1, 0], [0, 1]]),
            rewards=np.array([0.0, 10]),
            priors=np.full((2, 2), 0.5),
            joint_contents=None,
            joint_probabilities=None,
            discount=0.9,
            take_at_spawn_ends=False,
        )
        certify(arrays, InfoState(0, {}), gap=0)
        copy_nodes(np.zeros(1, NODE), np.zeros(1, NODE))
