"""The causes that docs/boxjump/physics.md gives for two differences between the engines, both with fixed rotation."""

import numpy as np
import pytest
from fidelity import hold, place, poses, stacks

from boxjump import BoxJumpVectorEnv
from boxjump.kernels.game.constants import JUMP, LEFT, NOOP, RIGHT
from boxjump.kernels.physics.constants import RESTING_GAP, SKIN

pytest.importorskip("Box2D", reason="needs the box2d extra")

INDICES = np.arange(16)


def sixteen_fixed_boxes(engine, **options):
    envs = BoxJumpVectorEnv(1, num_boxes=16, fixed_rotation=True, engine=engine, **options)
    envs.reset(seed=0)
    return envs


@pytest.mark.parametrize(("engine", "least", "most"), [("native", 5, 9), ("box2d", 0, 2)])
def test_more_boxes_of_a_jumping_stack_stay_in_touch_on_the_native_engine(engine, least, most):
    envs = stacks(engine, True, 16, worlds=4, shuffled=True)
    for action, steps in (NOOP, 40), (JUMP, 1), (NOOP, 45):
        hold(envs, action, steps)
    y = np.sort(poses(envs, ["y"])[0])
    touching = (np.diff(y) - 1 <= SKIN).sum(axis=1)
    assert (y[:, 0] > 0.6).all(), "it should not have landed yet"
    assert ((least <= touching) & (touching <= most)).all()


@pytest.mark.parametrize("engine", ["native", "box2d"])
@pytest.mark.parametrize(("some_touch", "storeys"), [(False, 15), (True, 16)])
def test_on_either_engine_a_falling_stack_breaks_unless_some_boxes_touch(engine, some_touch, storeys):
    envs = sixteen_fixed_boxes(engine)
    gaps = np.where(some_touch & (INDICES % 4 == 3), RESTING_GAP, 0.05)
    place(envs, x=15 + 0.05 * (-1) ** INDICES, y=np.cumsum(1 + gaps) - 0.5, vy=-5.5)
    hold(envs, NOOP, 80)
    assert round(poses(envs, ["y"]).max() + 0.5) == storeys


@pytest.mark.parametrize(("engine", "jolted"), [("native", False), ("box2d", True)])
def test_only_box2d_loses_a_warm_start_when_boxes_slide_out_of_line(engine, jolted):
    """Two frictionless rows press together in the air, while one drifts up past the other."""
    envs = sixteen_fixed_boxes(engine, friction=0, gravity=0.1)
    on_right = INDICES >= 8
    place(envs, x=7 + (1 + RESTING_GAP) * INDICES, y=5 - 0.2 * on_right, vy=0.1 * on_right)
    offsets, speeds = [], []
    for _ in range(120):
        envs.step([np.where(on_right, LEFT, RIGHT)])
        y, vx = poses(envs, ["y", "vx"])[:, 0]
        offsets.append(y[8] - y[7])
        speeds.append(abs(vx).max())
    offsets, speeds = np.array(offsets), np.array(speeds)
    assert offsets[-1] > 2 * SKIN
    assert speeds[(offsets > -0.05) & (offsets < SKIN)].max() < 0.005
    assert (speeds[offsets > SKIN].max() > 0.005) == jolted
