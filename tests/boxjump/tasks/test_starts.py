"""What a start can set, on both engines, and what it may not."""

import pickle

import numpy as np
import pytest
from helpers import (
    CAN_JUMP,
    DOWN_RAY,
    GAP,
    HEIGHT,
    JUMP,
    LEFT_RAY,
    ON_FLOOR,
    RIGHT,
    RIGHT_RAY,
    UP_RAY,
    as_bytes,
    jump_height,
    random_actions,
)
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sample_tasks import Mixed, Obstacles

from boxjump import BoxJumpVectorEnv, Start, Task, TaskError, load_policy


class WithCrate(Task):
    num_crates = 1


def begin(num_boxes, start, engine="native", worlds=1, **options):
    envs = BoxJumpVectorEnv(worlds, num_boxes=num_boxes, engine=engine, **options)
    return envs, *envs.reset(seed=0, options={"start": start})


def hold(envs, actions, steps):
    return [envs.step(np.broadcast_to(actions, envs.action_space.shape)) for _ in range(steps)][-1]


@pytest.mark.parametrize("fixed", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "options", [{}, {"box_width": 1.3, "box_height": 0.7, "reward_only_biggest_tower": True, "penalty_fall": 3}]
)
def test_default_boxes_give_the_same_bytes_in_the_general_form_even_if_it_begins_midway(fixed, options):
    plain, general = (
        BoxJumpVectorEnv(20, num_boxes=16, fixed_rotation=fixed, max_timestep=250, **options) for _ in "ab"
    )
    obs, _ = plain.reset(seed=0)
    general.reset(seed=0)
    policy, first = load_policy("crowd", plain, seed=0), np.arange(20) == 0
    for step in range(300):
        if step == 100:
            obs, _ = plain.reset(options={"reset_mask": first})
            general.reset(options={"reset_mask": first, "start": Start(density=1)})
        actions = policy(obs)
        expected, got = plain.step(actions), general.step(actions)
        assert as_bytes(got[:4]) == as_bytes(expected[:4])
        obs = expected[0]
    assert general._simulation.form.general


def test_worlds_shows_what_was_set(engine):
    fields = {
        "x": [20, 10, 15],
        "y": [3, 4, 5],
        "angle": [0.5, -1, 3],
        "vx": [1, 2, 3],
        "vy": [0, -1, 1],
        "spin": [2, 0, 1],
    }
    fields |= {"width": [1, 2, 0.5], "height": [0.4, 1, 2], "density": [1, 2, 3], "strength": [0, 1, 2]}
    start = Start(**fields, gravity=[5, 7], friction=0.3, platforms=[[1, 2, 0, 3], [4, 4, 1, 2], [5, 8, 1, 2]])
    worlds = begin(3, start, engine, worlds=2)[0].worlds
    for name, values in fields.items():
        assert_allclose(getattr(worlds, name), [values] * 2, rtol=1e-6)
    assert_allclose([worlds.gravity, worlds.friction], [[5, 7], [0.3, 0.3]], rtol=1e-6)
    assert worlds.platforms[1, :4].tolist() == [[1, 2, 0, 3], [0] * 4, [5, 8, 1, 2], [0] * 4]
    with pytest.raises(ValueError, match="read-only"):
        worlds.x[0, 0] = 1


def test_unlike_boxes_jump_alike_and_strength_scales_it(engine):
    start = Start(
        x=[5, 10, 15, 20], width=[1, 2, 0.5, 1], height=[1, 3, 0.4, 1], density=[1, 5, 0.2, 1], strength=[1, 1, 1, 2]
    )
    envs, obs, _ = begin(4, start, engine)
    assert obs[0, :, HEIGHT].tolist() == [0] * 4
    envs.step([[JUMP] * 4])
    heights = hold(envs, 0, 9)[0][0, :, HEIGHT]
    assert_allclose(heights, [jump_height(10)] * 3 + [jump_height(10) + 6.25 * 10 / 40], atol=1e-4)


def test_each_world_has_its_own_gravity_and_friction(engine):
    envs, *_ = begin(2, Start(x=[5, 15], y=[10, ON_FLOOR], vx=[0, 2], gravity=[4, 10], friction=[0.2, 0.8]), engine, 2)
    hold(envs, 0, 10)
    assert_allclose(envs.worlds.vy[:, 0], [-1, -2.5], atol=1e-5)
    assert_allclose(envs.worlds.vx[:, 1], [2 - 0.2 * 4 / 4, 2 - 0.4 * 10 / 4], atol=2e-3)


def test_a_collision_shares_momentum_by_mass(engine):
    envs, *_ = begin(2, Start(x=[10, 12], y=5, vx=[4, 0], width=[1, 1.5], density=[1, 2], gravity=0), engine)
    hold(envs, 0, 20)
    assert_allclose(envs.worlds.vx, [[1, 1]], atol=2e-3)


