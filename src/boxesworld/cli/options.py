"""The arguments and flags that commands share."""

import math
from pathlib import Path
from typing import Annotated

import typer

DEFAULT_GAP = 1e-6
DEFAULT_TIME_LIMIT = 60.0


def positive(value: float) -> float:
    """Typer's own ranges let NaN through."""
    if not value > 0:
        raise typer.BadParameter(f"{value} is not allowed; give a number above 0.")
    return value


def _gap(value: float) -> float:
    if not 0 <= value < math.inf:
        raise typer.BadParameter(f"{value} is not allowed; give a finite number, 0 or more.")
    return value


WorldFile = Annotated[Path, typer.Argument(metavar="FILE", help="A world file, JSON or TOML.", show_default=False)]
Gap = Annotated[
    float, typer.Option("--gap", callback=_gap, metavar="G", help="Stop solving when the bounds are this close.")
]
TimeLimit = Annotated[
    float, typer.Option("--time-limit", callback=positive, metavar="S", help="Stop solving after this many seconds.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object, and nothing else.")]
