"""What holds for any allowed options and any play."""

import numpy as np
from helpers import BEST, CAN_JUMP, HEIGHT, random_actions
from hypothesis import given, settings
from hypothesis import strategies as st

from boxjump import BoxJumpVectorEnv
from boxjump.config import REWARD_MODES

ORDINARY = {
    "box_width": st.floats(0.2, 1.5),
    "box_height": st.floats(0.2, 3),
    "gravity": st.floats(0, 30),
    "friction": st.floats(0, 3),
    "random_spacing": st.floats(0, 1),
    "physics_timestep_multiplier": st.floats(0.5, 4),
}
EXTREME = {
    "box_width": st.sampled_from([0.01, 1, 1e3]),
    "box_height": st.sampled_from([0.01, 1, 1e3]),
    "gravity": st.sampled_from([0, 10, 1e4]),
    "friction": st.sampled_from([0, 1e4]),
    "angular_damping": st.sampled_from([0, 1e4]),
    "ray_length": st.sampled_from([1e-3, 1e6]),
    "physics_timestep_multiplier": st.sampled_from([1e-3, 1, 100]),
}


@st.composite
def options(draw, physics):
    chosen = draw(st.fixed_dictionaries(physics))
    num_boxes, spacing = draw(st.integers(1, 8)), chosen["box_width"] * draw(st.floats(1, 2))
    return chosen | {
        "num_boxes": num_boxes,
        "spacing": spacing,
        "arena_width": num_boxes * spacing + 2,  # narrow, so that boxes fall
        "fixed_rotation": draw(st.booleans()),
        "reward_mode": draw(st.sampled_from(list(REWARD_MODES))),
        "reward_only_biggest_tower": draw(st.booleans()),
        "physics_steps_per_action": draw(st.integers(1, 4)),
    }


def _check_an_episode(engine, options, seed):
    num_envs = 8 if engine == "native" else 1
    envs = BoxJumpVectorEnv(num_envs, engine=engine, max_timestep=30, **options)
    before, _ = envs.reset(seed=seed)
    for actions in random_actions(6, num_envs, envs.num_boxes, seed=seed).repeat(5, axis=0):
        obs, reward, _, _, info = envs.step(actions)
        assert envs.observation_space.contains(obs)
        assert envs.state_space.contains(envs.state())
        assert np.isfinite(reward).all()
        assert (info["agent_rewards"] >= 0).all()
        np.testing.assert_allclose(reward, info["agent_rewards"].mean(axis=1), rtol=1e-12)
        assert np.isin(obs[..., CAN_JUMP], [0, 1]).all()
        assert (obs[..., BEST] >= before[..., BEST]).all()
        counted = obs[..., CAN_JUMP] if options["reward_mode"] == "highest_stable" else 1
        assert (obs[..., BEST] >= obs[..., HEIGHT] * counted).all()
        before = obs


@given(options=options(ORDINARY), seed=st.integers(0, 1000))
def test_results_keep_their_bounds(engine, options, seed):
    _check_an_episode(engine, options, seed)


@settings(max_examples=100)
@given(options=options(EXTREME), seed=st.integers(0, 1000))
def test_results_keep_their_bounds_at_the_options_limits(engine, options, seed):
    _check_an_episode(engine, options, seed)


def test_small_boxes_spun_by_the_floor_keep_their_bounds(engine):
    """An impact is solved over the rest of its substep, so it can leave a box turning faster than the cap."""
    envs = BoxJumpVectorEnv(4, engine=engine, num_boxes=8, box_width=0.05, box_height=0.05, spacing=0.08)
    envs.reset(seed=0)
    for step, actions in enumerate(random_actions(400, 4, 8)):
        assert envs.observation_space.contains(envs.step(actions)[0]), f"step {step}"
