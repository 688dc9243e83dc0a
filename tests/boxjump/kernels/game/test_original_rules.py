"""v0 and v1 on cases worked out on paper, on both engines."""

import pickle
import subprocess
import sys
from importlib import import_module

import numpy as np
import pettingzoo
import pytest
from helpers import BEST, CAN_JUMP, HEIGHT, JUMP, LEFT, NOTHING, RAYS, RIGHT, VX, VY, Game, X, in_rows, step_in_arrays
from pettingzoo.test import api_test, parallel_api_test

import boxjump
from boxjump import BoxJumpEnvironment, BoxJumpVectorEnv
from boxjump.box_env import v0_kwargs

W1 = 800 / 30


def v0(engine, boxes=1, **options):
    return Game(engine, boxes, version="v0", **options)


def v1(engine, boxes=1, **options):
    return Game(engine, boxes, version="v1", **options)


def test_the_first_observation_of_v0(engine):
    game = v0(engine, 3)  # at x = 13.5, 15 and 16.5
    assert game.env.agents == ["box-1", "box-2", "box-3"]
    np.testing.assert_allclose(game.first_obs[0], [-0.1, 0, 0, 0, 0, 0, 1, 0.05, 1, 0.025, 0, 0, 0], atol=1e-6)
    np.testing.assert_allclose(game.first_obs[1:, RAYS], [[0.05, 0.05, 1, 0.025], [0.05, 1, 1, 0.025]], atol=1e-6)


def test_the_first_observation_of_v1_ends_with_the_number_of_boxes(engine):
    expected = [-1.5 / W1, 0, 0, 0, 0, 0, 1, 1.5 / W1, 1, 0.025, 0, 2]
    np.testing.assert_allclose(v1(engine, 2).first_obs[0], expected, atol=1e-6)


def test_starts_are_numpys_draws(engine):
    x = 15 + np.array([-1.5, 0, 1.5]) + np.random.default_rng(7).uniform(-0.5, 0.5, 3)
    np.testing.assert_allclose(v0(engine, 3, seed=7, random_spacing=0.5).first_obs[:, X], x / 15 - 1, atol=1e-6)


def test_the_tenth_record_lets_a_jump_fire_before_any_observation_says_so(engine):
    played = v0(engine, fixed_rotation=True).play(JUMP, 11)
    assert played.obs[:, 0, CAN_JUMP].tolist() == [0] * 9 + [1, 0]
    np.testing.assert_allclose(played.obs[:, 0, VY], [0] * 9 + [-6 / 8, -5.75 / 8], atol=1e-6)  # up is negative


def test_heights_are_paid_a_step_late_and_shown_two_late_in_v0(engine):
    played = v0(engine, 2, fixed_rotation=True).play([JUMP, NOTHING], 40)
    best = np.maximum.accumulate(played.obs[:, 0, HEIGHT])
    np.testing.assert_allclose(played.rewards.sum(1).cumsum()[1:], best[:-1], atol=1e-6)
    np.testing.assert_allclose(played.obs[2:, 0, BEST], best[:-2], atol=1e-6)
    assert (played.rewards[:, 0] == played.rewards[:, 1]).all()
    assert best[-1] == pytest.approx(1.875 + 0.015, abs=1e-3)


def test_v1_divides_the_rise_by_its_six_substeps(engine):
    game = v1(engine, 2, include_highest=True)
    played = game.play([JUMP, NOTHING], 10)
    assert game.env.highest_y > 1.5
    assert played.rewards.sum() == pytest.approx(game.env.highest_y / 6)
    assert played.obs[-1, 0, BEST] == pytest.approx(game.env.highest_y)


def test_an_episode_has_one_more_step_which_pays_nothing(engine):
    game = v0(engine, max_timestep=12, fixed_rotation=True)
    played = game.play(JUMP, 20)
    assert played.truncated.tolist() == [False] * 12 + [True]
    assert played.rewards[-2:, 0].tolist() == [pytest.approx(5.75 / 40, abs=1e-4), 0]
    assert played.obs[-1, 0, HEIGHT] > played.obs[-2, 0, HEIGHT]
    np.testing.assert_allclose(played.obs[:, 0, 12], np.arange(1, 14) / 12)
    assert game.env.timestep == 13


