"""`boxesworld export`: a world for other solvers."""

from pathlib import Path
from typing import Annotated

import typer

from _boxcommon.files import check_writable
from boxesworld.cli.options import WorldFile


def export(
    file: WorldFile,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="A .pomdp or .pomdpx file.", show_default=False)
    ],
) -> None:
    """Write a world as .pomdp or .pomdpx, for other solvers.

    A .pomdp file lists every state, so it suits up to 8 boxes with 4 items. A .pomdpx file is factored, and holds up
    to 2000 boxes.
    """
    check_writable(output)

    from boxesworld.export import export_world
    from boxesworld.worldfile import load_world

    export_world(load_world(file), output)
    print(f"Wrote {output}.")
