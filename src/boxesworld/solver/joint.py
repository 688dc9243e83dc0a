"""The exact solver for correlated beliefs: a dynamic programme over (class of consistent rows, place).

Which boxes are open matters only through the class: a box on which the remaining rows agree behaves as an open one.
Opening any other box leads to a smaller class, so classes are solved from the smallest up.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from boxesworld.arrays import TAKE_COST, Knowledge, WorldArrays
from boxesworld.solver import joint_kernels as kernels
from boxesworld.solver.controller import TAKE, Certificate, Controller
from boxesworld.solver.joint_kernels import FULL, Classes, Problem
from boxesworld.solver.joint_route import follow_route

MAX_WORK = 2 * 10**9  # classes times places squared, at worst: about a minute
MAX_BOXES = 2000  # one class is solved without a pause, in time that grows with the square of this or more

_INDEX_BYTES_PER_CLASS = 48  # its offset, up to four hash slots, and its part in the sort by size
_DISCOVERY_SHARE = 0.4  # of the time, roughly; only the reported progress depends on it
_NODES_PER_SLICE = 2000


def check_joint_size(arrays: WorldArrays, start: Knowledge) -> None:
    """Raise ValueError unless min(2^R, R * 2^U) * (B + 1)^2 <= MAX_WORK and B <= MAX_BOXES.

    B counts the boxes, R the listed contents that agree with what has been seen, and U the boxes on which they differ.
    """
    contents, _ = _consistent_rows(arrays, start)
    rows, boxes = contents.shape
    if boxes > MAX_BOXES:
        raise ValueError(
            f"A world with a joint_prior can be solved with up to {MAX_BOXES:,} boxes, and this one has {boxes:,}; "
            "use fewer boxes, or independent priors."
        )
    uncertain, allowed = _count_uncertain(contents), MAX_WORK // (boxes + 1) ** 2
    if _most_classes(rows, uncertain) > allowed:
        most_rows = max(allowed.bit_length() - 1, allowed >> uncertain)
        raise ValueError(
            f"The joint_prior is too large to solve: it lists {rows:,} possible contents, and with {boxes:,} boxes, "
            f"{uncertain:,} of them uncertain, the limit is {most_rows:,}; "
            "list fewer contents, use fewer boxes, or use independent priors."
        )


def solve_joint(
    arrays: WorldArrays, start: Knowledge, memory_limit: float, keep_going: Callable[[float], bool]
) -> Certificate:
    """The optimal value and policy, with `lower == upper`.

    `keep_going` is called often with the fraction done. If it returns False, or if the tables would need more than
    `memory_limit` bytes, the result is a simple policy with its exact value, and the full-information bound.
    """
    check_joint_size(arrays, start)
    problem = _problem(arrays, start)
    classes = _discover(problem, memory_limit, keep_going)
    values = None if classes is None else _evaluate(problem, classes, keep_going)
    if classes is not None and values is not None:
        controller = _optimal_controller(problem, classes, values, start, keep_going)
        if controller is not None:
            return Certificate(float(values[0, start.place]), float(values[0, start.place]), controller)
    lower, controller = follow_route(problem, start)
    return Certificate(lower, max(lower, kernels.full_information_value(problem, start.place)), controller)


def warm_up_joint() -> None:
    """Compile the kernels, or load them from the cache."""
    arrays = WorldArrays(
        positions=np.array([[0.0, 0.0], [1.0, 0.0]]),
        rewards=np.array([10.0, 20.0]),
        priors=np.array([[0.5, 0.5]]),
        joint_contents=np.array([[0], [1]], np.int32),
        joint_probabilities=np.array([0.5, 0.5]),
        discount=0.9,
        take_at_spawn_ends=False,
    )
    for memory_limit in (np.inf, 0.0):  # the exact method, then the fallback
        solve_joint(arrays, Knowledge(0, {}), memory_limit, lambda _: True)


def _consistent_rows(arrays: WorldArrays, start: Knowledge) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    if (posterior := arrays.joint_posterior(start.seen)) is None:
        raise ValueError("This world has no joint_prior; call `solve`, which picks a method that fits.")
    if not len(posterior[0]):
        raise ValueError(f"No contents in the joint_prior agree with the items seen, {start.seen}; check the belief.")
    return posterior


def _count_uncertain(contents: NDArray[np.int32]) -> int:
    return int((contents != contents[0]).any(axis=0).sum())


def _most_classes(rows: int, uncertain: int) -> int:
    """A class is a set of rows, and is also fixed by a set of opened boxes with one of its rows."""
    return min(1 << rows, rows << uncertain)


def _problem(arrays: WorldArrays, start: Knowledge) -> Problem:
    contents, probabilities = _consistent_rows(arrays, start)
    costs = arrays.all_move_costs()
    by_place = np.zeros((len(costs), len(contents)), np.int32)
    by_place[1:] = contents.T
    discount = float(arrays.discount)
    spawn_payoff = -TAKE_COST if arrays.take_at_spawn_ends else -TAKE_COST / (1 - discount)
    return Problem(costs, arrays.rewards - TAKE_COST, by_place, probabilities, discount, spawn_payoff)


def _empty_classes(problem: Problem, memory_limit: float) -> Classes:
    """Room for the worst case, or for all that the limit allows. Pages that are never written cost nothing."""
    places, rows = problem.contents.shape
    uncertain = _count_uncertain(problem.contents.T)
    spare = max(0.0, memory_limit - problem.costs.nbytes - problem.contents.nbytes)
    members = int(min(rows << min(uncertain, rows - 1), spare / 4 / 4))  # 4 bytes each, in a quarter of the memory
    capacity = int(min(_most_classes(rows, uncertain), (spare - 4 * members) / (8 * places + _INDEX_BYTES_PER_CLASS)))
    slots = np.zeros(2 << capacity.bit_length(), np.int32)
    return Classes(np.empty(members, np.int32), np.zeros(capacity + 1, np.int64), slots, np.zeros(1, np.int64))


def _discover(problem: Problem, memory_limit: float, keep_going: Callable[[float], bool]) -> Classes | None:
    """Every class that play can reach. Class 0 is the start's."""
    classes, done, fraction = _empty_classes(problem, memory_limit), 0, 0.0
    while keep_going(fraction):
        done = kernels.discover(problem, classes, done)
        if done == FULL:
            return None
        if done == classes.found[0]:
            return classes
        fraction = max(fraction, _DISCOVERY_SHARE * done / int(classes.found[0]))
    return None


