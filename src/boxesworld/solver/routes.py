"""Lower bounds from a fixed order of boxes, with optimal stopping along it.

At each box the agent may take the item, walk on, or go back: to a box that it knew before the route began, or to one
box that it has chosen to keep in mind from the last WINDOW of the route.
"""

from typing import NamedTuple

import numpy as np

from boxesworld.solver.compiling import inlined, kernel
from boxesworld.solver.plans import END, WAIT
from boxesworld.solver.problem import REMEMBERED_ITEMS, Floats, Ints, Problem, distance

WINDOW = 24
NOTHING = WINDOW * REMEMBERED_ITEMS  # in mind. Otherwise what is in mind is its age x REMEMBERED_ITEMS + which item
WALK_ON = 2**31 - 1  # in `choices`, which otherwise hold the plan to stop with


class Route(NamedTuple):
    """Scratch space. Stop 0 is where the agent stands."""

    places: Ints  # (stops,)
    values: Floats  # (stops, minds): of not taking the item at that stop
    choices: Ints  # (stops, minds)


def new_route(longest: int) -> Route:
    shape = longest + 1, NOTHING + 1
    return Route(np.zeros(shape[0], np.int32), np.zeros(shape), np.zeros(shape, np.int32))


@inlined
def best_stop(problem: Problem, fallbacks: Ints, place: int) -> tuple[float, int]:
    """The value and plan of opening no more boxes. `fallbacks` lists a box, its item, a box, its item, and so on."""
    value, plan = problem.waiting if place else problem.spawn_stop, WAIT
    for index in range(0, len(fallbacks), 2):
        box = fallbacks[index]
        back = problem.discount * problem.takes[fallbacks[index + 1]] - distance(problem, place, box)
        if back > value and box != place:
            value, plan = back, -box
    return value, plan


@inlined
def older(mind: int) -> int:
    return min(mind + REMEMBERED_ITEMS, NOTHING)


@inlined
def on_seeing(problem: Problem, route: Route, stop: int, item: int) -> tuple[float, int]:
    """The better of taking `item`, which gives a mind of -1, and keeping it in mind."""
    value, mind = problem.takes[item], -1
    for which in range(len(problem.remembered_items)):
        if problem.remembered_items[which] == item and route.values[stop, which] > value:
            value, mind = route.values[stop, which], which
    return value, mind


@inlined
def route_work(problem: Problem, stops: int) -> int:
    return stops * min(stops, WINDOW) * (5 + len(problem.takes))


@inlined
def follow(problem: Problem, plans: Ints, route: Route, place: int, leg: int, fallbacks: Ints) -> tuple[float, int]:
    """Fill in `route` for the chain that starts at `leg`. Returns its value, and its number of stops."""
    last = load_route(plans, route, place, leg)
    return value_route(problem, route, last, fallbacks), last + 1


@inlined
def load_route(plans: Ints, route: Route, place: int, leg: int) -> int:
    """Returns the last stop."""
    last, route.places[0] = 0, place
    while leg != END and last + 1 < len(route.places):
        last += 1
        route.places[last], leg = plans[leg + 1], plans[leg + 2]
    return last


@kernel
def value_route(problem: Problem, route: Route, last: int, fallbacks: Ints) -> float:
    """Fill in the values and choices along `route.places`, and return the first value."""
    for stop in range(last, -1, -1):
        here, values, choices = route.places[stop], route.values[stop], route.choices[stop]
        minds = min(stop, WINDOW) * REMEMBERED_ITEMS
        for mind in range(minds):
            values[mind] = 0 if stop < last else -np.inf
        values[NOTHING] = 0 if stop < last else -np.inf
        cost = 0.0
        if stop < last:
            there, after = route.places[stop + 1], route.values[stop + 1]
            cost = distance(problem, here, there)
            for item in range(len(problem.takes)):
                weight = problem.discount * problem.priors[there, item]
                if weight > 0:
                    fresh = on_seeing(problem, route, stop + 1, item)[0]
                    aged = after[REMEMBERED_ITEMS:NOTHING]  # a slice, unlike `older`, lets the loop be vectorised
                    for mind in range(min(minds, len(aged))):
                        values[mind] += weight * max(fresh, aged[mind])
                    for mind in range(len(aged), minds):
                        values[mind] += weight * max(fresh, after[NOTHING])
                    values[NOTHING] += weight * max(fresh, after[NOTHING])

        stop_value, stop_plan = best_stop(problem, fallbacks, here)
        walk = values[NOTHING] - cost
        values[NOTHING], choices[NOTHING] = (walk, WALK_ON) if walk > stop_value else (stop_value, stop_plan)
        for age in range(minds // REMEMBERED_ITEMS):
            box = route.places[stop - age]
            way_back = distance(problem, here, box) if age else np.inf
            for which in range(REMEMBERED_ITEMS):
                mind = age * REMEMBERED_ITEMS + which
                value, choice = (
                    (values[mind] - cost, WALK_ON) if values[mind] - cost > stop_value else (stop_value, stop_plan)
                )
                if which < len(problem.remembered_items):
                    back = problem.discount * problem.takes[problem.remembered_items[which]] - way_back
                    if back > value:
                        value, choice = back, -box
                values[mind], choices[mind] = value, choice
    return route.values[0, NOTHING]  # type: ignore[no-any-return]
