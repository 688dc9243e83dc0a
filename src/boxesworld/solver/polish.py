"""Improves a route by local search, valuing each change in the real game rather than the relaxed one."""

from typing import Any

import numpy as np

from boxesworld.solver.compiling import entry_point, inlined, kernel
from boxesworld.solver.nodes import WORK, Search, root_twin, scramble
from boxesworld.solver.plans import END, LEG, new_link
from boxesworld.solver.problem import Floats, Ints, Problem
from boxesworld.solver.routes import load_route, route_work, value_route

NEIGHBOURS = 8  # a change makes a stop adjacent to one of this many nearest boxes
LONGEST_SHIFT = 3  # stops that one change may move elsewhere
CHANGES = 2 * LONGEST_SHIFT + 3  # kinds of change: see `_rearrange`


@kernel
def _reverse(places: Ints, first: int, last: int) -> None:
    while first < last:
        places[first], places[last] = places[last], places[first]
        first, last = first + 1, last - 1


@inlined
def _rearrange(places: Ints, last: int, stop: int, other: int, change: int) -> None:
    """Make two stops adjacent: by shifting a few stops from `other` on, either way round, or by a reversal."""
    early, late = min(stop, other), max(stop, other)
    end = min(other + change // 2, last)
    if change == CHANGES - 1:  # turns the whole tail round instead, which only the end of a route allows
        _reverse(places, stop + 1, last)
    elif change >= 2 * LONGEST_SHIFT:
        before = int(change % 2 == 1 and early > 0)
        _reverse(places, early + 1 - before, late - before)
    elif stop < other or stop > end:
        if change % 2:
            _reverse(places, other, end)
        first, split, final = (stop + 1, other, end) if stop < other else (other, end + 1, stop)
        _reverse(places, first, split - 1)
        _reverse(places, split, final)
        _reverse(places, first, final)


@inlined
def _copy(source: Ints | Floats, target: Ints | Floats, last: int) -> None:
    for stop in range(last + 1):
        target[stop] = source[stop]


@entry_point
def polish_route(problem: Problem, search: Search, most_work: int) -> tuple[float, float]:
    """Try random changes to the route of the root's twin. Returns the gain, and the changes tried per stop."""
    root, twin, route = search.frames[0], root_twin(search), search.route
    places, kept, fallbacks = route.places, search.scratch[0], search.fallbacks[root["first"] : root["last"]]
    last = load_route(search.plans, route, root["place"], twin["route"])
    at_first = best = value_route(problem, route, last, fallbacks)
    _copy(places, kept, last)
    tries, last_work = 0, search.counts[WORK] + most_work
    while last and problem.nearby.shape[1] and search.counts[WORK] < last_work:
        tries, search.counts[WORK] = tries + 1, search.counts[WORK] + 50
        draw: Any = np.int64(scramble(np.uint64(search.counts[WORK])) >> np.uint64(1))
        stop, rank = (draw >> 32) % (last + 1), (draw >> 16) % min(NEIGHBOURS, problem.nearby.shape[1])
        box = problem.nearby[places[stop], rank] if places[stop] else places[min(rank + 1, last)]
        if search.seen[box] >= 0:
            continue
        other = 1
        while other <= last and places[other] != box:
            other += 1
        other = min(other, len(places) - 1)
        places[other], new_last = box, max(last, other)  # a box that was not on the route joins its end
        _rearrange(places, new_last, stop, other, draw % CHANGES)
        value = value_route(problem, route, new_last, fallbacks)
        search.counts[WORK] += route_work(problem, new_last + 1)
        if value > best:
            best, last = value, new_last
            _copy(places, kept, last)
        _copy(kept, places, last)
    if best > at_first:
        twin["route"] = END
        for stop in range(last, 0, -1):
            twin["route"] = new_link(search.plans, LEG, places[stop], twin["route"])
    return best - at_first, tries / last if tries else np.inf