@pytest.mark.parametrize(("actions", "moves"), [([0, RIGHT], False), ([RIGHT, RIGHT], True)])
def test_a_heavy_crate_needs_two_boxes(engine, actions, moves):
    envs, *_ = begin(2, Start(x=[10, 11.015, 12.03], density=[1, 1, 2]), engine, task=WithCrate())
    hold(envs, actions, 80)
    assert envs.worlds.x[0, 2] > 13 if moves else envs.worlds.x[0, 2] < 12.04


def test_crates_are_seen_and_stood_on_but_never_counted(engine):
    start = Start(x=[10, 11.4, 10], y=[ON_FLOOR + 1 + GAP, ON_FLOOR, ON_FLOOR])
    envs, obs, info = begin(2, start, engine, task=WithCrate())
    assert obs.shape == (1, 2, 13)
    assert_allclose([obs[0, 1, LEFT_RAY], obs[0, 0, DOWN_RAY], obs[0, 0, CAN_JUMP]], [0.4, GAP, 1], atol=1e-5)
    assert_allclose(info["best_height"], 1 + GAP, atol=1e-5)

    options = {"termination_on_fall": True, "penalty_fall": 5, "task": WithCrate()}
    envs, *_ = begin(2, Start(x=[5, 10, -3], y=[ON_FLOOR, ON_FLOOR, 4]), engine, **options)
    _, reward, terminated, _, info = hold(envs, 0, 60)
    assert envs.worlds.in_play.tolist() == [[True, True, False]]
    assert not terminated.any()
    assert_allclose([reward, info["best_height"]], 0, atol=1e-5)


def test_a_crate_never_begins_off_the_floor_by_default():
    envs = BoxJumpVectorEnv(num_boxes=20, arena_width=30, task=WithCrate())
    with pytest.raises(TaskError, match=r"'WithCrate': the last crate may begin at x=3.*Start\(x=...\)"):
        envs.reset()
    envs.reset(options={"start": Start(x=1 + 1.4 * np.arange(21))})
    assert envs.worlds.stable.all()


def test_platforms_are_seen_and_stood_on(engine):
    platforms = [[8, 12, 0, 2], [12, 14, 1.3, 1.4], [13.6, 14, 0, 1.3]]
    envs, obs, info = begin(2, Start(x=[10, 12.9], y=[2 + ON_FLOOR, ON_FLOOR], platforms=platforms), engine)
    assert_allclose(obs[0, 1, [LEFT_RAY, RIGHT_RAY, UP_RAY]], [0.4, 0.2, 0.3 - GAP], atol=1e-5)
    obs, reward, *_ = hold(envs, 0, 30)
    assert_allclose(obs[0, 0, [HEIGHT, DOWN_RAY, CAN_JUMP]], [2, GAP, 1], atol=1e-3)
    assert_allclose([info["best_height"], reward], [[2], [0]], atol=1e-5, err_msg="a high start earns nothing")


def test_an_absent_agent_reads_as_fallen_and_counts_for_nothing(engine):
    options = {"termination_on_fall": True, "penalty_fall": 5, "include_num_boxes": True}
    envs, obs, info = begin(3, Start(x=[10, 10, 20], present=[True, False, True]), engine, **options)
    assert obs[0, 1, :11].tolist() == [0, -1, 0, 0, 0, 0, 1, 1, 1, 1, 0]
    assert (info["present"].tolist(), obs[0, 0, -1]) == ([[True, False, True]], 2)
    _, reward, terminated, _, info = envs.step([[JUMP] * 3])
    assert_allclose(info["agent_rewards"], [[jump_height(1), 0, jump_height(1)]], atol=1e-5)
    assert_allclose(reward, jump_height(1), atol=1e-5)
    assert not terminated.any()


def test_a_start_lasts_one_episode_and_survives_a_pickle(engine):
    envs, *_ = begin(2, Start(width=0.5, gravity=3, platforms=[1, 2, 0, 1], data={"note": 4}), engine, max_timestep=3)
    hold(envs, JUMP, 1)
    copied = pickle.loads(pickle.dumps(envs))
    assert as_bytes(hold(copied, RIGHT, 2)) == as_bytes(hold(envs, RIGHT, 2))
    assert (copied.worlds.gravity.item(), copied.worlds.data["note"].item()) == (3, 4)
    hold(copied, 0, 1)
    worlds = copied.worlds
    assert (worlds.gravity.item(), worlds.width.min(), worlds.platforms.any()) == (10, 1, False)


