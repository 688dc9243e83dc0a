"""Episodes recorded from the original, replayed on Box2D."""

import json
import warnings
from pathlib import Path

import numpy as np
import pytest
from helpers import in_rows

from boxjump import BoxJumpEnvironment

pytest.importorskip("Box2D", reason="needs the box2d extra")

EPISODES = sorted((Path(__file__).parents[3] / "shared/reference/boxjump/episodes").glob("*.npz"))
ABSENT = pytest.param(None, marks=pytest.mark.skip(reason="needs the recordings in ../shared"))


@pytest.mark.parametrize("path", EPISODES or [ABSENT], ids=lambda path: path and path.stem)
def test_a_recorded_episode_replays(path):
    with np.load(path) as file:
        recorded = dict(file)
    meta = json.loads(str(recorded["meta"]))
    with warnings.catch_warnings(action="ignore"):  # some rows overhang the floor
        env = BoxJumpEnvironment(version=meta["version"], **meta["kwargs"])
    obs, states, results = [in_rows(env.reset(seed=meta["seed"])[0])], [env.state()], []
    for actions in recorded["actions"]:
        seen, *paid, _ = env.step(dict(zip(env.agents, actions, strict=True)))
        obs.append(in_rows(seen))
        states.append(env.state())
        results.append(list(map(in_rows, paid)))
    rewards, terminations, truncations = zip(*results, strict=True)

    np.testing.assert_allclose(obs, recorded["obs"], rtol=0, atol=1e-5)
    np.testing.assert_allclose(states, recorded["state"], rtol=0, atol=1e-5)
    np.testing.assert_allclose(rewards, recorded["rewards"], rtol=0, atol=1e-5)
    np.testing.assert_array_equal(terminations, recorded["terminations"])
    np.testing.assert_array_equal(truncations, recorded["truncations"])
    assert env.agents == []
    assert all(state in env.state_space for state in states)
    assert all(row in env.observation_space("box-1") for rows in obs for row in rows)
