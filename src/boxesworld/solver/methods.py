"""Chooses a method for a world, and runs it within the limits."""

import math
import sys
import time
from collections.abc import Callable
from functools import cache
from typing import Any, Literal

import numpy as np
from numba.core import event

from boxesworld.arrays import Knowledge, WorldArrays
from boxesworld.solver.controller import Certificate
from boxesworld.solver.joint import solve_joint, warm_up_joint
from boxesworld.solver.nodes import NODE, copy_nodes
from boxesworld.solver.planner import OutOfMemory, Planner

Stopped = Literal["gap", "time", "memory", "interrupt"]
Report = Callable[[str], None]

DEFAULT_MEMORY = 2e9


def method_for(arrays: WorldArrays) -> str:
    return "branch and bound" if arrays.joint_contents is None else "dynamic programming"


def widen(arrays: WorldArrays, lower: float, upper: float) -> tuple[float, float]:
    """Move the bounds apart by more than float64 rounding can have moved them."""
    margin = 2e-14 * (max(float(arrays.rewards.max()), 1) + abs(lower) + abs(upper))
    return lower - margin, upper + margin


def run_planner(
    planner: Planner, gap: float, deadline: float, report: Report, most_work: float = math.inf, for_policy: bool = False
) -> Stopped:
    """With `for_policy`, it stops early enough to build the policy too, which it times once, halfway."""
    rehearsal = (time.perf_counter() + deadline) / 2 if for_policy else math.inf
    try:
        for _ in planner.tighten(gap * 0.999):  # leaves room for `widen`
            report(f"{planner.lower:.6f} to {planner.upper:.6f}, gap {planner.upper - planner.lower:.2g}")
            if rehearsal < (now := time.perf_counter()) < deadline:
                planner.controller()
                deadline, rehearsal = deadline - 2.5 * (time.perf_counter() - now), math.inf
            if time.perf_counter() > deadline or planner.work > most_work:
                return "gap" if planner.upper - planner.lower <= gap * 0.999 else "time"
    except (OutOfMemory, MemoryError):
        return "memory"
    except KeyboardInterrupt:
        return "interrupt"
    return "gap"


def certify(
    arrays: WorldArrays,
    start: Knowledge,
    gap: float,
    deadline: float = math.inf,
    memory_limit: float = DEFAULT_MEMORY,
    report: Report = lambda _: None,
    most_work: float = math.inf,
) -> tuple[Certificate, Stopped]:
    """`deadline` is by `time.perf_counter`."""
    if arrays.joint_contents is None:
        planner = Planner(arrays, start, memory_limit)
        stopped = run_planner(planner, gap, deadline, report, most_work, for_policy=True)
        return Certificate(*widen(arrays, planner.lower, planner.upper), planner.controller()), stopped

    def keep_going(done: float) -> bool:
        report(f"{done:.0%} of the table")
        return time.perf_counter() <= deadline

    try:
        lower, upper, controller = solve_joint(arrays, start, memory_limit, keep_going)
        stopped = "gap" if upper - lower <= gap else "time" if time.perf_counter() > deadline else "memory"
    except KeyboardInterrupt:
        (lower, upper, controller), stopped = solve_joint(arrays, start, memory_limit, lambda _: False), "interrupt"
    return Certificate(*widen(arrays, lower, upper), controller), stopped


def bound_each(
    arrays: WorldArrays, start: Knowledge, afters: list[Knowledge], gap: float, deadline: float
) -> list[tuple[float, float]]:
    """Bounds on beliefs that follow from `start`. Each in turn gets an even share of the time that is left."""
    planner = Planner(arrays, start, DEFAULT_MEMORY) if arrays.joint_contents is None else None
    found = []
    for index, after in enumerate(afters):
        now = time.perf_counter()
        own_deadline = now + (deadline - now) / (len(afters) - index)
        if planner is None:
            (lower, upper, _), stopped = certify(arrays, after, gap, own_deadline)
        else:
            planner.aim_at(after)
            stopped = run_planner(planner, gap, own_deadline, lambda _: None) if now < deadline else "time"
            lower, upper = widen(arrays, planner.lower, planner.upper)
        found.append((lower, upper))
        deadline = -math.inf if stopped == "interrupt" else deadline
    return found


class _Announcer(event.Listener):  # type: ignore[misc]
    """Says why the program pauses, if Numba really compiles rather than loads."""

    announced = False

    def on_start(self, started: Any) -> None:
        if not self.announced:
            print("boxesworld: compiling the solver. This happens once, in about 40 s.", file=sys.stderr, flush=True)
        self.announced = True

    def on_end(self, ended: Any) -> None:
        pass


@cache
def load_kernels(joint: bool) -> None:
    """Compile or load one method's kernels, so that no clock has to count that."""
    with event.install_listener("numba:compile", _Announcer()):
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
        certify(arrays, Knowledge(0, {}), gap=0)
        copy_nodes(np.zeros(1, NODE), np.zeros(1, NODE))
