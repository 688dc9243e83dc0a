"""The `boxesworld` command. Its modules import NumPy and Numba only when they run, so that `--help` is quick."""

import io
import signal
import sys
from collections.abc import Sequence
from typing import Annotated, NoReturn

import typer

from boxesworld.cli.bench import bench
from boxesworld.cli.demo import demo
from boxesworld.cli.export import export
from boxesworld.cli.generate import generate
from boxesworld.cli.plot import plot
from boxesworld.cli.simulate import simulate
from boxesworld.cli.solve import solve

_INTERRUPTED = 128 + signal.SIGINT
_FAILURES = (ValueError, OSError, RuntimeError, ImportError, MemoryError)  # the library's refusals, which give a remedy

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # plain help and usage errors appear sooner
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (demo, solve, simulate, plot, export, generate, bench):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"boxesworld {version('boxjump')}")  # the distribution that holds both packages
        raise typer.Exit


@app.callback()
def _overview(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """BoxesWorld: search boxes for the best item, and know the optimal value. Start with `boxesworld demo`."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, and exit: with 1 if it fails, 2 if it is misused and 130 on Ctrl-C."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="namereplace")  # a terminal without emoji gets \N{LEMON}
    try:
        app(args=arguments, prog_name="boxesworld")
    except KeyboardInterrupt:
        _stop("Interrupted.", _INTERRUPTED)
    except SystemExit as ending:
        if ending.code == _INTERRUPTED:  # Typer's own, silent answer to Ctrl-C
            _stop("Interrupted.", _INTERRUPTED)
        raise
    except _FAILURES as error:
        silent = "Out of memory; ask for fewer boxes or steps." if isinstance(error, MemoryError) else repr(error)
        _stop(f"Error: {' '.join(str(error).splitlines()) or silent}", 1)


def _stop(message: str, status: int) -> NoReturn:
    print(message, file=sys.stderr)  # not through Rich, which would read a user's [brackets] as markup
    sys.exit(status)
