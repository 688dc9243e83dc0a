"""From a task's name to the task, and from a task to what a stored file records of it."""

import re
from collections.abc import Mapping
from dataclasses import asdict, fields, is_dataclass
from pkgutil import resolve_name
from typing import Any, TypedDict

import numpy as np

from _boxcommon.checks import check_whole, describe_unknown
from _boxcommon.imports import import_source
from boxjump.config import MAX_BOXES
from boxjump.tasks.interface import Task, TaskError

_SUITE = {
    "tower": "tower:Tower",
    "mixed-tower": "mixed_tower:MixedTower",
    "ledge": "ledge:Ledge",
    "haul": "haul:Haul",
    "shape": "shape:Shape",
}
TASK_NAMES = tuple(_SUITE)


class TaskRecord(TypedDict):
    """Plain JSON. It names no module, so nothing can be imported on its word."""

    name: str
    version: int
    parameters: dict[str, Any]


def make_task(task: Task | type[Task] | str, /, **parameters: Any) -> Task:
    """A task, from its class, a built-in name such as "ledge" or "ledge-v1", "module:Class" or "file.py:Class".

    The last two import that code. `parameters` go to the class; a task that is already made takes none.
    """
    found = find_task(task)
    if isinstance(found, type):
        try:
            found = found(**parameters)
        except TypeError as error:
            raise TaskError(f"The task {found.name!r} cannot be made with {parameters}: {error}.") from error
    elif parameters:
        raise TaskError(f"The task {found.name!r} is already made, so it cannot take {parameters}; name its class.")
    check_whole(f"{found.name}.num_crates", found.num_crates, 0, MAX_BOXES)
    check_whole(f"{found.name}.version", found.version, 0)
    return found


def find_task(task: Task | type[Task] | str) -> Task | type[Task]:
    """What `make_task` would make a task from."""
    found = _find(task) if isinstance(task, str) else task
    if isinstance(found, Task) or (isinstance(found, type) and issubclass(found, Task)):
        return found
    raise TaskError(f"task={task!r} is not allowed; use a subclass of boxjump.Task, or one of {', '.join(_SUITE)}.")


def _find(text: str) -> Any:
    source, _, attribute = text.rpartition(":")
    if source:
        module = import_source(source)
        if not hasattr(module, attribute):
            raise TaskError(f"{source} has no task {attribute!r}; name a subclass of boxjump.Task that it defines.")
        return getattr(module, attribute)
    name, *version = re.split(r"-v(?=\d+$)", text.lower().replace("_", "-"))
    if name not in _SUITE:
        raise TaskError(f"{describe_unknown('task', text, _SUITE)} Name your own as module:Class or file.py:Class.")
    found = resolve_name(f"boxjump.suite.{_SUITE[name]}")
    if version and int(version[0]) != found.version:
        raise TaskError(f"There is no task {text!r}; this release has {name}-v{found.version}.")
    return found


def record_of(task: Task | None) -> TaskRecord | None:
    if task is None:
        return None
    arguments = task._arguments
    if is_dataclass(task) and hasattr(task, "__slots__"):  # whose copies may keep nothing but the fields
        arguments = {field.name: getattr(task, field.name) for field in fields(task) if field.init}
    return TaskRecord(name=str(task.name), version=int(task.version), parameters=as_json(arguments))


def as_json(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Task):
        return record_of(value)
    if is_dataclass(value) and not isinstance(value, type):
        value = asdict(value)
    if isinstance(value, Mapping):
        return {str(key): as_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple | range):
        return [as_json(each) for each in value]
    if isinstance(value, float) and not np.isfinite(value):
        return str(value)
    if value is None or isinstance(value, bool | int | float | str):
        return value
    return f"<{getattr(value, '__name__', type(value).__name__)}>"  # a repr could hold an address


def describe_task(record: TaskRecord | None) -> str:
    """As in "the task ledge-v1 (height=2)"."""
    if record is None:
        return "no task"
    parameters = ", ".join(f"{name}={value!r}" for name, value in record["parameters"].items())
    return f"the task {record['name']}-v{record['version']}{f' ({parameters})' if parameters else ''}"
