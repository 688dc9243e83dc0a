"""What the two programs share: their options, their exit statuses, and errors without a traceback."""

import io
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from _boxcommon.interrupts import INTERRUPTED, reliable_interrupts
from _boxcommon.text import print_line, printable

_FAILURES = (ValueError, OSError, RuntimeError, ImportError, MemoryError)  # the library's refusals, which give a remedy


@contextmanager
def _printable_usage_errors() -> Iterator[None]:
    """Typer's messages repeat a stray argument as it was typed. Their base class is not public in every release."""
    try:
        yield
    except Exception as error:
        if isinstance(message := vars(error).get("message"), str):
            vars(error)["message"] = "\n".join(map(printable, message.split("\n")))
        raise


class _Commands(TyperGroup):
    parse_args = _printable_usage_errors()(TyperGroup.parse_args)
    invoke = _printable_usage_errors()(TyperGroup.invoke)


def make_app(program: str, overview: str, commands: Mapping[str, Callable[..., Any]]) -> typer.Typer:
    app = typer.Typer(
        name=program,
        cls=_Commands,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,  # plain help and usage errors appear in two thirds of the time
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name, command in commands.items():
        app.command(name)(command)

    def print_version(wanted: bool) -> None:
        if wanted:
            from importlib.metadata import version

            print(f"{program} {version('boxjump')}")  # the distribution that holds both packages
            raise typer.Exit

    option = typer.Option("--version", callback=print_version, is_eager=True, help="Show the version and exit.")

    @app.callback(help=overview)
    def _options(version: Annotated[bool, option] = False) -> None:
        pass

    return app


def run_app(app: typer.Typer, arguments: Sequence[str] | None) -> None:
    """Run a command, and exit: with 1 if it fails, 2 if it is misused and 130 on Ctrl-C."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="namereplace")  # a terminal without emoji gets \N{LEMON}
    try:
        with reliable_interrupts(), warnings.catch_warnings():
            say_once = cache(lambda message: _report(f"Warning: {message}"))
            warnings.showwarning = lambda message, *_, **__: say_once(str(message))
            app(args=arguments, prog_name=app.info.name)
    except KeyboardInterrupt:
        _stop("Interrupted.", INTERRUPTED)
    except SystemExit as ending:
        if ending.code == INTERRUPTED:  # Typer's own, silent answer to Ctrl-C
            _stop("Interrupted.", INTERRUPTED)
        raise
    except _FAILURES as error:
        silent = "Out of memory; ask for fewer worlds, boxes or steps." if type(error) is MemoryError else repr(error)
        _stop(f"Error: {str(error).strip() or silent}", 1)


def _stop(message: str, status: int) -> NoReturn:
    _report(message)
    sys.exit(status)


def _report(message: str) -> None:
    print_line(message.replace("\n", " "), sys.stderr)  # not through Rich, which would read [brackets] as markup
