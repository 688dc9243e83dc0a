import numpy as np
import pytest
from hypothesis import given
from world_strategies import small_worlds

from boxesworld import sparse_matrices


@given(small_worlds())
def test_the_matrices_agree_with_the_model(world):
    matrices = sparse_matrices(world)
    assert matrices.initial_belief == pytest.approx([world.initial_belief().probability(s) for s in world.states])
    for column, action in enumerate(world.actions):
        following = [world.state_index(world.transition(state, action)) for state in world.states]
        seen = [world.observation_index(world.observation(action, state)) for state in world.states]
        assert (matrices.transitions[column].toarray() == np.eye(world.num_states)[following]).all()
        assert (matrices.observations[column].toarray() == np.eye(len(world.observations))[seen]).all()
        assert matrices.rewards[:, column] == pytest.approx([world.reward(state, action) for state in world.states])
