"""The command, on folders whose runs are all finished, and on input that it refuses. Nothing here trains."""

import json
import sys
from pathlib import Path

import pytest
from PIL import Image

from boxjump.sweep import report
from boxjump.sweep.grid import read_grid
from boxjump.sweep.report import SweepReport


def test_finished_runs_are_reported_with_intervals_over_seeds_and_not_redone(sweep, capsys):
    sweep.write(learner=["iql", "vdn"], seed=[0, 1, 2])
    for index, score in enumerate([1, 2, 3, 4, 4, 4]):
        sweep.leave_result(index, score)
    assert sweep.run() == 0
    assert not list(sweep.output.rglob("*.safetensors"))
    assert [(row["learner"], row["seed"], float(row["best_height"])) for row in sweep.rows()][2:4] == [
        ("iql", "2", 3),
        ("vdn", "0", 4),
    ]
    table = (sweep.output / "summary.md").read_text("utf-8")
    assert table in capsys.readouterr().out
    cells = [[cell.strip() for cell in line.split("|")[1:4]] for line in table.splitlines()[2:4]]
    assert cells == [["iql", "3", "2.00 ± 2.48"], ["vdn", "3", "4.00 ± 0.00"]]  # t(2) = 4.303, over the root of 3
    with Image.open(sweep.output / "curves.png") as picture:
        colours = {colour for _, colour in picture.convert("RGB").getcolors(10**6)}
    assert {(0x25, 0x63, 0xC9), (0xD9, 0x54, 0x1E)} <= colours  # a line for each learner


def test_only_new_damaged_or_differently_scored_runs_are_left_to_do(sweep):
    def pending():
        return [run.settings.seed for run in SweepReport(sweep.output, read_grid("grid.toml")).pending]

    sweep.write(seed=[0, 1, 2])
    for index in range(3):
        sweep.leave_result(index, 1.0)
    (sweep.folders[1] / "result.json").write_text('{"format": 1, "sco')
    sweep.write(seed=[3, 2, 1, 0])
    assert pending() == [3, 1]
    sweep.write(seed=[0, 2], evaluation_episodes=5)
    assert pending() == [0, 2]


def test_a_result_from_a_later_version_is_not_replaced(sweep, capsys):
    sweep.write()
    sweep.leave_result(0, 1.0)
    (sweep.folders[0] / "result.json").write_text(json.dumps({"format": 2}))
    assert sweep.run() == 1
    assert "upgrade boxjump" in capsys.readouterr().err


def test_many_panels_go_on_in_a_second_picture_which_a_smaller_grid_removes(sweep, monkeypatch):
    monkeypatch.setattr(report, "_PANELS_IN_PICTURE", 2)
    sweep.write(learner=["iql", "vdn"], epochs=[1, 2, 3])
    for index in range(3):
        sweep.leave_result(index, 1.0)
    folder = SweepReport(sweep.output, read_grid("grid.toml"))
    table, paths = folder.write()
    assert [path.name for path in paths[2:]] == ["curves.png", "curves-2.png"]
    assert table.count("0 of 1") == 3
    sweep.write(epochs=1)
    assert sweep.run() == 0
    assert [path.name for path in sweep.output.glob("*.png")] == ["curves.png"]


def test_a_dry_run_of_the_example_lists_its_runs_and_writes_nothing(sweep, capsys):
    assert sweep.run("--dry-run", file=str(Path(__file__).parents[3] / "examples" / "sweep.toml")) == 0
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) == 12
    assert lines[-1].endswith("learner = vdn, fixed_rotation = false, seed = 2")
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("added", "arguments", "absent", "named"),
    [
        ("gravty = [5, 10]", [], None, "Did you mean 'gravity'"),
        ("", ["--workers", "2", "--scheduler", "127.0.0.1:1"], None, "give one of them"),
        ("", [], "jax", "train extra"),
        ("", ["--scheduler", "127.0.0.1:1"], "distributed", "cluster extra"),
    ],
)
def test_a_mistake_is_refused_before_any_run_starts(sweep, added, arguments, absent, named, capsys, monkeypatch):
    sweep.write()
    Path("grid.toml").write_text(f"{Path('grid.toml').read_text()}\n{added}")
    if absent:
        monkeypatch.setitem(sys.modules, absent, None)
        monkeypatch.delitem(sys.modules, "boxjump.sweep.cluster", raising=False)
    assert sweep.run(*arguments) == 1
    assert named in capsys.readouterr().err
    assert not sweep.output.exists()