def _evaluate(problem: Problem, classes: Classes, keep_going: Callable[[float], bool]) -> NDArray[np.float64] | None:
    """The optimal values, (classes, places)."""
    count, places, done = int(classes.found[0]), len(problem.costs), 0
    smallest_first = np.argsort(np.diff(classes.offsets[: count + 1]), kind="stable")
    values, actions = np.empty((count, places)), np.empty(places, np.int32)
    while done < count:
        if not keep_going(_DISCOVERY_SHARE + (1 - _DISCOVERY_SHARE) * done / count):
            return None
        done += kernels.evaluate(problem, classes, smallest_first[done:], values, actions)
    return values


def _optimal_controller(
    problem: Problem,
    classes: Classes,
    values: NDArray[np.float64],
    start: Knowledge,
    keep_going: Callable[[float], bool],
) -> Controller | None:
    """Actions are not tabulated: play reaches so few classes that it is cheaper to solve those again."""
    states, nodes = [(0, start.place)], {(0, start.place): 0}
    plans: dict[int, NDArray[np.int32]] = {}
    actions, edges = [], []
    for node, (number, place) in enumerate(states):  # which grows meanwhile
        if (node + 1) % _NODES_PER_SLICE == 0 and not keep_going(1.0):
            return None
        if number not in plans:
            plans[number] = np.empty(len(problem.costs), np.int32)
            kernels.evaluate(problem, classes, np.array([number], np.int64), values, plans[number])
        action = int(plans[number][place])
        actions.append(action)
        for item, after in [] if action == TAKE else kernels.outcomes(problem, classes, number, action):
            if (after, action) not in nodes:
                nodes[after, action] = len(states)
                states.append((after, action))
            edges.append((node, item, nodes[after, action]))
    successors = np.zeros((len(states), len(problem.payoffs)), np.int32)
    for node, item, successor in edges:
        successors[node, item] = successor
    return Controller(start, np.array(actions, np.int32), successors)
