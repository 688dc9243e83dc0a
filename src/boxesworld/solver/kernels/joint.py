"""The compiled parts of solver/joint.py. Boxes are numbered as places, so row 0 of `contents` is unused."""

from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from boxesworld._model.arrays import TAKE
from boxesworld.solver.kernels import cached

Floats = NDArray[np.float64]
Ints = NDArray[np.int32]

TABLE_FULL = -1  # in place of a support's number, when the table has no room for it
_SLICE_WORK = 3_000_000  # table entries read before a kernel returns to Python: some tens of milliseconds


class JointProblem(NamedTuple):
    costs: Floats  # (places, places), of a move; symmetric, with the cost of waiting on the diagonal
    payoffs: Floats  # (items,), of a Take at a box
    contents: Ints  # (places, rows)
    probabilities: Floats  # (rows,), summing to 1
    discount: float
    spawn_payoff: float  # of choosing Take at the spawn, now and for ever


class Supports(NamedTuple):
    """Each support once, numbered in order of discovery."""

    members: Ints  # support c's rows, ascending, are members[offsets[c] : offsets[c + 1]]
    offsets: NDArray[np.int64]
    slots: Ints  # a hash table of support numbers plus 1; its size is a power of two
    size: NDArray[np.int64]  # (1,): how many supports there are


@numba.njit(inline="always")
def _intern(supports: Supports, rows: Ints, begin: int, end: int) -> int:
    """The number of the support rows[begin:end], which is added if it is new."""
    members, offsets, slots, size = supports
    code = np.uint64(0)
    for index in range(begin, end):
        code = (code + np.uint64(rows[index] + 1)) * np.uint64(0x9E3779B97F4A7C15)
        code ^= code >> np.uint64(32)
    slot = np.int64(code >> np.uint64(1)) & (len(slots) - 1)
    while slots[slot]:
        number = slots[slot] - 1
        shift, index = offsets[number] - begin, begin
        if offsets[number + 1] == end + shift:
            while index < end and members[index + shift] == rows[index]:
                index += 1
            if index == end:
                return int(number)
        slot = (slot + 1) & (len(slots) - 1)
    number = size[0]
    shift = offsets[number] - begin
    if number + 1 == len(offsets) or end + shift > len(members):
        return TABLE_FULL
    for index in range(begin, end):
        members[index + shift] = rows[index]
    offsets[number + 1], slots[slot], size[0] = end + shift, number + 1, number + 1
    return int(number)


@numba.njit
def _split(contents: Ints, box: int, rows: Ints, cursors: Ints, grouped: Ints, ends: Ints) -> int:
    """Group rows by the box's item, keeping their order, and count the groups; group g ends at grouped[ends[g]].

    `cursors` has a zero for each item, and is left so.
    """
    groups = 0
    for row in rows:
        item = contents[box, row]
        if cursors[item] == 0:
            ends[groups] = item
            groups += 1
        cursors[item] += 1
    filled = 0
    for group in range(groups):
        item = ends[group]
        cursors[item], filled = filled, filled + cursors[item]
    for row in rows:
        item = contents[box, row]
        grouped[cursors[item]] = row
        cursors[item] += 1
    for group in range(groups):
        item = ends[group]
        ends[group], cursors[item] = cursors[item], 0
    return groups


@numba.njit(inline="always")
def _is_certain(contents: Ints, box: int, rows: Ints) -> bool:
    for row in rows:  # noqa: SIM110 (Numba compiles no generator expressions)
        if contents[box, row] != contents[box, rows[0]]:
            return False
    return True


@numba.njit
def _scratch(problem: JointProblem) -> tuple[Ints, Ints, Ints]:
    items, rows = len(problem.payoffs), len(problem.probabilities)
    return np.zeros(items, np.int32), np.empty(rows, np.int32), np.empty(items, np.int32)


@cached
def enumerate_supports(problem: JointProblem, supports: Supports, done: int) -> int:
    """Add the supports that one more box can lead to, from number `done` on. Returns the next to do, or TABLE_FULL."""
    contents, places, work = problem.contents, len(problem.costs), 0
    cursors, grouped, ends = _scratch(problem)
    if (
        supports.size[0] == 0
        and _intern(supports, np.arange(len(grouped)).astype(np.int32), 0, len(grouped)) == TABLE_FULL
    ):
        return TABLE_FULL
    while done < supports.size[0] and work < _SLICE_WORK:
        rows = supports.members[supports.offsets[done] : supports.offsets[done + 1]]
        for box in range(1, places):
            if _is_certain(contents, box, rows):
                continue
            begin = 0
            for group in range(_split(contents, box, rows, cursors, grouped, ends)):
                if _intern(supports, grouped, begin, ends[group]) == TABLE_FULL:
                    return TABLE_FULL
                begin = ends[group]
        done, work = done + 1, work + 4 * places * len(rows)
    return done


