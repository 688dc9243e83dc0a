from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from world_strategies import small_worlds

from boxesworld import BoxWorld, Move, Take, sparse_matrices, standard_example


@given(small_worlds(), st.data())
def test_beliefs_follow_bayes_rule_on_the_matrices(world, data):
    matrices, belief = sparse_matrices(world), world.initial_belief()
    vector = matrices.initial_belief
    for _ in range(4):
        action = data.draw(st.sampled_from(world.actions))
        index = world.action_index(action)
        joint = (vector @ matrices.transitions[index])[:, None] * matrices.observations[index].toarray()
        probs = {seen: prob for seen, prob in zip(world.observations, joint.sum(axis=0), strict=True) if prob}
        assert belief.observation_probabilities(action) == pytest.approx(probs)
        assert belief.expected_reward(action) == pytest.approx(vector @ matrices.rewards[:, index])
        for impossible in set(world.observations) - set(probs):
            with pytest.raises(ValueError, match="impossible"):
                belief.update(action, impossible)

        seen = data.draw(st.sampled_from(list(probs)))
        belief, vector = belief.update(action, seen), joint[:, world.observation_index(seen)] / probs[seen]
        assert [belief.probability(state) for state in world.states] == pytest.approx(vector)
        if not belief.is_terminal:
            marginals = np.zeros((len(world.boxes), len(world.items)))
            for state, prob in zip(world.states[:-1], vector[:-1], strict=True):
                marginals[range(len(world.boxes)), [world.items.index(item) for item in state.contents]] += prob
            assert belief.marginals() == pytest.approx(marginals)


@pytest.mark.slow
@given(small_worlds())
def test_samples_follow_the_belief(world):
    belief, rng = world.initial_belief(), np.random.default_rng(0)
    belief = belief.update(Move(1), belief.sample(rng).contents[0])
    counts = Counter(belief.sample(rng) for _ in range(400))
    for state in world.states:
        prob = belief.probability(state)
        assert counts[state] / 400 == pytest.approx(prob, abs=0.1 if prob else 0)  # 4 standard errors


def test_the_order_of_opening_does_not_matter():
    start = standard_example().initial_belief()
    one = start.update(Move(1), "🍋").update(Move(2), "🥝")
    other = standard_example().initial_belief().update(Move(2), "🥝").update(Move(1), "🍋")
    assert len({one, other, other.update(Move(2), "🥝")}) == 2
    assert one != one.update(Take(), None)
    assert start != BoxWorld(**start.world.to_dict() | {"discount": 0.5}).initial_belief()


def test_nothing_that_a_belief_hands_out_changes_it():
    belief = standard_example().initial_belief().update(Move(1), "🍋")
    belief.marginals().fill(0)
    belief.seen.clear()
    belief.knowledge.seen.clear()
    belief.update(Move(2), "🥝")
    assert belief.marginals().tolist() == [[1, 0, 0, 0], [0.25] * 4, [0.25] * 4]
