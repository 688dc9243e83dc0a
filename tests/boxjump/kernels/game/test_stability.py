import math

import numpy as np
import pytest
from helpers import CAN_JUMP, GAP, HEIGHT, JUMP, LEFT, NOTHING, ON_FLOOR, ON_ONE_BOX, RIGHT, VY, Game, as_bytes
from numpy.testing import assert_array_equal

from boxjump import load_policy

both_rotations = pytest.mark.parametrize("fixed_rotation", [False, True])


@both_rotations
def test_a_box_is_stable_ten_calm_substeps_after_it_lands(engine, fixed_rotation):
    game = Game(engine, fixed_rotation=fixed_rotation)
    game.step(JUMP)
    obs = game.play(NOTHING, 70).obs[:, 0]
    last_fast = np.flatnonzero(abs(obs[:, VY] * 8) >= 0.5)[-1]
    assert 45 < last_fast < 52
    assert_array_equal(obs[:, CAN_JUMP], np.arange(70) >= last_fast + 10)


@pytest.mark.parametrize(("vy", "stable"), [(0.49, 1), (0.51, 0)])
def test_calm_means_a_vertical_speed_under_a_half(engine, vy, stable):
    game = Game(engine, gravity=0)
    game.place(15, vy=vy)  # it leaves the floor, but the solver has used that contact
    assert game.step().obs[0, CAN_JUMP] == stable


@both_rotations
@pytest.mark.parametrize("lean", [-0.05, 0.05])
def test_support_passes_up_a_whole_tower(engine, fixed_rotation, lean):
    game = Game(engine, 6, fixed_rotation=fixed_rotation)
    storeys = np.arange(6) if lean > 0 else np.arange(6)[::-1]
    game.place(15 + lean * storeys, ON_FLOOR + (1 + GAP) * storeys)
    assert game.play(NOTHING, 30).obs[:, :, CAN_JUMP].all()


@both_rotations
@pytest.mark.parametrize("lower_lift", [0, 1], ids=["floor contact first", "floor contact last"])
def test_a_stack_becomes_stable_whichever_contact_forms_first(engine, fixed_rotation, lower_lift):
    game = Game(engine, 2, fixed_rotation=fixed_rotation)
    game.place([15, 15], [ON_FLOOR + lower_lift, ON_ONE_BOX + 1])
    assert game.play(NOTHING, 60).obs[-1, :, CAN_JUMP].tolist() == [1, 1]


@both_rotations
def test_a_tower_that_hovers_cannot_jump(engine, fixed_rotation):
    game = Game(engine, 2, gravity=0, fixed_rotation=fixed_rotation)
    game.place([15, 15], [3, 4 + GAP])
    game.step()
    obs = game.play(JUMP, 20).obs
    assert not obs[:, :, CAN_JUMP].any()
    assert abs(obs[:, :, VY]).max() < 1e-6


def test_a_box_that_clings_to_a_wall_cannot_jump(engine):
    game = Game(engine, 2, fixed_rotation=True, friction=2)
    game.place([15, 16 + GAP], [ON_FLOOR, 1])
    obs = game.play([RIGHT, LEFT], 30).obs
    assert abs(obs[:, 1, VY] * 8).max() < 0.01, "friction should hold it"
    assert obs[-1, 1, HEIGHT] > 0.4
    assert_array_equal(obs[:, :, CAN_JUMP], [[1, 0]] * 30)
    assert game.step([RIGHT, JUMP]).obs[1, VY] < 1e-6


@pytest.mark.parametrize("side", [-1, 1])
@pytest.mark.parametrize(("degrees", "held"), [(30, 1), (59, 1), (61, 0), (80, 0)])
def test_a_slope_holds_a_box_up_to_60_degrees(engine, side, degrees, held):
    """One box stands on its corner, and another lies flat against its sloping face."""
    slope = math.radians(degrees)
    lower = np.array([15, (math.cos(slope) + math.sin(slope)) / 2 + GAP])
    upper = lower + (1 + GAP) * np.array([side * math.sin(slope), math.cos(slope)])
    game = Game(engine, 2, gravity=0)
    game.place(*np.array([lower, upper][::side]).T, angle=-side * slope)
    assert game.step().obs[::side, CAN_JUMP].tolist() == [1, held]


def test_a_box_that_walks_off_the_floor_is_unstable_before_it_is_fast(engine):
    game = Game(engine, fixed_rotation=True, gravity=1, friction=0)
    game.place(30.4, vx=2)
    obs = game.play(NOTHING, 6).obs[:, 0]
    assert abs(obs[:, VY] * 8).max() < 0.5
    assert obs[[0, -1], CAN_JUMP].tolist() == [1, 0]


def test_a_jump_under_a_load_lifts_both_at_half_speed(engine):
    game = Game(engine, 2, fixed_rotation=True)
    game.place([15, 15], [ON_FLOOR, ON_ONE_BOX])
    assert game.step([JUMP, NOTHING]).obs[:, VY] * 8 == pytest.approx([6.25 / 2 - 0.25] * 2, abs=1e-4)


@both_rotations
def test_can_jump_says_exactly_whether_a_jump_fires(engine, fixed_rotation):
    game = Game(engine, 6, fixed_rotation=fixed_rotation, random_spacing=0.2)
    policy, obs, flags_seen = load_policy("crowd", game.env), game.first_obs, set()
    for step in range(130):
        if step % 16 == 0:
            snapshot, idle = game.env.snapshot(), as_bytes(game.step())
            for box in range(6):
                game.env.restore(snapshot)
                fired = as_bytes(game.step(JUMP * (np.arange(6) == box))) != idle
                assert fired == obs[box, CAN_JUMP], f"step {step}, box {box}"
                flags_seen.add(fired)
            game.env.restore(snapshot)
        obs = game.step(policy(obs)).obs
    assert flags_seen == {False, True}