@numba.njit
def _solve_support(problem: JointProblem, row: int, certain: NDArray[np.bool_], values: Floats, actions: Ints) -> int:
    """Fill in the value and best action at the spawn and at each certain box; `row` is any row of the support.

    On entry, `values` holds the expected value of having just opened each other box. Returns the work done.
    """
    costs, discount, places = problem.costs, problem.discount, len(values)
    for place in range(1, places):
        if not certain[place]:
            continue
        best, action = problem.payoffs[problem.contents[place, row]], TAKE
        for box in range(1, places):
            # An endless walk is no worse for stopping at its cheapest step and repeating that, to and fro or in place.
            value = -costs[place, box] / (1 - discount) if certain[box] else discount * values[box] - costs[place, box]
            if value > best:
                best, action = value, box
        values[place], actions[place] = best, action

    # Bellman-Ford over hops between certain boxes. What precedes a shuttle repeats no box, which bounds the passes.
    changed, work = certain.copy(), places * places
    for _ in range(places):
        settled = True
        for box in range(1, places):
            if not changed[box]:
                continue
            changed[box], later, work = False, discount * values[box], work + places
            for place in range(1, places):
                if later - costs[box, place] > values[place] and certain[place]:
                    values[place], actions[place] = later - costs[box, place], box
                    changed[place], settled = True, False
        if settled:
            break

    values[0], actions[0] = problem.spawn_payoff, TAKE
    for box in range(1, places):
        if discount * values[box] - costs[0, box] > values[0]:
            values[0], actions[0] = discount * values[box] - costs[0, box], box
    return work


@cached
def evaluate(
    problem: JointProblem, supports: Supports, numbers: NDArray[np.int64], values: Floats, actions: Ints
) -> int:
    """Fill in values[support, place] for the first few of `numbers`, and say how many. Smaller ones must come first.

    `actions` (places,) is left holding the best actions in the last support done.
    """
    contents, probabilities, places = problem.contents, problem.probabilities, len(problem.costs)
    cursors, grouped, ends = _scratch(problem)
    certain, done, work = np.zeros(places, np.bool_), 0, 0
    while done < len(numbers) and work < _SLICE_WORK:
        number = numbers[done]
        rows = supports.members[supports.offsets[number] : supports.offsets[number + 1]]
        total = 0.0
        for row in rows:
            total += probabilities[row]
        for box in range(1, places):
            certain[box] = _is_certain(contents, box, rows)
            if certain[box]:
                continue
            begin, expected = 0, 0.0
            for group in range(_split(contents, box, rows, cursors, grouped, ends)):
                mass = 0.0
                for index in range(begin, ends[group]):
                    mass += probabilities[grouped[index]]
                expected += mass / total * values[_intern(supports, grouped, begin, ends[group]), box]
                begin = ends[group]
            values[number, box] = expected
        done, work = (
            done + 1,
            work + 4 * places * len(rows) + _solve_support(problem, rows[0], certain, values[number], actions),
        )
    return done


@cached
def outcomes(problem: JointProblem, supports: Supports, number: int, box: int) -> list[tuple[int, int]]:
    """Each item that the box may show in a support, with the support that it leads to."""
    cursors, grouped, ends = _scratch(problem)
    rows = supports.members[supports.offsets[number] : supports.offsets[number + 1]]
    size, begin = [], 0
    for group in range(_split(problem.contents, box, rows, cursors, grouped, ends)):
        size.append((int(problem.contents[box, grouped[begin]]), _intern(supports, grouped, begin, ends[group])))
        begin = ends[group]
    return size


@cached
def full_information_value(problem: JointProblem, place: int) -> float:
    """What an agent told the contents of every box could expect: an upper bound."""
    places, expected = len(problem.costs), 0.0
    certain, values, actions = np.ones(places, np.bool_), np.empty(places), np.empty(places, np.int32)
    for row in range(len(problem.probabilities)):
        _solve_support(problem, row, certain, values, actions)
        expected += problem.probabilities[row] * values[place]
    return expected
