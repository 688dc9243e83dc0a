"""Today's code against what release ebe31d8 recorded of itself. tests/support/release.py made the files."""

import json
import platform
import shutil
from pathlib import Path

import numpy as np
import pytest
import release
from llvmlite import binding

import boxesworld
from boxjump import BoxJumpVectorEnv, load_policy
from boxjump.cli import main
from boxjump.kernels.cpus import IS_ARM

STORED = Path(__file__).parent / "ebe31d8"
SURFACE = json.loads((STORED / "surface.json").read_text("utf-8"))
TRAJECTORIES = json.loads((STORED / "trajectories.json").read_text("utf-8"))
WORLDS = ["standard", "priors", "joint"]


def assert_takes_the_same_calls(now, then):
    """Parameters may be added if they may be left out, and a keyword may become positional."""
    if then is None:
        return
    positional = [name.strip("=") for name in then if not name.startswith("*")]
    assert [name.strip("=") for name in now[: len(positional)]] == positional
    assert {name.strip("*=") for name in then} <= {name.strip("*=") for name in now}
    assert {name.strip("*") for name in now if "=" not in name} <= {name.strip("*") for name in then}


@pytest.mark.parametrize("name", SURFACE["names"])
def test_a_public_name_keeps_its_parameters_and_members(name):
    try:
        now, then = release.describe(name), SURFACE["names"][name]
    except ImportError as error:
        if " extra" not in str(error):
            raise
        pytest.skip(str(error))
    assert_takes_the_same_calls(now["parameters"], then["parameters"])
    for member, parameters in then["members"].items():
        assert_takes_the_same_calls(now["members"][member], parameters)


@pytest.mark.parametrize("command", SURFACE["flags"])
def test_a_command_keeps_its_flags(command):
    assert set(SURFACE["flags"][command]) <= set(release.flags(command.split()[0])[command])


@pytest.mark.parametrize("case", TRAJECTORIES)
def test_a_trajectory_has_the_same_bytes(case):
    if "box2d" in case:
        pytest.importorskip("Box2D", reason="needs the box2d extra")
        if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
            pytest.skip("other builds of Box2D round differently")
    if not binding.get_host_cpu_features().get("fma", True):
        pytest.skip("a CPU without fused multiply-add rounds differently")
    if IS_ARM and case == "v2-options native next_step":
        pytest.skip("one spin is 6e-38 on x86 and 0 on ARM, which flushes denormals before rounding, not after")
    assert release.trajectory_digest(*case.split()) == TRAJECTORIES[case]


@pytest.mark.parametrize("path", sorted((STORED / "pickles").iterdir()), ids=lambda path: path.stem)
def test_a_pickle_opens_and_goes_on_as_it_did(path):
    if "box2d" in path.name:
        pytest.importorskip("Box2D", reason="needs the box2d extra")
    if path.stem == "progress" and platform.system() == "Windows":
        pytest.skip("it holds a PosixPath, which Windows cannot make")
    with np.load(STORED / "pickles.npz") as expected:
        np.testing.assert_allclose(release.use(path), expected[path.stem], atol=1e-5)  # other CPUs may round otherwise


@pytest.mark.parametrize("name", WORLDS)
def test_world_files_and_a_saved_policy_open(name):
    policy = boxesworld.load_policy(STORED / f"policy.{name}.json")
    for suffix in ("json", "toml"):
        assert boxesworld.load_world(STORED / f"world.{name}.{suffix}") == policy.world
    with np.load(STORED / "pickles.npz") as expected:
        np.testing.assert_allclose(release.play_world(policy.world, policy), expected[f"solution.{name}"][1:])


def test_a_saved_team_plays_as_it_did():
    envs = BoxJumpVectorEnv(2, num_boxes=2)
    team = load_policy(STORED / "run-finished", envs, seed=4)
    with np.load(STORED / "pickles.npz") as expected:
        obs = release.play_team((envs, team, envs.reset(seed=3)[0]), 55)
        np.testing.assert_allclose(obs.ravel(), expected["team.trained"], atol=1e-5)


@pytest.mark.usefixtures("quick_jax")
def test_an_unfinished_run_resumes_and_ends_where_the_finished_one_did(tmp_path):
    from safetensors.numpy import load_file

    from boxjump.train import TrainSettings, train

    folder = shutil.copytree(STORED / "run-unfinished", tmp_path / "run")
    rounds = []
    train(TrainSettings.from_toml(folder / "settings.toml"), folder, pictures=False, progress=rounds.append)
    assert len(rounds) == 2, "the first of the three rounds was in the checkpoint"
    ours, theirs = (load_file(run / "policy.safetensors") for run in (folder, STORED / "run-finished"))
    assert ours.keys() == theirs.keys()
    for name, weights in theirs.items():
        np.testing.assert_allclose(ours[name], weights, atol=1e-4)  # JAX's rounding depends on the CPU


@pytest.mark.usefixtures("quick_jax")
def test_a_finished_sweep_has_nothing_left_to_do_and_reports_the_same(tmp_path, monkeypatch):
    shutil.copy(STORED / "grid.toml", tmp_path)
    results = shutil.copytree(STORED / "grid-results", tmp_path / "grid-results")
    (results / "results.csv").unlink()
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="0"):
        main(["sweep", "grid.toml"])
    assert len(list((results / "runs").iterdir())) == 2
    assert (results / "results.csv").read_text() == (STORED / "grid-results/results.csv").read_text()
