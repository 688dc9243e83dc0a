import numpy as np
import pytest
from helpers import BEST, GAP, HEIGHT, JUMP, NOTHING, ON_FLOOR, ON_ONE_BOX, Game, jump_height, random_actions
from numpy.testing import assert_allclose

from boxjump.config import REWARD_MODES

T = 50
ON_ONE = 1 + GAP  # the height of a box on another


def _expected_rewards(mode, heights, stable):
    """Each substep's rewards, from heights and flags of shape (substeps, boxes)."""
    top, stable_top = heights.max(axis=1, keepdims=True), (heights * stable).max(axis=1, keepdims=True)
    rewards = {
        "highest": np.diff(np.maximum.accumulate(top), axis=0, prepend=0),
        "highest_stable": np.diff(np.maximum.accumulate(stable_top), axis=0, prepend=0),
        "height_sq": heights**2 / T,
        "stable_sum": 50 * heights**2 / T * stable,
        "dense_height": 50 * top / T,
        "dense_height_stable": 50 * stable_top / T,
        "dense_height_sq": 10 * top**2 / T,
        "dense_height_stable_sq": 10 * stable_top**2 / T,
        "dense_height_cube": 10 * top**3 / T,
        "dense_height_stable_cube": 10 * stable_top**3 / T,
    }
    assert rewards.keys() == REWARD_MODES.keys()
    return np.broadcast_to(rewards[mode], heights.shape)


def _stack_and_loner(engine, **options):
    """Box 1 stands on box 0, and box 2 apart."""
    game = Game(engine, 3, max_timestep=T, fixed_rotation=True, **options)
    game.place([10, 10, 20], [ON_FLOOR, ON_ONE_BOX, ON_FLOOR])
    return game


@pytest.mark.parametrize("substeps", [1, 4])
@pytest.mark.parametrize("mode", REWARD_MODES)
def test_every_mode_pays_for_a_stack_and_a_jump(engine, mode, substeps):
    game = _stack_and_loner(engine, reward_mode=mode, physics_steps_per_action=substeps)
    played = game.play([NOTHING, NOTHING, JUMP], 44 // substeps)
    heights = np.array([[0, ON_ONE, jump_height(substep)] for substep in range(1, 45)])
    by_step = _expected_rewards(mode, heights, [True, True, False]).reshape(-1, substeps, 3)
    expected = by_step.sum(axis=1) if mode.startswith("highest") else by_step.mean(axis=1)
    assert_allclose(played.rewards, expected, atol=1e-5)  # float32 positions
    assert played.obs[-1, 0, BEST] == pytest.approx(ON_ONE if mode == "highest_stable" else 1.875, abs=1e-5)


@pytest.mark.parametrize("mode", REWARD_MODES)
def test_a_falling_or_fallen_box_earns_nothing(engine, mode):
    game = Game(engine, reward_mode=mode)
    game.place(32)
    played = game.play(NOTHING, 25)
    assert played.obs[-1, 0, HEIGHT] == -1
    assert not played.rewards.any()


@pytest.mark.parametrize("mode", ["highest", "highest_stable"])
def test_each_agents_return_is_the_best_height(engine, mode):
    game = Game(engine, 8, reward_mode=mode, spacing=1.1, physics_steps_per_action=3, fixed_rotation=True)
    game.place(15 + 0.6 * np.arange(8), [ON_FLOOR, ON_ONE_BOX] * 4)
    played = [game.step(actions) for actions in random_actions(60, 8)]
    assert played[-1].best_height > 1
    assert_allclose(sum(step.rewards for step in played), played[-1].best_height, rtol=1e-6)


def _paid(played):
    return (played.rewards > 0).tolist()


def test_only_the_biggest_tower_is_paid(engine):
    game = Game(engine, 6, reward_mode="dense_height", reward_only_biggest_tower=True)
    game.place([5, 10, 10.2, 10.4, 20, 20], ON_FLOOR + ON_ONE * np.array([0, 0, 1, 2, 0, 1]))
    game.step()  # supports are noted at the end of a step
    assert_allclose(game.step().rewards, np.array([0, 1, 1, 1, 0, 0]) * 50 * 2 * ON_ONE / 400, atol=1e-4)


def test_a_box_in_the_air_shares_with_the_tower_that_it_left(engine):
    game = _stack_and_loner(engine, reward_only_biggest_tower=True)
    game.step()
    assert _paid(game.play([NOTHING, JUMP, NOTHING], 20)) == [[True, True, False]] * 20


def test_a_jumper_from_the_floor_takes_the_pay_while_it_is_highest(engine):
    game = _stack_and_loner(engine, reward_mode="dense_height", reward_only_biggest_tower=True)
    game.step()
    leads = (jump_height(np.arange(1, 46)) > ON_ONE).tolist()
    assert _paid(game.play([NOTHING, NOTHING, JUMP], 45)) == [[not lead, not lead, lead] for lead in leads]


def test_of_equally_high_boxes_the_first_is_the_tower(engine):
    assert _paid(Game(engine, 3, reward_only_biggest_tower=True).step([NOTHING, JUMP, JUMP])) == [False, True, False]


def test_a_box_that_returns_to_the_floor_forgets_its_tower(engine):
    game = Game(engine, 2, fixed_rotation=True, friction=0, reward_mode="dense_height", reward_only_biggest_tower=True)
    game.place([10, 10.5], [ON_FLOOR, ON_ONE_BOX], vx=[0, 2])
    game.play(NOTHING, 60)
    assert _paid(game.step([NOTHING, JUMP])) == [False, True]
