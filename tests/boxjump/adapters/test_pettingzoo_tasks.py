import pickle
from functools import partial

import numpy as np
import pettingzoo.test as pettingzoo_tests
import pytest
from adapter_tasks import CONTINUOUS, GAMES, HIGH_START, MASKED, PLAIN, draw_actions
from pettingzoo.utils import ClipOutOfBoundsWrapper

from boxjump import BoxJumpEnvironment, BoxJumpVectorEnv, box_env

both_teams = pytest.mark.parametrize("keep", [False, True], ids=["left out", "kept"])


@both_teams
@pytest.mark.parametrize("game", GAMES)
def test_pettingzoos_own_tests_pass(game, keep, recwarn):
    options = game | {"keep_absent_agents": keep}
    pettingzoo_tests.parallel_api_test(BoxJumpEnvironment(**options), num_cycles=20)
    pettingzoo_tests.parallel_seed_test(partial(BoxJumpEnvironment, **options))
    for make in (box_env.env, box_env.raw_env):
        pettingzoo_tests.api_test(make(**options), num_cycles=20)
        pettingzoo_tests.seed_test(partial(make, **options))
    unavoidable = () if keep else ("No agents present but not all possible_agents",)
    assert [each.message for each in recwarn if not str(each.message).startswith(unavoidable)] == []


@both_teams
@pytest.mark.parametrize("game", GAMES)
def test_the_agents_play_as_the_rows_of_a_batch(game, keep):
    env, batch, teams = BoxJumpEnvironment(keep_absent_agents=keep, **game), BoxJumpVectorEnv(**game), set()
    env.reset(seed=0)
    batch.reset(seed=0)
    for actions in draw_actions(game, 40, 1):
        rows, _, terminated, truncated, told = batch.step(actions)
        indices = {f"box_{index}": index for index in np.flatnonzero(told["present"][0] | keep)}
        if env.agents:
            obs, rewards, *flags, infos = env.step({agent: actions[0, index] for agent, index in indices.items()})
            assert rewards == {agent: told["agent_rewards"][0, index] for agent, index in indices.items()}
            assert flags == [dict.fromkeys(indices, terminated[0]), dict.fromkeys(indices, truncated[0])]
        else:
            obs, infos = env.reset()
            assert env.agents == list(indices)
        assert list(obs) == list(infos) == list(indices)
        for agent, index in indices.items():
            assert np.array_equal(obs[agent], rows[0, index])
            if game is MASKED:
                assert np.array_equal(infos[agent].pop("action_mask"), batch.action_masks()[0, index])
            shared = {key: told[key][0] for key in ("best_height", "score")}
            assert infos[agent] == shared | {"present": told["present"][0, index]}
        teams.add(tuple(told["present"][0]))
    assert len(teams) > 2


@pytest.mark.parametrize("make", [box_env.env, box_env.raw_env])
def test_a_start_reaches_the_turns_and_widens_the_spaces(make):
    env = make(**PLAIN)
    narrow = env.observation_space("box_0")
    env.reset(options={"start": HIGH_START})
    env = pickle.loads(pickle.dumps(env))
    assert env.observe("box_0") not in narrow
    assert env.observe("box_0") in env.observation_space("box_0")
    assert env.state() in env.state_space
    assert env.observe("box_1") is None
    assert (env.worlds.y[0, 0], len(env.observation_names)) == (90, 13)
    assert [env.step(0) or agent for agent in env.agent_iter(4)] == ["box_0", "box_2"] * 2
    env.reset()
    assert env.agents == env.possible_agents


def test_a_continuous_action_is_copied_on_its_turn_and_can_be_clipped():
    game = PLAIN | {"continuous_actions": True}
    env, action = box_env.env(**game), np.zeros(2, np.float32)
    env.reset(seed=0)
    with pytest.raises(ValueError, match=r"for box_0 is not allowed.*Clip"):
        env.step([2, 0])
    clipping = ClipOutOfBoundsWrapper(env)
    for push in (-1, 1, -5):
        action[0] = push
        clipping.step(action)
    assert np.sign(env.worlds.vx[0]).tolist() == [-1, 1, -1]


@pytest.mark.parametrize("make", [BoxJumpEnvironment, BoxJumpVectorEnv])
def test_masks_are_refused_for_continuous_actions(make):
    with pytest.raises(ValueError, match="needs discrete actions"):
        make(**CONTINUOUS, use_action_mask=True)


@pytest.mark.parametrize("name", ["use_action_mask", "keep_absent_agents"])
def test_the_two_flags_are_checked_and_fixed(name):
    with pytest.raises(ValueError, match=f"{name}='yes'"):
        box_env.env(**{name: "yes"})
    with pytest.raises(ValueError, match=f"make a new one with {name}=True"):
        setattr(box_env.env(), name, True)
