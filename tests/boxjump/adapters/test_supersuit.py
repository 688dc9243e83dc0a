import numpy as np
import pytest
from adapter_tasks import GAMES, HIGH_START, PLAIN, draw_actions
from pages import ROOT, blocks
from pettingzoo.test import parallel_api_test

from boxjump import BoxJumpEnvironment

supersuit = pytest.importorskip("supersuit", reason="SuperSuit is missing; install the supersuit extra")


def vector(copies, processes=0):
    env = supersuit.pettingzoo_env_to_vec_env_v1(BoxJumpEnvironment(2, max_timestep=5))
    return supersuit.concat_vec_envs_v1(env, copies, num_cpus=processes)


def test_wrapped_it_still_passes_pettingzoos_test():
    env = supersuit.agent_indicator_v0(supersuit.frame_stack_v2(BoxJumpEnvironment(3, max_timestep=10), 2))
    parallel_api_test(supersuit.clip_reward_v0(env), num_cycles=15)
    assert env.observation_space("box_0").shape == (2 * 13 + 3,)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("delay_observations_v0", [2]),
        ("dtype_v0", [np.float64]),
        ("frame_skip_v0", [(2, 5)]),
        ("max_observation_v0", [2]),
        ("normalize_obs_v0", []),
        ("pad_observations_v0", []),
        ("sticky_actions_v0", [0.5]),
    ],
)
def test_a_wrapper_passes_pettingzoos_test(name, arguments):
    parallel_api_test(getattr(supersuit, name)(BoxJumpEnvironment(3, max_timestep=10), *arguments), num_cycles=15)


def test_a_seed_replays_random_frame_skips():
    env = supersuit.frame_skip_v0(BoxJumpEnvironment(1), (2, 5))

    def skips(seed):
        env.reset(seed=seed)
        return np.diff([env.step({"box_0": 0}) and env.timestep for _ in range(30)]).tolist()

    assert skips(0) == skips(0) != skips(1)
    assert set(skips(0)) == {2, 3, 4, 5}


def test_unseeded_copies_are_different_worlds():
    assert len(set(vector(4).reset()[0][:, 0])) == 8


@pytest.mark.parametrize("processes", [0, 2])
def test_a_copy_plays_as_the_bare_environment_and_keeps_its_infos(processes):
    env = BoxJumpEnvironment(2, max_timestep=5)
    env.reset(seed=11)
    envs = vector(2, processes)
    try:
        envs.reset(seed=11)
        for step in range(1, 6):
            _, rewards, _, truncated, infos = envs.step(np.array([3, 1, 0, 0]))
            last, paid, *_, told = env.step({"box_0": 3, "box_1": 1})
            assert rewards[0] == np.float32(paid["box_0"]) > 0
            assert truncated.all() if step == 5 else infos[0] == told["box_0"]
        assert np.array_equal(infos[1]["terminal_observation"], last["box_1"])
    finally:
        envs.close()


def test_the_example_stacks_frames_of_eight_worlds(run_example):
    (line,) = run_example("supersuit_wrappers.py")
    assert "(32, 39)" in line
    assert float(line.split()[-1]) > 1.8  # random boxes are sure to jump


@pytest.mark.filterwarnings("ignore:No agents present but not all")
@pytest.mark.parametrize("game", GAMES)
def test_wrappers_follow_a_team_that_changes(game):
    env = supersuit.normalize_obs_v0(supersuit.frame_stack_v2(BoxJumpEnvironment(**game), 2))
    parallel_api_test(supersuit.frame_skip_v0(env, 2), num_cycles=15)


@pytest.mark.parametrize("processes", [0, pytest.param(2, marks=pytest.mark.slow)])
@pytest.mark.parametrize("game", GAMES)
def test_a_vector_plays_a_task_that_keeps_absent_agents(game, processes):
    env = BoxJumpEnvironment(keep_absent_agents=True, **game)
    envs, present = supersuit.concat_vec_envs_v1(supersuit.pettingzoo_env_to_vec_env_v1(env), 2, processes), []
    try:
        envs.reset(seed=11)
        env.reset(seed=11)
        for actions in draw_actions(game, 20, 2):
            rows, rewards, *_, infos = envs.step(np.concatenate(actions))
            obs, paid, *_, told = env.step(dict(zip(env.agents, actions[0], strict=True)))
            obs, told = (obs, told) if env.agents else env.reset()
            assert np.array_equal(rows[:3], list(obs.values()))
            assert np.array_equal(rewards[:3], np.float32(list(paid.values())))
            for key in ("present", "score"):
                assert [info[key] for info in infos[:3]] == [info[key] for info in told.values()]
            present.append(infos[0]["present"])
    finally:
        envs.close()
    assert set(present) == {False, True}


def test_a_start_reaches_every_copy():
    env = supersuit.pettingzoo_env_to_vec_env_v1(BoxJumpEnvironment(keep_absent_agents=True, **PLAIN))
    infos = supersuit.concat_vec_envs_v1(env, 2).reset(seed=0, options={"start": HIGH_START})[1]
    assert [info["present"] for info in infos] == [True, False, True] * 2


def test_the_wrapper_in_the_docs_keeps_the_final_score():
    (code,) = (block for block in blocks(ROOT / "docs/boxjump/trainers.md", "python") if "KeepFinalInfo" in block)
    exec(code, names := {})
    names["env"].unwrapped.max_timestep = 1
    envs = supersuit.pettingzoo_env_to_vec_env_v1(names["env"])
    envs.reset(seed=0)
    info = envs.step(np.array([3, 0, 0, 0]))[4][0]
    assert (info["final_info"]["score"], info["score"]) == (pytest.approx(0.15), 0)
