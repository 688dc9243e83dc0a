from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from adapter_tasks import CONTINUOUS, GAMES, GATHER, HIGH_START, MASKED, PLAIN, draw_actions
from hypothesis import given
from hypothesis import strategies as st

from boxjump import BoxJumpEnvironment, Start

pytest.importorskip("stable_baselines3", reason="Stable-Baselines3 is missing; install the sb3 extra")

from stable_baselines3 import PPO, SAC
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecFrameStack, VecMonitor, VecNormalize

from boxjump.adapters.sb3 import BoxJumpSB3Env, evaluate_model


@given(worlds=st.integers(1, 3), boxes=st.integers(1, 3), seed=st.integers(0, 2**32))
def test_each_row_plays_as_its_box_would_alone(worlds, boxes, seed):
    # Only an early jump reaches the height in time, so episodes end in both ways, and at different steps.
    game = {"num_boxes": boxes, "max_timestep": 6, "termination_max_height": 0.6, "reward_mode": "height_sq"}
    env, singles = BoxJumpSB3Env(worlds, **game), [BoxJumpEnvironment(**game) for _ in range(worlds)]
    assert env.seed(seed) == [seed + world for world in range(worlds) for _ in range(boxes)]
    starts = [single.reset(seed=seed + world)[0] for world, single in enumerate(singles)]
    assert np.array_equal(env.reset(), [obs for start in starts for obs in start.values()])
    for actions in np.random.default_rng(seed).integers(4, size=(14, worlds, boxes)):
        rows = zip(*env.step(actions.reshape(-1)), strict=True)
        for single, moves in zip(singles, actions, strict=True):
            last, paid, terminated, _, told = single.step(dict(zip(single.agents, moves, strict=True)))
            ended = not single.agents
            for agent, expected in (single.reset()[0] if ended else last).items():
                obs, reward, done, info = next(rows)
                assert np.array_equal(obs, expected)
                assert (reward, done) == (np.float32(paid[agent]), ended)
                if ended:
                    assert np.array_equal(info.pop("terminal_observation"), last[agent])
                assert info == (told[agent] | {"TimeLimit.truncated": not terminated[agent]} if ended else {})


def test_a_seed_serves_one_reset():
    env = BoxJumpSB3Env(2)
    env.seed(3)
    first, second = env.reset(), env.reset()
    env.seed(3)
    assert np.array_equal(env.reset(), first)
    assert env.get_attr("np_random_seed") == [3] * 4 + [4] * 4
    assert not np.array_equal(second, first)


def test_what_is_written_in_a_kept_info_reaches_no_other_row_or_step():
    env = BoxJumpSB3Env(1, num_boxes=2)
    env.reset()
    first, second, third = (env.step(np.zeros(2))[3] for _ in range(3))
    first[0]["note"], second[1] = 1, {"replaced": 1}
    assert (first, second, third) == ([{"note": 1}, {}], [{}, {"replaced": 1}], [{}, {}])


def test_with_unbounded_observations_a_model_loads_for_another_team_and_episode_length(tmp_path, torch):
    PPO("MlpPolicy", BoxJumpSB3Env(num_boxes=2, unbounded_observations=True), device="cpu").save(tmp_path / "ppo")
    other = BoxJumpSB3Env(num_boxes=5, max_timestep=900, unbounded_observations=True)
    assert PPO.load(tmp_path / "ppo", other, device="cpu").n_envs == 5


def test_a_model_is_evaluated_over_whole_episodes_with_its_normalisation(torch):
    env, game = VecNormalize(BoxJumpSB3Env(num_boxes=2)), {"num_boxes": 2, "max_timestep": 30, "episodes": 40}
    model, seen = PPO("MlpPolicy", env, device="cpu", seed=0), []
    assert 1 < (score := evaluate_model(model, **game).best_height).low < score.high < 2
    env.obs_rms.mean[:] = 100
    model.predict = lambda rows, deterministic: (seen.append(rows) or np.zeros(len(rows), int), None)
    assert evaluate_model(model, **game).best_height.mean == pytest.approx(0, abs=1e-3)
    assert np.shape(seen) == (30, 80, 13)
    assert np.max(seen) == -env.clip_obs


@pytest.mark.filterwarnings("ignore::UserWarning")  # the checker would prefer a flat observation
def test_the_single_controller_is_checked_trained_and_evaluated_repeatably(torch):
    game = {"num_boxes": 2, "max_timestep": 30}
    envs = make_vec_env("boxjump:BoxJump-v2", 2, env_kwargs=game)
    check_env(envs.envs[0].unwrapped)
    model = PPO("MlpPolicy", envs, n_steps=8, batch_size=16, device="cpu", seed=0).learn(16)
    first, again, other = (evaluate_model(model, episodes=8, seed=seed, **game).best_height for seed in (1, 1, 2))
    assert first == again != other
    with pytest.raises(ValueError, match=r"shape \(2, 13\).*options that it was trained with"):
        evaluate_model(model, num_boxes=4)


