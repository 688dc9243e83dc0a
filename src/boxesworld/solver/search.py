"""Depth-first AND/OR branch and bound, with every node's bounds kept in a table.

A node is asked either to prove that its value is at most `enough`, or to close its gap to `tolerance`. It works on its
most hopeful move, passing shares of that demand down to the move's outcomes, until no move could beat the demand. An
exact node first puts the demand to its relaxed twin, which often meets it, and whose best route gives a lower bound.

Bounds only ever tighten, so the search can be left at any moment and begun again from the root.
"""

import numpy as np

from boxesworld.solver.choices import best_opening, best_passing, nearest_open, rough_passing
from boxesworld.solver.compiling import entry_point, inlined, kernel
from boxesworld.solver.fallbacks import add_fallback, best_level
from boxesworld.solver.nodes import (
    KEPT_CEILINGS,
    NODES_USED,
    OPEN_BOX,
    WORK,
    Record,
    Search,
    exact_key,
    find,
    twin_key,
    with_fact,
)
from boxesworld.solver.outcomes import assess, next_fallbacks, outcome_demand, outcome_tolerance
from boxesworld.solver.plans import END, FOLLOW, LEG, OPEN, PASS, SHUTTLE, WAIT, new_link, new_record
from boxesworld.solver.problem import Ints, Problem, distance
from boxesworld.solver.relaxation import Relaxation, memory_at
from boxesworld.solver.routes import best_stop, follow, route_work

DONE, OUT_OF_WORK, NEEDS_NODES, NEEDS_PLANS, TOO_DEEP = range(5)
MAX_LOAD = 0.75  # of the table of nodes
ROUNDING = 2e-15  # demands are made stricter by this share of the values' size, so that rounding cannot stall them


@inlined
def _goal(frame: Record, node: Record) -> float:
    return max(frame["enough"], node["lower"] + frame["tolerance"])  # type: ignore[no-any-return]


@kernel
def _enter(problem: Problem, table: Relaxation, search: Search, frame: Record, enough: float, tolerance: float) -> None:
    """Find or make the node that `frame` describes."""
    place, open_set = frame["place"], (frame["open_high"], frame["open_low"])
    fallbacks = search.fallbacks[frame["first"] : frame["last"]]
    key = exact_key(open_set, place, fallbacks) if frame["exact"] else twin_key(open_set, place, frame["level"])
    frame["slot"], frame["box"] = find(search.nodes, key), 0
    frame["enough"], frame["tolerance"] = enough, tolerance
    node = search.nodes[frame["slot"]]
    if node["low"] == 0:
        search.counts[NODES_USED] += 1
        node["high"], node["low"], node["upper"], node["route"] = key[0], key[1] | np.uint64(1), np.inf, END
        node["lower"], node["plan"] = _stopping(problem, search, frame)
    if place:
        node["upper"] = min(
            node["upper"], table.leave[place, frame["level"], memory_at(problem, table, search.seen, place)]
        )
    else:
        node["upper"] = min(node["upper"], max(table.best_anywhere[0], 0))
    search.counts[WORK] += 150


@kernel
def _stopping(problem: Problem, search: Search, frame: Record) -> tuple[float, int]:
    """The best way to open no more boxes, other than by passing through open ones."""
    place = frame["place"]
    gap, neighbour = nearest_open(problem, search, place, frame["opened"])
    if frame["exact"]:
        value, plan = best_stop(problem, search.fallbacks[frame["first"] : frame["last"]], place)
    else:
        value, plan = best_stop(problem, search.fallbacks[:0], place)[0], WAIT
        value = max(value, problem.discount * problem.level_takes[frame["level"]] - gap)
    if -gap / (1 - problem.discount) > value:
        return -gap / (1 - problem.discount), new_record(search.plans, SHUTTLE, neighbour, 2)
    return value, plan


@kernel
def _try_route(problem: Problem, search: Search, frame: Record, leg: int) -> None:
    node, fallbacks = search.nodes[frame["slot"]], search.fallbacks[frame["first"] : frame["last"]]
    value, stops = follow(problem, search.plans, search.route, frame["place"], leg, fallbacks)
    search.counts[WORK] += route_work(problem, stops)
    if value > node["lower"]:
        plan = new_record(search.plans, FOLLOW, leg, 3 + len(fallbacks))
        search.plans[plan + 2] = len(fallbacks) // 2
        for index in range(len(fallbacks)):
            search.plans[plan + 3 + index] = fallbacks[index]
        node["lower"], node["plan"], node["route"] = value, plan, leg


