"""`boxjump train`: train a team into a folder, or go on from where that folder stopped."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from _boxcommon.progress import reported
from boxjump.cli.options import FixedRotation, parse_setting, with_rotation

if TYPE_CHECKING:
    from boxjump.train import Progress, TrainSettings


def train(
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="[FILE]", help="A TOML file of settings, or a shipped policy's name, to train it again."
        ),
    ] = None,
    output: Annotated[Path, typer.Option(metavar="FOLDER", help="Where the run goes.")] = Path("boxjump-run"),
    learner: Annotated[
        str | None, typer.Option(metavar="NAME", help="mappo (the default), ippo, iql, vdn, qmix or pairvdn.")
    ] = None,
    world_steps: Annotated[
        float | None, typer.Option(metavar="N", help="How long to train: steps, summed over worlds. By default 5e6.")
    ] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Fixes the whole run. By default 0.")] = None,
    boxes: Annotated[int | None, typer.Option(metavar="N", help="Boxes in a world. By default 16.")] = None,
    fixed_rotation: FixedRotation = False,
    steps: Annotated[int | None, typer.Option(metavar="N", help="Steps in an episode. By default 400.")] = None,
    engine: Annotated[str | None, typer.Option(metavar="NAME", help="The physics: native or box2d.")] = None,
    others: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="NAME=VALUE",
            help="Any other setting or option, such as epochs=4, hidden=32,32 or gravity=5. May be repeated.",
        ),
    ] = None,
    threads: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="For the worlds. By default, one per core.")
    ] = None,
    pictures: Annotated[bool, typer.Option(help="Draw the learning curve and a GIF at the end.")] = True,
) -> None:
    """Train a team, and save it with its metrics, learning curve and a GIF.

    Flags override the file. If a run stops, the same command resumes it, to the same result.
    Needs the train extra.
    """
    from boxjump.train import train as run

    flags = {"learner": learner, "world_steps": world_steps, "seed": seed, "num_boxes": boxes, "engine": engine}
    flags |= {"max_timestep": steps}
    given = {name: value for name, value in flags.items() if value is not None}
    settings = _settings(file, given | with_rotation(dict(map(_parse_other, others or ())), fixed_rotation))
    with reported(settings.rounds) as report:

        def show(progress: "Progress") -> None:
            done, height = len(progress.history), progress.history[-1]["best_height"]
            report(done, f"Round {done:,} of {settings.rounds:,}: best height {height:.2f}")

        result = run(settings, output, threads=threads, progress=show, pictures=pictures)
    cost = result.cost
    print(f"Trained {settings.title}: {cost.world_steps:,} world-steps in {cost.wall_seconds:,.0f} s.")
    print(f"The last round's mean best height was {result.history[-1]['best_height']:.2f}.")
    print(f"Wrote {result.policy}, with its metrics{', curve and GIF' * pictures} beside it.")


def _parse_other(setting: str) -> tuple[str, Any]:
    from boxjump.config import read_value

    name, value = parse_setting(setting.lower())
    if name == "hidden":
        value = [read_value(width.strip()) for width in str(value).strip("[]").split(",")]
    return name, value


def _settings(file: Path | None, overrides: dict[str, Any]) -> "TrainSettings":
    from _boxcommon.checks import check_choice
    from boxjump.policies.saved import SHIPPED
    from boxjump.train.settings import OPTION_NAMES, TrainSettings
    from boxjump.train.toml_files import faults_of, read_toml

    table: dict[str, Any] = {}
    if file is not None:
        if not (file.suffix or file.parent.name or file.is_file()):
            file = SHIPPED[check_choice("policy", str(file).lower(), SHIPPED)].with_suffix(".toml")
        table = read_toml(file)
        with faults_of(file):  # alone first, so that only its own mistakes are reported under its name
            _check_file(table)
    options = table.pop("env", {})
    if "max_timestep" in overrides:
        options.pop("max_cycles", None)
    for name, value in overrides.items():
        (options if name in OPTION_NAMES else table)[name] = value
    return TrainSettings.from_dict({"env": options} | table)


def _check_file(table: dict[str, Any]) -> None:
    from boxjump.sweep.grid import make_grid
    from boxjump.train import TrainSettings

    try:
        TrainSettings.from_dict(table)
    except ValueError as fault:
        try:
            make_grid(table)
        except ValueError:
            raise fault from None
        raise ValueError("it describes a sweep, and train makes one run; give it to `boxjump sweep`.") from None
