"""A default substep lasts 1/40 s, so a push, like gravity, is worth 0.25 m/s."""

import numpy as np
import pytest
from helpers import (
    BEST,
    GAP,
    HEIGHT,
    JUMP,
    LEFT,
    NOTHING,
    ON_ONE_BOX,
    RIGHT,
    TIME_LEFT,
    VX,
    VY,
    Game,
    X,
    jump_height,
    random_actions,
)
from numpy.testing import assert_allclose, assert_array_equal

both_rotations = pytest.mark.parametrize("fixed_rotation", [False, True])
both_ways = pytest.mark.parametrize(("action", "sign"), [(LEFT, -1), (RIGHT, 1)])
ROUNDING = 1e-4  # float32 positions near x = 15, over tens of substeps


@both_rotations
def test_an_idle_row_stays_where_it_is(engine, fixed_rotation):
    game = Game(engine, 3, fixed_rotation=fixed_rotation)
    assert_allclose(game.play(NOTHING, 50).obs[-1, :, :TIME_LEFT], game.first_obs[:, :TIME_LEFT], atol=ROUNDING)


@both_rotations
@both_ways
@pytest.mark.parametrize(("friction", "gain"), [(0.8, 0.15), (0.2, 0.2), (0, 0.25)])
def test_a_push_gains_speed_against_the_floors_friction(engine, fixed_rotation, action, sign, friction, gain):
    """The floor takes back sqrt(0.2 x friction) of the weight."""
    obs = Game(engine, fixed_rotation=fixed_rotation, friction=friction).play(action, 7).obs[:, 0]
    speeds = sign * gain * np.arange(1, 8)
    assert_allclose(obs[:, VX] * 2, speeds, atol=ROUNDING)
    assert_allclose(obs[:, X] * 30, 15 + speeds.cumsum() / 40, atol=ROUNDING)


@both_ways
@pytest.mark.parametrize(("before", "after"), [(1.9, 2.15), (2, 2.25), (2.01, 2.01), (-3, -2.75)])
def test_a_push_does_nothing_above_walking_speed_that_way(engine, action, sign, before, after):
    game = Game(engine)
    game.place(15, 5, vx=sign * before)
    assert game.step(action).obs[0, VX] * 2 == pytest.approx(sign * after)


def test_two_boxes_rub_with_their_own_friction(engine):
    game = Game(engine, 2, fixed_rotation=True, friction=0.5)
    game.place([15, 15], [0.5 + GAP, ON_ONE_BOX], vx=[0, 1])
    assert_allclose(game.step().obs[:, VX] * 2, [0, 1 - 0.5 * 0.25], atol=ROUNDING)


@both_rotations
def test_a_jump_is_1_875_boxes_high(engine, fixed_rotation):
    obs = Game(engine, fixed_rotation=fixed_rotation).play(JUMP, 48).obs[:, 0]
    substeps = np.arange(1, 49)
    assert_allclose(obs[:, HEIGHT], jump_height(substeps), atol=ROUNDING)
    assert_allclose(obs[:, VY] * 8, 6.25 - 0.25 * substeps, atol=ROUNDING)
    assert obs[-1, BEST] == pytest.approx(1.875, abs=ROUNDING)


@pytest.mark.parametrize(
    ("options", "height"),
    [
        ({"gravity": 20}, 0.9),  # 5.75, 5.25 ... 0.25 m/s, for 1/40 s each
        ({"physics_timestep_multiplier": 2}, 1.8),  # the same speeds, for 1/20 s each
    ],
)
def test_gravity_and_the_timestep_shape_a_jump(engine, options, height):
    assert Game(engine, **options).play(JUMP, 20).best_height[-1] == pytest.approx(height, abs=ROUNDING)


def test_a_push_gains_the_same_speed_in_a_longer_substep(engine):
    game = Game(engine, physics_timestep_multiplier=2, friction=0)
    assert game.step(RIGHT).obs[0, VX] * 2 == pytest.approx(0.25)


@both_rotations
@pytest.mark.parametrize(("width", "height"), [(0.2, 0.2), (3, 0.5), (1, 2), (10, 10)])
def test_boxes_of_any_size_move_alike(engine, fixed_rotation, width, height):
    def path_in_metres(width, height):
        game = Game(engine, box_width=width, box_height=height, spacing=20, fixed_rotation=fixed_rotation)
        obs = np.array([game.step(action).obs[0] for action in [RIGHT] * 8 + [JUMP] + [LEFT] * 30])
        return obs[:, [X, HEIGHT, VX, VY]] * [30, height, 2, 8]

    assert_allclose(path_in_metres(width, height), path_in_metres(1, 1), atol=ROUNDING)


def test_a_substep_moves_a_box_at_most_2(engine):
    game = Game(engine, gravity=0)
    game.place(15, 5, vx=300, vy=400)
    obs = game.step().obs[0]
    assert_allclose([obs[X] * 30 - 15, obs[HEIGHT] + 0.5 + GAP - 5], [1.2, 1.6], atol=ROUNDING)
    assert game.env.observation_space("box_0").contains(obs)


def test_each_action_reaches_its_own_box_after_two_change_places(engine):
    game = Game(engine, 2, gravity=0)
    game.place([15, 15.01], [3, 6], vx=[1, -1])
    crossed = game.step().obs
    assert crossed[0, X] > crossed[1, X]
    assert_allclose(game.step([RIGHT, NOTHING]).obs[:, VX] * 2, [1.25, -1])


@both_rotations
def test_a_step_is_its_substeps_with_the_action_held(engine, fixed_rotation):
    coarse = Game(engine, 6, fixed_rotation=fixed_rotation, physics_steps_per_action=5)
    fine = Game(engine, 6, fixed_rotation=fixed_rotation)
    for actions in random_actions(40, 6):
        assert_array_equal(coarse.step(actions).obs[:, :TIME_LEFT], fine.play(actions, 5).obs[-1, :, :TIME_LEFT])
