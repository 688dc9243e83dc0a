"""A sweep file, which is a training file whose values may be lists, and the runs that it stands for."""

import hashlib
import json
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

from _boxcommon.files import errors_in
from boxjump.policies.evaluation import DEFAULT_EPISODES, check_episodes
from boxjump.train.settings import SETTING_NAMES, TrainSettings, read_table

MAX_RUNS = 10_000
_EPISODES = "evaluation_episodes"


@dataclass(frozen=True)
class Run:
    """One training run, and its evaluation."""

    settings: TrainSettings
    episodes: int

    @cached_property
    def name(self) -> str:
        """Depends on the resolved settings alone, so that a run is recognised however the file is rewritten."""
        chosen = _without_defaults(self.settings) | {"env": _without_defaults(self.settings.env)}
        digest = hashlib.sha256(json.dumps(chosen, sort_keys=True).encode()).hexdigest()
        return f"{self.settings.learner}-seed{self.settings.seed}-{digest[:12]}"

    def value_text(self, name: str) -> str:
        """A setting or an option of the environment, as it is written in TOML but without quotes."""
        value = getattr(self.settings if name in SETTING_NAMES else self.settings.env, name)
        return json.dumps(value).strip('"')


def _without_defaults(values: Any) -> dict[str, Any]:
    """Of a dataclass. A field that a later release adds then renames no run."""
    return {field.name: value for field in fields(values) if (value := getattr(values, field.name)) != field.default}


class Grid(NamedTuple):
    runs: list[Run]
    axes: list[str]  # what tells runs of one seed apart: the learner, then whatever else has several values

    def title(self, run: Run) -> str:
        return ", ".join(f"{name} = {run.value_text(name)}" for name in (*self.axes, "seed"))

    def groups(self) -> dict[tuple[str, ...], list[Run]]:
        """The runs that differ only in their seeds, by their values on the axes."""
        groups: dict[tuple[str, ...], list[Run]] = {}
        for run in self.runs:
            groups.setdefault(tuple(map(run.value_text, self.axes)), []).append(run)
        return groups


def read_grid(path: str | os.PathLike[str]) -> Grid:
    """Checks every run. Raises ValueError or OSError, naming the file."""
    table = read_table(path)
    with errors_in(path):
        return make_grid(table)


def make_grid(table: Mapping[str, Any]) -> Grid:
    given = dict(table)
    episodes = check_episodes(given.pop(_EPISODES, DEFAULT_EPISODES), _EPISODES)
    for name in given:
        if name not in SETTING_NAMES and ("eval" in name or "episode" in name):  # training knows no such setting
            raise ValueError(f"Unknown setting {name!r}. Did you mean {_EPISODES!r}?")
    if not isinstance(env := given.pop("env", {}), Mapping):
        raise ValueError("env must be one table, headed [env]; the values in it may be lists.")
    if _EPISODES in env:
        raise ValueError(f"{_EPISODES} is not an option of the environment; move it above [env].")
    settings, options = _choices(given), _choices(env)
    count = math.prod(map(len, [*settings.values(), *options.values()]))
    if count > MAX_RUNS:
        size = f"{count:,}" if count < 10**15 else "too many"
        raise ValueError(f"the lists make {size} runs, and the limit is {MAX_RUNS:,}; shorten them, or split the file.")
    runs = [
        Run(TrainSettings.from_dict(chosen | {"env": game}), episodes)
        for chosen in _combinations(settings)
        for game in _combinations(options)
    ]
    varied = {name: len(values) for name, values in (settings | options).items() if len(values) > 1}
    varied = {"max_timestep" if name == "max_cycles" else name: length for name, length in varied.items()}
    for name, length in varied.items():
        if len({run.value_text(name) for run in runs}) < length:
            raise ValueError(f"{name} lists the same value twice; keep one.")
    return Grid(runs, ["learner", *(name for name in varied if name not in ("learner", "seed"))])


def _choices(table: Mapping[str, Any]) -> dict[str, list[Any]]:
    """Every value as a list to choose from. One value of `hidden` is itself a list."""
    choices = {}
    for name, value in table.items():
        if value == []:
            raise ValueError(f"{name}=[] leaves nothing to run; list a value, or remove the line.")
        listed = isinstance(value, list) and name != "format" and (name != "hidden" or isinstance(value[0], list))
        choices[name] = value if listed else [value]
    return choices


def _combinations(choices: dict[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]
