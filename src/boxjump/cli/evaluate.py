"""`boxjump eval`: score policies on fixed seeds."""

import warnings
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from _boxcommon.files import check_writable, write_text
from _boxcommon.progress import tracked
from boxjump.cli.options import DEFAULT_BOXES, DEFAULT_STEPS, POLICY_HELP, FixedRotation, Settings, Steps, game_options
from boxjump.cli.own_function import OwnFunction, names_a_function

if TYPE_CHECKING:
    from boxjump.cli.scores import Score

_Options = dict[str, Any]


def evaluate(
    policies: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[POLICY]...",
            help=f"Any of {POLICY_HELP}; or your own function, as file.py:function or module:function. "
            "By default, every named policy that fits the game.",
            show_default=False,
        ),
    ] = None,
    boxes: Annotated[
        list[str] | None,
        typer.Option("--boxes", metavar="N,...", help=f"Team sizes, such as 4,16,64. By default {DEFAULT_BOXES}."),
    ] = None,
    engines: Annotated[
        list[str] | None,
        typer.Option("--engine", metavar="NAME,...", help="native (the default), box2d, or native,box2d."),
    ] = None,
    fixed_rotation: FixedRotation = False,
    steps: Steps = DEFAULT_STEPS,
    settings: Settings = None,
    episodes: Annotated[int | None, typer.Option(min=1, metavar="N", help="For each row. By default 200.")] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Episode i starts from this + i. By default 1000000000.")
    ] = None,
    threads: Annotated[int | None, typer.Option(min=1, metavar="N", help="By default, one per core.")] = None,
    json_path: Annotated[
        Path | None, typer.Option("--json", metavar="FILE", help="Also write the scores here, as JSON.")
    ] = None,
    csv_path: Annotated[
        Path | None, typer.Option("--csv", metavar="FILE", help="Also write the scores here, as CSV.")
    ] = None,
    leaderboard: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Score the named policies on the standard games, into this Markdown page's tables."
        ),
    ] = None,
) -> None:
    """Score policies on fixed seeds, with confidence intervals.

    Prints the best height, the best stable height, the boxes that fell and the team's return, for each policy, team
    size and engine. Your own function maps observations (worlds, boxes, values) to actions (worlds, boxes).
    """
    from boxjump.policies.evaluation import check_episodes

    given = {"episodes": episodes and check_episodes(episodes), "seed": seed, "threads": threads}
    sampling = {name: value for name, value in given.items() if value is not None}
    if leaderboard is not None:
        if any((policies, boxes, engines, fixed_rotation, steps != DEFAULT_STEPS, settings, json_path, csv_path)):
            raise ValueError(
                "--leaderboard chooses its own policies and games; add only --episodes, --seed or --threads."
            )
        from boxjump.cli.leaderboard import write_leaderboard

        write_leaderboard(leaderboard, sampling)
        print(f"Wrote {leaderboard}.")
        return

    games = [
        game_options(_team_size(size), fixed_rotation, steps, engine, settings)
        for engine, size in product(_listed(engines, "native"), _listed(boxes, str(DEFAULT_BOXES)))
    ]
    if json_path is not None and csv_path is not None and json_path.resolve() == csv_path.resolve():
        raise ValueError(f"--json and --csv both name {str(csv_path)!r}; give each a file of its own.")
    for output in filter(None, (json_path, csv_path)):
        check_writable(output)

    from boxjump.cli.scores import print_scores, scores_csv, scores_json

    scores = _score(policies, games, sampling)
    print_scores(scores)
    for path, as_text in ((json_path, scores_json), (csv_path, scores_csv)):
        if path is not None:
            write_text(path, as_text(scores))
            print(f"Wrote {path}.")


def _listed(flags: list[str] | None, default: str) -> list[str]:
    """A flag may be repeated, and may list values with commas."""
    return list(dict.fromkeys(word.strip().lower() for flag in flags or [default] for word in flag.split(",")))


def _team_size(word: str) -> int:
    try:
        return int(word)
    except ValueError:
        raise ValueError(f"--boxes {word!r} is not allowed; use whole numbers, as in --boxes 4,16,64.") from None


def _score(policies: list[str] | None, games: list[_Options], sampling: dict[str, Any]) -> list["Score"]:
    """Every policy is tried against every game first, so that a mistake does not wait for the rows before it."""
    from boxjump.cli.scores import Score
    from boxjump.policies import POLICY_NAMES, evaluation

    teams = {name: OwnFunction(name) if names_a_function(name) else name for name in policies or POLICY_NAMES}
    rows = []
    for game, (name, team) in product(games, teams.items()):
        if (misfit := evaluation.find_misfit(team, **game)) is None:
            rows.append((name, game))
        elif policies:
            raise misfit
        else:
            warnings.warn(f"{misfit} It is left out.", stacklevel=1)
    with tracked(rows, "Scoring", total=len(rows)) as counted_rows:
        return [Score(name, evaluation.evaluate(teams[name], **sampling, **game)) for name, game in counted_rows]
