"""Other ways to see and act: neighbours, the box's own body, continuous actions and action masks."""

import numpy as np
import pytest
from helpers import as_bytes, jump_height, random_actions
from numpy.testing import assert_allclose
from sample_tasks import Mixed, Obstacles

from boxjump import BoxJumpVectorEnv, Start, load_policy

AS_PAIRS = np.array([[0, 0], [-1, 0], [1, 0], [0, 1]], np.float32)


def expected_neighbours(worlds, count):
    x, y, vx, vy = (values[:, None] - values[..., None] for values in (worlds.x, worlds.y, worlds.vx, worlds.vy))
    found = worlds.in_play[:, None] & worlds.in_play[..., None] & ~np.eye(x.shape[1], dtype=bool)
    values = np.stack(np.broadcast_arrays(1, x, y, vx, vy, worlds.width[:, None], worlds.height[:, None]), axis=-1)
    order = np.where(found, np.hypot(x, y), np.inf).argsort(axis=-1, kind="stable")[..., :count]
    nearest = np.take_along_axis(values * found[..., None], order[..., None], axis=2)[:, : worlds.config.num_boxes]
    return np.pad(nearest, [(0, 0), (0, 0), (0, count - nearest.shape[2]), (0, 0)])


@pytest.mark.parametrize(
    ("task", "boxes", "count"), [(Mixed(), 12, 3), (Obstacles(), 6, 1), (Obstacles(), 2, 6), (None, 1, 2)]
)
def test_neighbours_are_the_nearest_bodies_in_play(engine, task, boxes, count):
    worlds = 19 if engine == "native" else 2
    envs = BoxJumpVectorEnv(worlds, num_boxes=boxes, task=task, neighbours=count, engine=engine, agent_one_hot=True)
    obs, _ = envs.reset(seed=0)
    first = envs.observation_names.index("neighbour_0_present")
    for step, actions in enumerate(random_actions(100, worlds, boxes)):
        if step % 11 == 0:
            assert_allclose(
                obs[..., first:].reshape(worlds, boxes, count, 7), expected_neighbours(envs.worlds, count), atol=1e-5
            )
        obs = envs.step(actions)[0]


def test_of_two_equally_near_the_first_agent_comes_first():
    envs = BoxJumpVectorEnv(1, num_boxes=3, neighbours=1)
    obs, _ = envs.reset(options={"start": Start(x=[12, 10, 8])})
    assert obs[0, 1, envs.observation_names.index("neighbour_0_dx")] == 2


def test_include_body_tells_an_oblong_on_end_from_one_lying_flat():
    envs = BoxJumpVectorEnv(1, num_boxes=3, include_body=True)
    start = Start(
        x=[5, 10, 15], width=2, height=0.5, density=3, strength=[1, 0.5, 1], angle=[0, np.pi / 2, 0], present=[1, 1, 0]
    )
    obs, _ = envs.reset(options={"start": start})
    assert envs.observation_names[-6:] == [
        f"body_{name}" for name in ("width", "height", "density", "strength", "sin", "cos")
    ]
    assert_allclose(obs[0, :, -6:], [[2, 0.5, 3, 1, 0, 1], [2, 0.5, 3, 0.5, 1, 0], [0] * 6], atol=1e-6)


@pytest.mark.parametrize("options", [{}, {"version": "v0"}, {"version": "v1", "fixed_rotation": False}])
def test_the_newer_options_leave_the_game_as_it_was(engine, options):
    options |= {"num_boxes": 6, "engine": engine, "max_timestep": 70}
    plain = BoxJumpVectorEnv(2, **options)
    newer = BoxJumpVectorEnv(2, neighbours=2, include_body=True, continuous_actions=True, **options)
    obs, _ = plain.reset(seed=0)
    newer.reset(seed=0)
    policy = load_policy("crowd", plain)
    for _ in range(80):
        actions = policy(obs)
        (obs, *expected), (more, *got) = plain.step(actions), newer.step(AS_PAIRS[actions])
        assert as_bytes([more[..., : obs.shape[2]], got]) == as_bytes([obs, expected])


def test_a_continuous_action_scales_the_push_and_the_jump(engine):
    envs = BoxJumpVectorEnv(1, num_boxes=3, continuous_actions=True, engine=engine)
    envs.reset(seed=0)
    envs.step([[[-0.3, 0.5], [0.6, 1], [0, -1]]])
    assert_allclose(envs.worlds.vx, [[-0.3 * 0.25, 0.6 * 0.25, 0]], atol=1e-6)
    assert_allclose(envs.worlds.vy, [[6.25 / 2 - 0.25, 40 * jump_height(1), 0]], atol=1e-5)


@pytest.mark.parametrize(
    ("actions", "message"),
    [([[[0, 0], [0, 1.01]]], "box 1 of world 0"), ([[[np.nan, 0], [0, 0]]], "box 0"), ([[1, 2]], r"shape \(1, 2, 2\)")],
)
def test_a_bad_continuous_action_is_refused(actions, message):
    envs = BoxJumpVectorEnv(1, num_boxes=2, continuous_actions=True)
    envs.reset(seed=0)
    with pytest.raises(ValueError, match=message):
        envs.step(actions)


@pytest.mark.parametrize("options", [{"task": Mixed()}, {"version": "v0"}, {"physics_steps_per_action": 3}])
def test_an_action_that_is_masked_does_nothing(options):
    envs = BoxJumpVectorEnv(16, num_boxes=2, spacing=12, **options)
    envs.reset(seed=0)
    masked = np.zeros(4, int)
    for actions in random_actions(6, 16, 2).repeat(12, axis=0):
        masks, snapshot, outcomes = envs.action_masks()[:, :1], envs.snapshot(), []
        for action in range(4):
            envs.restore(snapshot)
            outcomes.append(envs.step(np.full((16, 2), [action, 0]))[0][:, :1, :6])
        acted = np.stack([(outcome != outcomes[0]).any(axis=-1) for outcome in outcomes], axis=-1)
        assert masks[..., 0].all()
        assert not (acted & ~masks).any()
        if "task" in options:  # with one substep under v2, the masks are exact
            assert (acted[..., 3] == masks[..., 3]).all()
        masked += (~masks).sum(axis=(0, 1))
        envs.restore(snapshot)
        envs.step(actions)
    assert masked[3] > 0
    assert masked[1:3].all() or "physics_steps_per_action" in options
