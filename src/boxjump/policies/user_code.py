"""For the commands: imports the user's tasks and policies, and tells on one line what their code raised."""

import os
import re
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from _boxcommon.imports import import_source
from boxjump.tasks import Task, TaskError
from boxjump.tasks.lookup import find_task

_PACKAGE = Path(__file__).parents[1]
_HOOK_NOTE = re.compile(r"This was raised in (.+ of the task .+)\. Correct it")


def import_user_module(source: str, label: str) -> ModuleType:
    """`source` is a file or a module, and `label` what the user typed."""
    if source.lower().endswith(".py"):
        if not Path(source).is_file():
            raise FileNotFoundError(f"There is no file {source!r}; check the path in {label!r}.")
    elif os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())  # as `python -m` does, but an installed command does not
    with reporting_errors(f"{label} could not be loaded"):
        return import_source(source)


def import_task(text: str) -> Task | type[Task]:
    """What the user has named on the command line. Never call it with a name that a file gives."""
    if text.lower().endswith(".py"):
        raise ValueError(f"The task {text!r} names no class; add one, as in {text}:MyTask.")
    if source := text.rpartition(":")[0]:
        import_user_module(source, text)
    return find_task(text)


@contextmanager
def reporting_errors(context: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        location = _location(traceback.extract_tb(error.__traceback__))
        raise RuntimeError(f"{context}: {type(error).__name__}: {error}{location}") from None


def describe_task_failure(error: Exception) -> str | None:
    """A line that names the task, the hook, the file and the line; None if no task's code raised it."""
    frames = traceback.extract_tb(error.__traceback__)
    callers = [index for index, frame in enumerate(frames) if Path(frame.filename).parent == _PACKAGE / "tasks"]
    inner = frames[callers[0] :] if callers else []
    if isinstance(error, TaskError):  # it names the task and the hook itself
        return f"{error}{_location(inner)}"
    hooks = [found[1] for note in getattr(error, "__notes__", ()) if (found := _HOOK_NOTE.match(note))]
    if not hooks and not any(frame.name == "make_task" for frame in inner):
        return None
    return (
        f"In {hooks[0] if hooks else 'the constructor of the task'}: {type(error).__name__}: {error}{_location(inner)}"
    )


def _location(frames: list[traceback.FrameSummary]) -> str:
    """The innermost line in the first of the user's files, rather than one in a library that it called."""
    frames = [frame for frame in frames if _is_users(Path(frame.filename))]
    if not frames:
        return ""
    frame = [frame for frame in frames if frame.filename == frames[0].filename][-1]
    return f" ({frame.filename.removeprefix(os.getcwd() + os.sep)}, line {frame.lineno})"


def _is_users(file: Path) -> bool:
    if file.is_relative_to(_PACKAGE) or file.is_relative_to(_PACKAGE.with_name("_boxcommon")):
        return file.parent == _PACKAGE / "suite"
    in_python = file.is_relative_to(sysconfig.get_path("stdlib")) and "site-packages" not in file.parts
    return not (in_python or file.name.startswith("<"))
