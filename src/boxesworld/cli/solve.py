"""`boxesworld solve`: bounds on a world's optimal value, and a policy that attains the lower one."""

from pathlib import Path
from typing import Annotated

import typer

from _boxcommon.files import check_writable
from boxesworld.cli.options import DEFAULT_GAP, DEFAULT_TIME_LIMIT, Gap, Json, TimeLimit, WorldFile, positive
from boxesworld.cli.outputs import print_json, print_solution, print_world


def solve(
    file: WorldFile,
    gap: Gap = DEFAULT_GAP,
    time_limit: TimeLimit = DEFAULT_TIME_LIMIT,
    memory_limit: Annotated[
        float, typer.Option(callback=positive, metavar="GB", help="Stop solving at this many gigabytes.")
    ] = 2.0,
    save_policy: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the policy here, for `simulate --policy`.")
    ] = None,
    depth: Annotated[int, typer.Option(min=1, max=100, metavar="N", help="Sightings to follow in the words.")] = 2,
    as_json: Json = False,
) -> None:
    """Bound a world's optimal value, and print its policy in words.

    Ctrl-C stops the search, and gives the best bounds and policy so far.
    """
    from boxesworld.narration import describe_policy
    from boxesworld.worldfile import load_world

    world = load_world(file)
    if save_policy is not None:
        check_writable(save_policy)
        if save_policy.exists() and save_policy.samefile(file):
            raise ValueError(f"--save-policy {save_policy} would overwrite the world file; choose another name.")

    from boxesworld import solver
    from boxesworld.solver.interface import unless_interrupted

    solution = solver.solve(world, gap, time_limit, memory_limit=memory_limit * 1e9)
    if save_policy is not None:
        solution.policy.save(save_policy)
    if as_json:
        fields = {name: getattr(solution, name) for name in ("lower", "upper", "gap", "seconds", "method", "stopped")}
        print_json(fields | {"first_action": str(solution.policy(world.initial_belief()))})
    else:
        print_world(world)
        print_solution(solution)
        print(f"\n{describe_policy(world, solution.policy, depth=depth)}")
        if save_policy is not None:
            print(f"\nWrote {save_policy}.")
    unless_interrupted(solution)  # now that the best so far is reported, Ctrl-C ends the command as usual
