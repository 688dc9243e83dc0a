"""Which game a command plays: what its flags say, over what a policy that was trained on a task records."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict
from typing import Any, NamedTuple

from _boxcommon.files import errors_in
from boxjump.cli.options import game_options, parse_task_parameters
from boxjump.cli.teams import NamedTeam, find_team
from boxjump.config import Config, make_config
from boxjump.policies.loading import SCRIPTED
from boxjump.policies.saved import SHIPPED, SavedPolicy
from boxjump.policies.stored_task import choose_task
from boxjump.policies.user_code import import_task
from boxjump.tasks.interface import overrides
from boxjump.train.settings import DEFAULT_BOXES, DEFAULT_TASK_BOXES

_TRAINING_OPTIONS = ("engine", "reward_mode", "reward_only_biggest_tower", "penalty_fall")  # the same game


class GameFlags(NamedTuple):
    """None is a flag that was left out."""

    task: str | None = None
    task_parameters: list[str] | None = None
    boxes: int | None = None
    fixed_rotation: bool = False
    steps: int | None = None
    engine: str | None = None
    settings: list[str] | None = None

    def options(self, teams: Sequence[NamedTeam] = (), plain_steps: int = Config.max_timestep) -> dict[str, Any]:
        """Keywords for an environment, `task` among them. The first team that has a task of its own sets defaults."""
        given = None if self.task is None else import_task(self.task)
        changes = parse_task_parameters(self.task_parameters)
        team = next((team for team in teams if team.task), None)
        named, parameters = team.task if team and team.task else (None, {})
        with errors_in(team.name) if team and not changes else nullcontext():
            task = choose_task(named, parameters, given, changes)
        defaults: dict[str, Any] = {"num_boxes": DEFAULT_BOXES, "max_timestep": plain_steps}
        if task is not None:
            defaults = trained_options(team.saved) if team and team.saved else {"num_boxes": DEFAULT_TASK_BOXES}
        options = game_options(self.boxes, self.fixed_rotation, self.steps, self.engine, self.settings, defaults)
        return options | {"task": task}

    def named_teams(self) -> list[NamedTeam]:
        """The scripted teams, and the shipped ones that were trained on what they would observe here."""
        task = None if self.task is None else import_task(self.task)
        adds_values = task is not None and overrides(self.options()["task"], "observe")
        teams = map(find_team, (*SCRIPTED, *SHIPPED))
        return [
            team
            for team in teams
            if (task is not None and team.task.names(task) if team.task else not (team.saved and adds_values))
        ]


def trained_options(saved: SavedPolicy) -> dict[str, Any]:
    """The options that the command line would need to play a policy's own game, but for its task."""
    config = saved.config
    row = {"version": config.version, "num_boxes": config.num_boxes, "spacing": config.spacing}
    defaults = asdict(make_config(**row)) | {"version": Config.version, "spacing": Config.spacing}
    defaults["num_boxes"] = None if saved.task else DEFAULT_BOXES
    given = asdict(config).items()
    return {name: value for name, value in given if value != defaults[name] and name not in _TRAINING_OPTIONS}
