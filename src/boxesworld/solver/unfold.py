"""Turns a plan into the nodes of a Controller."""

from typing import NamedTuple

from boxesworld.solver.compiling import entry_point, inlined, kernel
from boxesworld.solver.controller import TAKE
from boxesworld.solver.plans import FOLLOW, OPEN, PASS, SHUTTLE, TAKE_HERE, WAIT
from boxesworld.solver.problem import Ints, Problem
from boxesworld.solver.routes import NOTHING, WALK_ON, Route, follow, older, on_seeing

UNREACHED = -1
UNMADE = 0  # no plan leads back to the first node
TAKING = 1  # the node that takes


class Graph(NamedTuple):
    actions: Ints
    successors: Ints
    size: Ints  # (1,): nodes made. It counts on when the arrays are full, so that the caller can try again
    node_of_plan: Ints
    node_of_stop: Ints  # (2, places): waiting at a place, and going back to it
    node_of_mind: Ints  # (stops, minds), for the route in hand
    recent: Ints  # nodes of routes, by a hash of their contents; a newer one overwrites an older
    pending: Ints  # (records, 2): plans that have a node but have not been unfolded, and where each is played from


@inlined
def _new_node(graph: Graph) -> int:
    graph.size[0] += 1
    return min(graph.size[0] - 1, len(graph.actions) - 1)


@kernel
def _set(graph: Graph, node: int, action: int, successor: int) -> int:
    graph.actions[node] = action
    for item in range(graph.successors.shape[1]):
        graph.successors[node, item] = successor
    return node


@kernel
def _stop_node(graph: Graph, plan: int, place: int) -> int:
    """For a plan that has no record."""
    if plan == TAKE_HERE or (plan == WAIT and place == 0):
        return TAKING
    going_back, box = int(plan < 0), -plan if plan < 0 else place
    if graph.node_of_stop[going_back, box] == UNMADE:
        node = _new_node(graph)
        graph.node_of_stop[going_back, box] = _set(graph, node, box, TAKING if going_back else node)
    return graph.node_of_stop[going_back, box]  # type: ignore[no-any-return]


@inlined
def _shared(graph: Graph, draft: int) -> int:
    """An earlier node that is the same as `draft`, the next unused one; or else `draft`, which is then used."""
    row, mark = graph.successors[draft], int(graph.actions[draft])
    for successor in row:
        mark = (mark * 1_000_003 + successor) % 2_147_483_647
    earlier = graph.recent[mark % len(graph.recent)]
    same = earlier > TAKING and graph.actions[earlier] == graph.actions[draft]
    for item in range(len(row)):
        same &= graph.successors[earlier, item] == row[item]
    if not same:
        earlier = graph.recent[mark % len(graph.recent)] = _new_node(graph)
    return earlier  # type: ignore[no-any-return]


@inlined
def _next_mind(problem: Problem, route: Route, stop: int, old_mind: int, item: int) -> int:
    """What is in mind after seeing `item` at `stop`; -1 if it is taken, or cannot be there."""
    value, mind = on_seeing(problem, route, stop, item)
    if problem.priors[route.places[stop], item] == 0:
        return -1
    return older(old_mind) if route.values[stop, older(old_mind)] > value else mind


@kernel
def _unfold_route(problem: Problem, route: Route, graph: Graph, first_node: int, stops: int) -> None:
    """Make the nodes that the route's choices can reach. It walks on from its first stop, or it would be no plan.

    They are made from the last stop back, so that the many plans that end alike can share them.
    """
    nodes = graph.node_of_mind
    for stop in range(stops):
        for mind in range(NOTHING + 1):
            nodes[stop, mind] = UNREACHED
    nodes[0, NOTHING] = UNMADE
    for stop in range(1, stops):
        for old_mind in range(NOTHING + 1):
            for item in range(len(problem.takes) if nodes[stop - 1, old_mind] == UNMADE else 0):
                mind = _next_mind(problem, route, stop, old_mind, item)
                if mind >= 0 and route.choices[stop, mind] == WALK_ON:
                    nodes[stop, mind] = UNMADE
                elif mind >= 0:
                    nodes[stop, mind] = _stop_node(graph, route.choices[stop, mind], route.places[stop])
    for stop in range(stops - 1, 0, -1):
        for old_mind in range(NOTHING + 1):
            if nodes[stop - 1, old_mind] != UNMADE:
                continue
            node = first_node if stop == 1 else min(graph.size[0], len(graph.actions) - 1)
            graph.actions[node] = route.places[stop]
            for item in range(len(problem.takes)):
                mind = _next_mind(problem, route, stop, old_mind, item)
                graph.successors[node, item] = nodes[stop, mind] if mind >= 0 else TAKING
            if stop > 1:
                nodes[stop - 1, old_mind] = _shared(graph, node)


@entry_point
def unfold(problem: Problem, plans: Ints, route: Route, graph: Graph, root_plan: int, root_place: int) -> None:
    """Fill in a zeroed graph, whose node 0 then plays `root_plan`."""
    graph.size[0] = 2
    _set(graph, TAKING, TAKE, TAKING)
    if root_plan <= WAIT:
        node = _stop_node(graph, root_plan, root_place)
        _set(graph, 0, graph.actions[node], graph.successors[node, 0])
        return
    graph.pending[0, 0], graph.pending[0, 1], waiting = root_plan, root_place, 1
    while waiting:
        waiting -= 1
        plan, place = graph.pending[waiting, 0], graph.pending[waiting, 1]
        node, kind, box = graph.node_of_plan[plan], plans[plan], plans[plan + 1]
        if kind == SHUTTLE:
            back = _new_node(graph)
            _set(graph, node, box, _set(graph, back, place, node))
        elif kind == FOLLOW:
            fallbacks = plans[plan + 3 : plan + 3 + 2 * plans[plan + 2]]
            _unfold_route(problem, route, graph, node, follow(problem, plans, route, place, box, fallbacks)[1])
        elif kind in (OPEN, PASS):
            graph.actions[node] = box
            for item in range(len(problem.takes)):
                then = plans[plan + 2 + (item if kind == OPEN else 0)]
                if then > WAIT and graph.node_of_plan[then] == UNMADE:
                    graph.node_of_plan[then] = _new_node(graph)
                    graph.pending[waiting, 0], graph.pending[waiting, 1] = then, box
                    waiting += 1
                graph.successors[node, item] = graph.node_of_plan[then] if then > WAIT else _stop_node(graph, then, box)
