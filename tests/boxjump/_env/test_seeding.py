import copy

import gymnasium
import numpy as np
import pytest
from helpers import as_bytes

import boxjump

pytestmark = pytest.mark.parametrize(
    "make",
    [
        boxjump.parallel_env,
        lambda: boxjump.BoxJumpVectorEnv(3),
        lambda: gymnasium.make("BoxJump-v2"),
        lambda: gymnasium.make("BoxJumpTuple-v2"),
    ],
    ids=["parallel", "batch", "team", "tuple"],
)


def starts(env, seed=None):
    return as_bytes([env.reset(seed=seed)[0], env.reset()[0]])


@pytest.mark.parametrize("read_first", [False, True])
def test_np_random_seed_replays_unseeded_episodes(make, read_first):
    env = make()
    if read_first:
        env.np_random.random()  # a wrapper's draws are not the world's
    played = starts(env)
    assert starts(make(), env.np_random_seed) == played != starts(make())


def test_an_assigned_generator_decides_the_next_episodes(make):
    def after_assigning(seed, earlier_seed):
        env = make()
        if earlier_seed:
            env.reset(seed=earlier_seed)
        env.np_random = np.random.default_rng(seed)
        played = starts(env)
        assert env.np_random_seed == -1
        assert played[0] != played[1]
        return played

    assert after_assigning(1, None) == after_assigning(1, 8) != after_assigning(2, 8)


def test_a_seed_also_seeds_the_generator_for_wrappers(make):
    env = make()
    env.reset(seed=3)
    assert (env.np_random_seed, env.np_random.random()) == (3, np.random.default_rng(3).random())


def test_copies_of_a_new_environment_differ(make):
    env = make()
    assert starts(copy.deepcopy(env)) != starts(env)


def test_reading_the_generator_does_not_make_copies_alike(make):
    env = make()
    env.np_random.random()
    assert starts(copy.deepcopy(env)) != starts(env)
