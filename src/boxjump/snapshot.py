"""Worlds as they are stored, and whether they fit an environment."""

from dataclasses import asdict, dataclass
from typing import Any

from boxjump._compat import upgrade_snapshot_fields
from boxjump.config import Config, Form
from boxjump.kernels.state import CACHE_SLOTS, Fields
from boxjump.tasks.lookup import TaskRecord, describe_task

SNAPSHOT_FORMAT = 2  # `fields` has the state's names, so changing those needs a new format, and a step in _compat.py


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Snapshot:
    """Worlds frozen mid-episode, for `restore`. Its contents are private."""

    format: int
    options: dict[str, Any]
    num_worlds: int
    fields: Fields
    histories: list[Any]  # for Box2D, which replays each episode
    task: TaskRecord | None = None
    task_fields: Fields | None = None  # the runner's, if there is a task or has been a start
    any_start: bool = False  # the plain game's bounds may not hold

    def __repr__(self) -> str:
        return f"Snapshot({self.num_worlds} worlds of {self.options['num_boxes']} boxes)"

    def _checked_fields(self, config: Config, form: Form, num_worlds: int, task: TaskRecord | None) -> Fields:
        """In the current format. Raises unless an environment with these can go on from them."""
        if self.format not in range(1, SNAPSHOT_FORMAT + 1):
            raise ValueError(f"This snapshot has format {self.format}, not {SNAPSHOT_FORMAT}; upgrade boxjump.")
        for name, theirs in (asdict(Config()) | self.options).items():  # an older one lacks the newer options
            if name != "max_timestep" and theirs != (ours := getattr(config, name)):
                raise ValueError(
                    f"The snapshot has {name}={theirs!r} and this environment has {name}={ours!r}; "
                    "restore it into one made with the same options."
                )
        if self.task != task:
            raise ValueError(
                f"The snapshot has {describe_task(self.task)} and this environment has {describe_task(task)}; "
                "restore it into one made with the same task."
            )
        if self.num_worlds not in (1, num_worlds):
            raise ValueError(
                f"The snapshot holds {self.num_worlds} worlds and this environment has {num_worlds}; "
                "use a batch of the same size, or snapshot(world=i) to take one."
            )
        fields = upgrade_snapshot_fields(self.fields, self.format, self.options)
        values = self.task_fields["values"].shape[2] if self.task_fields else 0
        bodies = fields["contact_cache.key"].shape[1] // CACHE_SLOTS
        if (bodies, values) != (config.num_boxes + form.num_crates, len(form.task_values)):
            raise ValueError(
                f"The snapshot's crates or observed values are not those that {describe_task(task)} now has; "
                "restore it with the task's earlier code, and raise a task's version when it changes."
            )
        return fields
