"""`boxesworld demo`: the standard example, solved, scored and drawn."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from _boxcommon.files import check_writable
from boxesworld.cli.outputs import print_solution, print_table, print_world

if TYPE_CHECKING:
    from boxesworld.simulation import PolicyFunction
    from boxesworld.solver import Solution

_PICTURES = ("boxesworld-world.png", "boxesworld-policy.png", "boxesworld-episode.png", "boxesworld-episode.gif")
_EPISODES = 2000
_CONTENTS = ("🥝", "🍋", "🍓")  # of the episode that is drawn: ones in which going back pays


def demo(
    folder: Annotated[Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where the pictures go.")] = Path(),
) -> None:
    """Solve the standard example, print its policy and draw it.

    Also scores the baselines against the optimum. Needs no display.
    """
    paths = [folder / name for name in _PICTURES]
    for path in paths:
        check_writable(path)

    from boxesworld.generate import standard_example
    from boxesworld.narration import describe_policy
    from boxesworld.solver import solve
    from boxesworld.solver.interface import unless_interrupted

    world = standard_example()
    print_world(world)
    print("Rewards:", ", ".join(f"{item} {reward:g}" for item, reward in world.rewards.items()), flush=True)
    solution = unless_interrupted(solve(world))
    print_solution(solution)
    print(f"\n{describe_policy(world, solution.policy)}")
    _print_scores(solution)
    _draw(solution, *paths)
    print(f"Wrote {', '.join(map(str, paths))}.")


def _print_scores(solution: "Solution") -> None:
    from boxesworld.baselines import BASELINES
    from boxesworld.evaluation import evaluate

    policies: dict[str, PolicyFunction] = {"optimal": solution.policy}
    policies |= {name: make() for name, make in BASELINES.items()}
    rows = []
    for name, policy in policies.items():
        score = evaluate(solution.policy.world, policy, episodes=_EPISODES, solution=solution)
        rows.append((name, f"{score.mean_return:.2f}", f"{score.standard_error:.2f}", f"{score.regret:.2f}"))
    print_table(("policy", f"mean of {_EPISODES:,} returns", "standard error", "regret"), rows)


def _draw(solution: "Solution", world_path: Path, policy_path: Path, *episode_paths: Path) -> None:
    from boxesworld.plot import plot_policy, plot_trajectory, plot_world
    from boxesworld.simulation import simulate
    from boxesworld.values import State

    world = solution.policy.world
    plot_world(world, world_path)
    plot_policy(solution.policy, policy_path)
    history = simulate(world, solution.policy, state=State(world.spawn, _CONTENTS))
    for path in episode_paths:
        plot_trajectory(history, path)
