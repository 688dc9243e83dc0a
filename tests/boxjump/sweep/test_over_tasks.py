import sys
from pathlib import Path

import pytest

from boxjump.sweep.grid import read_grid


def grid_of(text, *tasks, **changes):
    Path("a.toml").write_text(text)
    return read_grid("a.toml", tasks, changes)


def titles(grid):
    return [grid.title(run).removeprefix("learner = mappo, ").removesuffix(", seed = 0") for run in grid.runs]


@pytest.mark.usefixtures("sweep", "_own_tasks")
def test_tasks_and_their_parameters_are_axes_and_tell_runs_apart():
    assert titles(grid_of('task = ["tower", "Ledge"]')) == ["task = tower-v1", "task = ledge-v1"]
    mixed = grid_of('task = ["tower", "Timed"]', "timed.py:Timed")
    assert titles(mixed) == ["task = tower-v1", "task = user/Timed-v1"]
    assert [run.task_source for run in mixed.runs] == [None, "timed.py:Timed"]
    assert titles(grid_of('task = "ledge"', "tower", "timed:Timed")) == titles(mixed)
    varied = grid_of("[task_parameters]\nLimit = [3, 5]", "timed:Timed")
    assert titles(varied) == ["task.Limit = 3", "task.Limit = 5"]
    assert len({run.name for run in (*mixed.runs, *varied.runs, *grid_of("seed = 0").runs)}) == 4  # 3 is the default
    (changed,) = grid_of("[task_parameters]\nLimit = [3, 4]", "timed:Timed", Limit=5).runs
    assert changed.name == varied.runs[1].name
    assert titles(grid_of('observed = ["none", ["time", "x"]]')) == ["observed = all", "observed = time x"]


@pytest.mark.usefixtures("sweep", "_own_tasks")
@pytest.mark.parametrize(
    ("text", "tasks", "message"),
    [
        ('task = "timed:Timed"', [], "never trusted to import"),
        ('task = "Timed-v2"', ["tower"], "lists only"),
        ('task = ["tower", "TOWER-v1"]', [], "task lists the same value twice"),
        ('task = ["tower", 3]', [], "task=3"),
        ("[task_parameters]\nLimit = 3", [], "need a task"),
    ],
)
def test_a_mistake_is_refused_and_imports_nothing(text, tasks, message):
    with pytest.raises(ValueError, match=f"a.toml: .*{message}"):
        grid_of(text, *tasks)
    assert "timed" not in sys.modules


@pytest.mark.slow
@pytest.mark.usefixtures("_quick_runs", "_own_tasks")
def test_a_user_s_task_is_swept_locally_and_its_failure_is_located(sweep, capsys):
    sweep.write()
    Path("grid.toml").write_text(Path("grid.toml").read_text() + "\n[task_parameters]\nLimit = [4, 0]")
    assert sweep.run("--task", "timed:Timed") == 1
    rows = [(row["task.Limit"], row["status"], row["score"]) for row in sweep.rows()]
    assert rows == [("4", "finished", "0.5"), ("0", "failed", "")]
    assert "FAILED. In score() of the task 'Timed': ZeroDivisionError: division by zero (timed.py, line 13)" in (
        capsys.readouterr().err
    )