@kernel
def _consult_twin(problem: Problem, table: Relaxation, search: Search, depth: int) -> bool:
    """Take the twin's upper bound and try its route. Returns True if the twin is pushed, having more to give."""
    frame = search.frames[depth]
    node, place = search.nodes[frame["slot"]], frame["place"]
    twin = search.nodes[find(search.nodes, twin_key((frame["open_high"], frame["open_low"]), place, frame["level"]))]
    if frame["opened_place"] and node["tried"] == END and node["upper"] > _goal(frame, node):
        leg = search.nodes[search.frames[depth - 1]["slot"]]["route"]
        if leg != END and search.plans[leg + 1] == place:  # the rest of the parent's route may beat the twin's
            _try_route(problem, search, frame, search.plans[leg + 2])
    if twin["low"] != 0:
        node["upper"] = min(node["upper"], twin["upper"])
        if twin["route"] != node["tried"] and (depth == 0 or node["upper"] > _goal(frame, node)):
            node["tried"] = twin["route"]
            if twin["route"] != node["route"]:
                _try_route(problem, search, frame, twin["route"])
    goal, tolerance = _goal(frame, node), frame["tolerance"] / 2
    if node["upper"] <= goal or (twin["low"] != 0 and twin["upper"] <= max(goal, twin["lower"] + tolerance)):
        return False
    search.frames[depth + 1] = frame
    child = search.frames[depth + 1]
    child["exact"], child["opened_place"] = False, False
    _enter(problem, table, search, child, goal, tolerance)
    return True


@inlined
def _adopt_move(problem: Problem, search: Search, frame: Record, node: Record, value: float) -> None:
    """Make the move just assessed the node's plan, or the first leg of its route."""
    box, node["lower"] = frame["box"], value
    if frame["exact"]:
        node["plan"] = new_record(search.plans, OPEN, box, 2 + len(problem.takes))
        for item in range(len(problem.takes)):
            search.plans[node["plan"] + 2 + item] = search.outcomes[item]["plan"]
        return
    likeliest, onward = 0.0, END
    for item in range(len(problem.takes)):
        if search.outcomes[item]["plan"] != END and problem.priors[box, item] > likeliest:
            likeliest, onward = problem.priors[box, item], search.outcomes[item]["plan"]
    node["route"] = new_link(search.plans, LEG, box, onward)


@kernel
def _refine_move(problem: Problem, table: Relaxation, search: Search, depth: int) -> bool:
    """Work on the frame's move. Returns True if an outcome is pushed, and False if the move no longer matters."""
    frame = search.frames[depth]
    node, box, discount = search.nodes[frame["slot"]], frame["box"], problem.discount
    cost = distance(problem, frame["place"], box)
    lower, upper = assess(problem, table, search, frame, box)
    if discount * lower - cost > node["lower"]:
        _adopt_move(problem, search, frame, node, discount * lower - cost)
    goal = _goal(frame, node)
    if discount * upper - cost <= goal or node["upper"] <= goal:
        return False

    rounding = ROUNDING * (abs(upper) + cost + max(table.best_anywhere[-1], 0))
    tolerance = outcome_tolerance(problem, search, box, max(frame["tolerance"] - rounding, 0) / discount)
    chosen, enough = outcome_demand(problem, search, box, (goal + cost) / discount - rounding, tolerance)
    if chosen < 0:  # only rounding is left, so widen the frame's tolerance to take it in
        frame["tolerance"] += rounding + 1e-300
        return False

    search.frames[depth + 1] = frame
    child = search.frames[depth + 1]
    child["open_high"], child["open_low"] = with_fact((frame["open_high"], frame["open_low"]), OPEN_BOX, box, 0)
    child["place"], child["opened"], child["opened_place"] = box, frame["opened"] + 1, True
    child["level"] = max(frame["level"], problem.levels[chosen])
    if frame["exact"]:
        child["first"], child["last"] = frame["last"], next_fallbacks(problem, search, frame, box, chosen)
        child["level"] = best_level(problem, search.fallbacks[child["first"] : child["last"]])
    search.seen[box], search.opened[frame["opened"]] = chosen, box
    _enter(problem, table, search, child, enough, tolerance)
    return True


@kernel
def _try_passing(problem: Problem, table: Relaxation, search: Search, depth: int, opening: float) -> bool:
    """Bound an exact node whose moves to closed boxes are worth at most `opening`. Returns True if a box is pushed."""
    frame = search.frames[depth]
    node, discount = search.nodes[frame["slot"]], problem.discount
    passing, box = best_passing(problem, table, search, frame)
    node["upper"] = min(node["upper"], max(opening, passing, node["lower"]))
    if node["upper"] <= _goal(frame, node):
        return False
    cost = distance(problem, frame["place"], box)
    rounding = ROUNDING * (abs(passing) + cost)
    search.frames[depth + 1] = frame
    child = search.frames[depth + 1]
    child["place"], child["opened_place"] = box, False
    enough, tolerance = (
        (_goal(frame, node) + cost - rounding) / discount,
        max(frame["tolerance"] - rounding, 0) / discount,
    )
    _enter(problem, table, search, child, enough, tolerance)
    frame["tolerance"] += rounding / 8
    return True