def test_snapshots_pass_between_the_two_forms():
    plain, (general, *_) = BoxJumpVectorEnv(1, num_boxes=2), begin(2, Start(height=2))
    plain.reset(seed=1)
    snapshots = plain.snapshot(), general.snapshot()
    expected = [as_bytes(hold(envs, JUMP, 30)[:4]) for envs in (general, plain)]
    plain.restore(snapshots[1])
    general.restore(snapshots[0])
    assert [as_bytes(hold(envs, JUMP, 30)[:4]) for envs in (plain, general)] == expected


def test_the_declared_bounds_widen_for_a_high_start():
    envs, obs, _ = begin(1, Start(y=900), max_timestep=2)
    assert obs in envs.observation_space


@pytest.mark.parametrize("task", [None, "tower"])
def test_the_declared_bounds_widen_for_a_snapshot_of_a_high_start(task):
    envs = BoxJumpVectorEnv(num_boxes=1, max_timestep=2, task=task)
    obs, _ = envs.restore(begin(1, Start(y=900), max_timestep=2, task=task)[0].snapshot())
    assert obs in envs.observation_space


def test_a_start_in_place_of_the_options_is_refused():
    with pytest.raises(ValueError, match=r"write options=\{'start'"):
        BoxJumpVectorEnv().reset(options=Start(gravity=1))


@pytest.mark.parametrize(
    ("start", "message"),
    [
        (Start(x=np.nan), "x holds nan; use numbers from -30 to 60"),
        (Start(vy=[0, np.inf]), "vy holds inf"),
        (Start(width=0), "width holds 0"),
        (Start(density=-1), "density holds -1"),
        (Start(gravity=[1, 2]), r"gravity has shape \(2,\).*\(W,\), which is \(3,\)"),
        (Start(x=[1, 5, 9]), r"x has shape \(3,\).*\(3, 2\)"),
        (Start(x="left"), "x is 'left'"),
        (Start(x=[10, 10.9]), "box 0, at x=10 .* 0.1 m deep in box 1"),
        (Start(x=[10, 11.1], y=3, angle=[0.7, 0]), "deep in box 1"),
        (Start(width=2), "deep in box"),
        (Start(y=0.3), "0.2 m deep in the floor"),
        (Start(platforms=[[0, 0, 0, 0], [10, 20, 0, 1]]), "deep in platform 1"),
        (Start(platforms=[5, 3, 0, 1]), r"platforms holds \[5.0, 3.0, 0.0, 1.0\]"),
        (Start(platforms=np.zeros((9, 4))), "up to 8"),
        (Start(platforms=[1, 2, 0, np.nan]), "holds nan"),
        (Start(present=False), "no agent"),
        (Start(present=0.5), "fraction"),
        (Start(data={"goal": [1, 2]}), r"data\['goal'\] has shape \(2,\)"),
        (Start(data={"goal": np.nan}), "NaN"),
        ({"x": 3}, "a boxjump.Start is needed"),
    ],
)
def test_a_bad_start_is_refused_with_nothing_changed(start, message):
    envs, twin = (BoxJumpVectorEnv(3, num_boxes=2, max_timestep=2) for _ in "ab")
    envs.reset(seed=0), twin.reset(seed=0)
    with pytest.raises(TaskError, match=f"the start given to reset: .*{message}"):
        envs.reset(seed=9, options={"start": start})
    assert envs.np_random_seed == 0
    assert as_bytes(hold(envs, JUMP, 4)) == as_bytes(hold(twin, JUMP, 4))


def test_what_the_rules_cannot_do_is_refused():
    with pytest.raises(TaskError, match="cannot rotate"):
        begin(1, Start(spin=1), fixed_rotation=True)
    with pytest.raises(TaskError, match="use version='v2'"):
        begin(1, Start(gravity=1), version="v1")


@given(st.integers(0, 2**32), st.sampled_from([Mixed(), Obstacles()]))
def test_nothing_sinks_into_the_ground_or_leaves_its_bounds(seed, task):
    envs = BoxJumpVectorEnv(4, num_boxes=8, task=task, neighbours=2, include_body=True)
    envs.reset(seed=seed)
    for actions in random_actions(8, 4, 8, seed=seed):
        assert hold(envs, actions, 10)[0] in envs.observation_space
        worlds = envs.worlds
        half = np.minimum(worlds.width, worlds.height) / 2 - 0.02
        left, right, bottom, top = np.moveaxis(worlds.platforms[..., None], 2, 0)
        x, y = worlds.x[:, None], worlds.y[:, None]
        apart = np.hypot(np.maximum(np.maximum(left - x, x - right), 0), np.maximum(np.maximum(bottom - y, y - top), 0))
        assert ((apart > half[:, None]) | (left == right)).all()
        assert (worlds.y > half)[worlds.in_play].all()
