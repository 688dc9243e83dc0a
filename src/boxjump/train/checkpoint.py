"""A run's whole state between two rounds. Each round seeds its own worlds and draws, so no more is needed."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from boxjump.policies.saved import Cost
from boxjump.policies.tensor_files import Tensors, read_tensors, write_tensors
from boxjump.train.settings import TrainSettings

FORMAT = 1
REMEDY = "restore a copy of it, or train into another folder"
Metrics = dict[str, float]


class Checkpoint(NamedTuple):
    arrays: Tensors  # the parameters and the optimiser's state
    history: tuple[Metrics, ...]  # a row for each finished round
    cost: Cost


def write_checkpoint(path: Path, settings: TrainSettings, checkpoint: Checkpoint) -> None:
    columns = list(checkpoint.history[0]) if checkpoint.history else []
    history = np.array([[row[name] for name in columns] for row in checkpoint.history], np.float64)
    description = {"settings": settings.to_dict(), "cost": checkpoint.cost._asdict(), "columns": columns}
    write_tensors(path, "checkpoint", FORMAT, description, checkpoint.arrays | {"history": history})


def read_checkpoint(path: Path, settings: TrainSettings) -> Checkpoint:
    """Raises ValueError if it is damaged, or belongs to a run with other settings."""
    description, arrays = read_tensors(path, "checkpoint", FORMAT, REMEDY)
    try:
        theirs = _flat(TrainSettings.from_dict(description["settings"]))  # an option added since takes its default
        history = tuple(dict(zip(description["columns"], row, strict=True)) for row in arrays.pop("history").tolist())
        checkpoint = Checkpoint(arrays, history, Cost(**description["cost"]))
    except (KeyError, TypeError, ValueError):
        raise ValueError(f"{str(path)!r} is not a checkpoint that this boxjump can read; {REMEDY}.") from None
    for name, ours in _flat(settings).items():
        if theirs[name] != ours:
            raise ValueError(
                f"{str(path)!r} is from a run with {name}={theirs[name]!r}, and this one has {name}={ours!r}; "
                "resume it with the settings.toml beside it, or train into another folder."
            )
    return checkpoint


def _flat(settings: TrainSettings) -> dict[str, Any]:
    table = settings.to_dict()
    return {name: value for name, value in (table | table["env"]).items() if name != "env"}
