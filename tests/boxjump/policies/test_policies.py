import random
from dataclasses import asdict
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.wrappers.vector import FlattenObservation, NormalizeObservation, RecordEpisodeStatistics
from helpers import JUMP, LEFT, NOTHING, RIGHT

import boxjump
from boxjump import BoxJumpEnvironment, BoxJumpVectorEnv, load_policy
from boxjump.policies import POLICY_NAMES
from boxjump.policies.loading import SCRIPTED
from boxjump.policies.saved import SHIPPED, read_saved


@pytest.fixture
def envs():
    return BoxJumpVectorEnv(num_envs=3, num_boxes=4)


@pytest.mark.parametrize(
    ("x", "left", "right", "up", "stable", "action"),
    [
        (0.3, 1, 1, 1, 1, RIGHT),
        (0.7, 1, 1, 1, 1, LEFT),
        (0.3, 1, 0.49, 1, 1, JUMP),
        (0.7, 0.49, 1, 1, 1, JUMP),
        (0.3, 1, 0.5, 1, 1, RIGHT),
        (0.3, 0, 1, 1, 1, RIGHT),  # the neighbour is behind
        (0.7, 1, 0, 1, 1, LEFT),
        (0.3, 1, 0, 0.99, 1, RIGHT),  # something is overhead
        (0.3, 1, 0, 1, 0, RIGHT),
    ],
)
def test_crowd_walks_to_the_middle_and_jumps_at_what_blocks_it(envs, x, left, right, up, stable, action):
    observations = np.zeros((3, 4, 13), np.float32)
    observations[1, 2, [0, 6, 7, 8, 10]] = x, left, right, up, stable
    assert load_policy("crowd", envs)(observations)[1, 2] == action


def test_the_lone_jumper_is_box_0(envs):
    assert load_policy("lone-jumper", envs)(np.zeros((3, 4, 13))).tolist() == [[JUMP, NOTHING, NOTHING, NOTHING]] * 3


def test_random_is_uniform_seeded_and_leaves_global_state_alone(envs):
    observations = np.zeros((2500, 4, 13), np.float32)
    before = random.getstate(), np.random.get_state()[1].tobytes(), np.random.get_state()[2]  # noqa: NPY002
    policy = load_policy("random", envs, seed=1)
    actions = policy(observations)
    assert np.bincount(actions.ravel()) == pytest.approx([2500] * 4, abs=200)  # 4.6 standard deviations
    assert np.array_equal(actions, load_policy("random", envs, seed=1)(observations))
    assert not np.array_equal(actions, load_policy("random", envs, seed=2)(observations))
    policy.reset()
    assert not np.array_equal(actions, policy(observations))
    assert before == (random.getstate(), np.random.get_state()[1].tobytes(), np.random.get_state()[2])  # noqa: NPY002


@pytest.mark.parametrize("name", SCRIPTED)
def test_a_batch_a_world_and_a_dict_get_the_same_actions(name):
    env = BoxJumpEnvironment(num_boxes=12, agent_one_hot=True)
    by_agent, _ = env.reset(seed=0)
    world = np.stack([by_agent[agent] for agent in env.agents])
    expected = load_policy(name, env, seed=0)(world[None])[0].tolist()
    assert load_policy(name, env, seed=0)(world).tolist() == expected
    actions = load_policy(name, env, seed=0)(dict(sorted(by_agent.items())))  # box_10 now comes before box_2
    assert actions == dict(zip(env.agents, expected, strict=True))
    env.step(actions)


@pytest.mark.filterwarnings("ignore:overflow encountered in cast")  # in Gymnasium, as it widens the bounds
def test_wrappers_that_keep_the_observations_are_accepted(envs):
    world = gymnasium.make("BoxJump-v2")
    widened = wrappers.DtypeObservation(world, np.float64), wrappers.vector.DtypeObservation(envs, np.float64)
    for env in (RecordEpisodeStatistics(envs), boxjump.env(num_boxes=4), world, *widened):
        assert load_policy("crowd", env)(np.zeros((4, 13))).tolist() == [RIGHT] * 4


