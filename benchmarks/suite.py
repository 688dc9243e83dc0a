"""Measures the suite's five conditions, and prints the tables of docs/boxjump/suite.md.

python benchmarks/suite.py                                  # every task, with its shipped policy
python benchmarks/suite.py my.py:Mine --policy runs/mine    # any task and policy
python benchmarks/suite.py ledge --blind-runs runs/blind    # also train the blind learner, in that folder
"""

import argparse
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
from suite_scripts import JUMP, LEFT, NOTHING, RIGHT, SCRIPTS, walk_at_goal

from _boxcommon.tables import markdown_text
from boxjump import BoxJumpVectorEnv, load_policy, make_task
from boxjump.policies.estimates import Estimate, estimate_mean
from boxjump.policies.evaluation import EVALUATION_SEED

BOXES = 8
BLIND_SETTINGS = {"observed": ["time", "agent"], "clock_waves": 4, "worlds": 128, "minibatch": 256, "world_steps": 2e6}

Act = Callable[[np.ndarray], np.ndarray]
Team = Callable[[BoxJumpVectorEnv], Act]  # called after the reset


def play(task: str, team: Team, seeds: Sequence[int], **options: object) -> np.ndarray:
    """The score at the end of each seed's episode."""
    with closing(BoxJumpVectorEnv(len(seeds), task=task, num_boxes=BOXES, **options)) as envs:
        observations, _ = envs.reset(seed=list(seeds))
        act, scores = team(envs), np.full(len(seeds), np.nan)
        while np.isnan(scores).any():
            observations, _, terminated, truncated, info = envs.step(act(observations))
            scores = np.where(np.isnan(scores) & (terminated | truncated), info["score"], scores)
    return scores


def named(policy: str | Path) -> Team:
    return partial(load_policy, policy, seed=EVALUATION_SEED)


def scripted(script: type) -> Team:
    def begin(envs: BoxJumpVectorEnv) -> Act:
        act = script(envs.worlds)
        return lambda _: act(envs.worlds)

    return begin


def in_another_world(team: Team) -> Team:
    """Each world gets the actions that the team takes while it plays the next world's episode, undisturbed."""

    def begin(envs: BoxJumpVectorEnv) -> Act:
        other = BoxJumpVectorEnv(envs.num_envs, task=envs.task, num_boxes=BOXES)
        observations, _ = other.restore(envs.snapshot())
        act = team(other)

        def replay(_: np.ndarray) -> np.ndarray:
            nonlocal observations
            actions = act(observations)
            observations = other.step(actions)[0]
            return np.roll(actions, -1, axis=0)

        return replay

    return begin


def alone(team: Team, box: int) -> Team:
    """Only the present box of this rank from the left acts, counting round if there are fewer."""

    def begin(envs: BoxJumpVectorEnv) -> Act:
        act, present = team(envs), envs.worlds.present[:, :BOXES]
        rank = np.where(present, envs.worlds.x[:, :BOXES], np.inf).argsort(axis=1).argsort(axis=1)
        active = rank == box % present.sum(axis=1, keepdims=True)
        return lambda observations: np.where(active, act(observations), NOTHING)

    return begin


def always(action: int, from_step: int = 0) -> Team:
    return lambda envs: lambda _: np.where(envs.worlds.clock >= from_step, action, NOTHING)[:, None].repeat(BOXES, 1)


def simple_teams(name: str) -> dict[str, Team]:
    """Teams that should not get far."""
    teams = {
        "Idle": always(NOTHING),
        "All left": always(LEFT),
        "All right": always(RIGHT),
        "All jump": always(JUMP),
        "A jump that peaks on the last step": always(JUMP, from_step=375),
        "All right, with a jump on every fourth step": lambda envs: (
            lambda _: np.where(envs.worlds.clock % 4, RIGHT, JUMP)[:, None].repeat(BOXES, 1)
        ),
        "`crowd`": named("crowd"),
        "`tower`": named("tower"),
    }
    if name in SCRIPTS:
        teams["Walk at the goal"] = lambda envs: lambda _: walk_at_goal(name, envs.worlds)
        teams["Walk at the goal, and always jump"] = lambda envs: (
            lambda _: np.where(envs.worlds.stable[:, :BOXES], JUMP, walk_at_goal(name, envs.worlds))
        )
    return teams