def test_evaluate_policy_with_an_episode_for_each_row_covers_every_world(torch):
    env = VecMonitor(BoxJumpSB3Env(8, num_boxes=3, max_timestep=30))
    model = PPO("MlpPolicy", env, device="cpu", seed=0)
    returns, _ = evaluate_policy(model, env, env.num_envs, deterministic=False, return_episode_rewards=True)
    by_world = np.reshape(returns, (8, 3))
    assert not np.ptp(by_world, axis=1).any()
    assert np.ptp(by_world[:, 0])


def test_a_thread_cannot_replace_the_actions_of_anothers_step():
    env = BoxJumpSB3Env(num_boxes=1)
    env.reset()
    with ThreadPoolExecutor(1) as pool, env.batch._simulation.lock:
        env.step_async(np.array([3]))
        with pytest.raises(TimeoutError):
            pool.submit(env.step, np.array([0])).result(0.1)
        assert env.step_wait()[1] > 0.1  # the jump


def test_stable_baselines_own_wrappers_apply():
    bare = BoxJumpSB3Env(2, num_boxes=2, max_timestep=30)
    env = VecFrameStack(VecNormalize(VecMonitor(bare, info_keywords=("best_height",))), 2)
    env.reset()
    for _ in range(30):
        obs, _, dones, infos = env.step(np.array([3, 0, 0, 0]))
    assert dones.all()
    assert obs[0].shape == infos[0]["terminal_observation"].shape == (26,)
    assert [info["episode"]["r"] for info in infos] == pytest.approx([1.875, 1.875, 0, 0], abs=0.01)  # one jump
    assert infos[1]["episode"]["best_height"] == pytest.approx(infos[1]["episode"]["r"])


def test_attributes_reach_the_batch_and_each_world_is_drawn_once():
    env = BoxJumpSB3Env(2, num_boxes=3, render_mode="rgb_array")
    env.env_method("set_wrapper_attr", "max_timestep", 2)
    assert env.env_method("get_wrapper_attr", "max_timestep", indices=0) == [2]
    env.set_attr("max_timestep", 1)
    assert env.get_attr("max_timestep", [0, 5]) == [1, 1]
    assert not env.has_attr("colour")
    env.reset()
    assert env.env_method("state")[0].shape == (2, 35)
    height, width, _ = env.get_images()[0].shape
    assert env.render().shape == (2 * height, width, 3)
    assert env.step(np.zeros(6))[2].all()
    with pytest.raises(ValueError, match="share one batch"):
        env.set_attr("max_timestep", 5, indices=0)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"num_envs": 8}, "num_worlds=8"),
        ({"num_worlds": 0}, "num_worlds=0"),
        ({"autoreset_mode": "disabled"}, "leave out autoreset_mode"),
        ({"num_box": 2}, "num_boxes"),
    ],
)
def test_a_bad_option_is_named(options, named):
    with pytest.raises(ValueError, match=named):
        BoxJumpSB3Env(**options)


@pytest.mark.parametrize(("actions", "named"), [([0, 0], r"shape \(4,\)"), ([0, 0, 7, 0], "box 0 of world 1")])
def test_a_bad_action_is_named(actions, named):
    env = BoxJumpSB3Env(2, num_boxes=2)
    env.reset()
    with pytest.raises(ValueError, match=named):
        env.step(actions)


@pytest.mark.usefixtures("torch")
@pytest.mark.slow
def test_the_examples_ppo_clearly_beats_random_play(run_example):
    random, trained = (float(line.split()[-1]) for line in run_example("sb3_ppo.py"))
    assert trained > random + 0.5


