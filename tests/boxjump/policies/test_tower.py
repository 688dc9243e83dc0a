import pickle
from itertools import pairwise

import numpy as np
import pytest
from helpers import CAN_JUMP, GAP, HEIGHT, JUMP, NOTHING, ON_FLOOR, TIME_LEFT, VY, Game, jump_height
from hypothesis import assume, given
from hypothesis import strategies as st

from boxjump import BoxJumpEnvironment, BoxJumpVectorEnv, load_policy
from boxjump.config import make_config
from boxjump.policies import evaluate
from boxjump.policies.tower_schedule import Mechanics, make_schedule, why_infeasible

pytestmark = pytest.mark.filterwarnings("error:The 'tower' policy")


def full_height(boxes):
    """Every box stacked, and the top one at the peak of a jump."""
    return (boxes - 1) * (1 + GAP) + jump_height(24)


def play(envs, policy, observations, steps):
    """The observations before each step, the actions taken on them, and the last info."""
    seen, taken = [], []
    for _ in range(steps):
        seen.append(observations)
        taken.append(policy(observations))
        observations, _, _, _, info = envs.step(taken[-1])
    return np.array([*seen, observations]), np.array(taken), info


LONG_EPISODES = [pytest.param(*case, marks=pytest.mark.slow) for case in [(True, 1200, 17), (False, 1200, 16.6)]]


@pytest.mark.parametrize(("fixed_rotation", "steps", "least"), [(True, 400, 10.3), (False, 400, 9.5), *LONG_EPISODES])
def test_sixteen_boxes_build_a_tower(fixed_rotation, steps, least):
    score = evaluate("tower", episodes=16, threads=1, num_boxes=16, fixed_rotation=fixed_rotation, max_timestep=steps)
    assert score.best_height.mean > least
    assert score.best_stable_height.mean > least - 2.3  # the final jump adds at most this
    assert score.falls.mean == 0


@pytest.mark.slow
@pytest.mark.parametrize(("fixed_rotation", "least"), [(True, 9), (False, 8.8)])
def test_it_builds_on_either_engine(engine, fixed_rotation, least):
    score = evaluate("tower", episodes=3, threads=1, num_boxes=10, fixed_rotation=fixed_rotation, engine=engine)
    assert score.best_height.mean > least


