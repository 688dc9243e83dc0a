"""The `boxjump` command. Its modules import Numba and pygame only when they run, so that `--help` is quick."""

from collections.abc import Sequence

from _boxcommon.cli import make_app, run_app
from boxjump.cli.bench import bench
from boxjump.cli.demo import demo
from boxjump.cli.evaluate import evaluate
from boxjump.cli.sweep import sweep
from boxjump.cli.train import train
from boxjump.cli.watch import play, watch

app = make_app(
    "boxjump",
    "Box Jump: boxes push and jump together to build the highest tower. Start with `boxjump demo`.",
    {"demo": demo, "watch": watch, "play": play, "train": train, "eval": evaluate, "sweep": sweep, "bench": bench},
)


def main(arguments: Sequence[str] | None = None) -> None:
    run_app(app, arguments)
