import copy
import math

import numpy as np
import pytest
from hypothesis import given
from world_strategies import small_worlds

from boxesworld import Box, BoxWorld, Move, Point, State, Take, generate_world, sparse_matrices, standard_example

WORLD = standard_example()
START = State(Point(1, 1), ["🥝", "🍋", "🍓"])
PLAIN = {"items": ["a", "b"], "rewards": {"a": 1, "b": 2}, "boxes": [(1, 0), (2, 0)], "spawn": (0, 0)}


def test_a_move_costs_its_distance_and_shows_the_item():
    after = WORLD.transition(START, Move(2))
    assert after == State((5, 5), START.contents)
    assert WORLD.observation(Move(2), after) == "🍋"
    assert WORLD.reward(START, Move(2)) == pytest.approx(-math.sqrt(32))
    assert WORLD.reward(after, Move(2)) == -1


def test_a_take_pays_the_item_less_one_and_ends_for_good():
    at_kiwi = WORLD.transition(START, Move(1))
    end = WORLD.transition(at_kiwi, Take())
    assert WORLD.reward(at_kiwi, Take()) == 14
    assert WORLD.is_terminal(end)
    for action in WORLD.actions:
        assert (WORLD.transition(end, action), WORLD.reward(end, action)) == (end, 0)
        assert WORLD.observation(action, end) is None


@pytest.mark.parametrize(("rule", "ends"), [("stay", False), ("end", True)])
def test_a_take_at_the_spawn_costs_one(rule, ends):
    world = BoxWorld(**WORLD.to_dict() | {"take_at_spawn": rule})
    assert world.transition(START, Take()) == (world.states[-1] if ends else START)
    assert world.reward(START, Take()) == -1
    assert world.initial_belief().update(Take(), None).is_terminal == ends


def test_box_1_varies_fastest_and_the_location_slowest():
    assert WORLD.num_states == len(WORLD.states) == 257
    assert WORLD.states[1] == State(WORLD.spawn, ["🍓", "🍋", "🍋"])
    assert WORLD.states[64 + 4] == State(Box(1, 5), ["🍋", "🍓", "🍋"])
    assert WORLD.state_index(START) == 2 + 0 * 4 + 1 * 16
    assert WORLD.actions == (Move(1), Move(2), Move(3), Take())
    assert WORLD.observations == ("🍋", "🍓", "🥝", "🍍", None)


@given(small_worlds())
def test_states_are_the_locations_times_the_hidden_states(world):
    states = list(world.states)
    assert states[:-1] == [State(place, hidden) for place in world.locations for hidden in world.hidden_states]
    assert [world.state_index(state) for state in states] == list(range(world.num_states))
    assert list(world.states[::-3]) == states[::-3]


def test_the_largest_world_is_indexed_without_enumeration():
    world = generate_world(100_000)
    index = world.num_states // 7
    assert world.states.index(world.states[index]) == index
    assert world.is_terminal(next(reversed(world.states)))
    assert world.states
    assert START not in world.states
    assert len(world.states[5:9]) == 4
    assert max(len(repr(value)) for value in (world, world.states, world.states[0], world.initial_belief())) < 400
    with pytest.raises(OverflowError, match="num_states"):
        len(world.states)
    with pytest.raises(IndexError, match=r"about 10\^60211"):
        world.states[world.num_states]
    with pytest.raises(ValueError, match="limited to 10,000,000"):
        sparse_matrices(world)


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


@given(small_worlds())
def test_worlds_compare_by_value(world):
    twin = BoxWorld(**world.to_dict() | {"name": "twin"})
    assert {world, twin, copy.deepcopy(world)} == {world}
    assert world != BoxWorld(**world.to_dict() | {"discount": world.discount / 2})


def test_spellings_of_one_item_are_that_item():
    world = BoxWorld(**PLAIN | {"items": ["\u2764\ufe0f", "caf\u00e9"], "rewards": {"\u2764": 1, "cafe\u0301": 2}})
    assert world.initial_belief().update(Move(1), "\u2764").seen == {1: "\u2764\ufe0f"}
    assert world.reward(State((1, 0), ["cafe\u0301", "\u2764"]), Take()) == 1


