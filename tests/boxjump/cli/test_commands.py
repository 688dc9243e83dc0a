import re
import subprocess
import sys
from importlib.metadata import version

import numpy as np
import pygame
import pytest
from PIL import Image

from boxjump.cli.options import game_options
from boxjump.cli.watch import choose_action
from boxjump.policies.loading import SCRIPTED
from boxjump.render import gif, window
from boxjump.render.viewer import Viewer
from boxjump.render.window import Keys


@pytest.fixture(autouse=True)
def _dummy_display(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    yield
    pygame.quit()


@pytest.fixture
def recorded(monkeypatch):
    """The scenes that reach the GIF writer."""
    scenes, write_gif = [], gif.write_gif

    def keep_and_write(path, incoming, overlay):
        scenes.extend(incoming)
        write_gif(path, scenes[-3:], overlay)

    monkeypatch.setattr(gif, "write_gif", keep_and_write)
    return scenes


@pytest.fixture
def keyboard(monkeypatch):
    """Types the given keys, a string of names for each frame, then Esc. Returns the scenes and overlays shown."""

    def type_in(*frames):
        shown, keys = [], (frozenset(names.split()) for names in [*frames, "escape"])
        monkeypatch.setattr(Viewer, "show", lambda _, scene, overlay: shown.append((scene, overlay)))
        monkeypatch.setattr(Viewer, "read_keys", lambda _: Keys(tapped=next(keys)))
        return shown

    return type_in


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "boxjump", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(name in result.stdout for name in ("demo", "watch", "play"))
    assert not re.findall(r"\| +(numba|pygame|PIL|matplotlib|jax)$", result.stderr, re.MULTILINE)


@pytest.mark.parametrize("command", ["demo", "watch", "play", "eval"])
def test_help_names_every_policy(boxjump, command):
    status, output, _ = boxjump(f"{command} --help")
    assert status == 0
    assert all(name in re.sub(r"-\n\s*", "-", output) for name in SCRIPTED)


def test_version(boxjump):
    assert boxjump("--version") == (0, f"boxjump {version('boxjump')}\n", "")


def test_demo_reports_each_policy_and_replays_the_best_episode(boxjump, recorded, tmp_path):
    status, output, _ = boxjump("demo --worlds 20 --boxes 6 --steps 150 --seed 7")
    assert status == 0
    rows = {name: re.search(rf"{name} +([\d.]+) +([\d.]+) +[\d,]+", output).groups() for name in SCRIPTED}
    assert float(rows["lone-jumper"][0]) == pytest.approx(1.875, abs=0.03)  # the height of one jump
    assert [scene.steps_taken for scene in recorded] == list(range(151))
    assert recorded[-1].best_height == pytest.approx(max(float(best) for _, best in rows.values()), abs=0.005)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["boxjump-demo.gif", "boxjump-demo.html"]


def test_demo_draws_the_whole_of_an_episode_that_is_too_long_for_a_replay(boxjump, recorded, monkeypatch):
    monkeypatch.setattr("boxjump.replay.capture.MAX_BYTES", 20_000)
    status, _, errors = boxjump("demo crowd --worlds 2 --boxes 4 --steps 100")
    assert (status, "steps of this episode fit" in errors) == (0, True)
    assert [scene.steps_taken for scene in recorded] == list(range(101))


def test_demo_shows_a_tower_or_the_policies_named(boxjump, recorded):
    assert "tower reaches" in boxjump("demo --worlds 2 --boxes 4 --steps 200")[1]
    assert np.ptp(recorded[-1].x) < 0.1
    output = boxjump("demo crowd --worlds 2 --steps 2")[1]
    assert ("crowd" in output, "tower" in output) == (True, False)


def test_watch_records_a_gif_that_a_seed_repeats(boxjump, tmp_path):
    for name, seed in [("a", 1), ("b", 1), ("c", 2)]:
        assert boxjump(f"watch random --steps 6 --seed {seed} --record {name}.gif")[0] == 0
    first, again, other = ((tmp_path / f"{name}.gif").read_bytes() for name in "abc")
    assert first == again != other
    with Image.open(tmp_path / "a.gif") as image:
        assert image.n_frames == 4


def test_watch_passes_its_flags_to_the_game(boxjump, recorded):
    status, output, _ = boxjump("watch --boxes 3 --steps 4 --episodes 2 --set box_height=2 --record a.gif")
    assert (status, output.count("best height")) == (0, 2)
    assert [scene.steps_taken for scene in recorded] == [0, 1, 2, 3, 4] * 2
    assert (len(recorded[0].x), recorded[0].box_height) == (3, 2)
    assert not np.array_equal(recorded[0].x, recorded[5].x)


def test_watch_plays_the_episodes_asked_for_in_a_window(boxjump):
    assert boxjump("watch --boxes 1 --steps 3 --episodes 1")[:2] == (0, "Episode 1: best height 0.00\n")


def test_escape_stops_watch(boxjump, keyboard):
    shown = keyboard("", "")
    assert boxjump("watch")[:2] == (0, "")
    assert len(shown) == 3


def test_play_waits_for_a_move_steers_one_box_and_restarts(boxjump, keyboard):
    shown = keyboard("", "left", "a", "space", "r")
    assert boxjump("play lone-jumper --boxes 3")[0] == 0
    scenes = [scene for scene, _ in shown]
    assert [scene.steps_taken for scene in scenes] == [0, 0, 1, 2, 3, 0]
    assert scenes[3].vx[0] < 0
    assert abs(scenes[3].vy[0]) < 1  # the person's keys replace the policy's jump
    assert (scenes[4].vy > 1).tolist() == [True, False, False]
    assert shown[0][1].steered_box == 0


def test_play_reports_an_episode_once_and_waits_at_its_end(boxjump, keyboard):
    shown = keyboard("d", "d", "d", "d")
    assert boxjump("play --steps 2")[1].count("best height") == 1
    assert "Press R" in shown[-1][1].notice


@pytest.mark.parametrize(
    ("keys", "can_jump", "action"),
    [("", True, 0), ("a", True, 1), ("right", True, 2), ("a d", True, 0), ("w d", True, 3), ("up d", False, 2)],
)
def test_keys_choose_an_action(keys, can_jump, action):
    assert choose_action(frozenset(keys.split()), can_jump) == action


def test_set_reads_numbers_flags_and_words():
    settings = ["gravity=2.5", "include-time=False", "reward_mode=height_sq", "termination_max_height=none"]
    expected = {"gravity": 2.5, "include_time": False, "reward_mode": "height_sq", "termination_max_height": None}
    assert game_options(4, False, 10, settings=settings).items() >= expected.items()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("demo --output absent/a.gif", "no folder"),
        ("demo tower crwd", "Did you mean 'crowd'"),
        ("watch tower --set include_time=false", "include_time=True"),
        ("demo --output a.png", "ends in .gif"),
        ("demo --worlds 1000000000000", "memory"),
        ("watch --record a.mp4", "ends in .gif"),
        ("watch [/bold]", "[/bold]"),
        ("watch runs/best.npz", "saved policy"),
        ("watch --engine bullet", "'box2d'"),
        ("watch --set gravity", "NAME=VALUE"),
        ("watch --set gravity=-1", "gravity=-1"),
        ("watch --set gravty=1", "Did you mean 'gravity'"),
        ("play --set num_boxes=3", "--boxes"),
        ("play --set render_mode=human", "leave it out"),
    ],
)
def test_bad_input_gets_one_line_before_any_work(boxjump, tmp_path, line, message):
    status, output, errors = boxjump(line)
    assert (status, output, errors.count("\n")) == (1, "", 1)
    assert message in errors
    assert not list(tmp_path.iterdir())


def test_a_number_out_of_range_is_a_usage_error(boxjump):
    status, _, errors = boxjump("watch --boxes 0")
    assert status == 2
    assert "--boxes" in errors


@pytest.mark.parametrize("command", ["watch", "play"])
def test_no_display_suggests_recording(boxjump, monkeypatch, command):
    def no_video():
        raise pygame.error("No available video device")

    monkeypatch.setattr(window.pygame.display, "init", no_video)
    status, _, errors = boxjump(command)
    assert status == 1
    assert "--record" in errors


def test_a_missing_extra_is_one_line_that_names_it(tmp_path):
    code = "import sys; sys.modules['Box2D'] = None; from boxjump.cli import main; main()"
    command = [sys.executable, "-c", code, "watch", "--engine", "box2d", "--record", "a.gif"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "[box2d]" in result.stderr


def test_ctrl_c_ends_quietly_and_leaves_no_file(boxjump, monkeypatch, tmp_path):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(gif, "draw_picture", interrupt)
    status, _, errors = boxjump("watch --record a.gif")
    assert (status, errors.splitlines()[-1]) == (130, "Interrupted.")
    assert not list(tmp_path.iterdir())
