"""A quick policy for a correlated belief, for when the exact one cannot be had in the time or memory allowed."""

import numpy as np

from boxesworld.arrays import Knowledge
from boxesworld.solver.controller import TAKE, Controller
from boxesworld.solver.joint_kernels import Problem


def follow_route(problem: Problem, start: Knowledge) -> tuple[float, Controller]:
    """Open the nearest closed box next, until it is better to take or to wait for ever. Returns the exact value too."""
    route, items = _nearest_first(problem, start), len(problem.payoffs)

    # A node is a step of the route with the rows that agree so far. Step 0 has one node.
    parents, shown = [np.zeros(1, np.int64)], [problem.contents[start.place, :1].astype(np.int64)]
    masses, node_of_row = [np.ones(1)], np.zeros(len(problem.probabilities), np.int64)
    for box in route[1:]:
        keys, node_of_row = np.unique(node_of_row * items + problem.contents[box], return_inverse=True)
        parents.append(keys // items)
        shown.append(keys % items)
        masses.append(np.bincount(node_of_row, problem.probabilities).astype(np.float64))

    choices, onward = [], np.full(len(masses[-1]), -np.inf)
    for step, place in reversed(list(enumerate(route))):
        take = problem.payoffs[shown[step]] if place else np.array([problem.spawn_payoff])
        wait = -problem.costs[place, place] / (1 - problem.discount) if place else -np.inf
        values = np.maximum(np.maximum(take, wait), onward)
        choices.append(np.select([take == values, wait == values], [TAKE, place], route[(step + 1) % len(route)]))
        if step:
            expected = np.bincount(parents[step], values * (masses[step] / masses[step - 1][parents[step]]))
            onward = problem.discount * expected - problem.costs[route[step - 1], place]
    choices.reverse()

    # Keep only the nodes that play can reach. Each leads to itself unless it walks on.
    actions, successors = [choices[0]], [np.zeros((1, items), np.int32)]
    kept, count = np.zeros(1, np.int64), 1
    for step in range(1, len(route)):
        reached = np.flatnonzero(np.isin(parents[step], kept[actions[-1] == route[step]]))
        numbers = np.arange(count, count + len(reached), dtype=np.int32)
        successors[-1][np.searchsorted(kept, parents[step][reached]), shown[step][reached]] = numbers
        actions.append(choices[step][reached])
        successors.append(np.repeat(numbers[:, None], items, axis=1))
        kept, count = reached, count + len(reached)
    return float(values[0]), Controller(start, np.concatenate(actions).astype(np.int32), np.concatenate(successors))


def _nearest_first(problem: Problem, start: Knowledge) -> list[int]:
    closed = np.ones(len(problem.costs), np.bool_)
    closed[[0, *start.seen]] = False
    route = [start.place]
    while closed.any():
        route.append(int(np.where(closed, problem.costs[route[-1]], np.inf).argmin()))
        closed[route[-1]] = False
    return route
