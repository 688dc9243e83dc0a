"""The most hopeful move from a node."""

import numpy as np

from boxesworld.solver.compiling import inlined, kernel
from boxesworld.solver.nodes import WORK, Record, Search, exact_key, find
from boxesworld.solver.outcomes import assess, twins_upper
from boxesworld.solver.problem import Problem, distance, lists_every_box
from boxesworld.solver.relaxation import Relaxation, memory_at
from boxesworld.solver.routes import best_stop


@kernel
def best_opening(problem: Problem, table: Relaxation, search: Search, depth: int, goal: float) -> tuple[float, int]:
    """The closed box with the highest upper bound, and that bound. Bounds at or under `goal` are left rough."""
    frame, ceilings = search.frames[depth], search.ceilings[depth]
    place, level, discount = frame["place"], frame["level"], problem.discount
    listed = problem.nearby.shape[1] if place else 0
    best, best_box = -np.inf, 0
    # The nearby boxes first, nearest first; then, if the others could still matter, every box.
    for rank in range(listed if place and lists_every_box(problem) else listed + len(search.seen) - 1):
        box = problem.nearby[place, rank] if rank < listed else rank - listed + 1
        search.counts[WORK] += 3
        if search.seen[box] >= 0:
            continue
        cost = distance(problem, place, box)
        if rank < listed and discount * table.best_anywhere[level] - cost <= best:
            break
        if discount * table.best_arrive[box, level] - cost <= best:
            continue
        value = ceilings[rank] if rank < len(ceilings) else np.inf
        if value > max(best, goal):
            memory = memory_at(problem, table, search.seen, box)
            value = min(value, discount * table.arrive[box, level, memory] - cost)
            if value > max(best, goal) and frame["exact"]:  # the twins are far cheaper to look up, and often suffice
                value = min(value, discount * twins_upper(problem, table, search, frame, box, memory) - cost)
            if value > max(best, goal):
                value = min(value, discount * assess(problem, table, search, frame, box)[1] - cost)
            search.counts[WORK] += 20
        if rank < len(ceilings):
            ceilings[rank] = value
        if value > best:
            best, best_box = value, box
    return best, best_box


@inlined
def nearest_open(problem: Problem, search: Search, place: int, opened: int) -> tuple[float, int]:
    """The distance to the nearest other open box, and that box; infinity and 0 if there is none."""
    for rank in range(min(problem.nearby.shape[1], opened) if place else 0):
        if search.seen[problem.nearby[place, rank]] >= 0:
            return distance(problem, place, problem.nearby[place, rank]), problem.nearby[place, rank]
    least, nearest = np.inf, 0
    for box in search.opened[:opened]:
        if box != place and distance(problem, place, box) < least:
            least, nearest = distance(problem, place, box), box
    return least, nearest


@kernel
def rough_passing(problem: Problem, table: Relaxation, search: Search, frame: Record) -> float:
    """An upper bound on moving to an open box and going on from there, where that is worth doing."""
    best = -np.inf
    for box in search.opened[: frame["opened"]]:
        cost = distance(problem, frame["place"], box)
        if box != frame["place"] and -cost > best:
            there = table.leave[box, frame["level"], memory_at(problem, table, search.seen, box)]
            best = max(best, problem.discount * min(there, 0) - cost)
    search.counts[WORK] += 5 * frame["opened"]
    return best


@kernel
def best_passing(problem: Problem, table: Relaxation, search: Search, frame: Record) -> tuple[float, int]:
    """For an exact node, the open box that it is most hopeful to pass through, and an upper bound on doing so.

    Bellman-Ford over the open boxes. An endless walk is no better than going to its shortest edge and shuttling there,
    so with shuttling as a way to stop, only paths without loops matter.
    """
    opened, discount = search.opened[: frame["opened"]], problem.discount
    fallbacks = search.fallbacks[frame["first"] : frame["last"]]
    values, caps, arrivals = search.scratch[0], search.scratch[1], search.scratch[2]
    for box in range(1, len(search.seen)):
        arrivals[box] = -np.inf
        if search.seen[box] < 0:
            tabled = table.arrive[box, frame["level"], memory_at(problem, table, search.seen, box)]
            arrivals[box] = min(tabled, assess(problem, table, search, frame, box)[1])
    for place in opened:
        value = -nearest_open(problem, search, place, len(opened))[0] / (1 - discount)
        value = max(value, best_stop(problem, fallbacks, place)[0])
        for box in range(1, len(search.seen)):
            value = max(value, discount * arrivals[box] - distance(problem, place, box))
        node = search.nodes[find(search.nodes, exact_key((frame["open_high"], frame["open_low"]), place, fallbacks))]
        caps[place] = node["upper"] if node["low"] != 0 else np.inf
        values[place] = min(value, caps[place])
    search.counts[WORK] += len(opened) * (4 * len(search.seen) + 100)

    best, best_box = -np.inf, 0
    for _ in range(len(opened) + 1):
        best, raised = -np.inf, False
        for place in opened:
            for box in opened:
                if box == place:
                    continue
                value = discount * values[box] - distance(problem, place, box)
                if place == frame["place"] and value > best:
                    best, best_box = value, box
                if min(value, caps[place]) > values[place]:
                    values[place], raised = min(value, caps[place]), True
        search.counts[WORK] += 4 * len(opened) ** 2
        if not raised:
            break
    return best, best_box
