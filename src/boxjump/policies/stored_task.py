"""How settings, checkpoints and policies name a task, and how it is made again without importing on a file's word."""

import inspect
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from boxjump.tasks import TASK_NAMES, Task, TaskError, make_task
from boxjump.tasks.lookup import as_json, find_task, record_of

USER = "user/"  # a namespace, as in Gymnasium's ids: an edited copy of a built-in task may well keep its name
GivenTask = Task | type[Task] | str


class StoredTask(NamedTuple):
    id: str  # "ledge-v1" or "user/Gather-v1". A person may leave out the version and the namespace
    parameters: dict[str, Any]

    def __str__(self) -> str:
        parameters = ", ".join(f"{name}={value!r}" for name, value in self.parameters.items())
        return self.id.removeprefix(USER) + f" ({parameters})" * bool(parameters)

    @property
    def name(self) -> str:
        return _split(self.id)[0]

    @property
    def is_built_in(self) -> bool:
        return not self.id.lower().startswith(USER) and ":" not in self.id and _fold(self.name) in TASK_NAMES

    def names(self, task: Task | type[Task]) -> bool:
        """Whether this stands for that task, parameters aside."""
        name, version = _split(self.id)
        return _fold(name) == _fold(task.name.rpartition(":")[2]) and version in (None, task.version)

    def make(self, given: GivenTask | None = None) -> Task:
        """The task, with these parameters. One that is not built in must be `given`, by the user."""
        if given is None and not self.is_built_in:
            raise TaskError(
                f"The task {self.id.removeprefix(USER)!r} is not built in ({', '.join(TASK_NAMES)}), and a file is "
                "never trusted to import code; pass the task yourself, as --task file.py:Class or module:Class "
                "(task=... in Python)."
            )
        found = find_task(self.id if given is None else given)
        if not self.names(found):
            raise TaskError(f"The task {self} is needed, but {found.name}-v{found.version} was given; pass that one.")
        if isinstance(found, Task):
            if differing := [name for name, value in self.parameters.items() if _parameters(found).get(name) != value]:
                raise TaskError(f"The task {self} is needed, but the one given has another {differing[0]}; match it.")
            return make_task(found)
        # A default is left to the class, as JSON would turn a tuple into a list, and cannot hold a function.
        defaults = {name: as_json(each.default) for name, each in inspect.signature(found.__init__).parameters.items()}
        changed = {name: value for name, value in self.parameters.items() if defaults.get(name, ...) != value}
        return make_task(found, **{name: _from_json(name, value) for name, value in changed.items()})


def store_task(task: Task) -> StoredTask:
    kind = type(task)
    built_in = kind.__module__.startswith("boxjump.suite.") and task.name in TASK_NAMES
    return StoredTask(f"{'' if built_in else USER}{task.name}-v{task.version}", _parameters(task))


def choose_task(
    named: Any, parameters: Any, given: GivenTask | None = None, changes: Mapping[str, Any] | None = None
) -> Task | None:
    """The task that a file or a table has `named`, with its `parameters` and then the `changes`.

    The user's `given` task may replace a built-in one, and must match any other.
    """
    found = None if given is None else find_task(given)
    if not isinstance(named, str):
        if found is None and named is None:
            if wanted := changes or parameters:
                raise TaskError(f"The parameters {wanted!r} need a task; name one, or leave them out.")
            return None
        found = found or find_task(named)
        named = USER + found.name
    stored = read_stored_task(named, parameters)
    if found is not None and stored.is_built_in and (isinstance(found, Task) or not stored.names(found)):
        return make_task(found, **changes or {})
    return stored._replace(parameters={**stored.parameters, **(changes or {})}).make(found)


def read_stored_task(name: Any, parameters: Any) -> StoredTask:
    if not isinstance(name, str):
        raise ValueError(f"task={name!r} is not allowed; use a task's name, such as {TASK_NAMES[-1]!r}.")
    if not isinstance(parameters, Mapping):
        raise ValueError(f"task_parameters={parameters!r} is not allowed; use a table, headed [task_parameters].")
    return StoredTask(name.strip(), dict(parameters))


def _parameters(task: Task) -> dict[str, Any]:
    record = record_of(task)
    return record["parameters"] if record else {}


def _from_json(name: str, value: Any) -> Any:
    """Undo `as_json`, as far as that can be done."""
    if isinstance(value, list):
        return [_from_json(name, each) for each in value]
    if isinstance(value, str) and re.fullmatch(r"<(\w+|<lambda>)>", value):
        raise TaskError(
            f"The task's parameter {name} was {value}, which a file cannot hold; make the task yourself, and pass that "
            "object in place of its class."
        )
    return float(value) if isinstance(value, str) and value in ("inf", "-inf", "nan") else value


def _split(task_id: str) -> tuple[str, int | None]:
    name, *version = re.split(r"-v(?=\d{1,9}$)", re.sub(f"^{USER}|^.*:", "", task_id, flags=re.I), flags=re.I)
    return name, int(version[0]) if version else None


def _fold(name: str) -> str:
    return name.lower().replace("_", "-")
