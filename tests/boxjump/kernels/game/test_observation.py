import itertools
import math

import numpy as np
import pytest
from helpers import (
    ANGLE,
    BEST,
    CAN_JUMP,
    GAP,
    HEIGHT,
    JUMP,
    NOTHING,
    ON_FLOOR,
    ON_ONE_BOX,
    SPIN,
    TIME_LEFT,
    VX,
    VY,
    Game,
    X,
    jump_height,
    random_actions,
)
from numpy.testing import assert_allclose, assert_array_equal


def test_the_first_observation(engine):
    obs = Game(engine, 3).first_obs
    assert obs.dtype == np.float32
    expected = [
        [13.5 / 30, 0, 0, 0, 0, 0, 1, 0.5, 1, GAP, 1, 0, 1],
        [15.0 / 30, 0, 0, 0, 0, 0, 0.5, 0.5, 1, GAP, 1, 0, 1],
        [16.5 / 30, 0, 0, 0, 0, 0, 0.5, 1, 1, GAP, 1, 0, 1],
    ]
    assert_allclose(obs, expected, atol=1e-6)


def test_every_value_is_measured_after_the_move(engine):
    game = Game(engine, max_timestep=10, arena_width=20, box_height=2, angular_damping=4)
    game.place(5, 7 + GAP, angle=0.3, vx=-1, vy=4.25, spin=2)  # the spin loses 4/40 of itself
    height, angle = (6 + 4 / 40) / 2, (0.3 + 1.8 / 40) / (math.pi / 2)
    expected = [(5 - 1 / 40) / 20, height, -1 / 2, 4 / 8, angle, 1.8 / 2, 1, 1, 1, 1, 0, height, 0.9]
    assert_allclose(game.step().obs[0], expected, atol=1e-6)


@pytest.mark.parametrize(("x", "reading"), [(-0.2, 0), (30.2, 1)])
def test_x_is_clipped_over_the_edge(engine, x, reading):
    obs = Game(engine).place(x)[0]
    assert (obs[X], obs[HEIGHT]) == (reading, 0)


@pytest.mark.parametrize("box_height", [0.5, 1, 3])
def test_height_counts_the_boxes_below(engine, box_height):
    game = Game(engine, 4, box_height=box_height)
    game.place(15, box_height / 2 + GAP + (box_height + GAP) * np.arange(4))
    heights = game.play(NOTHING, 20).obs[-1, :, HEIGHT]
    assert_allclose(heights, np.arange(4) * (1 + GAP / box_height), atol=0.005)  # the solver's slop


def test_the_angle_wraps_every_quarter_turn(engine):
    game = Game(engine, gravity=0, angular_damping=0)
    game.place(15, 5, spin=-0.13 * 40 * math.pi / 2)
    assert_allclose(game.play(NOTHING, 45).obs[:, 0, ANGLE], (-0.13 * np.arange(1, 46) + 0.5) % 1 - 0.5, atol=1e-5)


@pytest.mark.parametrize("eighths", [-3, -1, 1, 3])
def test_the_angle_never_reads_a_half(engine, eighths):
    angle = Game(engine).place(15, 5, angle=eighths * math.pi / 4)[0, ANGLE]
    assert -0.5 <= angle < 0.5
    assert abs(angle) == pytest.approx(0.5)


def test_a_substep_turns_a_box_at_most_a_quarter_turn(engine):
    game = Game(engine)
    game.place(15, 5, spin=1000)
    obs = game.step().obs[0]
    assert obs[SPIN] * 2 == pytest.approx(40 * math.pi / 2)
    assert game.env.observation_space("box_0").contains(obs)


@pytest.mark.parametrize("fixed_rotation", [False, True])
def test_a_box_tips_clockwise_off_a_right_hand_edge_unless_rotation_is_fixed(engine, fixed_rotation):
    game = Game(engine, 2, fixed_rotation=fixed_rotation)
    game.place([15, 15.8], [ON_FLOOR, ON_ONE_BOX])
    assert np.sign(game.play(NOTHING, 8).obs[-1, 1, [ANGLE, SPIN]]).tolist() == [0 if fixed_rotation else -1] * 2


def test_the_best_height_includes_this_step_and_never_drops(engine):
    played = Game(engine, 2).play([JUMP, NOTHING], 40)
    assert_allclose(played.best_height, np.maximum.accumulate(jump_height(np.arange(1, 41))), atol=1e-5)
    assert_array_equal(played.obs[:, :, BEST].T, [played.best_height] * 2)


def test_time_runs_from_1_to_0_in_steps_not_substeps(engine):
    played = Game(engine, max_timestep=4, physics_steps_per_action=3).play(NOTHING, 9)
    assert played.obs[:, 0, TIME_LEFT].tolist() == [0.75, 0.5, 0.25, 0]


@pytest.mark.parametrize(("highest", "time", "one_hot", "count"), list(itertools.product([False, True], repeat=4)))
def test_optional_values_in_observations_and_the_state(engine, highest, time, one_hot, count):
    options = {"include_highest": highest, "include_time": time, "agent_one_hot": one_hot, "include_num_boxes": count}
    game, plain = Game(engine, 3, **options), Game(engine, 3)
    for each in (game, plain):
        each.place([15, 15.01, 20], [3, 6, ON_FLOOR], vx=[1, -1, 0])  # the first two change places
    obs, usual = game.step().obs, plain.step().obs
    shared = [usual[0, BEST]] * highest + [usual[0, TIME_LEFT]] * time
    for box in range(3):
        identity = np.eye(3)[box].tolist() * one_hot
        assert obs[box].tolist() == [*usual[box, : CAN_JUMP + 1], *shared, *identity, *[3] * count]
        assert game.env.observation_space(f"box_{box}").contains(obs[box])
    state = game.env.state()
    assert state.dtype == np.float32
    assert state.tolist() == [*usual[:, : CAN_JUMP + 1].flat, *shared, *[3] * count]
    assert game.env.state_space.contains(state)


@pytest.mark.parametrize("num_boxes", [1, 4096])
def test_the_fewest_and_the_most_boxes(engine, num_boxes):
    game = Game(engine, num_boxes, random_spacing=0.2)
    actions = random_actions(num_boxes)
    obs = game.step(actions).obs
    assert obs.shape == (num_boxes, 13)
    assert_allclose(obs[:, VX] * 2, np.array([0, -0.15, 0.15, 0])[actions], atol=1e-4)
    assert_allclose(obs[:, VY] * 8, 6 * (actions == JUMP), atol=1e-4)
    assert game.env.state_space.contains(game.env.state())
