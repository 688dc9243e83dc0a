"""What the search achieves for a given count of work, which does not depend on the machine."""

import pytest

from boxesworld._model.arrays import InfoState
from boxesworld.generate import generate_world
from boxesworld.solver import solve
from boxesworld.solver.dispatch import certify

SPAWN = InfoState(0, {})


@pytest.mark.slow
def test_local_search_improves_a_route_for_the_real_problem():
    # Here the best route of the relaxation is worth 57.952, too little to reach the gap.
    certificate, stopped = certify(generate_world(100, "hard", 7).arrays, SPAWN, gap=0.05, max_work=2e9)
    assert stopped == "gap"
    assert certificate.lower > 57.97


@pytest.mark.slow
@pytest.mark.parametrize("boxes", [30, 20_000])
def test_a_route_is_found_before_any_table_is_made(boxes):
    # Staying at the spawn is worth -20, and walking from box to nearest box is worth well over 0.
    assert solve(generate_world(boxes, "easy"), time_limit=0).lower > 0


@pytest.mark.slow
def test_a_policy_holds_the_common_end_of_its_routes_once():
    controller = certify(generate_world(26, "hard").arrays, SPAWN, gap=0, max_work=5e8)[0].controller
    nodes = list(zip(controller.actions.tolist(), map(tuple, controller.successors.tolist()), strict=True))
    assert len(nodes) > 1000
    assert len(set(nodes)) > 0.7 * len(nodes)  # a route's first node, and a few that collide, are not shared
