import math

import pytest
from hypothesis import given
from world_strategies import small_worlds

from boxesworld import (
    BoxWorld,
    GreedyPolicy,
    Move,
    NearestPolicy,
    RandomPolicy,
    State,
    Take,
    describe_policy,
    evaluate,
    generate_world,
    simulate,
    solve,
    standard_example,
)

WORLD = standard_example()


def take_box_1(belief):
    return Take() if belief.box else Move(1)


def wait_at_box_1(belief):
    return Move(1)


@pytest.fixture(scope="module")
def solution():
    return solve(WORLD)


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
    assert history == simulate(world, RandomPolicy(), seed=5)
    assert history.contents == simulate(world, GreedyPolicy(), seed=5).contents
    assert history.contents != simulate(world, GreedyPolicy(), seed=6).contents


def test_a_start_that_the_prior_rules_out_is_refused():
    world = BoxWorld(**WORLD.to_dict(), priors=[{"🍋": 1}] * 3)
    with pytest.raises(ValueError, match="rules out '🥝' in box 3"):
        simulate(world, take_box_1, state=State(world.spawn, ["🍋", "🍋", "🥝"]))
    with pytest.raises(ValueError, match="cannot start at"):
        simulate(world, take_box_1, state=State((1, 5), ["🍋"] * 3))


def test_the_score_matches_one_worked_out_by_hand(solution):
    score = evaluate(WORLD, take_box_1, episodes=4000, solution=solution)
    spread = 0.95 * math.sqrt((45**2 + 0**2 + 10**2 + 35**2) / 4)  # of the rewards, about their mean of 5
    assert score.standard_error == pytest.approx(spread / math.sqrt(4000), rel=0.05)
    assert score.mean_return == pytest.approx(-4 + 0.95 * 4, abs=4 * score.standard_error)
    assert score.regret == pytest.approx(14.613171 - score.mean_return, abs=2e-6)
    assert (score.truncated, score.truncation_error) == (0, 0)


def test_the_optimal_policy_has_no_regret(solution):
    score = evaluate(WORLD, solution.policy, episodes=2000)
    assert abs(score.regret) < 4 * score.standard_error


def test_the_step_limit_is_reported_with_a_bound_on_its_effect(solution):
    score = evaluate(WORLD, wait_at_box_1, episodes=5, max_steps=10, solution=solution)
    unlimited = -4 - 0.95 / (1 - 0.95)
    assert score.truncated == 5
    assert 1 < abs(score.mean_return - unlimited) <= score.truncation_error
    assert not simulate(WORLD, wait_at_box_1, max_steps=10).terminated


def test_a_policy_is_reset_before_each_episode(solution):
    class Planner:
        def reset(self, seed):
            seeds.append(seed)

        __call__ = staticmethod(take_box_1)

    seeds = []
    evaluate(WORLD, Planner(), episodes=7, solution=solution)
    assert len(set(seeds)) == 7


def test_mistaken_arguments_are_refused(solution):
    with pytest.raises(ValueError, match="another world"):
        evaluate(generate_world(3), take_box_1, solution=solution)
    with pytest.raises(ValueError, match="episodes=1"):
        evaluate(WORLD, take_box_1, episodes=1)
    with pytest.raises(TypeError, match="is not a policy"):
        evaluate(WORLD, GreedyPolicy)
    with pytest.raises(ValueError, match="'take' is not an action"):
        simulate(WORLD, lambda belief: "take")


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


def test_a_policy_in_words():
    def policy(belief):
        if belief.box is None or belief.seen.get(2) == "🍋":
            return Take() if belief.box == 1 else Move(1)
        return Move(2) if belief.seen == {1: "🍓"} else Take()

    assert describe_policy(WORLD, policy).splitlines() == [
        "Go to box 1.",
        "  If it holds 🍋, 🥝 or 🍍, take it.",
        "  If it holds 🍓, go to box 2.",
        "    If it holds 🍋, go back to box 1 (🍓), then take it.",
        "    If it holds 🍓, 🥝 or 🍍, take it.",
    ]
    assert describe_policy(WORLD, policy, depth=1).endswith("If it holds 🍓, go to box 2, and so on.")


def test_endless_policies_in_words():
    assert describe_policy(WORLD, lambda belief: Take()) == "Stay at the spawn for ever."
    assert describe_policy(WORLD, wait_at_box_1).endswith("Whatever it holds, wait there for ever.")
    shuttle = describe_policy(WORLD, lambda belief: Move(2 if belief.box == 1 else 1))
    assert shuttle.endswith("walk between boxes 2 and 1 for ever.")


def test_a_program_with_no_console_can_evaluate(solution, monkeypatch):
    monkeypatch.setattr("sys.stderr", None)
    assert evaluate(WORLD, NearestPolicy(), episodes=2, solution=solution).episodes == 2


def test_a_printed_score_shows_the_regret_and_the_rest(solution):
    score = evaluate(WORLD, NearestPolicy(), episodes=2, solution=solution)
    assert str(score).startswith(f"Evaluation(regret={score.regret}, episodes=2, mean_return={score.mean_return}, ")
