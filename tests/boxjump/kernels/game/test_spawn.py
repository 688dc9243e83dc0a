import numpy as np
from helpers import NOTHING, Game, X
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal


@given(seed=st.integers(0, 2**64), num_boxes=st.integers(1, 40), jitter=st.floats(0, 2))
@example(seed=2**200, num_boxes=4, jitter=0.2)
def test_starts_are_numpys_uniform_draws_episode_after_episode(engine, seed, num_boxes, jitter):
    env = Game(engine, num_boxes, seed=seed, random_spacing=jitter, arena_width=100).env
    generator, row = np.random.default_rng(seed), 50 + 1.5 * (np.arange(num_boxes) - (num_boxes - 1) / 2)
    for _ in range(3):
        (x,) = env._simulation.state.box_fields(0, "x")
        assert_array_equal(x, np.float32(row + generator.uniform(-jitter, jitter, num_boxes)))
        env.reset()


def test_physics_parts_boxes_that_start_overlapping(engine):
    game = Game(engine, 6, spacing=1, random_spacing=0.3, fixed_rotation=True)
    assert np.diff(game.first_obs[:, X] * 30).min() < 0.8
    assert np.diff(game.play(NOTHING, 40).obs[-1, :, X] * 30).min() > 1
