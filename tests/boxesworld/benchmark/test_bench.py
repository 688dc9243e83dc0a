import json
import sys

import pytest
from solver_checks import KINDS, optimum, random_world

from boxesworld.benchmark import generated_cases, select_cases
from boxesworld.benchmark.storm import solve_with_storm
from boxesworld.cli import main
from boxesworld.generate import standard_example

NO_STORM = "stormpy is missing; install the storm extra"


def bench(*arguments):
    with pytest.raises(SystemExit) as ending:
        main(["bench", *map(str, arguments)])
    return ending.value.code


@pytest.mark.slow
def test_the_worlds_of_a_file_are_measured_without_storm(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "stormpy", None)
    ladder, path = tmp_path / "ladder.json", tmp_path / "bench.json"
    ladder.write_text(json.dumps([{"name": name, "world": standard_example().to_dict()} for name in ("one", "two")]))
    assert bench(ladder, "--only", "T*", "--json", path) == 0
    report, printed = json.loads(path.read_text()), capsys.readouterr().out
    [row] = report["solver"]
    assert (row["name"], row["target_gap"], row["target_seconds"]) == ("two", 1e-6, 10)
    assert row["lower"] == pytest.approx(14.613171, abs=2e-6)  # the gap, and six decimals
    assert row["met"]  # three boxes take milliseconds
    assert 30 < row["peak_mb"] < 2000  # NumPy and Numba alone take more than the first
    assert f"{row['upper']:.7f}" in printed
    assert report["storm"] == []
    assert "storm extra" in printed


@pytest.mark.slow
def test_storm_runs_beside_the_solver_on_small_worlds_only(tmp_path, capsys):
    pytest.importorskip("stormpy", reason=NO_STORM)
    assert bench("--only", "hard-3", "--only", "easy-7", "--seed", 5, "--json", tmp_path / "bench.json") == 0
    report = json.loads((tmp_path / "bench.json").read_text())
    [_, ours], [storm] = report["solver"], report["storm"]
    assert ours["name"] == storm["name"] == "hard-3"
    assert storm["value"] == pytest.approx(ours["lower"], abs=2e-6)  # each is within 1e-6 of the optimum
    assert storm["difference"] < 1e-6
    assert f"{storm['value']:.7f}" in capsys.readouterr().out.partition("from ours")[2]


@pytest.mark.slow
@pytest.mark.parametrize("joint", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_storm_is_given_the_same_problem(kind, joint):
    pytest.importorskip("stormpy", reason=NO_STORM)
    world = random_world(kind, 0, joint)
    assert solve_with_storm(world.arrays).value == pytest.approx(optimum(world.initial_belief()).value, abs=1e-6)


def test_each_world_has_its_stated_target():
    targets = {case.name: case.target[:2] for case in select_cases(generated_cases(0), ["*-16", "*-20", "*-50", "*00"])}
    assert targets == {
        "easy-16": (1e-6, 10),
        **dict.fromkeys(["easy-20", "easy-50", "easy-100", "easy-1000"], (1e-3, 10)),
        "hard-16": (1e-6, 10),
        "hard-20": (1e-6, 60),
        "hard-50": (0.05, 60),
        "hard-100": (0.05, 60),
        "hard-1000": (0.01, 60),
    }


@pytest.mark.parametrize(
    ("arguments", "content", "named"),
    [
        (["--only", "hard-9"], "", "hard-10"),
        (["--json", "no/bench.json"], "", "folder"),
        (["--storm"], "", "storm extra"),
        (["absent.json"], "", "absent.json"),
        (["ladder.json", "--seed", 1], "", "one or the other"),
        (["ladder.json"], "[{", "not JSON"),
        (["ladder.json"], "{}", "no list"),
        (["ladder.json"], '[{"name": "a"}]', "entry 1"),
        (["ladder.json"], '[{"name": "a", "world": {}}]', "entry 1 (a)"),
    ],
)
def test_bad_input_is_refused_before_measuring(arguments, content, named, tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "stormpy", None)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ladder.json").write_text(content)
    assert bench(*arguments) == 1
    printed = capsys.readouterr()
    assert named in printed.err
    assert printed.out == ""
