"""Further files stored with release ebe31d8, which are kept beside the project."""

import inspect
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import release

import boxesworld
from boxjump import BoxJumpVectorEnv
from boxjump.cli import main
from boxjump.policies import evaluate

SAMPLES = Path(__file__).parents[3] / "shared/reference/release-ebe31d8"
LEARNERS = ["mappo", "pairvdn", "qmix"]
pytestmark = pytest.mark.skipif(not SAMPLES.is_dir(), reason="needs the reference data in ../shared")


def unpickle(name):
    return pickle.loads((SAMPLES / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize("name", ["v2", "v2-fixed", "v1", "v0-box2d"])
def test_a_batch_and_its_snapshot_play_on(name):
    if "box2d" in name:
        pytest.importorskip("Box2D", reason="needs the box2d extra")
    with np.load(SAMPLES / "expected.npz") as stored:
        seed, expected = (
            int(stored["seed"]),
            {key: stored[f"{name}.{key}"] for key in ("first", "obs", "actions", "next")},
        )
    options, snapshot = unpickle(f"{name}.snapshot")
    restored = BoxJumpVectorEnv(3, num_boxes=5, **options)
    np.testing.assert_allclose(restored.reset(seed=seed)[0], expected["first"], atol=1e-6)
    np.testing.assert_allclose(restored.restore(snapshot)[0], expected["obs"], atol=1e-6)
    for envs in (restored, unpickle(f"{name}.batch")):
        np.testing.assert_allclose(envs.step(expected["actions"])[0], expected["next"], atol=1e-6)


def test_a_single_environment_plays_on():
    env = unpickle("single")
    with np.load(SAMPLES / "expected.npz") as stored:
        np.testing.assert_allclose(env.state(), stored["single.state"], atol=1e-6)
    steps = env.timestep
    env.step(dict.fromkeys(env.agents, 3))
    assert env.timestep == steps + 1


def test_world_files_hold_the_world_of_the_saved_policy():
    policy = boxesworld.load_policy(SAMPLES / "world-policy.json")
    assert (
        boxesworld.load_world(SAMPLES / "world.json") == boxesworld.load_world(SAMPLES / "world.toml") == policy.world
    )
    world, belief, solution = unpickle("world")
    assert world == belief.world == policy.world
    assert solution.policy(belief) == policy(belief)
    assert boxesworld.solve(world).lower == pytest.approx(solution.lower, abs=1e-6)


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_trained_team_plays(learner):
    score = evaluate(SAMPLES / f"{learner}-done", episodes=4, num_boxes=3, max_timestep=100)
    assert 0 <= score.best_height.mean < 6


@pytest.mark.slow
@pytest.mark.usefixtures("quick_jax")
@pytest.mark.parametrize("learner", LEARNERS)
def test_an_unfinished_run_resumes(learner, tmp_path):
    from boxjump.train import TrainSettings, train

    folder, rounds = shutil.copytree(SAMPLES / f"{learner}-unfinished", tmp_path / "run"), []
    final = train(TrainSettings.from_toml(folder / "settings.toml"), folder, pictures=False, progress=rounds.append)
    assert final.finished
    assert len(rounds) == len(final.history) - 1


@pytest.mark.usefixtures("quick_jax")
def test_a_finished_sweep_has_nothing_left_to_do(tmp_path, monkeypatch, capsys):
    shutil.copy(SAMPLES / "grid.toml", tmp_path)
    shutil.copytree(SAMPLES / "grid-results", tmp_path / "grid-results")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="0"):
        main(["sweep", "grid.toml", "--dry-run"])
    assert "0 to do" in "".join(capsys.readouterr())


def test_every_listed_name_and_flag_is_there():
    surface = json.loads((SAMPLES / "surface.json").read_text("utf-8"))
    for name, parameters in surface["names"].items():
        if ".adapters." not in name:  # these need extras, and test_release.py has them
            value = release.resolve(name)
            assert not parameters or set(parameters) <= set(inspect.signature(value).parameters), name
    flags = release.flags("boxjump") | release.flags("boxesworld")
    for command, listed in surface["flags"].items():
        assert set(listed) - {"--help"} <= set(flags[command]), command
