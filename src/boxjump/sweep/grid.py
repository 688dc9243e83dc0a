"""A sweep file, which is a training file whose values may be lists, and the runs that it stands for."""

import hashlib
import json
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

from _boxcommon.files import errors_in
from boxjump.policies.evaluation import DEFAULT_EPISODES, check_episodes
from boxjump.policies.stored_task import choose_task, read_stored_task
from boxjump.policies.user_code import import_task
from boxjump.tasks import Task
from boxjump.train.settings import SETTING_NAMES, TASK_PARAMETERS, TrainSettings, read_table

MAX_RUNS = 10_000
_EPISODES = "evaluation_episodes"
_PARAMETER = "task."  # begins the name of an axis over a task's parameter


@dataclass(frozen=True)
class Run:
    """One training run, and its evaluation."""

    settings: TrainSettings
    episodes: int
    task_source: str | None = None  # the --task that gave its task, for another process to import

    @cached_property
    def name(self) -> str:
        """Depends on the resolved settings alone, so that a run is recognised however the file is rewritten."""
        chosen = _without_defaults(self.settings) | {"env": _without_defaults(self.settings.env)}
        if task := self.settings.stored_task:
            chosen["task"] = task
        digest = hashlib.sha256(json.dumps(chosen, sort_keys=True).encode()).hexdigest()
        return f"{self.settings.learner}-seed{self.settings.seed}-{digest[:12]}"

    def value_text(self, name: str) -> str:
        """A setting or an option of the environment, as it is written in TOML but without quotes."""
        if (task := self.settings.stored_task) and (name == "task" or name.startswith(_PARAMETER)):
            value = task.id if name == "task" else task.parameters.get(name.removeprefix(_PARAMETER))
        else:
            value = getattr(self.settings if name in SETTING_NAMES else self.settings.env, name)
        if name == "observed":
            return " ".join(value or ["all"])
        return json.dumps(value).strip('"')


def _without_defaults(values: Any) -> dict[str, Any]:
    """Of a dataclass. A field that a later release adds then renames no run."""
    return {field.name: value for field in fields(values) if (value := getattr(values, field.name)) != field.default}


class Grid(NamedTuple):
    runs: list[Run]
    axes: list[str]  # what tells runs of one seed apart: the learner, then whatever else has several values

    @property
    def task(self) -> Task | None:
        """The first run's. Either all have one or none does, so they share their metrics."""
        return self.runs[0].settings.task

    def title(self, run: Run) -> str:
        return ", ".join(f"{name} = {run.value_text(name)}" for name in (*self.axes, "seed"))

    def groups(self) -> dict[tuple[str, ...], list[Run]]:
        """The runs that differ only in their seeds, by their values on the axes."""
        groups: dict[tuple[str, ...], list[Run]] = {}
        for run in self.runs:
            groups.setdefault(tuple(map(run.value_text, self.axes)), []).append(run)
        return groups


def read_grid(
    path: str | os.PathLike[str], tasks: Sequence[str] = (), task_changes: Mapping[str, Any] | None = None
) -> Grid:
    """Checks every run. Raises ValueError or OSError, naming the file. `tasks` are the user's own words, and import."""
    table, given_tasks = read_table(path), {source: import_task(source) for source in tasks}
    with errors_in(path):
        return make_grid(table, given_tasks, task_changes)


def make_grid(
    table: Mapping[str, Any],
    given_tasks: Mapping[str, Task | type[Task]] | None = None,
    task_changes: Mapping[str, Any] | None = None,
) -> Grid:
    given_tasks, task_changes = given_tasks or {}, task_changes or {}
    given = dict(table)
    episodes = check_episodes(given.pop(_EPISODES, DEFAULT_EPISODES), _EPISODES)
    for name in given:
        if name not in SETTING_NAMES and ("eval" in name or "episode" in name):  # training knows no such setting
            raise ValueError(f"Unknown setting {name!r}. Did you mean {_EPISODES!r}?")
    if not isinstance(env := given.pop("env", {}), Mapping):
        raise ValueError("env must be one table, headed [env]; the values in it may be lists.")
    if _EPISODES in env:
        raise ValueError(f"{_EPISODES} is not an option of the environment; move it above [env].")
    listed = read_stored_task("", given.pop(TASK_PARAMETERS, {})).parameters
    parameters = _choices({_PARAMETER + name: value for name, value in listed.items() if name not in task_changes})
    settings, options = _choices(given), _choices(env)
    tasks = _match_tasks(settings.pop("task", [None]), given_tasks)
    every_list = settings | {"task": tasks} | parameters | options
    count = math.prod(map(len, every_list.values()))
    if count > MAX_RUNS:
        size = f"{count:,}" if count < 10**15 else "too many"
        raise ValueError(f"the lists make {size} runs, and the limit is {MAX_RUNS:,}; shorten them, or split the file.")
    made = [
        (choose_task(name, _without_prefix(values), given_tasks[source] if source else None, task_changes), source)
        for name, source in tasks
        for values in _combinations(parameters)
    ]
    runs = [
        Run(TrainSettings.from_dict(chosen | {"task": task, "env": game}), episodes, source)
        for chosen in _combinations(settings)
        for task, source in made
        for game in _combinations(options)
    ]
    varied = {name: len(values) for name, values in every_list.items() if len(values) > 1}
    varied = {"max_timestep" if name == "max_cycles" else name: length for name, length in varied.items()}
    for name, length in varied.items():
        if len({run.value_text(name) for run in runs}) < length:
            raise ValueError(f"{name} lists the same value twice; keep one.")
    return Grid(runs, ["learner", *(name for name in varied if name not in ("learner", "seed"))])


def _match_tasks(names: list[Any], given: Mapping[str, Task | type[Task]]) -> list[tuple[Any, str | None]]:
    """Pair each task's name in the file with the --task that provides it. Those replace a list of built-in ones."""
    if names == [None]:
        return [(None, source) for source in given] or [(None, None)]
    stored = [read_stored_task(name, {}) for name in names]
    matches = {source: [each.id for each in stored if each.names(task)] for source, task in given.items()}
    if given and all(each.is_built_in for each in stored):
        return [((found or names)[0], source) for source, found in matches.items()]
    for source, found in matches.items():
        if not found:
            task = given[source]
            raise ValueError(f"--task {source} gives {task.name}-v{task.version}, and the file lists only {names}.")
    return [(each.id, next((source for source in given if each.id in matches[source]), None)) for each in stored]


def _without_prefix(parameters: dict[str, Any]) -> dict[str, Any]:
    return {name.removeprefix(_PARAMETER): value for name, value in parameters.items()}


def _choices(table: Mapping[str, Any]) -> dict[str, list[Any]]:
    """Every value as a list to choose from. One value of `hidden` or `observed` is itself a list."""
    choices = {}
    for name, value in table.items():
        if value == []:
            raise ValueError(f"{name}=[] leaves nothing to run; list a value, or remove the line.")
        listed = isinstance(value, list) and name != "format"
        listed = listed and (name not in ("hidden", "observed") or any(isinstance(each, list) for each in value))
        choices[name] = value if listed else [value]
    return choices


def _combinations(choices: dict[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]
