"""What must hold on the native engine whatever the options, with no reference to compare with."""

import numpy as np
import pytest
from fidelity import WORKLOADS, contact_rows, hold, place, poses
from hypothesis import given, settings
from hypothesis import strategies as st

from boxjump import BoxJumpVectorEnv, Start, load_policy
from boxjump.backends import cpu


def lowest_corners(envs):
    """Of the boxes that are well over the floor."""
    config = envs.config
    x, y, cos, sin = poses(envs, ("x", "y", "cos", "sin"))
    margin = config.box_width + config.box_height
    lowest = y - abs(sin) * config.box_width / 2 - abs(cos) * config.box_height / 2
    return lowest[(x > margin) & (x < config.arena_width - margin)]


@pytest.mark.parametrize(("fixed", "policy"), WORKLOADS)
def test_nothing_sinks_into_the_floor(fixed, policy):
    envs = BoxJumpVectorEnv(64, num_boxes=16, fixed_rotation=fixed)
    obs, _ = envs.reset(seed=0)
    play = load_policy(policy, envs, seed=0)
    for step in range(400):
        obs, *_ = envs.step(play(obs))
        assert lowest_corners(envs).min() > 0, f"step {step}"


def powers_of_ten(low, high):
    return st.floats(low, high).map(lambda exponent: 10**exponent)


@settings(max_examples=60)
@given(
    fixed=st.booleans(),
    width=powers_of_ten(-2, 3),
    height=powers_of_ten(-2, 3),
    gravity=st.just(0) | powers_of_ten(-1, 4),
    friction=st.just(0) | powers_of_ten(-2, 4),
    multiplier=powers_of_ten(-3, 2),
    overlap=st.floats(0, 3),
)
def test_observations_stay_finite_and_in_bounds(fixed, width, height, gravity, friction, multiplier, overlap):
    envs = BoxJumpVectorEnv(
        5,
        num_boxes=7,
        fixed_rotation=fixed,
        box_width=width,
        box_height=height,
        spacing=width,
        random_spacing=overlap * width,
        arena_width=20 * width,
        gravity=gravity,
        friction=friction,
        physics_timestep_multiplier=multiplier,
    )
    envs.reset(seed=0)
    for actions in np.random.default_rng(0).integers(0, 4, (60, 5, 7)):
        obs, reward, *_ = envs.step(actions)
        assert obs in envs.observation_space
        assert np.isfinite(reward).all()
    assert np.isfinite(poses(envs)).all()


@pytest.mark.parametrize("fixed", [False, True])
def test_a_pile_up_gets_room_for_every_contact(fixed, monkeypatch):
    """40 boxes dropped into one spot make 780 contacts: the result is that of a table large enough from the start."""

    def play(rows_per_box):
        monkeypatch.setattr(cpu, "CONTACTS_PER_BOX", rows_per_box)
        envs = BoxJumpVectorEnv(2, num_boxes=40, fixed_rotation=fixed, physics_steps_per_action=3)
        envs.reset(seed=0)
        rng = np.random.default_rng(0)
        place(envs, 1, x=30 + rng.uniform(-0.4, 0.4, 40), y=np.linspace(3, 3.8, 40))
        hold(envs, 0, 10)
        return poses(envs), contact_rows(envs)

    (grown, rows), (roomy, _) = play(2), play(30)
    assert rows >= 780
    assert grown.tobytes() == roomy.tobytes()
    x, y = grown[:2, 1]
    distances = np.hypot(x[:, None] - x, y[:, None] - y)[np.triu_indices(40, 1)]
    assert distances.min() > 0.9, "the boxes should have parted"


@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize("speed", [1, 1e-37])
def test_all_that_a_world_stores_is_the_same_beside_other_worlds(fixed, speed):
    """That includes the cache's unused slots, and the signs of zeros to which tiny speeds decay."""
    rng, worlds = np.random.default_rng(0), 4096
    columns, rows = np.divmod(np.arange(6), rng.integers(1, 7, (worlds, 1)))
    apart = rng.integers(0, 2, (worlds, 1))
    x = 10 + (1.015 + 2 * apart) * columns + apart * rng.uniform(-0.3, 0.3, (worlds, 6))
    scene = {"x": x, "y": 0.515 + 1.015 * rows} | {name: rng.normal(0, speed, x.shape) for name in ("vx", "vy")}

    def stored(order):
        envs = BoxJumpVectorEnv(worlds, num_boxes=6, fixed_rotation=fixed)
        envs.reset(seed=0, options={"start": Start(**{name: values[order] for name, values in scene.items()})})
        for _ in range(30):
            hold(envs, 0, 1)
            fields = envs._simulation.state.save(np.argsort(order))
            yield {name: values.tobytes() for name, values in fields.items() if not name.startswith("world.")}

    for first, second in zip(stored(np.arange(worlds)), stored(rng.permutation(worlds)), strict=True):
        assert [name for name in first if first[name] != second[name]] == []


def test_rounding_loses_no_contacts_with_a_very_wide_platform():
    """Of gaps spread evenly from 0.016 to 0.026 m, two fifths are within the 0.02 m at which outlines touch."""
    rng, worlds = np.random.default_rng(0), 8000
    angle = rng.uniform(-0.7, 0.7, (worlds, 1))
    x = -9.5e4 - (np.cos(angle) + abs(np.sin(angle))) / 2 - rng.uniform(0.016, 0.026, angle.shape)
    envs = BoxJumpVectorEnv(worlds, num_boxes=1, arena_width=1e5)
    envs.reset(seed=0, options={"start": Start(x=x, y=3, angle=angle, platforms=[[-9.5e4, 4.5e4, 0, 10]])})
    hold(envs, 0, 1)
    touching = envs._simulation.state.save(np.arange(worlds))["box.cached_contacts"][:, 0]
    assert touching.mean() == pytest.approx(0.4, abs=0.025)
