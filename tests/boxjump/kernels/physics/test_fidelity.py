"""The native engine against real Box2D. Piles are chaotic, so these compare single steps and statistics."""

import os

import numpy as np
import pytest
from fidelity import (
    GENERAL_VARIATIONS,
    VARIATIONS,
    WORKLOADS,
    best_heights,
    hold,
    jump_survivors,
    one_step_errors,
    place,
    poses,
    stacks,
)

from boxjump import BoxJumpVectorEnv, Start

pytest.importorskip("Box2D", reason="needs the box2d extra")

ENGINES = ("native", "box2d")


@pytest.mark.parametrize(("fixed", "policy"), WORKLOADS)
def test_one_step_from_box2ds_state_lands_beside_box2d(fixed, policy):
    position, velocity = one_step_errors(fixed, policy, worlds=6)
    # Box2D differs from itself by 2e-3 and 0.06 in a crowd, if its bodies are merely reordered.
    assert position <= (1e-3 if policy == "random" else 5e-3)
    assert velocity <= (2e-3 if policy == "random" else 0.2)


@pytest.mark.parametrize("variation", [name for name in list(VARIATIONS)[1:] if name not in GENERAL_VARIATIONS])
def test_one_step_agrees_with_other_sizes_and_timesteps(variation):
    position, velocity = one_step_errors(False, "random", worlds=3, **VARIATIONS[variation])
    assert position <= 1e-3
    assert velocity <= 2e-3


@pytest.mark.parametrize("variation", GENERAL_VARIATIONS)
@pytest.mark.parametrize(("fixed", "policy"), WORKLOADS)
@pytest.mark.slow
def test_one_step_agrees_with_unlike_bodies_and_platforms(fixed, policy, variation):
    worlds = 16 if policy == "random" and not fixed else 4  # few boxes touch, so that percentile needs more of them
    position, velocity = one_step_errors(fixed, policy, worlds, **VARIATIONS[variation])
    assert position <= (1e-3 if policy == "random" else 5e-3)
    assert velocity <= (2e-3 if policy == "random" else 0.2)


def paths_on_both_engines(start, actions, steps, **options):
    """Each (steps, 3, bodies): x, y and angle."""
    for engine in ENGINES:
        envs = BoxJumpVectorEnv(1, num_boxes=len(actions), engine=engine, max_timestep=steps, **options)
        envs.reset(seed=0, options={"start": start})
        yield np.array([(envs.step([actions]), poses(envs, ("x", "y", "angle"))[:, 0])[1] for _ in range(steps)])


@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize(
    ("start", "action", "steps"),
    [
        (Start(x=15.5, y=2.315, vx=0.013, width=1.4, height=0.6, platforms=[10, 17, 0, 2]), 2, 55),
        (Start(x=8, vx=0.013, density=5, platforms=[10, 17, 0, 0.8]), 2, 60),
        (Start(x=12, platforms=[10, 17, 1.5, 1.6]), 3, 30),
        (Start(x=12, y=9, vy=-75, width=0.2, height=0.2, platforms=[10, 17, 3, 3.02]), 0, 20),
        (Start(x=3, y=5, vx=70, width=0.3, height=0.3, platforms=[10, 10.05, 0, 9]), 0, 20),
        (Start(x=9.4, y=1.2, vx=3, vy=-30, platforms=[10, 17, 0, 3]), 0, 20),
    ],
    ids=["over its edge", "into its side", "into it from below", "a thin shelf", "a thin wall", "into a corner"],
)
@pytest.mark.slow
def test_a_box_meets_a_platform_as_in_box2d(fixed, start, action, steps):
    ours, theirs = paths_on_both_engines(start, [action], steps, fixed_rotation=fixed)
    np.testing.assert_allclose(ours, theirs, atol=5e-3)


@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.slow
def test_a_stack_of_sixteen_unlike_boxes_stands_on_a_platform_as_in_box2d(fixed):
    heights = np.linspace(1.3, 0.7, 16)
    start = Start(
        x=15 + np.random.default_rng(0).uniform(-0.05, 0.05, 16),
        y=2 + np.cumsum(heights + 0.015) - heights / 2,
        width=np.linspace(1.4, 0.8, 16),
        height=heights,
        density=np.linspace(3, 1, 16),
        platforms=[13, 17, 1, 2],
    )
    ours, theirs = (path[-1, 1, -1] for path in paths_on_both_engines(start, [0] * 16, 1000, fixed_rotation=fixed))
    assert theirs > 17
    assert abs(ours - theirs) <= 0.03


