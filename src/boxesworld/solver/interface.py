"""`solve` and `q_values`. Numba loads only when one of them is called."""

import math
import time
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

from boxesworld.arrays import Knowledge
from boxesworld.belief import Belief
from boxesworld.progress import solving_bar
from boxesworld.solver.policy import Policy, check_belief
from boxesworld.values import Action
from boxesworld.world import BoxWorld

LEAST_MEMORY = 1e6  # bytes


class Bounds(NamedTuple):
    """A value lies between these."""

    lower: float
    upper: float


@dataclass(frozen=True, kw_only=True)
class Solution:
    """The optimal value lies between `lower` and `upper`, and `policy` is worth at least `lower`."""

    lower: float
    upper: float
    policy: Policy
    seconds: float  # compiling aside
    method: str
    stopped: str  # why it ended: "gap", "time", "memory" or "interrupt"

    @property
    def gap(self) -> float:
        return self.upper - self.lower


def solve(
    world: BoxWorld,
    gap: float = 1e-6,
    time_limit: float | None = 60,
    *,
    belief: Belief | None = None,
    memory_limit: float = 2e9,
    progress: bool | None = None,
) -> Solution:
    """Bound the optimal value, and find a policy. At a limit, or on Ctrl-C, it returns the best so far.

    Args:
        gap: stop once the bounds are this close.
        time_limit: in seconds, compiling aside; None for no limit.
        belief: where to start; by default, the initial belief.
        memory_limit: in bytes, for the solver's own tables.
        progress: whether to show it on standard error; by default, if that is a terminal.
    """
    if not isinstance(world, BoxWorld):
        raise ValueError(f"solve needs a BoxWorld, not a {type(world).__name__}; load_world reads one from a file.")
    belief = world.initial_belief() if belief is None else belief
    check_belief(world, belief)
    gap, time_limit = _check_effort(gap, time_limit)
    memory_limit = min(_at_least("memory_limit", memory_limit, LEAST_MEMORY, "bytes"), 1e13)
    from boxesworld.solver.methods import certify, method_for

    start = Knowledge(0, {}) if belief.is_terminal else belief.knowledge
    began = _start_clock(world, start)
    deadline = began if belief.is_terminal else began + time_limit
    with solving_bar(progress, time_limit) as report:
        (lower, upper, controller), stopped = certify(world.arrays, start, gap, deadline, memory_limit, report)
    if belief.is_terminal:
        lower, upper, stopped = 0.0, 0.0, "gap"
    return Solution(
        lower=lower,
        upper=upper,
        policy=Policy(world, controller),
        seconds=time.perf_counter() - began,
        method=method_for(world.arrays),
        stopped=stopped,
    )


def unless_interrupted(solution: Solution) -> Solution:
    """The solver answers Ctrl-C with its best so far. This passes it on, for a caller that had more to do."""
    if solution.stopped == "interrupt":
        raise KeyboardInterrupt
    return solution


def q_values(belief: Belief, gap: float = 1e-6, time_limit: float | None = 60) -> dict[Action, Bounds]:
    """Bounds on the value of doing each action now, and the best thereafter. The actions share `time_limit`."""
    check_belief(getattr(belief, "world", None), belief)  # type: ignore[arg-type]
    gap, time_limit = _check_effort(gap, time_limit)
    world = belief.world
    if belief.is_terminal:
        return dict.fromkeys(world.actions, Bounds(0.0, 0.0))
    from boxesworld.solver.methods import bound_each

    deadline = _start_clock(world, belief.knowledge) + time_limit
    outcomes = {
        action: [
            (chance, belief.update(action, observation))
            for observation, chance in belief.observation_probabilities(action).items()
            if chance > 0
        ]
        for action in world.actions
    }
    afters = list(dict.fromkeys(after for pairs in outcomes.values() for _, after in pairs if not after.is_terminal))
    found = bound_each(world.arrays, belief.knowledge, [after.knowledge for after in afters], gap, deadline)
    values = dict(zip(afters, found, strict=True))

    def back_up(action: Action, side: int) -> float:
        future = sum(chance * values[after][side] for chance, after in outcomes[action] if not after.is_terminal)
        return belief.expected_reward(action) + world.discount * future

    return {action: Bounds(back_up(action, 0), back_up(action, 1)) for action in world.actions}


def warm_up() -> None:
    """Compile or load all the solver's kernels now, rather than at their first use."""
    from boxesworld.solver.methods import load_kernels

    load_kernels(False)
    load_kernels(True)


def _start_clock(world: BoxWorld, start: Knowledge) -> float:
    from boxesworld.solver.joint import check_joint_size
    from boxesworld.solver.methods import load_kernels

    if joint := world.arrays.joint_contents is not None:
        check_joint_size(world.arrays, start)
    load_kernels(joint)
    return time.perf_counter()


def _check_effort(gap: Any, time_limit: Any) -> tuple[float, float]:
    seconds = math.inf if time_limit is None else _at_least("time_limit", time_limit, 0, "seconds")
    return _at_least("gap", gap, 0, "in units of reward"), seconds


def _at_least(name: str, value: Any, least: float, unit: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not float(value) >= least:
        raise ValueError(f"{name}={value!r} is not allowed; use a number of at least {least:,.0f} ({unit}).")
    return float(value)
