import math

import pytest

from boxesworld import (
    GreedyPolicy,
    Move,
    NearestPolicy,
    Take,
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


def test_the_score_matches_one_worked_out_by_hand(solution):
    score = evaluate(WORLD, take_box_1, episodes=4000, solution=solution)
    spread = 0.95 * math.sqrt((45**2 + 0**2 + 10**2 + 35**2) / 4)  # of the rewards, about their mean of 5
    assert score.standard_error == pytest.approx(spread / math.sqrt(4000), rel=0.05)
    assert score.mean_return == pytest.approx(-4 + 0.95 * 4, abs=4 * score.standard_error)
    assert score.regret == pytest.approx(14.613171 - score.mean_return, abs=2e-6)
    assert (score.truncated, score.truncation_error) == (0, 0)


@pytest.mark.slow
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


def test_a_program_with_no_console_can_evaluate(solution, monkeypatch):
    monkeypatch.setattr("sys.stderr", None)
    assert evaluate(WORLD, NearestPolicy(), episodes=2, solution=solution).episodes == 2


def test_a_printed_score_shows_the_regret_and_the_rest(solution):
    score = evaluate(WORLD, NearestPolicy(), episodes=2, solution=solution)
    assert str(score).startswith(f"Evaluation(regret={score.regret}, episodes=2, mean_return={score.mean_return}, ")