@pytest.mark.parametrize("variation", VARIATIONS)
@pytest.mark.parametrize(("fixed", "policy"), WORKLOADS)
@pytest.mark.slow
def test_mean_best_height_is_within_four_percent(fixed, policy, variation):
    episodes = int(os.environ.get("BOXJUMP_EPISODES", 48 if variation == "defaults" else 16))
    ours = best_heights("native", fixed, policy, max(256, 4 * episodes), **VARIATIONS[variation])
    theirs = best_heights("box2d", fixed, policy, episodes, **VARIATIONS[variation])
    error = ours.std() * np.sqrt(1 / len(ours) + 1 / len(theirs))
    allowance = 0 if episodes >= 1000 else 2.5 * error
    assert abs(ours.mean() - theirs.mean()) <= 0.04 * theirs.mean() + allowance


@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.slow
def test_a_stack_of_sixteen_stands_as_in_box2d(fixed):
    ours, theirs = (hold(stacks(engine, fixed, 16, worlds=8), 0, 1000)[:, -1, 1] for engine in ENGINES)
    assert theirs.min() > 15
    np.testing.assert_allclose(ours, theirs, atol=0.03)
    many = hold(stacks("native", fixed, 16, worlds=256), 0, 1000)[:, -1, 1]
    np.testing.assert_allclose(many, theirs.mean(), atol=0.03)


@pytest.mark.parametrize("height", [4, 6, 8, 10, 12])
@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.slow
def test_stacks_survive_jumping_together_as_often_as_in_box2d(fixed, height):
    """Box2D's own share depends on the order of its bodies, so ours must lie within the range of its two orders."""
    ours = jump_survivors("native", fixed, height, 256).mean()
    theirs = [jump_survivors("box2d", fixed, height, 32, shuffled).mean() for shuffled in (False, True)]
    error = np.sqrt(ours * (1 - ours) * (1 / 256 + 1 / 32))
    assert ours > 0.6
    assert min(theirs) - 2.5 * error <= ours <= max(theirs) + 2.5 * error


@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize(("start", "action"), [(1.03, 1), (28.96, 2)])
@pytest.mark.parametrize("size", [{}, {"box_width": 1.4, "box_height": 0.6}])
def test_a_box_pushed_over_the_edge_tips_and_falls_as_in_box2d(fixed, start, action, size):
    paths = []
    for engine in ENGINES:
        envs = BoxJumpVectorEnv(1, num_boxes=1, fixed_rotation=fixed, engine=engine, **size)
        envs.reset(seed=0)
        # From rest, the speed would reach exactly 2, where rounding alone decides whether the next push acts.
        place(envs, x=start, y=envs.config.box_height / 2 + 0.015, vx=0.013)
        path = []
        while hold(envs, action, 1)[0, 0, 1] > -1 and len(path) < 200:
            path.append(poses(envs, ("x", "y", "angle"))[:, 0, 0])
        paths.append(np.array(path))
    assert len(paths[0]) == len(paths[1]) < 200
    assert fixed or abs(paths[1][-1, 2]) > 0.1, "it should have tipped"
    np.testing.assert_allclose(paths[0], paths[1], atol=5e-3)  # the slop within which Box2D itself leaves contacts


@pytest.mark.parametrize("angle", [0, 0.3, 0.78, 1.2])
@pytest.mark.parametrize("speed", [3, 20, 200])
def test_a_landing_box_stops_at_the_surface_as_in_box2d(angle, speed):
    ends = []
    for engine in ENGINES:
        envs = BoxJumpVectorEnv(1, num_boxes=1, engine=engine)
        envs.reset(seed=0)
        place(envs, x=15, y=0.5 * (np.cos(angle) + np.sin(angle)) + 0.05, angle=angle, vy=-speed)
        hold(envs, 0, 1)
        ends.append(poses(envs, ("x", "y", "angle"))[:, 0, 0])
    np.testing.assert_allclose(*ends, atol=5e-3)


@pytest.mark.parametrize(
    ("options", "rolls"),
    [
        ({"box_width": 0.97}, [True, True]),
        ({}, [True, False]),
        ({"box_width": 1.02}, [False, False]),
        ({"gravity": 10.2}, [False, False]),
    ],
)
def test_at_high_friction_a_pushed_box_rolls_or_stays_put_as_documented(options, rolls):
    for engine, expected in zip(ENGINES, rolls, strict=True):
        envs = BoxJumpVectorEnv(1, num_boxes=1, friction=10, random_spacing=0, engine=engine, **options)
        envs.reset(seed=0)
        hold(envs, 2, 200)
        moved = poses(envs, ["x"]).item() - 15
        assert moved > 4 if expected else moved < 0.01
