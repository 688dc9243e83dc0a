"""`boxjump demo`: the scripted teams on thousands of worlds, and a GIF and a page of the best episodes."""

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
from boxjump.cli.games import GameFlags
from boxjump.cli.options import POLICY_HELP, argument, option
from boxjump.cli.teams import UserPolicy, find_team
from boxjump.cli.watch import record_gif
from boxjump.policies import Policy
from boxjump.policies.evaluation import EpisodeMetrics, Step, compatibility_error, main_metric
from boxjump.policies.loading import SCRIPTED

if TYPE_CHECKING:
    from boxjump.replay import Replay
    from boxjump.vector_env import BoxJumpVectorEnv


_PAGE_TEAMS = 2  # the best, side by side


class _Trial(NamedTuple):
    """One team's episode in every world."""

    team: str
    mean: float  # of the best height, or of a task's score
    best: float
    best_world: int
    best_actions: NDArray[Any]  # for each step and box
    world_steps_per_second: float


def demo(
    policies: Annotated[list[str] | None, argument("[POLICY]...", f"Any of {POLICY_HELP}.")] = None,
    worlds: Annotated[int, option("N", "Worlds that each policy plays at once.", min=1)] = 2048,
    output: Annotated[Path, option("FILE", "Where the GIF goes. The page goes beside it, as .html.")] = Path(
        "boxjump-demo.gif"
    ),
    task: flags.Task = None,
    task_parameters: flags.TaskParameters = None,
    boxes: flags.Boxes = None,
    fixed_rotation: flags.FixedRotation = False,
    steps: flags.Steps = None,
    seed: flags.Seed = 0,
) -> None:
    """Play thousands of worlds, and write a GIF and a web page of the best episodes.

    Prints the heights that the policies reach, and how fast the worlds ran. By default the scripted teams play, and
    the GIF shows the best of them building a tower. With a task it prints scores, and that task's trained team plays
    too. Needs no display.
    """
    from boxjump.render.gif import check_gif_path

    game = GameFlags(task, task_parameters, boxes, fixed_rotation, steps)
    teams = [find_team(name) for name in dict.fromkeys(policies or SCRIPTED)]
    if task is not None and not policies:
        teams += [team for team in game.named_teams() if team.task]
    options = game.options(teams)
    if task is not None and not policies:
        teams = [team for team in teams if compatibility_error(team.source, **options) is None]
    check_gif_path(output)
    page = output.with_suffix(".html")
    check_outputs([output, page], [file for team in teams for file in team.files])
    seed = seed or 0

    from boxjump.replay import ReplayPage
    from boxjump.vector_env import BoxJumpVectorEnv

    with closing(BoxJumpVectorEnv(num_envs=worlds, **options)) as envs:
        loaded = {team.name: team.load(envs, seed) for team in teams}
        trials = [_run_trial(team, policy, envs, seed) for team, policy in loaded.items()]
    config, measure = envs.config, "height" if envs.task is None else "score"
    title = f"{worlds:,} worlds of {config.num_boxes} boxes, {config.max_timestep:,} steps each"
    _print_table(trials, title if envs.task is None else f"{envs.task.name}: {title}", measure)
    ranked = sorted(trials, key=lambda trial: (trial.best, trial.mean), reverse=True)
    best = ranked[0]
    with closing(BoxJumpVectorEnv(1, threads=1, **options)) as alone:  # not from a replay, whose length is limited
        scenes = (alone._scene(0) for _ in _play_again(best, alone, seed))
        record_gif(output, scenes, len(best.best_actions) + 1, f"{best.team}, best of {worlds:,} worlds")
    print_line(f"Wrote {output}: {best.team} reaches {measure} {best.best:.2f} in world {best.best_world}.")
    replays = [_replay(trial, options, seed) for trial in ranked[:_PAGE_TEAMS]]
    ReplayPage(replays, f"best of {worlds:,} worlds").save(page)
    print_line(f"Wrote {page}: open it in a browser, pause, and click a box.")


def _run_trial(team: str, policy: Policy | UserPolicy, envs: "BoxJumpVectorEnv", seed: int) -> _Trial:
    config, worlds, main = envs.config, envs.num_envs, main_metric(envs.task)
    steps = config.max_timestep + config.rules.unrewarded_steps
    pair, kind = ((2,), np.float32) if config.continuous_actions else ((), np.uint8)
    try:
        history = np.empty((steps, worlds, config.num_boxes, *pair), kind)
    except (MemoryError, ValueError):
        raise MemoryError(f"The actions of {steps:,} steps do not fit in memory; lower --steps or --worlds.") from None
    envs.reset(seed=seed)
    envs.step(np.zeros_like(history[0]))  # a first step may compile, which must not be timed

    observations, _ = envs.reset(seed=seed)
    policy.reset()
    seconds, metrics = 0.0, EpisodeMetrics([main], worlds)
    with tracked(range(steps), f"Playing {printable(team)}", total=steps) as counted_steps:
        for step in counted_steps:
            history[step] = actions = policy(observations)
            started = time.perf_counter()
            observations, reward, terminated, truncated, info = envs.step(actions)
            seconds += time.perf_counter() - started
            metrics.update(Step(config, observations, reward, info), terminated | truncated)
    results = metrics.values[main]
    best = int(results.argmax())
    return _Trial(
        team, float(results.mean()), float(results[best]), best, history[:, best].copy(), steps * worlds / seconds
    )


def _play_again(trial: _Trial, alone: "BoxJumpVectorEnv", seed: int) -> Iterator[None]:
    """Pause at each moment of the best episode. World i of a batch plays as a batch of one seeded with seed + i."""
    alone.reset(seed=seed + trial.best_world)
    yield
    for actions in trial.best_actions:
        terminated = alone.step(actions[None])[2]
        yield
        if terminated[0]:
            return


def _replay(trial: _Trial, options: dict[str, Any], seed: int) -> "Replay":
    from boxjump.replay.recorder import recording
    from boxjump.vector_env import BoxJumpVectorEnv

    with closing(BoxJumpVectorEnv(1, threads=1, **options)) as alone, recording(alone) as replays:
        for _ in _play_again(trial, alone, seed):
            pass
    replays[0].title = trial.team
    return replays[0]


def _print_table(trials: list[_Trial], title: str, measure: str) -> None:
    rows = [
        [trial.team, f"{trial.mean:.2f}", f"{trial.best:.2f}", f"{trial.world_steps_per_second:,.0f}"]
        for trial in trials
    ]
    headings = ["policy", f"mean {measure}", f"best {measure}", "world steps/s"]
    caption = "Heights are in boxes; speed is inside step()." if measure == "height" else "Speed is inside step()."
    print_table(headings, rows, title, caption)