@pytest.mark.parametrize(("boxes", "steps"), [(1, 30), (2, 100), (3, 150), (4, 200), (7, 400), (64, 200)])
def test_any_team_stacks_all_that_time_allows(boxes, steps):
    score = evaluate("tower", episodes=4, threads=1, num_boxes=boxes, max_timestep=steps)
    assert score.best_height.mean == pytest.approx(full_height(min(boxes, steps // 50 + (boxes == 1))), abs=0.1)


@pytest.mark.parametrize(
    "options",
    [
        {"version": "v0", "random_spacing": 0.2},
        {"version": "v1", "include_time": True, "physics_steps_per_action": 1},
        {"include_highest": False, "agent_one_hot": True},
        {"physics_steps_per_action": 3},
        {"gravity": 15, "fixed_rotation": True},
        {"spacing": 4},
        {"spacing": 1, "random_spacing": 0, "fixed_rotation": True},
        {"box_width": 1.4, "box_height": 0.7, "friction": 0.3},
    ],
    ids=str,
)
def test_the_schedule_follows_the_options(options):
    score = evaluate("tower", episodes=4, threads=1, num_boxes=4, max_timestep=300, **options)
    assert score.best_stable_height.mean == pytest.approx(3.05, abs=0.1)


def test_no_time_goes_on_a_final_jump_that_would_not_count():
    jumping, standing = (
        evaluate("tower", episodes=2, num_boxes=4, max_timestep=108, reward_mode=mode)
        for mode in ("highest", "highest_stable")
    )
    assert jumping.best_height.mean > 2.8
    assert standing.best_height.mean == pytest.approx(2, abs=0.1)


def test_a_box_acts_on_its_own_observations_alone():
    """Replay each box's observations under another number, in another world, among boxes from other episodes."""
    envs = BoxJumpVectorEnv(6, threads=1, num_boxes=10)
    seen, taken, _ = play(envs, load_policy("tower", envs), envs.reset(seed=0)[0], 400)
    assert all(set(taken[..., box].ravel()) == {0, 1, 2, 3} for box in range(1, 9))

    generator = np.random.default_rng(0)
    source, delay = generator.integers(60, size=(3, 10)), generator.integers(50, size=(3, 10))
    seen, taken = seen.reshape(401, 60, -1), taken.reshape(400, 60)
    policy = load_policy("tower", envs)
    for step in range(400):
        own_step = np.maximum(step - delay, 0)
        assert np.array_equal(policy(seen[own_step, source]), taken[own_step, source]), f"step {step}"


@pytest.mark.parametrize("mode", ["next_step", "same_step"])
def test_every_episode_builds_though_worlds_restart_at_different_times(mode):
    envs = BoxJumpVectorEnv(4, threads=1, num_boxes=3, max_timestep=140, autoreset_mode=mode)
    policy, returns, finished = load_policy("tower", envs), np.zeros(4), []
    seen, *_ = play(envs, policy, envs.reset(seed=0)[0], 70)
    observations, _ = envs.reset(options={"reset_mask": np.array([True, False, True, False])})
    returns[1::2] = seen[-1, 1::2, 0, -2]
    for _ in range(290):
        observations, reward, _, truncated, _ = envs.step(policy(observations))
        returns += reward
        finished += returns[truncated].tolist()
        returns[truncated] = 0
    assert finished == pytest.approx([full_height(3)] * 8, abs=0.05)


def test_it_carries_on_from_a_snapshot_and_as_a_copy():
    envs = BoxJumpVectorEnv(2, threads=1, num_boxes=4, max_timestep=200)
    policy = load_policy("tower", envs)
    seen, *_ = play(envs, policy, envs.reset(seed=0)[0], 60)
    snapshot = envs.snapshot()
    _, expected, _ = play(envs, policy, seen[-1], 60)
    _, again, _ = play(envs, pickle.loads(pickle.dumps(policy)), envs.restore(snapshot)[0], 60)
    assert np.array_equal(again, expected)


def test_it_plays_pettingzoo_episodes_one_after_another():
    env = BoxJumpEnvironment(num_boxes=2, max_timestep=80)
    policy = load_policy("tower", env)
    for seed in range(2):
        observations, _ = env.reset(seed=seed)
        policy.reset()
        while env.agents:
            observations, *_, infos = env.step(policy(observations))
        assert infos["box_0"]["best_height"] == pytest.approx(full_height(2), abs=0.05)


def test_after_reset_it_waits_for_an_episode_to_start():
    envs = BoxJumpVectorEnv(2, threads=1)
    policy = load_policy("tower", envs)
    seen, *_ = play(envs, policy, envs.reset(seed=0)[0], 20)
    assert policy(seen[-1]).any()
    policy.reset()
    with pytest.warns(UserWarning, match="missed the start"):
        assert not policy(seen[-1]).any()


@pytest.mark.parametrize("steps", [200, 1000])
def test_a_changed_episode_length_is_noticed(steps):
    envs = BoxJumpVectorEnv(1)
    policy = load_policy("tower", envs)
    envs.max_timestep = steps
    with pytest.warns(UserWarning, match="load it again"):
        seen, *_ = play(envs, policy, envs.reset(seed=0)[0], 2)
    assert seen[1, 0, 0, TIME_LEFT] == pytest.approx(1 - 1 / steps)


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"include_time": False}, "set include_time=True"),
        ({"max_timestep": 10**7}, "at most 1000000"),
        ({"random_spacing": 0.75}, "under half of spacing=1.5"),
        ({"spacing": 1}, "raise spacing to 1.04"),
        ({"physics_steps_per_action": 5}, "lower physics_steps_per_action"),
        ({"gravity": 0}, "raise gravity"),
        ({"friction": 5}, "hardly walk"),
        ({"gravity": 15}, "lower gravity"),
        ({"box_height": 2, "fixed_rotation": True}, "box_height"),
    ],
)
def test_options_that_rule_out_a_tower_are_refused(options, remedy):
    with pytest.raises(ValueError, match=remedy):
        load_policy("tower", BoxJumpVectorEnv(**options))


@given(
    num_boxes=st.integers(1, 40),
    max_timestep=st.integers(1, 3000),
    fixed_rotation=st.booleans(),
    gravity=st.floats(0.1, 16),
    friction=st.floats(0, 2),
    box_width=st.floats(0.01, 1.3),
    box_height=st.floats(0.01, 1.5),
    physics_steps_per_action=st.integers(1, 4),
)
def test_a_schedule_is_in_order_and_ends_in_time(**options):
    config = make_config(**options)
    mechanics = Mechanics(config)
    assume(why_infeasible(config, mechanics) is None)
    lifts = make_schedule(config, mechanics).lifts
    assert len(lifts) < config.num_boxes
    for size, lift in enumerate(lifts, 1):
        assert 0 <= lift.jumps < lift.opens <= lift.lands < lift.settles <= config.max_timestep
        assert lift.riders < size
    assert all(one.settles <= two.jumps and one.next_x == two.x for one, two in pairwise(lifts))


def highest_hover(engine, version):
    """How far a stack of 16 gets off the floor, if its boxes take turns to jump so that it rises slowly throughout."""
    game, up = Game(engine, 16, fixed_rotation=True, version=version), -1 if version == "v0" else 1
    game.place([15] * 16, ON_FLOOR + (1 + GAP) * np.arange(16))
    observations, highest = game.play(NOTHING, 40).obs[-1], 0
    for _ in range(300):
        actions = np.full(16, NOTHING)
        if up * 8 * observations[:, VY].mean() < 0.25:
            actions[observations[:, CAN_JUMP].argmax()] = JUMP
        observations = game.step(actions).obs
        highest = max(highest, observations[:, HEIGHT].min())
    return highest


def test_a_tower_hovers_in_v0_but_not_in_v2(engine):
    assert highest_hover("native", "v0") > 0.5
    assert highest_hover(engine, "v2") < 0.15