@pytest.mark.parametrize("game", GAMES)
def test_each_row_plays_a_task_as_its_box_would_alone(game):
    env, singles = BoxJumpSB3Env(3, **game), [BoxJumpEnvironment(keep_absent_agents=True, **game) for _ in range(3)]
    env.seed(4)
    env.reset()
    for world, single in enumerate(singles):
        single.reset(seed=4 + world)
    seen = set()
    for actions in draw_actions(game, 20, 3):
        results = env.step(actions.reshape(9, *env.action_space.shape))
        rows = zip(*results, env.reset_infos, env.env_method("action_masks"), strict=True)
        for single, moves in zip(singles, actions, strict=True):
            last, paid, terminated, _, told = single.step(dict(zip(single.agents, moves, strict=True)))
            ended = not single.agents
            now, told_first = single.reset() if ended else (last, None)
            for agent in single.agents:
                obs, reward, done, info, reset_info, mask = next(rows)
                assert np.array_equal(obs, now[agent])
                assert (reward, done) == (np.float32(paid[agent]), ended)
                assert (info["score"], info["present"]) == (told[agent]["score"], told[agent]["present"])
                assert np.array_equal(mask, single.action_masks()[agent])
                assert np.array_equal(info["action_mask"], mask) if game is MASKED else "action_mask" not in info
                if ended:
                    assert np.array_equal(info["terminal_observation"], last[agent])
                    assert info["TimeLimit.truncated"] != terminated[agent]
                    assert reset_info["present"] == told_first[agent]["present"]
                    seen.add((info["present"], terminated[agent]))
    assert len(seen) == 4


def test_a_start_serves_one_reset_and_widens_the_space():
    env = BoxJumpSB3Env(2, **PLAIN)
    narrow = env.observation_space
    env.set_options({"start": HIGH_START})
    obs = env.reset()
    assert obs[3] not in narrow
    assert obs[3] in env.observation_space
    assert [info["present"] for info in env.reset_infos] == [True, False, True] * 2
    assert env.env_method("action_masks", indices=4)[0].tolist() == [True, False, False, False]
    env.reset()
    assert env.worlds.present.all()


def test_a_refused_start_is_not_tried_again():
    env = BoxJumpSB3Env(2, **PLAIN)
    with pytest.raises(ValueError, match="one Start, with a row for each world"):
        env.set_options([{"start": HIGH_START}] * 3 + [{}] * 3)
    env.set_options({"start": Start(gravity=-1)})
    with pytest.raises(ValueError, match="gravity"):
        env.reset()
    assert env.reset().shape == (6, 13)


@pytest.mark.parametrize(
    "make",
    [
        lambda env: PPO("MlpPolicy", env, n_steps=8, batch_size=48, policy_kwargs={"log_std_init": 2}, device="cpu"),
        lambda env: SAC("MlpPolicy", env, buffer_size=100, learning_starts=12, batch_size=8, device="cpu"),
    ],
    ids=["ppo", "sac"],
)
def test_trainers_keep_continuous_actions_in_range(make, torch):
    env = VecMonitor(BoxJumpSB3Env(2, **CONTINUOUS), info_keywords=("score", "present"))
    episodes = make(env).learn(48).ep_info_buffer
    assert len(episodes) >= 6
    assert all(episode["score"] == (episode["l"] + 1) / 32 for episode in episodes)
    assert all((episode["r"] > 0) == episode["present"] for episode in episodes)
    with pytest.raises(ValueError, match=r"shape \(6, 2\)"):
        env.step(np.zeros(6))


def test_sb3_contribs_maskable_ppo_takes_only_allowed_actions(torch):
    contrib = pytest.importorskip("sb3_contrib", reason="sb3-contrib is missing")
    model = contrib.MaskablePPO(
        "MlpPolicy", BoxJumpSB3Env(2, **MASKED), n_steps=16, batch_size=96, device="cpu", seed=0
    )
    played = model.learn(96).rollout_buffer
    assert not played.action_masks.all()
    assert np.take_along_axis(played.action_masks, played.actions.astype(int), -1).all()


@pytest.mark.parametrize("single_controller", [False, True])
def test_a_model_with_continuous_actions_is_scored_on_its_task(single_controller, torch):
    env = (
        make_vec_env("boxjump:BoxJump-v2", env_kwargs=CONTINUOUS) if single_controller else BoxJumpSB3Env(**CONTINUOUS)
    )
    score = evaluate_model(PPO("MlpPolicy", env, device="cpu", seed=0), episodes=40, **CONTINUOUS).score
    assert 3 / 32 < score.mean < 7 / 32  # episodes last 2 to 6 steps


@pytest.mark.slow
def test_ppo_learns_to_gather(torch):
    game = {"task": GATHER, "num_boxes": 3, "physics_steps_per_action": 8, "max_timestep": 30}
    env = VecNormalize(BoxJumpSB3Env(40, **game))
    model = PPO("MlpPolicy", env, 0.01, n_steps=20, batch_size=600, n_epochs=3, gamma=0.9, device="cpu", seed=0)
    before = evaluate_model(model, **game).team_return.mean
    assert evaluate_model(model.learn(40_000), **game).team_return.mean > before + 2
