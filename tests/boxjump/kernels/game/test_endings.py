"""A box dropped from rest beyond the floor sinks k (k + 1) / 320 m in k substeps: past 0.515 m on the 13th."""

import numpy as np
import pytest
from helpers import (
    CAN_JUMP,
    DOWN_RAY,
    HEIGHT,
    JUMP,
    LEFT,
    NOTHING,
    ON_FLOOR,
    RIGHT,
    VY,
    Game,
    jump_height,
    random_actions,
)
from numpy.testing import assert_allclose, assert_array_equal

FALLS_ON = 13


@pytest.mark.parametrize("fixed_rotation", [False, True])
@pytest.mark.parametrize(("action", "x"), [(LEFT, 0), (RIGHT, 1)])
def test_a_box_that_walks_off_reads_as_fallen_whatever_it_does(engine, fixed_rotation, action, x):
    game = Game(engine, arena_width=3, fixed_rotation=fixed_rotation)
    game.play(action, 80)
    for later in random_actions(20):
        step = game.step(later)
        assert step.obs[0, : CAN_JUMP + 1].tolist() == [x, -1, 0, 0, 0, 0, 1, 1, 1, 1, 0]
        assert not step.terminated


def test_a_box_falls_when_its_centre_passes_the_surface(engine):
    game = Game(engine)
    game.place(32)
    substeps = np.arange(1, 21)
    expected = np.where(substeps < FALLS_ON, -substeps * (substeps + 1) / 320, -1)
    assert_allclose(game.play(NOTHING, 20).obs[:, 0, HEIGHT], expected, atol=1e-5)


def test_a_flat_box_never_reads_below_minus_1(engine):
    game = Game(engine, box_height=0.01, gravity=0)
    assert game.place(32, 0.001)[0, HEIGHT] == -1


@pytest.mark.parametrize("fixed_rotation", [False, True])
def test_nothing_sees_or_touches_a_fallen_box(engine, fixed_rotation):
    game = Game(engine, 2, fixed_rotation=fixed_rotation)
    assert game.place([32, 32], [0.001, 1.5])[1, DOWN_RAY] == pytest.approx(0.499)
    obs = game.play(NOTHING, 20).obs
    assert (obs[:, 0, HEIGHT] == -1).all()
    assert (obs[:, 1, DOWN_RAY] == 1).all()
    assert_allclose(obs[:, 1, VY] * 8, -0.25 * np.arange(1, 21), atol=1e-5)


@pytest.mark.parametrize("only_tower", [False, True])
@pytest.mark.parametrize("substeps", [1, 4])
def test_each_fallen_box_costs_every_agent_each_step(engine, substeps, only_tower):
    options = {"physics_steps_per_action": substeps, "reward_only_biggest_tower": only_tower}
    game = Game(engine, 4, penalty_fall=20, max_timestep=100, **options)
    game.place([-2, 10, 20, 32], [0.001, ON_FLOOR, ON_FLOOR, ON_FLOOR])
    fallen = 1 + (substeps * np.arange(1, 21) >= FALLS_ON)
    assert_allclose(game.play(NOTHING, 20).rewards.T, [-0.2 * fallen] * 4, atol=1e-5)


@pytest.mark.parametrize("substeps", [1, 5])
def test_a_fall_can_end_the_episode_in_the_middle_of_a_step(engine, substeps):
    options = {"termination_on_fall": True, "penalty_fall_termination": -7, "penalty_fall": 40}
    game = Game(engine, 3, physics_steps_per_action=substeps, **options)
    game.place([-2, 15, 32])
    played = game.play([NOTHING, JUMP, NOTHING], 20)
    steps = -(-FALLS_ON // substeps)
    assert played.terminated.tolist() == [False] * (steps - 1) + [True]
    assert not played.truncated.any()
    assert played.obs[-1, 1, HEIGHT] == pytest.approx(jump_height(FALLS_ON), abs=1e-5)
    rise = jump_height(FALLS_ON) - jump_height(substeps * (steps - 1))
    assert_allclose(played.rewards[-1], rise - 7 - 2 * 40 / 400, atol=1e-5)  # -7 once, though two fell


@pytest.mark.parametrize("substeps", [1, 3])
def test_reaching_the_height_multiplies_that_substeps_reward_and_ends_the_episode(engine, substeps):
    game = Game(engine, 2, termination_max_height=1, termination_reward_coef=10, physics_steps_per_action=substeps)
    played = game.play([JUMP, NOTHING], 20)  # 0.919 after 7 substeps, and 1.025 after 8
    assert played.terminated.tolist() == [False] * (7 // substeps) + [True]
    assert played.best_height[-1] == pytest.approx(1.025, abs=1e-5)
    assert_allclose(played.rewards.sum(axis=0), jump_height(7) + 10 * (1.025 - jump_height(7)), atol=1e-5)


def test_a_dense_reward_cut_short_is_still_divided_by_every_substep(engine):
    game = Game(engine, termination_max_height=0.2, reward_mode="dense_height", physics_steps_per_action=5)
    assert game.step(JUMP).rewards[0] == pytest.approx(50 * (jump_height(1) + 100 * jump_height(2)) / 400 / 5)


def test_penalties_are_not_multiplied_and_reach_boxes_outside_the_tower(engine):
    options = {"termination_on_fall": True, "penalty_fall": 400, "reward_only_biggest_tower": True}
    game = Game(engine, 3, termination_max_height=0.1, **options)
    game.place([10, 20, 32], [ON_FLOOR, ON_FLOOR, 0.001])
    assert_allclose(game.step([JUMP, NOTHING, NOTHING]).rewards, [100 * 0.15 - 101, -101, -101], atol=1e-4)


def test_under_highest_stable_a_jump_does_not_reach_the_height(engine):
    played = Game(engine, termination_max_height=1, reward_mode="highest_stable").play(JUMP, 40)
    assert played.obs[:, 0, HEIGHT].max() > 1
    assert not played.terminated.any()


def test_the_last_step_is_played_and_paid(engine):
    played = Game(engine, max_timestep=3).play(JUMP, 9)
    assert_array_equal([played.terminated, played.truncated], [[0, 0, 0], [0, 0, 1]])
    assert played.rewards.sum() == pytest.approx(jump_height(3))


def test_an_episode_that_terminates_on_its_last_step_is_also_truncated(engine):
    step = Game(engine, max_timestep=1, termination_max_height=0.1).step(JUMP)
    assert (step.terminated, step.truncated) == (True, True)
