"""Ray must never start here: `ray.init()` opens ports, and queries cloud providers' metadata addresses."""

from importlib.util import find_spec

import numpy as np
import pytest
from adapter_tasks import GAMES, GATHER, HIGH_START, PLAIN

from boxjump import BoxJumpEnvironment

pytestmark = pytest.mark.skipif(not find_spec("ray"), reason="RLlib is missing; install the rllib extra")


@pytest.fixture(autouse=True)
def _without_a_cluster(monkeypatch):
    for switch in ("RAY_ENABLE_AUTO_CONNECT", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"):
        monkeypatch.setenv(switch, "0")
    import ray

    monkeypatch.setattr(ray, "init", lambda *_, **__: pytest.fail("Something tried to start Ray."))
    yield
    assert not ray.is_initialized()


def wrapped(**options):
    from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv

    return ParallelPettingZooEnv(BoxJumpEnvironment(**{"num_boxes": 3} | options))


def test_it_passes_rllibs_environment_check_and_draws():
    from ray.rllib.utils.pre_checks.env import check_multiagent_environments

    env = wrapped(render_mode="rgb_array")
    check_multiagent_environments(env)
    assert env.par_env.timestep == 1  # the check returns early, with no error, for an environment that it distrusts
    assert env.render().dtype == np.uint8  # RLlib passes None, which lands in save_path


def test_the_keys_that_rllib_adds_to_our_dicts_do_not_come_back():
    env = wrapped(max_timestep=2)
    env.reset(seed=0)
    flags = [env.step({"box_0": 0, "box_1": 0, "box_2": 0})[2:4] for _ in range(2)]
    assert [(ended["__all__"], cut["__all__"]) for ended, cut in flags] == [(False, False), (False, True)]


def test_the_example_samples_whole_episodes(run_example):
    lines = run_example("rllib_sample.py")
    assert [line.partition(":")[0] for line in lines] == ["50 steps of 4 boxes"] * 2
    assert all(float(line.split()[-1]) > 1 for line in lines)  # an untrained policy is all but sure to jump


@pytest.mark.parametrize("game", [*GAMES, {"task": GATHER, "num_boxes": 3}])
def test_a_task_that_keeps_absent_agents_passes_the_check(game):
    from ray.rllib.utils.pre_checks.env import check_multiagent_environments

    env = wrapped(keep_absent_agents=True, **game)
    check_multiagent_environments(env)
    assert env.par_env.timestep == 1
    assert sorted(env.possible_agents) == ["box_0", "box_1", "box_2"]


def test_a_start_is_passed_on():
    infos = wrapped(keep_absent_agents=True, **PLAIN).reset(options={"start": HIGH_START})[1]
    assert [info["present"] for info in infos.values()] == [True, False, True]
