"""The `boxjump` command. Its modules import NumPy, Numba and pygame only when they run, so that `--help` is quick."""

import signal
import sys
import warnings
from collections.abc import Sequence
from functools import cache
from typing import Annotated, NoReturn

import typer

from boxjump.cli.bench import bench
from boxjump.cli.demo import demo
from boxjump.cli.evaluate import evaluate
from boxjump.cli.play import play
from boxjump.cli.sweep import sweep
from boxjump.cli.train import train
from boxjump.cli.watch import watch

_INTERRUPTED = 128 + signal.SIGINT
_FAILURES = (ValueError, OSError, RuntimeError, ImportError, MemoryError)  # the library's refusals, which give a remedy

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # plain help and usage errors appear in two thirds of the time
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (demo, watch, play, train, evaluate, sweep, bench):
    app.command("eval" if command is evaluate else None)(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"boxjump {version('boxjump')}")
        raise typer.Exit


@app.callback()
def _overview(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Box Jump: boxes push and jump together to build the highest tower. Start with `boxjump demo`."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, and exit: with 1 if it fails, 2 if it is misused and 130 on Ctrl-C."""
    try:
        with warnings.catch_warnings():
            say_once = cache(lambda message: print(f"Warning: {message}", file=sys.stderr))
            warnings.showwarning = lambda message, *_, **__: say_once(str(message))
            app(args=arguments, prog_name="boxjump")
    except KeyboardInterrupt:
        _stop("Interrupted.", _INTERRUPTED)
    except SystemExit as ending:
        if ending.code == _INTERRUPTED:  # Typer's own, silent answer to Ctrl-C
            _stop("Interrupted.", _INTERRUPTED)
        raise
    except _FAILURES as error:
        silent = (
            "Out of memory; ask for fewer worlds, boxes or steps." if isinstance(error, MemoryError) else repr(error)
        )
        _stop(f"Error: {' '.join(str(error).splitlines()) or silent}", 1)


def _stop(message: str, status: int) -> NoReturn:
    print(message, file=sys.stderr)  # not through Rich, which would read a user's [brackets] as markup
    sys.exit(status)
