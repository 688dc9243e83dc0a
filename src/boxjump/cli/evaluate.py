"""`boxjump eval`: score policies on fixed seeds."""

import json
import math
import warnings
from dataclasses import asdict
from itertools import product
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from _boxcommon.files import check_outputs, write_text
from _boxcommon.progress import tracked
from _boxcommon.tables import csv_text, print_table
from _boxcommon.text import print_line
from boxjump.cli import options as flags
from boxjump.cli.leaderboard import write_leaderboard
from boxjump.cli.options import DEFAULT_STEPS, POLICY_HELP, argument, game_options, option
from boxjump.cli.teams import NamedTeam, find_team
from boxjump.cli.user_code import import_task
from boxjump.config import describe_rotation
from boxjump.policies import POLICY_NAMES, evaluation
from boxjump.policies.estimates import CONFIDENCE, Estimate
from boxjump.policies.evaluation import DEFAULT_EPISODES, EVALUATION_SEED, Evaluation, check_episodes, metric_label
from boxjump.policies.stored_task import choose_task
from boxjump.train.settings import DEFAULT_BOXES

REPORT_FORMAT = 1
_POLICIES_HELP = f"Any of {POLICY_HELP}. By default, every named policy that fits the game."
_ENGINES_HELP = "native (the default), box2d, or native,box2d."
_LEADERBOARD_HELP = "Score the named policies on the standard games, into this Markdown page's tables."


class _Score(NamedTuple):
    policy: str
    evaluation: Evaluation


def evaluate(
    policies: Annotated[list[str] | None, argument("[POLICY]...", _POLICIES_HELP)] = None,
    task: flags.Task = None,
    task_parameters: flags.TaskParameters = None,
    boxes: Annotated[list[str] | None, option("N,...", f"Team sizes, as in 4,16. By default {DEFAULT_BOXES}.")] = None,
    engines: Annotated[list[str] | None, option("NAME,...", _ENGINES_HELP, "--engine")] = None,
    fixed_rotation: flags.FixedRotation = False,
    steps: flags.Steps = DEFAULT_STEPS,
    settings: flags.Settings = None,
    episodes: Annotated[int | None, option("N", f"For each row. By default {DEFAULT_EPISODES}.", min=1)] = None,
    seed: Annotated[int | None, option("N", f"Episode i gets this + i. By default {EVALUATION_SEED}.", min=0)] = None,
    threads: flags.Threads = None,
    json_path: Annotated[Path | None, option("FILE", "Also write the scores here, as JSON.", "--json")] = None,
    csv_path: Annotated[Path | None, option("FILE", "Also write the scores here, as CSV.", "--csv")] = None,
    leaderboard: Annotated[Path | None, option("FILE", _LEADERBOARD_HELP)] = None,
) -> None:
    """Score policies on fixed seeds, with confidence intervals.

    Prints the best height, the best stable height, the boxes that fell and the team's return, for each policy, team
    size and engine. Your own function maps observations (worlds, boxes, values) to actions (worlds, boxes).
    """
    given = {"episodes": episodes and check_episodes(episodes), "seed": seed, "threads": threads}
    sampling = {name: value for name, value in given.items() if value is not None}
    if leaderboard is not None:
        if any((policies, boxes, engines, fixed_rotation, steps != DEFAULT_STEPS, settings, json_path, csv_path)):
            raise ValueError(
                "--leaderboard chooses its own policies and games; add only --episodes, --seed or --threads."
            )
        write_leaderboard(leaderboard, sampling)
        print_line(f"Wrote {leaderboard}.")
        return

    chosen = choose_task(None, {}, import_task(task), flags.parse_task_parameters(task_parameters))
    games = [
        game_options(_team_size(size), fixed_rotation, steps, engine, settings) | {"task": chosen}
        for engine, size in product(_listed(engines, "native"), _listed(boxes, str(8 if chosen else DEFAULT_BOXES)))
    ]
    teams = [find_team(name) for name in dict.fromkeys(policies or POLICY_NAMES)]
    check_outputs([json_path, csv_path], [file for team in teams for file in team.files])

    scores = _score(teams, games, sampling, skip_unfit=not policies)
    _print_scores(scores)
    for path, as_text in ((json_path, _as_json), (csv_path, _as_csv)):
        if path is not None:
            write_text(path, as_text(scores))
            print_line(f"Wrote {path}.")


def _listed(given: list[str] | None, default: str) -> list[str]:
    """A flag may be repeated, and may list values with commas."""
    return list(dict.fromkeys(word.strip().lower() for flag in given or [default] for word in flag.split(",")))


def _team_size(word: str) -> int:
    try:
        return int(word)
    except ValueError:
        raise ValueError(f"--boxes {word!r} is not allowed; use whole numbers, as in --boxes 4,16,64.") from None


def _score(
    teams: list[NamedTeam], games: list[dict[str, Any]], sampling: dict[str, Any], skip_unfit: bool
) -> list[_Score]:
    """Every policy is tried against every game first, so that a mistake shows before any scoring."""
    rows = []
    for game, team in product(games, teams):
        if (error := evaluation.compatibility_error(team.source, **game)) is None:
            rows.append((team, game))
        elif skip_unfit:
            warnings.warn(f"{error} It is left out.", stacklevel=1)
        else:
            raise error
    with tracked(rows, "Scoring", total=len(rows)) as counted_rows:
        return [_Score(team.name, evaluation.evaluate(team.source, **sampling, **game)) for team, game in counted_rows]


def _print_scores(scores: list[_Score]) -> None:
    first, engines = scores[0].evaluation, dict.fromkeys(score.evaluation.config.engine for score in scores)
    rotation = describe_rotation(first.config)
    headings = ["policy", "boxes", *(metric_label(name).replace("stable ", "stable\n") for name in first.metrics)]
    caption = f"{first.episodes:,} episodes from seed {first.seed}; {100 * CONFIDENCE:g} % confidence intervals."
    for engine in engines:
        rows = [
            [score.policy, str(score.evaluation.config.num_boxes), *map(str, score.evaluation.metrics.values())]
            for score in scores
            if score.evaluation.config.engine == engine
        ]
        title = f"{first.config.version}, {rotation} boxes, {first.config.max_timestep:,} steps, {engine} engine"
        print_table(headings, rows, title, caption)


def _as_json(scores: list[_Score]) -> str:
    rows = [
        _heading(score)
        | {"options": asdict(score.evaluation.config)}
        | {name: _interval(estimate) for name, estimate in score.evaluation.metrics.items()}
        for score in scores
    ]
    return json.dumps({"format": REPORT_FORMAT, "confidence": CONFIDENCE, "scores": rows}, indent=2) + "\n"


def _as_csv(scores: list[_Score]) -> str:
    rows = []
    for score in scores:
        row = _heading(score)
        for name, estimate in score.evaluation.metrics.items():
            row |= {f"{name}_{part}": value for part, value in _interval(estimate).items()}
        rows.append(row | asdict(score.evaluation.config) | {"format": REPORT_FORMAT})
    return csv_text(rows)


def _heading(score: _Score) -> dict[str, Any]:
    result = score.evaluation
    game = {"num_boxes": result.config.num_boxes, "engine": result.config.engine}
    return {"policy": score.policy, **game, "episodes": result.episodes, "seed": result.seed}


def _interval(estimate: Estimate) -> dict[str, float | None]:
    parts = {"mean": estimate.mean, "low": estimate.low, "high": estimate.high}
    return {part: None if math.isnan(value) else value for part, value in parts.items()}
