import copy
import math
import pickle
from functools import partial

import numpy as np
import pettingzoo.test as pettingzoo_tests
import pytest
from helpers import JUMP, NOTHING, TIME_LEFT, as_bytes, random_actions, step_in_arrays
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.test.state_test import state_test
from pettingzoo.utils import aec_to_parallel
from PIL import Image

from boxjump import box_env
from boxjump.box_env import BoxJumpEnvironment

both_aec_forms = pytest.mark.parametrize("make", [box_env.env, box_env.raw_env])
ENDING_EARLY = {"arena_width": 6, "termination_on_fall": True, "physics_steps_per_action": 4}
BAD_ACTIONS = [4, -1, 1.5, math.nan, math.inf, 2**70, "1", None, True, 1j, [], [1, 2], [[1]], np.array([4]), {}]


def started(num_boxes=2, **options):
    env = BoxJumpEnvironment(num_boxes, **options)
    env.reset(seed=0)
    return env


@pytest.mark.filterwarnings("error")
class TestPettingZoosOwnTests:
    @pytest.mark.parametrize("options", [{"max_cycles": 40}, ENDING_EARLY, {"num_boxes": 1, "max_cycles": 3}])
    def test_parallel_api(self, engine, options):
        pettingzoo_tests.parallel_api_test(BoxJumpEnvironment(engine=engine, **options), num_cycles=100)

    @both_aec_forms
    @pytest.mark.parametrize("options", [{"max_cycles": 40}, ENDING_EARLY])
    def test_api(self, engine, make, options):
        pettingzoo_tests.api_test(make(engine=engine, **options), num_cycles=100)

    def test_seeds(self, engine):
        pettingzoo_tests.seed_test(partial(box_env.env, engine=engine), num_cycles=30)
        pettingzoo_tests.parallel_seed_test(partial(box_env.parallel_env, engine=engine), num_cycles=30)

    def test_state(self, engine):
        state_test(box_env.env(engine=engine), box_env.parallel_env(engine=engine))

    def test_render(self, monkeypatch):
        monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
        pettingzoo_tests.render_test(box_env.env)

    def test_max_cycles(self):
        pettingzoo_tests.max_cycles_test(box_env)


def test_the_three_forms_have_pettingzoos_types_and_names():
    assert isinstance(box_env.parallel_env(), ParallelEnv)
    assert isinstance(box_env.env(), AECEnv)
    assert isinstance(box_env.raw_env(), AECEnv)
    assert box_env.env(3).possible_agents == ["box_0", "box_1", "box_2"]


def test_infos_are_flat_numbers_with_the_same_keys_throughout():
    env = BoxJumpEnvironment(2, max_cycles=1)
    assert env.reset()[1] == {"box_0": {"best_height": 0}, "box_1": {"best_height": 0}}
    infos = env.step({"box_0": JUMP, "box_1": NOTHING})[4]
    assert infos == {agent: {"best_height": pytest.approx(0.15)} for agent in env.possible_agents}
    assert infos["box_0"] is not infos["box_1"]
    assert env.agents == []


@pytest.mark.parametrize(
    "action", [3.0, np.int8(3), np.uint64(3), np.float16(3), np.float32(3), np.array(3), np.array([3.0]), [3]], ids=repr
)
def test_every_form_of_an_action_plays_alike(action):
    assert as_bytes(started().step({"box_1": 1, "box_0": action})) == as_bytes(started().step({"box_0": 3, "box_1": 1}))


def _assert_refused_with_nothing_changed(actions, message):
    env = started()
    with pytest.raises(ValueError, match=message):
        env.step(actions)
    assert as_bytes(step_in_arrays(env, NOTHING)) == as_bytes(step_in_arrays(started(), NOTHING))


@pytest.mark.parametrize("action", BAD_ACTIONS, ids=repr)
def test_a_bad_action_is_refused(action):
    _assert_refused_with_nothing_changed({"box_0": JUMP, "box_1": action}, "for box_1 is not allowed; use 0")


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ({"box_0": 3}, "'box_1' has no action"),
        ({}, "'box_0' has no action"),
        ({"box_0": 3, "box_1": 3, "box_2": 3}, "'box_2' is not an agent"),
        ({"box_0": 3, "box-1": 3}, "'box-1' is not an agent; 'box_1' has no action"),
        ([3, 3], "not a list"),
        (None, "not a NoneType"),
    ],
)
def test_the_wrong_agents_are_refused(actions, message):
    _assert_refused_with_nothing_changed(actions, message)


@pytest.mark.parametrize("seed", [-1, 1.5, "0", math.nan, [0]], ids=repr)
def test_a_bad_seed_is_refused_with_nothing_changed(seed):
    env = started()
    with pytest.raises(ValueError, match=r"^seed="):
        env.reset(seed=seed)
    assert as_bytes(env.reset()) == as_bytes(started().reset())


def test_unknown_reset_options_are_ignored():
    assert as_bytes(started().reset(seed=1, options={"colour": 1})) == as_bytes(started().reset(seed=1))


@pytest.mark.parametrize(("method", "arguments"), [("step", [{}]), ("state", []), ("snapshot", []), ("render", [])])
def test_use_before_reset_says_to_reset(method, arguments):
    with pytest.raises(RuntimeError, match=rf"reset\(\) before {method}"):
        getattr(BoxJumpEnvironment(render_mode="rgb_array"), method)(*arguments)


