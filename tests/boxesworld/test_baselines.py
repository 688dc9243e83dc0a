import pytest
from hypothesis import given
from world_strategies import small_worlds

from boxesworld import (
    BoxWorld,
    GreedyPolicy,
    Move,
    NearestPolicy,
    Take,
    simulate,
)


@pytest.mark.parametrize("policy", [GreedyPolicy(), NearestPolicy()], ids=["greedy", "nearest"])
@given(world=small_worlds())
def test_the_rules_always_take_something(policy, world):
    history = simulate(world, policy, seed=0, max_steps=20)
    assert history.terminated
    assert history.final_belief.box is not None


def test_greedy_prefers_a_gamble_that_nearest_passes_over():
    world = BoxWorld(
        items=["dud", "fair", "prize"],
        rewards={"dud": -100, "fair": 10, "prize": 100},
        boxes=[(1, 0), (2, 0)],
        spawn=(0, 0),
        priors=[{"fair": 1}, {"dud": 0.5, "prize": 0.5}],
    )
    at_fair = world.initial_belief().update(Move(1), "fair")
    assert (NearestPolicy()(world.initial_belief()), NearestPolicy()(at_fair)) == (Move(1), Take())
    assert (GreedyPolicy()(world.initial_belief()), GreedyPolicy()(at_fair)) == (Move(2), Move(2))
    assert GreedyPolicy()(at_fair.update(Move(2), "dud")) == Move(1)
