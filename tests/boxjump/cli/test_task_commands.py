"""Tasks on the command line. Training on them is tested with the trainer, and sweeping with the sweeps."""

import csv
import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest

from boxjump.cli import leaderboard
from boxjump.policies import evaluate, loading
from boxjump.policies.network import Network
from boxjump.policies.saved import SHIPPED, Cost, SavedPolicy, write_saved
from boxjump.policies.user_code import import_task
from boxjump.render import gif
from boxjump.render.viewer import Viewer
from boxjump.render.window import Keys
from boxjump.tasks import TASK_NAMES, make_task
from boxjump.train import TrainSettings

OWN_CODE = """
import numpy as np
from boxjump import Start, Task

class Sprint(Task):
    def __init__(self, Limit=4):
        self.limit = 8 / (8 / Limit)

    def start(self, draw, config):
        return Start(present=np.arange(config.num_boxes) > 0)

    def observe(self, worlds):
        return worlds.x[..., None]

    def terminated(self, worlds):
        return worlds.clock >= self.limit

    def score(self, worlds):
        return worlds.clock / 10

class Crash(Task):
    def reward(self, before, after):
        return self.look_up(after)

    def look_up(self, worlds):
        return np.stack([worlds.data["goal"]])

class Flat(Task):
    def observe(self, worlds):
        return worlds.x

class Nosy(Task):
    def reward(self, before, after):
        return after.x - after.x.mean()

def half_jump(observations):
    return np.broadcast_to([0, 0.5], (*observations.shape[:2], 2))

def jump(observations):
    return np.full(observations.shape[:2], 3)
"""