@pytest.mark.parametrize("options", [{"max_cycles": 1}, {"termination_max_height": 0.1}])
def test_a_step_after_the_end_says_to_reset_and_keeps_the_last_state(options):
    env = started(**options)
    last = step_in_arrays(env, JUMP)
    with pytest.raises(RuntimeError, match=r"over; call reset"):
        step_in_arrays(env, JUMP)
    assert env.state().tolist() == [*last.obs[:, :11].flat, *last.obs[0, 11:]]


def test_changing_what_was_returned_does_not_change_the_game():
    env = BoxJumpEnvironment(2)
    obs, infos = env.reset(seed=0)
    obs["box_0"][:] = env.state()[:] = 9
    infos["box_0"].clear()
    env.agents.pop()
    assert as_bytes(step_in_arrays(env, JUMP)) == as_bytes(step_in_arrays(started(), JUMP))


@pytest.mark.parametrize("name", ["max_cycles", "max_timestep"])
def test_a_new_episode_length_takes_effect_at_the_next_reset(name):
    env = started(max_cycles=2)
    setattr(env, name, 4)
    assert env.max_cycles == env.max_timestep == 4
    assert [step_in_arrays(env, NOTHING).obs[0, TIME_LEFT] for _ in range(2)] == [0.5, 0]
    env.reset()
    assert [step_in_arrays(env, NOTHING).truncated for _ in range(4)] == [False, False, False, True]
    assert env.observation_space("box_0") == started(max_cycles=4).observation_space("box_0")
    with pytest.raises(ValueError, match="=0 is not allowed"):
        setattr(env, name, 0)
    assert env.max_cycles == 4


def test_a_snapshot_from_before_the_end_revives_the_agents(engine):
    env = started(engine=engine, max_cycles=1)
    snapshot, last = env.snapshot(), step_in_arrays(env, JUMP)
    ended = env.snapshot()
    assert as_bytes(env.restore(snapshot)) == as_bytes(BoxJumpEnvironment(2, max_cycles=1).reset(seed=0))
    assert env.agents == env.possible_agents
    assert as_bytes(step_in_arrays(env, JUMP)) == as_bytes(last)
    env.reset()
    env.restore(ended)
    assert env.agents == []


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))], ids=["copy", "pickle"])
def test_copies_made_before_the_first_reset_start_differently(clone):
    env = BoxJumpEnvironment()
    envs = [env, clone(env), clone(env)]
    assert len({each.reset()[0]["box_0"].tobytes() + each.state().tobytes() for each in envs}) == 3


@pytest.mark.parametrize("make", [box_env.parallel_env, box_env.env, box_env.raw_env])
def test_render_returns_a_picture_and_saves_the_same(make, tmp_path):
    env = make(render_mode="rgb_array")
    env.reset(seed=0)
    picture = env.render(save_path=tmp_path / "frame.png")
    with Image.open(tmp_path / "frame.png") as saved:
        np.testing.assert_array_equal(saved, picture)
    np.testing.assert_array_equal(env.render(None), picture)


def test_render_without_a_mode_returns_nothing():
    assert started().render() is None


@both_aec_forms
def test_taking_turns_plays_the_same_game(make):
    turns, parallel = aec_to_parallel(make(3, max_cycles=30)), BoxJumpEnvironment(3, max_cycles=30)
    assert as_bytes(turns.reset(seed=0)) == as_bytes(parallel.reset(seed=0))
    for row in random_actions(30, 3):
        actions = dict(zip(parallel.agents, row, strict=True))
        assert as_bytes(turns.step(actions)) == as_bytes(parallel.step(actions))


@both_aec_forms
def test_a_bad_action_is_refused_on_its_own_turn(make):
    env = make(2)
    env.reset()
    with pytest.raises(ValueError, match="4 for box_0"):
        env.step(4)
    assert env.agent_selection == "box_0"


@both_aec_forms
def test_a_turn_outside_an_episode_says_to_reset(make):
    env = make(1, max_cycles=1)
    with pytest.raises(RuntimeError, match="reset"):
        env.step(NOTHING)
    env.reset()
    env.step(NOTHING)
    with pytest.raises(ValueError, match="step with None"):
        env.step(NOTHING)
    env.step(None)
    with pytest.raises(RuntimeError, match="reset"):
        env.step(NOTHING)


@both_aec_forms
@pytest.mark.parametrize("name", ["max_cycles", "max_timestep"])
def test_the_episode_length_can_be_assigned_when_taking_turns(make, name):
    env = make(1, max_cycles=1)
    setattr(env, name, 3)
    assert env.max_cycles == env.max_timestep == env.unwrapped.max_timestep == 3
    assert env.state_space == make(1, max_cycles=3).state_space


@both_aec_forms
def test_a_pickle_continues_from_the_middle_of_a_round(make):
    env = make(2)
    env.reset(seed=0)
    env.step(JUMP)
    twin = pickle.loads(pickle.dumps(env))
    for each in (env, twin):
        each.step(NOTHING)
    assert env.last()[1] > 0
    assert as_bytes(twin.last()) == as_bytes(env.last())


def test_changing_an_observation_on_ones_turn_does_not_change_the_next_look():
    env = box_env.env()
    env.reset(seed=0)
    env.last()[0][:] = -7
    assert env.observe("box_0").min() > -7
