"""The `boxesworld` command. Its modules import NumPy and Numba only when they run, so that `--help` is quick."""

from collections.abc import Sequence

from _boxcommon.cli import make_app, run_app
from boxesworld.cli.bench import bench
from boxesworld.cli.demo import demo
from boxesworld.cli.export import export
from boxesworld.cli.generate import generate
from boxesworld.cli.plot import plot
from boxesworld.cli.simulate import simulate
from boxesworld.cli.solve import solve

app = make_app(
    "boxesworld",
    "BoxesWorld: search boxes for the best item, and know the optimal value. Start with `boxesworld demo`.",
    {command.__name__: command for command in (demo, solve, simulate, plot, export, generate, bench)},
)


def main(arguments: Sequence[str] | None = None) -> None:
    run_app(app, arguments)