def measure(task: str, policy: str, episodes: int, tries: int) -> dict[str, np.ndarray]:
    """The episodes' scores behind the conditions. `best_try` is of the first 64 starts, at most."""
    seeds, team = range(EVALUATION_SEED, EVALUATION_SEED + episodes), named(policy)
    repeated = [seed for seed in seeds[:64] for _ in range(tries)]
    scores = {
        "random": play(task, named("random"), seeds),
        "trained": play(task, team, seeds),
        "best_try": play(task, team, repeated).reshape(-1, tries).max(axis=1),
        "other_world": play(task, in_another_world(team), seeds),
        "alone": np.max([play(task, alone(team, box), seeds) for box in range(BOXES)], axis=0),
    }
    if script := SCRIPTS.get(make_task(task).name):
        scores["script"] = play(task, scripted(script), seeds)
    return scores


def conditions(scores: dict[str, np.ndarray]) -> dict[str, bool]:
    mean = {name: float(values.mean()) for name, values in scores.items()}
    gain = {name: value - mean["random"] for name, value in mean.items()}
    margins = [scores[name] - scores["trained"][: len(scores[name])] for name in {"script", "best_try"} & {*scores}]
    bounded = all(0 <= values.min() <= values.max() <= 1 for values in scores.values())
    return {
        "Random play scores little": bounded and mean["random"] < 0.25,
        "It can be learned": gain["trained"] >= 0.25,
        "It is not solved": mean["trained"] < 0.9 and any(estimate_mean(each).low > 0 for each in margins),
        "It needs eyes": gain["other_world"] <= gain["trained"] / 2,
        "It needs a team": gain["alone"] < gain["trained"] / 3,
    }


def blind_scores(task: str, folder: Path, seeds: Sequence[int]) -> np.ndarray:
    """Trains MAPPO on the clock and each box's index, unless `folder` holds that run already."""
    from boxjump.train import TrainSettings, train

    options = {"num_boxes": BOXES, "agent_one_hot": True}
    train(TrainSettings.from_dict({**BLIND_SETTINGS, "env": options}, task=task), folder, pictures=False)
    return play(task, named(folder), seeds, agent_one_hot=True)


def print_table(columns: dict[str, dict[str, Estimate | str]]) -> None:
    labels = dict.fromkeys(label for column in columns.values() for label in column)
    rows = [[label, *(str(column.get(label, "")) for column in columns.values())] for label in labels]
    print(markdown_text([["", *(f"`{name}`" for name in columns)], *rows], range(1, len(columns) + 1)), end="\n\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tasks", nargs="*", default=list(SCRIPTS))
    parser.add_argument("--policy", help="a name or a path; by default, mappo-TASK")
    parser.add_argument("--episodes", type=int, default=200)
    parser.add_argument("--tries", type=int, default=16, help="at each start, of which the best counts")
    parser.add_argument("--blind-runs", type=Path, help="a folder for the blind learners' runs")
    arguments = parser.parse_args()
    labels = {
        "random": "Random play",
        "trained": "The trained team",
        "best_try": f"Its best of {arguments.tries} tries at each start",
        "script": "A script that sees everything",
        "other_world": "The trained team's actions for another world",
        "blind": "A learner that sees only the clock and its index",
        "alone": "The best one active box among idle ones",
    }
    seeds, results, simple, verdicts = range(EVALUATION_SEED, EVALUATION_SEED + arguments.episodes), {}, {}, {}
    for task in arguments.tasks:
        name = make_task(task).name
        scores = measure(task, arguments.policy or f"mappo-{name}", arguments.episodes, arguments.tries)
        if arguments.blind_runs:
            scores["blind"] = blind_scores(task, arguments.blind_runs / name, seeds)
        results[name] = {label: estimate_mean(scores[key]) for key, label in labels.items() if key in scores}
        simple[name] = {label: estimate_mean(play(task, team, seeds)) for label, team in simple_teams(name).items()}
        verdicts[name] = {label: "yes" if holds else "NO" for label, holds in conditions(scores).items()}
    for columns in results, simple, verdicts:
        print_table(columns)


if __name__ == "__main__":
    main()
