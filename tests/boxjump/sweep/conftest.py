import csv
import json
import os
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from boxjump.cli import main
from boxjump.policies.evaluation import metric_names
from boxjump.policies.saved import Cost
from boxjump.sweep.grid import read_grid
from boxjump.sweep.runs import Result, run_folder, write_result

# Two rounds of the learner that compiles soonest.
TINY = {"learner": "iql", "world_steps": 80, "worlds": 4, "hidden": [4], "evaluation_episodes": 4}

OWN_TASK = """
from boxjump import Task
from timed_units import as_score

class Timed(Task):
    def __init__(self, Limit=3):
        self.limit = Limit

    def terminated(self, worlds):
        return worlds.clock >= self.limit

    def score(self, worlds):
        return as_score(worlds.clock) * (4 / self.limit)
"""


class Sweep:
    """A sweep file in the working folder, and what the command makes of it."""

    output = Path("grid-results")

    def write(self, **settings):
        lines = [f"{name} = {json.dumps(value)}" for name, value in (TINY | settings).items()]
        Path("grid.toml").write_text("\n".join([*lines, "[env]", "num_boxes = 2", "max_timestep = 10"]))
        self.runs = read_grid("grid.toml").runs
        self.folders = [run_folder(self.output, run) for run in self.runs]

    def run(self, *arguments, file="grid.toml"):
        with pytest.raises(SystemExit) as ending:
            main(["sweep", file, *arguments])
        return ending.value.code

    def rows(self):
        with (self.output / "results.csv").open(newline="") as file:
            return list(csv.DictReader(file))

    def leave_result(self, index, score):
        """As if that run had finished with `score` in every metric."""
        run, folder = self.runs[index], self.folders[index]
        curve = [[40 * number, score] for number in range(1, run.settings.rounds + 1)]
        folder.mkdir(parents=True, exist_ok=True)
        write_result(folder, Result(run.episodes, dict.fromkeys(metric_names(run.settings.task), score), Cost(), curve))

    def leave_damaged_checkpoint(self, index):
        self.folders[index].mkdir(parents=True)
        (self.folders[index] / "checkpoint.safetensors").write_bytes(b"not a checkpoint")


@pytest.fixture
def sweep(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Sweep()


@pytest.fixture
def _own_tasks(tmp_path, monkeypatch):
    """A user's task, which needs the module beside it. It scores 0.5."""
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "timed.py").write_text(OWN_TASK)
    (tmp_path / "timed_units.py").write_text("def as_score(steps):\n    return steps / 8")
    yield
    for name in ("timed", "timed_units"):
        sys.modules.pop(name, None)


@pytest.fixture
def _train_extra():
    if not all(map(find_spec, ("jax", "optax", "tensorboardX"))):
        pytest.skip("JAX is missing; install the train extra")


@pytest.fixture
def _quick_runs(_train_extra, tmp_path_factory, monkeypatch):
    """For the processes that train. Their networks are so small that starting up is nearly all of the time."""
    folder = tmp_path_factory.getbasetemp() / "quick-runs"
    folder.mkdir(exist_ok=True)
    (folder / "torch.py").write_text("raise ImportError")  # tensorboardX would load it, and takes seconds over it
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
    monkeypatch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", str(folder))
    monkeypatch.setenv("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