@pytest.mark.parametrize(("count", "chance"), [(3, 0.33), (6, 0.17), (7, 0.14), (8, 0.13), (3, 0.3333)])
def test_rounded_probabilities_are_normalised(count, chance):
    items = list("abcdefgh"[:count])
    table = dict.fromkeys(items, chance)
    world = BoxWorld(**PLAIN | {"items": items, "rewards": table, "priors": [table, {"a": 1}]})
    assert world.initial_belief().marginals()[0] == pytest.approx(1 / count, abs=1e-15)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"items": ["a", "b", "a"]}, "items: 'a' repeats item 1"),
        ({"items": ["\u00e9", "e\u0301"]}, "repeats item 1"),
        ({"items": "ab"}, "items: 'ab' is not a list"),
        ({"items": ["a", ""]}, "item 2: the name is empty"),
        ({"items": ["a", "\ud83c"]}, "half of a Unicode character"),
        ({"rewards": {"a": 1}}, "'b' has no reward"),
        ({"rewards": {"a": 1, "b": 2, "c": 3}}, "rewards: 'c' is not an item"),
        ({"rewards": {"a": 1, "A": 2}}, "'a' is given twice"),
        ({"rewards": {"a": math.nan, "b": 2}}, "rewards, 'a': nan"),
        ({"rewards": {"a": True, "b": 2}}, "True is not a number"),
        ({"rewards": {"a": 10**5000, "b": 2}}, r"about 10\^5000"),
        ({"boxes": []}, "boxes: there are 0"),
        ({"boxes": [(1, 0)] * 100_001}, "there are 100,001"),
        ({"boxes": [(1, 0), (1.0, -0.0)]}, "box 2: box 1 is also at"),
        ({"boxes": [(1, 0), (0, 0)]}, "box 2: the spawn is also at"),
        ({"boxes": [(1, 0), (math.inf, 0)]}, "box 2: inf"),
        ({"boxes": [(1, 0), "15"]}, "box 2: '15' is not a list"),
        ({"spawn": (0, 0, 0)}, "spawn: .* is not a position"),
        ({"discount": 1}, "discount: 1 "),
        ({"discount": 0}, "discount: 0 "),
        ({"take_at_spawn": "go"}, "take_at_spawn: 'go'"),
        ({"priors": [{"a": 1}]}, "there are 1 for 2 boxes"),
        ({"priors": [{"a": 1}, {"a": 1.5, "b": -0.5}]}, "box 2, 'b': -0.5 is negative"),
        ({"priors": [{"a": 1}, {"a": 0.5, "b": 0.48}]}, "box 2: the probabilities sum to 0.98"),
        ({"priors": [{"a": 1}] * 2, "joint_prior": []}, "both given"),
        ({"joint_prior": []}, "joint_prior: the probabilities sum to 0"),
        ({"joint_prior": [{"contents": ["a"], "probability": 1}]}, "entry 1, contents: 1 items for 2"),
        ({"joint_prior": [{"contents": ["a", "b"]}]}, "entry 1: the key 'probability' is missing"),
        ({"joint_prior": [{"contents": ["a", "b"], "probability": -1}]}, "-1.0 is negative"),
    ],
)
def test_a_bad_world_is_refused_by_place(change, message):
    with pytest.raises(ValueError, match=message):
        BoxWorld(**PLAIN | change)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Move(0), "starting at 1"),
        (lambda: Move(1.0), "whole numbers"),
        (lambda: WORLD.transition(START, Move(4)), "from 1 to 3"),
        (lambda: WORLD.transition(START, Take), "is not an action"),
        (lambda: WORLD.reward(State((9, 9), START.contents), Take()), "neither the spawn nor a box"),
        (lambda: WORLD.reward(State((1, 5), ["🥝"]), Take()), "1 items for 3 boxes"),
        (lambda: WORLD.state_index(State((1, 5), ["🥝", "x", "🥝"])), "'x' is not an item"),
    ],
)
def test_foreign_states_and_actions_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
