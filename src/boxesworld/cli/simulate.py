"""`boxesworld simulate`: one episode step by step, or the score of many."""

from dataclasses import asdict
from functools import cache
from typing import TYPE_CHECKING, Annotated

import typer

from boxesworld.cli.options import DEFAULT_GAP, DEFAULT_TIME_LIMIT, Gap, Json, TimeLimit, WorldFile
from boxesworld.cli.outputs import bounds_text, print_json, print_table, print_world
from boxesworld.cli.policies import choose_policy, solve_or_stop
from boxesworld.wording import counted, printable

if TYPE_CHECKING:
    from boxesworld.evaluation import Evaluation
    from boxesworld.simulation import History
    from boxesworld.world import BoxWorld

_PRINTED_STEPS = 40  # an episode that never ends would otherwise fill the screen


def simulate(
    file: WorldFile,
    policy: Annotated[
        str,
        typer.Option(metavar="NAME", help="optimal, greedy, nearest, random, or a file from `solve --save-policy`."),
    ] = "optimal",
    episodes: Annotated[
        int, typer.Option(min=1, metavar="N", help="One is shown step by step; more are scored against the optimum.")
    ] = 1,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Fixes the contents and any random actions.")] = 0,
    max_steps: Annotated[int, typer.Option(min=1, metavar="N", help="Cut an episode short after this many.")] = 1000,
    gap: Gap = DEFAULT_GAP,
    time_limit: TimeLimit = DEFAULT_TIME_LIMIT,
    as_json: Json = False,
) -> None:
    """Play a policy: show one episode, or score many."""
    from boxesworld import evaluation, simulation
    from boxesworld.worldfile import load_world

    world = load_world(file)
    solution = cache(lambda: solve_or_stop(world, gap, time_limit))
    player = choose_policy(policy, world, solution)
    if episodes == 1:
        _print_history(simulation.simulate(world, player, seed=seed, max_steps=max_steps), as_json)
    else:
        score = evaluation.evaluate(
            world, player, episodes=episodes, seed=seed, max_steps=max_steps, solution=solution()
        )
        _print_score(world, score, as_json)


def _print_history(history: "History", as_json: bool) -> None:
    if as_json:
        print_json(
            {
                "discounted_return": history.discounted_return,
                "terminated": history.terminated,
                "contents": history.contents,
                "steps": [
                    {"action": str(step.action), "observation": step.observation, "reward": step.reward}
                    for step in history.steps
                ],
            }
        )
        return
    print_world(history.world)
    rows = [
        (str(number), str(step.action), printable(step.observation or ""), f"{step.reward:.3f}")
        for number, step in enumerate(history.steps[:_PRINTED_STEPS], 1)
    ]
    print_table(("step", "action", "sees", "reward"), rows)
    if hidden := len(history.steps) - len(rows):
        print(f"... and {counted(hidden, 'more step', 'more steps')}, which --json lists.")
    print(f"Discounted return: {history.discounted_return:.6f}")
    if not history.terminated:
        print("The episode had not ended when --max-steps cut it short.")


def _print_score(world: "BoxWorld", score: "Evaluation", as_json: bool) -> None:
    if as_json:
        print_json(asdict(score) | {"regret": score.regret})
        return
    print_world(world)
    print(
        f"Mean return:   {score.mean_return:.3f} "
        f"(standard error {score.standard_error:.3f}, {score.episodes:,} episodes)"
    )
    print(f"Optimal value: {bounds_text(score.optimum_lower, score.optimum_upper)}")
    print(f"Regret:        {score.regret:.3f}")
    if score.truncated:
        print(
            f"--max-steps cut {counted(score.truncated, 'episode', 'episodes')} short; "
            f"playing on could change the mean by up to {score.truncation_error:.2g}."
        )
