"""`boxjump train`: train a team into a folder, or resume the run in it."""

from pathlib import Path
from typing import Annotated, Any

import typer

from _boxcommon.checks import check_choice
from _boxcommon.files import check_distinct, errors_in
from _boxcommon.progress import reported
from _boxcommon.text import print_line
from boxjump import train as training
from boxjump.cli.options import DEFAULT_STEPS, FixedRotation, Threads, argument, option, parse_setting, with_rotation
from boxjump.config import read_value
from boxjump.policies.evaluation import MAIN_METRIC, metric_label
from boxjump.policies.saved import SHIPPED
from boxjump.sweep.grid import make_grid
from boxjump.train.folder import REPLACED_FILES
from boxjump.train.settings import ALIASES, DEFAULT_BOXES, LEARNERS, OPTION_NAMES, TrainSettings, read_table

_LEARNER_HELP = f"One of {', '.join(LEARNERS)}. By default {TrainSettings.learner}."
_WORLD_STEPS_HELP = f"How long to train: steps, summed over worlds. By default {TrainSettings.world_steps}."
_SET_HELP = "Any other setting or option, such as epochs=4, hidden=32,32 or gravity=5. May be repeated."


def train(
    file: Annotated[Path | None, argument("[FILE]", "A TOML file of settings, or a shipped policy's name.")] = None,
    output: Annotated[Path, option("FOLDER", "Where the run goes.")] = Path("boxjump-run"),
    learner: Annotated[str | None, option("NAME", _LEARNER_HELP)] = None,
    world_steps: Annotated[float | None, option("N", _WORLD_STEPS_HELP)] = None,
    seed: Annotated[int | None, option("N", f"Seeds the whole run. By default {TrainSettings.seed}.")] = None,
    boxes: Annotated[int | None, option("N", f"Boxes in a world. By default {DEFAULT_BOXES}.")] = None,
    fixed_rotation: FixedRotation = False,
    steps: Annotated[int | None, option("N", f"Steps in an episode. By default {DEFAULT_STEPS}.")] = None,
    engine: Annotated[str | None, option("NAME", "The physics: native or box2d.")] = None,
    others: Annotated[list[str] | None, option("NAME=VALUE", _SET_HELP, "--set")] = None,
    threads: Threads = None,
    pictures: Annotated[bool, typer.Option(help="Draw the learning curve and a GIF at the end.")] = True,
) -> None:
    """Train a team, and save it with its metrics, learning curve and a GIF.

    Flags override the file. If a run stops, the same command resumes it, to the same result.
    Needs the train extra.
    """
    flags = {"learner": learner, "world_steps": world_steps, "seed": seed, "num_boxes": boxes, "engine": engine}
    flags |= {"max_timestep": steps}
    given = {name: value for name, value in flags.items() if value is not None}
    settings = _settings(file, given | with_rotation(dict(map(_parse_other, others or ())), fixed_rotation))
    check_distinct([output / name for name in REPLACED_FILES], [file])
    with reported(settings.rounds) as report:

        def show(progress: training.Progress) -> None:
            done, value = len(progress.history), progress.history[-1][MAIN_METRIC]
            report(done, f"Round {done:,} of {settings.rounds:,}: {metric_label(MAIN_METRIC)} {value:.2f}")

        result = training.train(settings, output, threads=threads, progress=show, pictures=pictures)
    cost = result.cost
    print(f"Trained {settings.title}: {cost.world_steps:,} world-steps in {cost.wall_seconds:,.0f} s.")
    print(f"The last round's mean {metric_label(MAIN_METRIC)} was {result.history[-1][MAIN_METRIC]:.2f}.")
    print_line(f"Wrote {result.policy}, with its metrics{', curve and GIF' * pictures} beside it.")


def _parse_other(setting: str) -> tuple[str, Any]:
    name, value = parse_setting(setting.lower())
    if name == "hidden":
        value = [read_value(width.strip()) for width in str(value).strip("[]").split(",")]
    return name, value


def _settings(file: Path | None, overrides: dict[str, Any]) -> TrainSettings:
    table: dict[str, Any] = {}
    if file is not None:
        if not (file.suffix or file.parent.name or file.is_file()):
            file = SHIPPED[check_choice("policy", str(file).lower(), SHIPPED)].with_suffix(".toml")
        table = read_table(file)
        with errors_in(file):  # alone first, so that only its own mistakes are reported under its name
            _check_file(table)
    options = table.pop("env", {})
    for names in ALIASES.items():  # a flag overrides the file's value under either name
        if overrides.keys() & names:
            table, options = ({key: each[key] for key in each if key not in names} for each in (table, options))
    for name, value in overrides.items():
        (options if name in OPTION_NAMES else table)[name] = value
    return TrainSettings.from_dict({"env": options} | table)


def _check_file(table: dict[str, Any]) -> None:
    try:
        TrainSettings.from_dict(table)
    except ValueError as error:
        try:
            make_grid(table)
        except ValueError:
            raise error from None
        raise ValueError("it describes a sweep, and train makes one run; give it to `boxjump sweep`.") from None
