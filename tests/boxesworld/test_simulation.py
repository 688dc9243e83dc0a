import pytest

from boxesworld import (
    BoxWorld,
    GreedyPolicy,
    Move,
    RandomPolicy,
    State,
    Take,
    generate_world,
    simulate,
    standard_example,
)

WORLD = standard_example()


def take_box_1(belief):
    return Take() if belief.box else Move(1)


def test_a_history_records_each_step():
    start = State(WORLD.spawn, ["🥝", "🍋", "🍓"])
    history = simulate(WORLD, take_box_1, state=start)
    belief = WORLD.initial_belief()
    assert history.steps == (
        (belief, start, Move(1), "🥝", -4),
        (belief.update(Move(1), "🥝"), State((1, 5), start.contents), Take(), None, 14),
    )
    assert history.terminated
    assert history.discounted_return == pytest.approx(-4 + 0.95 * 14)


def test_a_seed_fixes_the_policy_and_shows_every_policy_the_same_boxes():
    world = generate_world(12)
    history = simulate(world, RandomPolicy(), seed=5)
    assert history == simulate(world, RandomPolicy(seed=77), seed=5), "the episode's seed replaces the policy's own"
    assert history.contents == simulate(world, GreedyPolicy(), seed=5).contents
    assert history.contents != simulate(world, GreedyPolicy(), seed=6).contents


def test_a_start_that_the_prior_rules_out_is_refused():
    world = BoxWorld(**WORLD.to_dict(), priors=[{"🍋": 1}] * 3)
    with pytest.raises(ValueError, match="rules out '🥝' in box 3"):
        simulate(world, take_box_1, state=State(world.spawn, ["🍋", "🍋", "🥝"]))
    with pytest.raises(ValueError, match="cannot start at"):
        simulate(world, take_box_1, state=State((1, 5), ["🍋"] * 3))
