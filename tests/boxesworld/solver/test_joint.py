import itertools
import math

import numpy as np
import pytest
from solver_checks import KINDS, ROUNDING, listed_world, optimum, policy_value, random_belief, random_world

from boxesworld._model.arrays import TAKE, InfoState
from boxesworld.generate import standard_example
from boxesworld.solver.joint import check_joint_size, solve_joint
from boxesworld.world import BoxWorld, Move, Take

START = InfoState(0, {})


def solved(belief, memory_limit=2e9, should_continue=lambda _: True):
    """The bounds, once the controller has proved to be worth exactly the lower one."""
    lower, upper, controller = solve_joint(belief.world.arrays, belief.knowledge, memory_limit, should_continue)

    def policy(reached):
        action = controller.action_at(reached.knowledge)
        return Take() if action == TAKE else Move(action)

    assert policy_value(policy, belief) == pytest.approx(lower, abs=ROUNDING)
    return lower, upper


def beliefs(kind):
    for seed in range(8):
        world = random_world(kind, seed, joint=True)
        yield world.initial_belief()
        yield random_belief(world, np.random.default_rng(seed))


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_the_value_is_that_of_the_plain_solver(kind):
    for belief in beliefs(kind):
        assert solved(belief) == pytest.approx((optimum(belief).value,) * 2, abs=ROUNDING), belief.world.to_dict()


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_without_memory_the_bounds_still_hold(kind):
    for belief in beliefs(kind):
        lower, upper = solved(belief, memory_limit=0)
        assert lower - ROUNDING <= optimum(belief).value <= upper + ROUNDING, belief.world.to_dict()


@pytest.mark.slow
def test_independent_boxes_written_as_a_joint_prior_keep_their_value():
    example = standard_example()
    rows = [{"contents": row, "probability": 1 / 64} for row in itertools.product(example.items, repeat=3)]
    world = BoxWorld.from_dict(example.to_dict() | {"joint_prior": rows})
    assert solved(world.initial_belief()) == pytest.approx((14.613171,) * 2, abs=1e-6)


@pytest.mark.slow
def test_a_table_that_fills_up_midway_gives_true_bounds():
    belief = listed_world(np.eye(8), [-40, 100]).initial_belief()
    value, _ = solved(belief)
    results = [solved(belief, memory_limit=limit) for limit in np.geomspace(1e3, 1e5, 30)]
    assert all(lower - ROUNDING <= value <= upper + ROUNDING for lower, upper in results)
    assert {lower == upper for lower, upper in results} == {False, True}


@pytest.mark.slow
def test_it_stops_at_whichever_slice_it_is_told_to():
    belief, fractions = listed_world(np.eye(13), [-40, 100]).initial_belief(), []
    value, _ = solved(belief, should_continue=lambda fraction: fractions.append(fraction) is None)
    assert len(fractions) > 2
    assert fractions == sorted(fractions)
    assert 0 == fractions[0] < fractions[-1] <= 1
    for slices in range(len(fractions)):
        answers = iter([True] * slices + [False])  # one more call would raise
        lower, upper = solved(belief, should_continue=lambda _, answers=answers: next(answers))
        assert lower - ROUNDING <= value < upper


@pytest.mark.slow
@pytest.mark.parametrize(("rows", "boxes"), [(1000, 12), (4, 300)])
def test_large_priors_are_solved_exactly(rows, boxes):
    world = listed_world(np.random.default_rng(1).integers(4, size=(rows, boxes)), [-40, 5, 15, 40])
    lower, upper = solved(world.initial_belief())
    loose_lower, loose_upper = solved(world.initial_belief(), memory_limit=0)
    assert loose_lower - ROUNDING <= lower == upper <= loose_upper + ROUNDING


@pytest.mark.parametrize(("boxes", "max_rows"), [(12, 2889), (16, 105), (100, 17), (1000, 10)])
def test_the_size_limit_is_as_stated(boxes, max_rows):
    contents = np.random.default_rng(0).integers(50, size=(max_rows + 1, boxes))
    check_joint_size(listed_world(contents[:-1], range(50)).arrays, START)
    with pytest.raises(ValueError, match=f"the limit is {max_rows:,}; list fewer"):
        solve_joint(listed_world(contents, range(50)).arrays, START, math.inf, lambda _: True)


def test_opening_a_box_can_bring_a_world_within_the_limit():
    arrays = listed_world(np.eye(22), [-40, 100]).arrays
    with pytest.raises(ValueError, match="too large"):
        check_joint_size(arrays, START)
    check_joint_size(arrays, InfoState(1, {1: 0}))


def test_too_many_boxes_are_refused():
    with pytest.raises(ValueError, match=r"up to 2,000 boxes.*2,001"):
        check_joint_size(listed_world(np.zeros((1, 2001)), [5]).arrays, START)
