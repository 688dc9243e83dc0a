"""Imports the user's tasks and policies, and reports what their code raises on one line."""

import os
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

import _boxcommon
import boxjump
from _boxcommon.imports import import_source
from boxjump.tasks import Task
from boxjump.tasks.lookup import find_task

_OURS = tuple(f"{Path(package.__path__[0])}{os.sep}" for package in (boxjump, _boxcommon))
_NOT_THE_USERS = (*_OURS, "<", os.path.join(sysconfig.get_path("stdlib"), "importlib"))


def import_user_module(source: str, label: str) -> ModuleType:
    """`source` is a file or a module, and `label` what the user typed."""
    if source.lower().endswith(".py"):
        if not Path(source).is_file():
            raise FileNotFoundError(f"There is no file {source!r}; check the path in {label!r}.")
    elif os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())  # as `python -m` does, but an installed command does not
    with reporting_errors(f"{label} could not be loaded"):
        return import_source(source)


def import_task(text: str | None) -> Task | type[Task] | None:
    """What --task names."""
    if text is None:
        return None
    if text.lower().endswith(".py"):
        raise ValueError(f"--task {text!r} names no class; add one, as in {text}:MyTask.")
    if source := text.rpartition(":")[0]:
        import_user_module(source, text)
    return find_task(text)


@contextmanager
def reporting_errors(context: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        raise RuntimeError(f"{context}: {type(error).__name__}: {error}{_location(error)}") from None


def _location(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    frames = [frame for frame in frames[1:] if not frame.filename.startswith(_NOT_THE_USERS)]
    return f" ({frames[0].filename}, line {frames[0].lineno})" if frames else ""
