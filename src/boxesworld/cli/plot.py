"""`boxesworld plot`: a picture of a world, an episode or a policy."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from boxesworld.cli.options import DEFAULT_GAP, DEFAULT_TIME_LIMIT, Gap, TimeLimit, WorldFile
from boxesworld.cli.policies import choose_policy, solve_or_stop
from boxesworld.plot.formats import ANIMATED, MOST_DEPTH, STILL, check_picture_path

if TYPE_CHECKING:
    from boxesworld.belief import Belief
    from boxesworld.simulation import PolicyFunction
    from boxesworld.values import Action
    from boxesworld.world import BoxWorld


class Subject(StrEnum):
    WORLD = "world"
    CONTENTS = "contents"
    TRAJECTORY = "trajectory"
    POLICY = "policy"


@dataclass(frozen=True)
class _PolicyIn:
    """A baseline plays any world, but a decision tree is of one."""

    world: "BoxWorld"
    decide: "PolicyFunction"

    def __call__(self, belief: "Belief") -> "Action":
        return self.decide(belief)


def plot(
    file: WorldFile,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="A .png, .svg or .gif file.", show_default=False)
    ],
    show: Annotated[
        Subject | None,
        typer.Option(case_sensitive=False, help="What to draw. By default the world, or for a GIF a trajectory."),
    ] = None,
    policy: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="optimal (the default), greedy, nearest, random, or a file from `solve --save-policy`."
        ),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Fixes the contents and any random actions.")] = 0,
    turned: Annotated[bool, typer.Option("--turned", help="Turn the map by 45 degrees.")] = False,
    depth: Annotated[
        int | None,
        typer.Option(min=1, max=MOST_DEPTH, metavar="N", help="Levels of a policy's tree. By default, a page's worth."),
    ] = None,
    gap: Gap = DEFAULT_GAP,
    time_limit: TimeLimit = DEFAULT_TIME_LIMIT,
) -> None:
    """Draw a world, its contents, a trajectory or a policy.

    One seed gives the same contents here and in `simulate`.
    """
    show = show or (Subject.TRAJECTORY if output.suffix.lower() == ".gif" else Subject.WORLD)
    _check_flags(show, policy, turned, depth)
    check_picture_path(output, ANIMATED if show is Subject.TRAJECTORY else STILL)

    from boxesworld.plot import plot_policy, plot_trajectory, plot_world
    from boxesworld.simulation import simulate
    from boxesworld.values import Take
    from boxesworld.worldfile import load_world

    world = load_world(file)
    if show is Subject.WORLD:
        plot_world(world, output, turned=turned)
    elif show is Subject.CONTENTS:
        start = simulate(world, lambda belief: Take(), seed=seed, max_steps=1).steps[0].state
        plot_world(world, output, state=start, turned=turned)
    else:
        player = choose_policy(policy or "optimal", world, lambda: solve_or_stop(world, gap, time_limit))
        if show is Subject.POLICY:
            plot_policy(_PolicyIn(world, player), output, depth=depth)
        else:
            plot_trajectory(simulate(world, player, seed=seed), output, turned=turned)
    print(f"Wrote {output}.")


def _check_flags(show: Subject, policy: str | None, turned: bool, depth: int | None) -> None:
    if policy is not None and show in (Subject.WORLD, Subject.CONTENTS):
        raise typer.BadParameter("--policy needs --show trajectory or --show policy.")
    if show is not Subject.POLICY:
        if depth is not None:
            raise typer.BadParameter("--depth needs --show policy.")
    elif turned:
        raise typer.BadParameter("--turned turns a map, and --show policy draws a tree; leave it out.")
    elif policy is not None and policy.lower() == "random":
        raise typer.BadParameter("the random policy has no decision tree; use --show trajectory.")
