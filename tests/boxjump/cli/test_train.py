import sys

import pytest
from PIL import Image

from _boxcommon.progress import reported
from boxjump import train as training
from boxjump.cli import main
from boxjump.policies.saved import SHIPPED, read_saved
from boxjump.train import TrainSettings


@pytest.fixture
def boxjump_train(capsys, monkeypatch, tmp_path):
    """Runs the command in an empty folder, and returns its exit status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        with pytest.raises(SystemExit) as ending:
            main(["train", *line.split()])
        return ending.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def asked(monkeypatch):
    """The settings that reach the trainer, which is then interrupted."""
    seen = []

    def keep(settings, *_, **__):
        seen.append(settings)
        raise KeyboardInterrupt

    monkeypatch.setattr(training, "train", keep)
    return seen


def test_a_run_shows_progress_and_writes_every_file(boxjump_train, tmp_path):
    pytest.importorskip("optax", reason="needs the train extra")
    line = "--learner iql --boxes 2 --steps 8 --world-steps 64 --set worlds=4 --set hidden=4 --output runs/[first]"
    status, output, errors = boxjump_train(line)
    assert (status, errors.splitlines()[-1][:13]) == (0, "Round 2 of 2:")
    assert "iql, 2 rotating boxes, v2, seed 0: 64 world-steps" in output
    folder = tmp_path / "runs/[first]"
    names = "checkpoint.safetensors curve.png episode.gif metrics.csv policy.safetensors settings.toml tensorboard"
    assert sorted(path.name for path in folder.iterdir()) == names.split()
    with Image.open(folder / "episode.gif") as gif, Image.open(folder / "curve.png") as curve:
        assert (gif.n_frames, curve.format) == (5, "PNG")
    assert boxjump_train("runs/[first]/settings.toml --output runs/[first] --no-pictures")[0] == 0
    status, _, errors = boxjump_train(f"{line} --seed 1")
    assert status == 1
    assert "seed=0, and this one has seed=1" in errors


def test_flags_override_the_file(boxjump_train, asked, tmp_path):
    (tmp_path / "run.toml").write_text('learner = "vdn"\nseed = 4\n[env]\nnum_boxes = 5\nmax_cycles = 9\nfriction = 1')
    boxjump_train("run.toml --learner IPPO --boxes 40 --steps 20 --fixed-rotation --set Gravity=5 --set hidden=[8,4]")
    env = {"num_boxes": 40, "max_timestep": 20, "fixed_rotation": True, "gravity": 5, "friction": 1}
    assert asked == [TrainSettings.from_dict({"learner": "ippo", "seed": 4, "hidden": [8, 4], "env": env})]


@pytest.mark.parametrize(("text", "complaint"), [("seed = [1, 2]", "`boxjump sweep`"), ("seed = -1", "seed=-1")])
def test_a_files_own_fault_is_named_even_if_a_flag_overrides_it(boxjump_train, tmp_path, text, complaint):
    (tmp_path / "run.toml").write_text(text)
    status, _, errors = boxjump_train("run.toml --seed 3")
    assert (status, errors.startswith("Error: run.toml: "), complaint in errors) == (1, True, True)


def test_a_files_fixed_rotation_can_be_overridden(boxjump_train, asked):
    boxjump_train("mappo-16-fixed --set fixed_rotation=false")
    assert not asked[0].env.fixed_rotation


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_policys_name_gives_the_settings_that_made_it(boxjump_train, asked, name):
    boxjump_train(name)
    assert asked == [TrainSettings.from_dict(read_saved(SHIPPED[name]).settings)]


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("--learner ppo", "Did you mean 'ippo'?"),
        ("--set epoch=3", "Did you mean 'epochs'?"),
        ("--set gravty=3", "Did you mean 'gravity'?"),
        ("--set hidden=8,wide", "hidden[1]='wide'"),
        ("--set epochs", "NAME=VALUE"),
        ("--fixed-rotation --set fixed_rotation=false", "leave one out"),
        ("--set fixed_rotation=flase", "fixed_rotation='flase'"),
        ("--world-steps 0.5", "world_steps=0.5"),
        ("--boxes 0", "num_boxes=0"),
        ("absent.toml", "Cannot read 'absent.toml'"),
        ("mappo16", "Did you mean 'mappo-16'?"),
        ("", 'pip install -e ".[train]"'),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(boxjump_train, monkeypatch, tmp_path, line, complaint):
    monkeypatch.setitem(sys.modules, "optax", None)
    status, output, errors = boxjump_train(line)
    assert (status, output, len(errors.splitlines())) == (1, "", 1)
    assert complaint in errors
    assert not list(tmp_path.iterdir())


def test_a_terminal_gets_a_bar_with_the_latest_news(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    with reported(4) as report:
        report(2, "[bold]half")
    output, errors = capsys.readouterr()
    assert (output, "[bold]half" in errors, "━" in errors) == ("", True, True)
