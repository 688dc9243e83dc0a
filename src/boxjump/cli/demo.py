"""`boxjump demo`: the scripted teams on thousands of worlds, and a GIF of the best episode."""

import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from _boxcommon.files import check_outputs
from _boxcommon.progress import tracked
from _boxcommon.tables import print_table
from _boxcommon.text import print_line, printable
from boxjump.cli import options as flags
from boxjump.cli.options import DEFAULT_STEPS, POLICY_HELP, argument, game_options, option
from boxjump.cli.teams import UserPolicy, find_team
from boxjump.cli.watch import Game, record_gif
from boxjump.policies import Policy
from boxjump.policies.evaluation import main_metric
from boxjump.policies.loading import SCRIPTED
from boxjump.render.scene import Scene
from boxjump.train.settings import DEFAULT_BOXES

if TYPE_CHECKING:
    from boxjump.vector_env import BoxJumpVectorEnv


class _Trial(NamedTuple):
    """One team's episode in every world."""

    team: str
    mean_height: float
    best_height: float
    best_world: int
    best_actions: NDArray[np.uint8]  # (steps, boxes)
    world_steps_per_second: float


def demo(
    policies: Annotated[list[str] | None, argument("[POLICY]...", f"Any of {POLICY_HELP}.")] = None,
    worlds: Annotated[int, option("N", "Worlds that each policy plays at once.", min=1)] = 2048,
    output: Annotated[Path, option("FILE", "Where the GIF goes.")] = Path("boxjump-demo.gif"),
    boxes: flags.Boxes = DEFAULT_BOXES,
    fixed_rotation: flags.FixedRotation = False,
    steps: flags.Steps = DEFAULT_STEPS,
    seed: flags.Seed = 0,
) -> None:
    """Play thousands of worlds, and write a GIF of the best episode.

    Prints the heights that the policies reach, and how fast the worlds ran. By default the scripted teams play, and
    the GIF shows the best of them building a tower. Needs no display.
    """
    from boxjump.render.gif import check_gif_path

    options = game_options(boxes, fixed_rotation, steps)
    teams = [find_team(name) for name in dict.fromkeys(policies or SCRIPTED)]
    check_gif_path(output)
    check_outputs([output], [file for team in teams for file in team.files])
    seed = seed or 0

    from boxjump.vector_env import BoxJumpVectorEnv

    with closing(BoxJumpVectorEnv(num_envs=worlds, **options)) as envs:
        loaded = {team.name: team.load(envs, seed) for team in teams}
        trials = [_run_trial(team, policy, envs, seed) for team, policy in loaded.items()]
    _print_table(trials, f"{worlds:,} worlds of {boxes} boxes, {steps:,} steps each")
    best = max(trials, key=lambda trial: trial.best_height)
    record_gif(output, _replay(best, options, seed), steps + 1, caption=f"{best.team}, best of {worlds:,} worlds")
    print_line(f"Wrote {output}: {best.team} reaches height {best.best_height:.2f} in world {best.best_world}.")


def _run_trial(team: str, policy: Policy | UserPolicy, envs: "BoxJumpVectorEnv", seed: int) -> _Trial:
    steps, worlds, boxes = envs.config.max_timestep, envs.num_envs, envs.config.num_boxes
    try:
        history = np.empty((steps, worlds, boxes), np.uint8)
    except (MemoryError, ValueError):
        raise MemoryError(f"The actions of {steps:,} steps do not fit in memory; lower --steps or --worlds.") from None
    envs.reset(seed=seed)
    envs.step(np.zeros((worlds, boxes), np.int64))  # a first step may compile, which must not be timed

    observations, info = envs.reset(seed=seed)
    policy.reset()
    seconds = 0.0
    with tracked(range(steps), f"Playing {printable(team)}", total=steps) as counted_steps:
        for step in counted_steps:
            history[step] = actions = policy(observations)
            started = time.perf_counter()
            observations, _, _, _, info = envs.step(actions)
            seconds += time.perf_counter() - started
    heights = info[main_metric(None)]
    best = int(heights.argmax())
    return _Trial(
        team, float(heights.mean()), float(heights[best]), best, history[:, best].copy(), steps * worlds / seconds
    )


def _replay(trial: _Trial, options: dict[str, Any], seed: int) -> Iterator[Scene]:
    """World i of a batch plays exactly as a single environment seeded with seed + i."""
    with closing(Game(options, find_team("random"), seed + trial.best_world)) as game:  # each action is overridden
        yield game.scene
        for actions in trial.best_actions:
            game.step(dict(enumerate(actions.tolist())))
            yield game.scene


def _print_table(trials: list[_Trial], title: str) -> None:
    rows = [
        [trial.team, f"{trial.mean_height:.2f}", f"{trial.best_height:.2f}", f"{trial.world_steps_per_second:,.0f}"]
        for trial in trials
    ]
    headings = ["policy", "mean height", "best height", "world steps/s"]
    print_table(headings, rows, title, caption="Heights are in boxes; speed is inside step().")
