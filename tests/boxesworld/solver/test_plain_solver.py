"""The plain solver, against which the other tests check `solve`, is itself checked against known values."""

import pytest
from plain_solver import solve_exactly
from solver_checks import reference

from boxesworld.world import BoxWorld, Move, Take


def is_quick(case):
    return case is None or len(case["world"]["boxes"]) <= 4 or case["name"] == "hop-pays-positive-value"


@pytest.mark.slow
@pytest.mark.parametrize("case", [case for case in reference("cases.json") if is_quick(*case.values)])
def test_the_plain_solver_finds_the_reference_values(case):
    solution = solve_exactly(BoxWorld.from_dict(case["world"]).initial_belief())
    assert solution.value == pytest.approx(case["value"], abs=1e-9)
    assert {str(action): q for action, q in solution.q_values.items()} == pytest.approx(case["q_values"], abs=1e-9)


def test_one_box_worked_out_on_paper():
    world = BoxWorld(items=["a", "b"], rewards={"a": -40, "b": 11}, boxes=[(3, 4)], spawn=(0, 0), discount=0.5)
    # With a, wait for ever: -1 / (1 - 0.5). With b, take it: 10. So going there is worth -5 + 0.5 * 4.
    assert solve_exactly(world.initial_belief()).q_values == pytest.approx({Move(1): -3, Take(): -2})
    found = world.initial_belief().update(Move(1), "b")
    assert solve_exactly(found).q_values == pytest.approx({Move(1): 4, Take(): 10})
