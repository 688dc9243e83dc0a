import pytest
from solver_checks import reference

from boxesworld.generate import generate_world, standard_example
from boxesworld.solver.exact import solve_exactly
from boxesworld.world import BoxWorld, Move, Take


def is_quick(case):
    return case is None or len(case["world"]["boxes"]) <= 4 or case["name"] == "hop-pays-positive-value"


@pytest.mark.parametrize("case", [case for case in reference("cases.json") if is_quick(*case.values)])
def test_the_plain_solver_finds_the_reference_values(case):
    solution = solve_exactly(BoxWorld.from_dict(case["world"]))
    assert solution.value == pytest.approx(case["value"], abs=1e-9)
    assert {str(action): q for action, q in solution.q_values.items()} == pytest.approx(case["q_values"], abs=1e-9)


def test_one_box_worked_out_on_paper():
    world = BoxWorld(items=["a", "b"], rewards={"a": -40, "b": 11}, boxes=[(3, 4)], spawn=(0, 0), discount=0.5)
    # With a, wait for ever: -1 / (1 - 0.5). With b, take it: 10. So going there is worth -5 + 0.5 * 4.
    assert solve_exactly(world).q_values == pytest.approx({Move(1): -3, Take(): -2})
    found = world.initial_belief().update(Move(1), "b")
    assert solve_exactly(world, found).q_values == pytest.approx({Move(1): 4, Take(): 10})
    assert solve_exactly(world, found.update(Take(), None)).value == 0


@pytest.mark.parametrize("boxes", [7, 1000])
def test_a_large_world_is_refused(boxes):
    with pytest.raises(ValueError, match=r"200,000 beliefs.*use solve"):
        solve_exactly(generate_world(boxes))


def test_a_belief_from_another_world_is_refused():
    with pytest.raises(ValueError, match="not a belief in this world"):
        solve_exactly(standard_example(), generate_world(3).initial_belief())