@pytest.fixture(autouse=True)
def _users_code(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    (tmp_path / "mine.py").write_text(OWN_CODE)
    yield
    sys.modules.pop("mine", None)


@pytest.fixture
def recorded(monkeypatch):
    scenes = []
    monkeypatch.setattr(gif, "write_gif", lambda path, incoming, overlay: scenes.extend(incoming))
    return scenes


def save_jumpers(path, task, **options):
    settings = TrainSettings.from_dict({"task": task, "env": options})
    layer = np.zeros((settings.view.size, 4), np.float32), np.float32([0, 0, 0, 1])
    write_saved(path, SavedPolicy(Network([layer]), 1, settings.view, {}, Cost(), settings.stored_task))
    return Path(path)


def scores_in(path):
    return json.loads(Path(path).read_text())["scores"]


def test_tasks_lists_each_with_its_version_and_summary(boxjump):
    lines = boxjump("tasks")[1].splitlines()
    for line, name in zip(lines, TASK_NAMES, strict=True):
        task = make_task(name)
        assert line.split(maxsplit=2) == [name, f"v{task.version}", task.__doc__.splitlines()[0]]


def test_a_sound_task_passes_the_check(boxjump):
    status, output, _ = boxjump("tasks --check mine:Sprint --task-set Limit=5 --boxes 3 --steps 9")
    assert (status, output) == (0, "The task Sprint-v1 (Limit=5) passed every check, with 3 boxes.\n")


def test_eval_reports_the_score_and_records_the_task(boxjump):
    status, output, _ = boxjump("eval random --task mine.py:Sprint --task-set Limit=3 --episodes 2 --json j --csv c")
    assert status == 0
    assert re.search(r"Sprint-v1 \(Limit=3\).* score .*random +8 +0.30 ± 0.00", output, re.DOTALL)
    (in_json,), (in_csv,) = scores_in("j"), csv.DictReader(Path("c").read_text().splitlines())
    assert (in_json["task"], in_json["task_parameters"]) == ("user/Sprint-v1", {"Limit": 3})
    assert (in_json["score"]["mean"], in_json["falls"]["mean"]) == (0.3, 0)  # an absent box has not fallen
    assert (in_csv["task"], in_csv["task_parameters"], in_csv["score_mean"]) == (
        "user/Sprint-v1",
        '{"Limit": 3}',
        "0.3",
    )


def test_a_policy_brings_its_built_in_task_and_options_to_the_others(boxjump):
    save_jumpers("a", "tower", num_boxes=3, max_timestep=5)
    save_jumpers("b", "tower", num_boxes=3, max_timestep=5, agent_one_hot=True)
    save_jumpers("c", "tower", num_boxes=2, max_timestep=5)
    assert boxjump("eval random a b c --episodes 1 --set gravity=9 --json j")[0] == 0
    rows = scores_in("j")
    expected = [("random", 3), ("a", 3), ("b", 3), ("random", 2), ("c", 2)]
    assert [(row["policy"], row["num_boxes"]) for row in rows] == expected
    games = {(row["task"], row["options"]["max_timestep"], row["options"]["gravity"]) for row in rows}
    assert games == {("tower-v1", 5, 9)}


def test_a_policy_s_own_task_is_asked_for_and_never_imported(boxjump, recorded):
    save_jumpers("a", import_task("mine:Sprint")(Limit=2), num_boxes=3)
    del sys.modules["mine"]
    for command in ("eval a", "watch a --record a.gif", "play a", "demo a"):
        status, _, errors = boxjump(command)
        assert (status, "'Sprint-v1' is not built in" in errors, "mine" in sys.modules) == (1, True, False)
    assert "Sprint-v1 (Limit=2) is needed, but Crash-v1 was given" in boxjump("eval a --task mine:Crash")[2]
    assert "Episode 1: score 0.20" in boxjump("watch a --task mine:Sprint --record a.gif")[1]
    assert [(scene.steps_taken, len(scene.x)) for scene in recorded] == [(0, 3), (1, 3), (2, 3)]
    assert "score 0.50" in boxjump("watch a --task mine:Sprint --task-set Limit=5 --record a.gif")[1]


def test_demo_scores_the_first_episode_and_replays_only_that(boxjump, recorded):
    output = boxjump("demo random mine:jump --task mine:Sprint --worlds 2 --steps 7")[1]
    assert re.search(r"mean score.*random +0.40 +0.40.*reaches score 0.40", output, re.DOTALL)
    assert [scene.steps_taken for scene in recorded] == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("flags", ["", "--set continuous_actions=true"])
def test_play_steers_a_box_that_is_present(boxjump, monkeypatch, flags):
    shown, keys = [], (frozenset([name]) for name in ["left", "left", "escape"])
    monkeypatch.setattr(Viewer, "show", lambda _, scene, overlay: shown.append((scene, overlay)))
    monkeypatch.setattr(Viewer, "read_keys", lambda _: Keys(tapped=next(keys)))
    output = boxjump(f"play lone-jumper --task mine:Sprint --task-set Limit=2 --boxes 3 {flags}")[1]
    scene, overlay = shown[-1]
    assert (overlay.steered_box, (scene.vx < -0.01).tolist()) == (1, [False, True, False])
    assert (output, overlay.notice) == ("Episode 1: score 0.20\n", "Score 0.20. Press R to play again")


def test_with_continuous_actions_a_function_may_give_pairs_or_discrete_actions(boxjump, recorded):
    flags = "--set continuous_actions=true --boxes 2 --steps 30"
    assert boxjump(f"eval mine:jump mine:half_jump random {flags} --episodes 2 --json j")[0] == 0
    whole, half, at_random = (row["best_height"]["mean"] for row in scores_in("j"))
    assert (whole, half) == pytest.approx((1.875, 1.875 / 4), abs=0.05)
    assert half < at_random < whole
    assert f"best height {half:.2f}" in boxjump(f"watch mine:half_jump {flags} --record a.gif")[1]


CRASH = "In reward() of the task 'Crash': KeyError: "


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("eval random --task mine:Crash", CRASH),
        ("watch --task mine.py:Crash --record a.gif", CRASH),
        ("demo --task mine.py:Crash --worlds 1", CRASH),
        ("tasks --check mine.py:Crash", CRASH),
        ("tasks --check mine.py:Crash", "(mine.py, line 26)"),
        ("tasks --check mine:Nosy --steps 9", "alone and in a batch"),
        ("eval random --task mine:Flat", "In observe() of the task 'Flat': the result has shape"),
        ("watch --task mine:Sprint --task-set Limit=0", "ZeroDivisionError: division by zero (mine.py, line 7)"),
        ("train --task mine:Sprint --task-set limt=1", "cannot be made with {'limt': 1}"),
        ("train --task-set Limit=1", "need a task"),
        ("eval --task tower --task-set Limit", "NAME=VALUE"),
        ("eval --task ledg", "Did you mean 'ledge'"),
        ("eval --task mine.py", "mine.py:MyTask"),
        ("eval --task absent.py:A", "no file 'absent.py'"),
        ("eval --task absent:A", "No module named 'absent'"),
        ("eval --task mine:np", "use a subclass of boxjump.Task"),
        ("eval mappo-8 --task mine:Sprint", "trained on no task"),
        ("eval --set task=ledge", "use --task"),
        ("eval --task ledge --leaderboard a.md", "its own policies"),
        ("tasks --boxes 3", "add --check"),
    ],
)
def test_a_mistake_gets_one_line(boxjump, line, message):
    status, output, errors = boxjump(line)
    assert (status, output, "Traceback" in errors) == (1, "", False)
    assert errors.splitlines()[-1].startswith("Error: ")
    assert message in errors.splitlines()[-1]


def test_a_shipped_policy_s_task_gets_a_table_and_only_there_plays_by_default(boxjump, monkeypatch):
    for name in list(SHIPPED):
        monkeypatch.delitem(SHIPPED, name)
    monkeypatch.setitem(SHIPPED, "hop", save_jumpers("a.safetensors", "tower", max_timestep=20))
    monkeypatch.setattr(loading, "POLICY_NAMES", (*loading.SCRIPTED, "hop"))
    assert "hop" not in "".join(boxjump("eval --episodes 1 --steps 20")[1:])
    assert "hop" in boxjump("eval --task tower --episodes 1")[1]

    def briefly(policy, max_timestep=20, **options):
        return evaluate(policy, max_timestep=20, **options)

    monkeypatch.setattr(leaderboard, "evaluate", briefly)
    monkeypatch.setattr(leaderboard, "TEAM_SIZES", (2,))
    monkeypatch.setattr(leaderboard, "_BOX2D", ())
    assert boxjump("eval --leaderboard a.md --episodes 2")[0] == 0
    table = Path("a.md").read_text().split("### Task `tower`, 8 rotating boxes, 20 steps\n\n")[1]
    assert table.startswith("| Policy | Score |")
    rows = {row[0]: row[1:] for row in (line.strip("| ").split(" | ") for line in table.splitlines())}
    for *figures, _, command in (rows["`hop`"], rows["`random`"]):
        assert re.search(" +".join(figures), boxjump(command.strip("`").removeprefix("boxjump"))[1])