@kernel
def _advance(problem: Problem, table: Relaxation, search: Search, depth: int) -> bool:
    """Work on the deepest frame. Returns True if it pushes another, and False once it has met its demand."""
    frame = search.frames[depth]
    node = search.nodes[frame["slot"]]
    if frame["exact"] and frame["box"] == 0 and _consult_twin(problem, table, search, depth):
        return True
    if frame["box"] == 0:
        for rank in range(KEPT_CEILINGS):
            search.ceilings[depth, rank] = np.inf
    while node["upper"] > _goal(frame, node):
        if frame["box"] and _refine_move(problem, table, search, depth):
            return True
        opening, frame["box"] = best_opening(problem, table, search, depth, _goal(frame, node))
        # Passing through an open box can be best only where the value is negative.
        bound = max(opening, node["lower"])
        passing = rough_passing(problem, table, search, frame) if bound < 0 else -np.inf
        node["upper"] = min(node["upper"], max(bound, passing))
        if opening <= _goal(frame, node) < node["upper"]:
            frame["box"] = 0
            if frame["exact"]:
                return _try_passing(problem, table, search, depth, opening)
            node["lower"] = node["upper"]  # in the relaxed game, the rough bound is simply paid
    return False


@inlined
def _leave(problem: Problem, search: Search, depth: int) -> None:
    child = search.frames[depth]
    if child["opened_place"]:
        search.seen[child["place"]] = -1
    elif depth and child["exact"]:
        frame, passed = search.frames[depth - 1], search.nodes[child["slot"]]
        node = search.nodes[frame["slot"]]
        value = problem.discount * passed["lower"] - distance(problem, frame["place"], child["place"])
        if value > node["lower"]:
            node["lower"], node["plan"] = value, new_link(search.plans, PASS, child["place"], passed["plan"])


@entry_point
def set_root(problem: Problem, search: Search, place: int, boxes: Ints, items: Ints) -> None:
    """Start from `place`, having seen `items` in `boxes`."""
    root, open_set, size = search.frames[0], (np.uint64(0), np.uint64(0)), 0
    for box in range(len(search.seen)):
        search.seen[box] = -1
    for index in range(len(boxes)):
        search.seen[boxes[index]], search.opened[index] = items[index], boxes[index]
        open_set = with_fact(open_set, OPEN_BOX, boxes[index], 0)
        end = add_fallback(problem, search.fallbacks, 0, size, boxes[index], items[index])
        for entry in range(size, end):
            search.fallbacks[entry - size] = search.fallbacks[entry]
        size = end - size
    root["open_high"], root["open_low"] = open_set
    root["place"], root["opened"], root["opened_place"] = place, len(boxes), False
    root["first"], root["last"], root["level"] = 0, size, best_level(problem, search.fallbacks[:size])


@entry_point
def run(
    problem: Problem, table: Relaxation, search: Search, exact: bool, enough: float, tolerance: float, most_work: int
) -> tuple[int, float, float, int]:
    """Put a demand to the root, or to its twin. Returns why it stopped, and that node's bounds and plan."""
    root = search.frames[0]
    root["exact"] = exact
    _enter(problem, table, search, root, enough, tolerance)
    depth, status, last_work = 0, DONE, search.counts[WORK] + most_work
    while depth >= 0:
        frame = search.frames[depth]
        listed = frame["last"] - frame["first"]
        if search.counts[NODES_USED] + 2 > MAX_LOAD * len(search.nodes):
            status = NEEDS_NODES
        elif search.plans[0] + 2 * listed + (len(search.seen) + 4) * (len(problem.takes) + 6) > len(search.plans):
            status = NEEDS_PLANS
        elif depth + 1 == len(search.frames) or frame["last"] + listed + 2 > len(search.fallbacks):
            status = TOO_DEEP
        elif search.counts[WORK] > last_work:
            status = OUT_OF_WORK
        if status == DONE and _advance(problem, table, search, depth):
            depth += 1
        else:
            _leave(problem, search, depth)
            depth -= 1
    node = search.nodes[root["slot"]]
    return status, node["lower"], node["upper"], node["plan"]
