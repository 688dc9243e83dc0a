"""The policy that a command's --policy names."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from boxesworld.simulation import PolicyFunction
    from boxesworld.solver import Solution
    from boxesworld.world import BoxWorld


def solve_or_stop(world: "BoxWorld", gap: float, time_limit: float) -> "Solution":
    from boxesworld.solver import solve
    from boxesworld.solver.interface import unless_interrupted

    return unless_interrupted(solve(world, gap, time_limit))


def choose_policy(name: str, world: "BoxWorld", solution: Callable[[], "Solution"]) -> "PolicyFunction":
    from boxesworld.baselines import BASELINES

    if name.lower() in BASELINES:
        return BASELINES[name.lower()]()
    if name.lower() == "optimal":
        return solution().policy
    if not Path(name).is_file():
        raise ValueError(
            f"--policy {name!r} is not a policy or a file; use optimal, {', '.join(BASELINES)} or a path. "
            "To score a function of your own, call boxesworld.evaluate from Python."
        )

    from boxesworld.solver import load_policy

    saved = load_policy(name)
    if saved.world != world:
        raise ValueError(f"{name} was solved for another world; save one for this with `solve --save-policy`.")
    return saved