def test_only_a_policy_that_reads_observations_minds_their_being_rescaled(envs):
    with pytest.raises(ValueError, match="NormalizeObservation"):
        load_policy("crowd", NormalizeObservation(envs))
    assert load_policy("random", NormalizeObservation(envs))(np.zeros((3, 4, 13))).shape == (3, 4)


@pytest.mark.parametrize(
    ("wrapper", "arguments"),
    [
        (wrappers.vector.TransformObservation, [np.negative]),
        (wrappers.TransformObservation, [np.negative, None]),
        (wrappers.DelayObservation, [2]),
        (wrappers.MaxAndSkipObservation, [2]),
    ],
)
def test_a_wrapper_that_keeps_the_space_is_allowed(envs, wrapper, arguments):
    env = wrapper(gymnasium.make("BoxJump-v2") if issubclass(wrapper, gymnasium.Wrapper) else envs, *arguments)
    assert load_policy("crowd", env)(np.zeros((4, 13))).tolist() == [RIGHT] * 4


def test_normalising_is_found_under_another_wrapper(envs):
    with pytest.raises(ValueError, match=r"\(NormalizeObservation\) changes them.*env.unwrapped"):
        load_policy("crowd", RecordEpisodeStatistics(NormalizeObservation(envs)))


def test_any_other_wrapper_is_known_by_its_space(envs):
    class Halved(gymnasium.vector.VectorWrapper):
        single_observation_space = gymnasium.spaces.Box(0, 0.5, (4, 13))

    with pytest.raises(ValueError, match="Halved or one inside it"):
        load_policy("crowd", Halved(envs))


def test_an_environment_that_does_not_fit_is_refused(envs):
    for stranger in (gymnasium.make("CartPole-v1"), None):
        with pytest.raises(ValueError, match="not a Box Jump environment"):
            load_policy("random", stranger)
    with pytest.raises(ValueError, match="FlattenObservation"):
        load_policy("random", FlattenObservation(envs))


@pytest.mark.parametrize(("name", "message"), [("crwd", "Did you mean 'crowd'"), (3, "policy=3")])
def test_an_unknown_policy_is_refused(envs, name, message):
    with pytest.raises(ValueError, match=message):
        load_policy(name, envs)


@pytest.mark.parametrize("path", ["runs/best", "best.safetensors", Path("crowd")])
def test_a_path_to_nothing_is_refused(envs, path):
    with pytest.raises(FileNotFoundError, match="path of a saved policy"):
        load_policy(path, envs)


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_policy_loads_by_name_and_by_path(name):
    assert name in POLICY_NAMES
    saved = read_saved(SHIPPED[name])
    envs = BoxJumpVectorEnv(2, task=saved.task and saved.task.name, **asdict(saved.config))
    observations, _ = envs.reset(seed=0)
    by_name, by_path = (load_policy(source, envs, seed=0)(observations) for source in (name, SHIPPED[name]))
    assert np.array_equal(by_name, by_path)
    with pytest.raises(ValueError, match="NormalizeObservation"):
        load_policy(name, NormalizeObservation(envs))


def test_a_bad_seed_is_refused(envs):
    with pytest.raises(ValueError, match="seed=-1"):
        load_policy("random", envs, seed=-1)


@pytest.mark.parametrize(
    ("observations", "message"),
    [
        (np.zeros((3, 5, 13)), r"\(3, 5, 13\).*\(4, 13\)"),
        (np.zeros((4, 12)), r"\(4, 12\)"),
        (np.zeros(13), r"\(13,\)"),
        ((np.zeros((3, 4, 13)), {}), "first value"),
        ({"box_0": np.zeros(13)}, "lack 'box_1'"),
        ({f"box_{box}": np.zeros(13) for box in range(5)}, "include 'box_4'"),
    ],
)
def test_observations_that_do_not_fit_are_refused(envs, observations, message):
    with pytest.raises(ValueError, match=message):
        load_policy("crowd", envs)(observations)
