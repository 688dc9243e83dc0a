"""`boxesworld generate`: a seeded world of any size."""

from pathlib import Path
from typing import Annotated

import typer

from boxesworld.wording import counted


def generate(
    boxes: Annotated[int, typer.Option(min=1, max=100_000, metavar="N", help="Boxes in the world.")] = 10,
    family: Annotated[str, typer.Option(metavar="NAME", help="easy, or hard, where the best item is rare.")] = "easy",
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Fixes the positions and priors.")] = 0,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="A .json or .toml file. By default, print JSON."),
    ] = None,
) -> None:
    """Make a seeded world of any size."""
    from boxesworld.generate import generate_world
    from boxesworld.worldfile import check_world_path, save_world, world_text

    if output is not None:
        check_world_path(output)
    world = generate_world(boxes, family.lower(), seed)
    if output is None:
        print(world_text(world, toml=False), end="")
    else:
        save_world(world, output)
        print(f"Wrote {output}: {counted(boxes, 'box', 'boxes')} of the {family.lower()} family, seed {seed}.")
