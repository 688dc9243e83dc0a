"""The flags that commands share, and the environment keywords that they stand for."""

import ast
from contextlib import suppress
from typing import Annotated, Any

import typer

from boxjump.config import MAX_BOXES, Config, make_config, read_value
from boxjump.policies.loading import SCRIPTED
from boxjump.tasks import TASK_NAMES
from boxjump.train.settings import DEFAULT_BOXES, DEFAULT_TASK_BOXES

DEFAULT_STEPS = Config.max_timestep
BOXES_DEFAULT = f"By default {DEFAULT_BOXES}, or {DEFAULT_TASK_BOXES} with a task."
POLICY_HELP = (
    f"{', '.join(SCRIPTED)}, a trained team such as mappo-16, the path of a saved one, "
    "or your own function, as file.py:function or module:function"
)
_FLAG_FOR = {
    "num_boxes": "--boxes",
    "fixed_rotation": "--fixed-rotation",
    "max_timestep": "--steps",
    "max_cycles": "--steps",
    "engine": "--engine",
    "task": "--task",
    "task_parameters": "--task-set",
}


def option(metavar: str, text: str, *flags: str, **limits: Any) -> Any:
    return typer.Option(*flags, metavar=metavar, help=text, **limits)


def argument(metavar: str, text: str) -> Any:
    return typer.Argument(metavar=metavar, help=text)


_ENGINE_HELP = "The physics: native or box2d. By default native, but box2d for v0 and v1."
_SET_HELP = "Any other option of the environment, such as gravity=5. May be repeated."
TASK_HELP = f"One of {', '.join(TASK_NAMES)}, or your own, as file.py:Class or module:Class."
_PARAMETER_HELP = "A parameter of the task's class, such as height=2. May be repeated."

Task = Annotated[str | None, option("NAME", TASK_HELP)]
TaskParameters = Annotated[list[str] | None, option("NAME=VALUE", _PARAMETER_HELP, "--task-set")]
Boxes = Annotated[int | None, option("N", f"Boxes in a world. {BOXES_DEFAULT}", min=1, max=MAX_BOXES)]
FixedRotation = Annotated[bool, typer.Option("--fixed-rotation", help="Stop boxes rotating.")]
Steps = Annotated[int | None, option("N", f"Steps in an episode; 40 make a second. By default {DEFAULT_STEPS}.", min=1)]
Seed = Annotated[int | None, option("N", "Seeds the start positions and any random actions.", min=0)]
Threads = Annotated[int | None, option("N", "For the worlds. By default, one per core.", min=1)]
Engine = Annotated[str | None, option("NAME", _ENGINE_HELP)]
Settings = Annotated[list[str] | None, option("NAME=VALUE", _SET_HELP, "--set")]


def game_options(
    boxes: int | None,
    fixed_rotation: bool,
    steps: int | None,
    engine: str | None = None,
    settings: list[str] | None = None,
    defaults: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """Keywords for an environment. They are checked here, so that a mistake does not wait for the engine to load."""
    given = {"num_boxes": boxes, "max_timestep": steps, "engine": engine}
    options = (defaults or {}) | {name: value for name, value in given.items() if value is not None}
    options |= with_rotation(dict(map(parse_setting, settings or ())), fixed_rotation)
    make_config(**options)
    return options


def game_flags(options: dict[str, Any]) -> list[str]:
    """The words of a command line that `game_options` would turn into these keywords."""
    words = []
    for name, value in options.items():
        text = str(value).lower()
        if not _has_flag(name, value):
            words += ["--set", f"{name}={text}"]
        else:
            words += [_FLAG_FOR[name]] if value is True else [_FLAG_FOR[name], text]
    return words


def with_rotation(values: dict[str, Any], fixed_rotation: bool) -> dict[str, Any]:
    """Add --fixed-rotation to what --set says. If neither sets it, the version or a file decides."""
    if fixed_rotation and "fixed_rotation" in values:
        raise ValueError("--fixed-rotation and --set fixed_rotation=... were both given; leave one out.")
    return ({"fixed_rotation": True} if fixed_rotation else {}) | values


def parse_setting(setting: str) -> tuple[str, Any]:
    name, equals, text = (part.strip() for part in setting.partition("="))
    name = name.replace("-", "_")
    if not (name and equals):
        raise ValueError(f"--set {setting!r} is not allowed; write NAME=VALUE, as in --set gravity=5.")
    value = read_value(text)
    if _has_flag(name, value):
        raise ValueError(f"{name} has a flag of its own; use {_FLAG_FOR[name]} instead of --set.")
    if name == "render_mode":
        raise ValueError("The command chooses render_mode; leave it out of --set.")
    return name, value


def parse_task_parameters(settings: list[str] | None) -> dict[str, Any]:
    """Values are numbers, flags or Python literals, such as [1, 2]. Anything else is text."""
    parameters = {}
    for setting in settings or ():
        name, equals, text = (part.strip() for part in setting.partition("="))
        if not (name and equals):
            raise ValueError(f"--task-set {setting!r} is not allowed; write NAME=VALUE, as in --task-set height=2.")
        value = read_value(text)
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            value = ast.literal_eval(text) if isinstance(value, str) else value
        parameters[name.replace("-", "_")] = value
    return parameters


def _has_flag(name: str, value: Any) -> bool:
    """--fixed-rotation can only turn it on, so --set must be able to turn it off: v1 or a file may have it on."""
    return name in _FLAG_FOR and (name != "fixed_rotation" or value is True)