def test_forces_ignore_mass(engine):
    obs = v0(engine, box_width=2, spacing=2, friction=0).step(RIGHT).obs
    assert obs[0, VX] == pytest.approx(10 / 2 / 40 / 2, abs=1e-6)


def test_in_v0_only_the_fallen_box_pays_and_it_stays_in_the_physics(engine):
    played = v0(engine, 2, spacing=28, fixed_rotation=True, max_timestep=100).play([LEFT, RIGHT], 100)
    assert played.rewards[-1].tolist() == [pytest.approx(0, abs=1e-6), -20 / 100]
    assert played.obs[-1, 0, X] < -1  # the floor goes on to the left
    assert played.obs[-1, :, HEIGHT].tolist() == [pytest.approx(0.015, abs=1e-4), -1]
    assert played.obs[-1, 1, VY] > played.obs[-2, 1, VY] > 0


def test_in_v1_the_first_box_past_an_end_takes_the_penalty_and_later_boxes_get_nothing(engine):
    options = {"spacing": 12, "reward_mode": "dense_height", "physics_steps_per_action": 1}
    share = 50 * 0.015 / 400 / 3
    for actions, expected in [([LEFT, 0, 0], [-100, 0, 0]), ([0, 0, RIGHT], [share, share, -100])]:
        played = v1(engine, 3, **options).play(actions, 100)
        assert played.terminated[-1]
        np.testing.assert_allclose(played.rewards[-1], expected, atol=1e-6)


def test_the_biggest_tower_withholds_penalties_too(engine):
    played = v1(engine, 2, spacing=24, reward_only_biggest_tower=True).play([NOTHING, RIGHT], 100)
    assert played.terminated[-1]
    assert played.rewards[:, 1].min() == 0


def test_a_teams_cubed_height_is_capped_at_1000(engine):
    played = v0(engine, max_timestep=60, gravity=0.5, reward_mode="dense_height_cube", fixed_rotation=True)
    played.env.max_timestep = 400
    played.env.reset(seed=0)
    played = played.play(JUMP, 400)
    uncapped = 10 * played.obs[:-1, 0, HEIGHT].astype(float) ** 3 / 400
    assert uncapped.max() > 1000
    np.testing.assert_allclose(played.rewards[1:, 0], np.minimum(uncapped, 1000), rtol=1e-5, atol=1e-9)


def test_sensors_read_the_nearest_centre_in_a_band():
    obs = v0("native", 4).place([10, 10.5, 14, 20], [0.5, 3.5, 1.3, 0.5])
    expected = [[1, 4 / 30, 3 / 20, 0.025], [1, 1, 1, 3 / 20], [4 / 30, 6 / 30, 1, 0.065], [6 / 30, 1, 1, 0.025]]
    np.testing.assert_allclose(obs[:, RAYS], expected, atol=1e-6)


def test_a_row_that_overhangs_is_allowed_with_a_warning():
    with pytest.warns(UserWarning, match="overhang"):
        assert BoxJumpVectorEnv(1, version="v0", num_boxes=40).config.arena_width == 30


def test_v0_kwargs_turn_v1s_options_into_v0s():
    near, true = (BoxJumpVectorEnv(**options).config for options in ({"version": "v1", **v0_kwargs}, {"version": "v0"}))
    assert {name for name, value in vars(near).items() if value != getattr(true, name)} == {"version", "arena_width"}
    assert true.engine == "native"


