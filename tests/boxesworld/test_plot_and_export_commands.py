import json
from pathlib import Path

import pytest
from PIL import Image

from boxesworld import State, export_world, plot_world, save_world, standard_example
from boxesworld.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    save_world(standard_example(), "world.json")

    def run(line):
        with pytest.raises(SystemExit) as ending:
            main(line.split())
        return ending.value.code, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize("name", ["w.pomdp", "W.POMDPX"])
def test_export_writes_what_the_library_does(name, run):
    assert run(f"export world.json -o {name}") == (0, f"Wrote {name}.\n")
    export_world(standard_example(), f"library-{name}")
    assert Path(name).read_bytes() == Path(f"library-{name}").read_bytes()


@pytest.mark.parametrize(
    ("flags", "heading"),
    [
        ("", "the prior"),
        ("--turned", "turned 45"),
        ("--show Trajectory --policy random", "an episode"),
        ("--show policy", "go to 1, take kiwi"),
        ("--show policy --policy greedy --depth 1", "marks a cut"),
    ],
)
def test_plot_draws_what_is_asked(flags, heading, run):
    assert run(f"plot world.json -o p.svg {flags}") == (0, "Wrote p.svg.\n")
    assert heading in Path("p.svg").read_text("utf-8")


def test_plot_and_simulate_agree_on_a_seed(run):
    episode = json.loads(run("simulate world.json --policy nearest --seed 5 --json")[1])
    run("plot world.json -o contents.png --show contents --seed 5")
    world = standard_example()
    plot_world(world, "library.png", state=State(world.spawn, episode["contents"]))
    assert Path("contents.png").read_bytes() == Path("library.png").read_bytes()
    run("plot world.json -o episode.gif --policy nearest --seed 5")
    with Image.open("episode.gif") as gif:
        assert gif.n_frames == len(episode["steps"]) + 1


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("plot missing.json -o absent/p.png", 1, "absent"),
        ("plot missing.json -o p.jpg", 1, ".png or .svg"),
        ("plot world.json -o p.gif --show policy", 1, "only a trajectory"),
        ("plot world.json -o p.png --depth 2", 2, "--show policy"),
        ("plot world.json -o p.png --policy greedy", 2, "--show trajectory"),
        ("plot world.json -o p.png --show policy --turned", 2, "leave it out"),
        ("plot world.json -o p.png --show policy --policy random", 2, "no decision tree"),
        ("export missing.json -o absent/w.pomdp", 1, "absent"),
        ("export world.json -o w.txt", 1, ".pomdp or .pomdpx"),
    ],
)
def test_a_refusal_says_why_and_writes_nothing(line, status, message, run):
    code, output = run(line)
    assert code == status
    assert message in output
    assert [path.name for path in Path().iterdir()] == ["world.json"]