@pytest.mark.parametrize("version", ["v0", "v1"])
@pytest.mark.filterwarnings("ignore:Some boxes may overhang")
def test_a_batch_plays_as_single_environments_within_its_bounds(version):
    options = {
        "version": version,
        "engine": "native",
        "num_boxes": 20,
        "max_timestep": 60,
        "termination_on_fall": False,
    }
    envs, env = BoxJumpVectorEnv(19, **options), BoxJumpEnvironment(**options)
    assert envs.reset(seed=5)[0][17].tobytes() == in_rows(env.reset(seed=22)[0]).tobytes()
    for actions in np.random.default_rng(0).integers(4, size=(61, 19, 20)):
        env = pickle.loads(pickle.dumps(env)) if env.timestep == 30 else env
        obs, reward, _, truncated, info = envs.step(actions)
        single = step_in_arrays(env, actions[17])
        assert (obs[17].tobytes(), info["agent_rewards"][17].tobytes()) == (
            single.obs.tobytes(),
            single.rewards.tobytes(),
        )
        np.testing.assert_allclose(reward, info["agent_rewards"].sum(1), atol=1e-12)
        assert obs in envs.observation_space
        assert envs.state() in envs.state_space
    assert truncated.all()
    assert (obs[..., HEIGHT] == -1).any()


@pytest.mark.parametrize("version", ["v0", "v1", "v2"])
@pytest.mark.filterwarnings("ignore:We recommend agents to be named")
def test_the_conventional_modules_pass_pettingzoos_tests(version, engine):
    module = import_module(f"boxjump.boxjump_{version}")
    parallel_api_test(module.parallel_env(engine=engine, max_cycles=30), num_cycles=50)
    api_test(module.env(engine=engine, max_cycles=30), num_cycles=50)
    assert module.raw_env(engine=engine).unwrapped.metadata["name"] == f"boxjump_{version}"


def run(script):
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    return done.stdout + done.stderr


@pytest.mark.skipif(not hasattr(pettingzoo, "register"), reason="this PettingZoo has no registry")
@pytest.mark.parametrize("imports", ["boxjump, pettingzoo", "pettingzoo, boxjump"])
def test_every_version_is_registered_whichever_import_comes_first(imports):
    made = "pettingzoo.make(form, f'boxjump_v{v}', engine='native').unwrapped.config.version"
    printed = run(f"import {imports}; print(*({made} for v in range(3) for form in ('aec', 'parallel')))")
    assert printed == "v0 v0 v1 v1 v2 v2\n"


def test_without_box2d_a_single_original_environment_says_what_to_do():
    printed = run("import sys, boxjump; sys.modules['Box2D'] = None; boxjump.BoxJumpEnvironment(version='v1')")
    assert "[box2d]" in printed
    assert "engine='native'" in printed


def test_the_attributes_that_the_originals_users_read(engine, tmp_path):
    env = BoxJumpEnvironment(3, version="v0", engine=engine)
    assert (env.highest_y, env.timestep, env.num_boxes, env.max_timestep) == (0, 0, 3, 400)
    assert (env.state_space.shape, env.possible_agents) == ((35,), ["box-1", "box-2", "box-3"])
    aec = boxjump.env(3, version="v0", engine=engine)
    assert (aec.highest_y, aec.timestep, aec.num_boxes, aec.max_timestep) == (0, 0, 3, 400)
    env.reset(seed=0)
    env.render(save_path=tmp_path / "frame.png")
    assert (tmp_path / "frame.png").read_bytes().startswith(b"\x89PNG")


def test_heights_keep_all_of_box2ds_bits_and_spins_are_not_clipped():
    pytest.importorskip("Box2D", reason="needs the box2d extra")
    game = v0("box2d", box_width=0.2, box_height=0.3, reward_mode="height_sq", physics_timestep_multiplier=8)
    body = game.env._simulation.state.box2d_worlds[0].bodies[0]
    body.position = 15, 0.1234567  # 15 - y needs more bits than a float32 has
    game.step()
    height = (15 - body.position.y - 0.15) / 0.3
    assert game.step().rewards[0] == pytest.approx(height**2 / 400, rel=1e-12)

    body.transform, body.linearVelocity = ((15, 12.85), 0.2), (0, 9)  # it lands on a corner, late in the substep
    obs = game.step().obs[0]
    assert abs(body.angularVelocity) > np.pi / 2 / 0.2
    assert obs[5] == pytest.approx(body.angularVelocity / 2)
    assert obs in game.env.observation_space("box-1")
