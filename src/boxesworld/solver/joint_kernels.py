"""The compiled parts of `joint`. They share one file because Numba's cache does not notice edits in another.

A *class* is a set of rows of the joint prior: those that agree with all that has been seen. A box is *certain* in a
class if all its rows give it the same item. Boxes are numbered as places, so that row 0 of `contents` is unused.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boxesworld.solver.compiling import cached
from boxesworld.solver.controller import TAKE

Floats = NDArray[np.float64]
Ints = NDArray[np.int32]

FULL = -1  # in place of a class's number, when the table has no room for it
_SLICE_WORK = 3_000_000  # table entries read before a kernel returns to Python: some tens of milliseconds


class Problem(NamedTuple):
    costs: Floats  # (places, places), of a move; symmetric, with the cost of waiting on the diagonal
    payoffs: Floats  # (items,), of a Take at a box
    contents: Ints  # (places, rows)
    probabilities: Floats  # (rows,), summing to 1
    discount: float
    spawn_payoff: float  # of choosing Take at the spawn, now and for ever


class Classes(NamedTuple):
    """Each class once, numbered in order of discovery."""

    members: Ints  # class c's rows, ascending, are members[offsets[c] : offsets[c + 1]]
    offsets: NDArray[np.int64]
    slots: Ints  # a hash table of class numbers plus 1; its size is a power of two
    found: NDArray[np.int64]  # (1,): how many classes there are


@partial(cached, inline="always")
def _number_of(classes: Classes, rows: Ints, begin: int, end: int) -> int:
    """The number of the class rows[begin:end], which is added if it is new."""
    members, offsets, slots, found = classes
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
    number = found[0]
    shift = offsets[number] - begin
    if number + 1 == len(offsets) or end + shift > len(members):
        return FULL
    for index in range(begin, end):
        members[index + shift] = rows[index]
    offsets[number + 1], slots[slot], found[0] = end + shift, number + 1, number + 1
    return int(number)


@cached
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


@partial(cached, inline="always")
def _is_certain(contents: Ints, box: int, rows: Ints) -> bool:
    for row in rows:  # noqa: SIM110 (Numba compiles no generator expressions)
        if contents[box, row] != contents[box, rows[0]]:
            return False
    return True


@cached
def _scratch(problem: Problem) -> tuple[Ints, Ints, Ints]:
    items, rows = len(problem.payoffs), len(problem.probabilities)
    return np.zeros(items, np.int32), np.empty(rows, np.int32), np.empty(items, np.int32)


@cached
def discover(problem: Problem, classes: Classes, done: int) -> int:
    """Add the classes that one more box can lead to from class `done` onwards. Returns the next to do, or FULL."""
    contents, places, work = problem.contents, len(problem.costs), 0
    cursors, grouped, ends = _scratch(problem)
    if classes.found[0] == 0 and _number_of(classes, np.arange(len(grouped)).astype(np.int32), 0, len(grouped)) == FULL:
        return FULL
    while done < classes.found[0] and work < _SLICE_WORK:
        rows = classes.members[classes.offsets[done] : classes.offsets[done + 1]]
        for box in range(1, places):
            if _is_certain(contents, box, rows):
                continue
            begin = 0
            for group in range(_split(contents, box, rows, cursors, grouped, ends)):
                if _number_of(classes, grouped, begin, ends[group]) == FULL:
                    return FULL
                begin = ends[group]
        done, work = done + 1, work + 4 * places * len(rows)
    return done


@cached
def _plan(problem: Problem, row: int, certain: NDArray[np.bool_], values: Floats, actions: Ints) -> int:
    """Fill in the value and best action at the spawn and at each certain box; `row` is any row of the class.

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
def evaluate(problem: Problem, classes: Classes, numbers: NDArray[np.int64], values: Floats, actions: Ints) -> int:
    """Fill in values[class, place] for the first few of `numbers`, and say how many. Smaller classes must come first.

    `actions` (places,) is left holding the best actions in the last class done.
    """
    contents, probabilities, places = problem.contents, problem.probabilities, len(problem.costs)
    cursors, grouped, ends = _scratch(problem)
    certain, done, work = np.zeros(places, np.bool_), 0, 0
    while done < len(numbers) and work < _SLICE_WORK:
        number = numbers[done]
        rows = classes.members[classes.offsets[number] : classes.offsets[number + 1]]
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
                expected += mass / total * values[_number_of(classes, grouped, begin, ends[group]), box]
                begin = ends[group]
            values[number, box] = expected
        done, work = done + 1, work + 4 * places * len(rows) + _plan(problem, rows[0], certain, values[number], actions)
    return done


@cached
def outcomes(problem: Problem, classes: Classes, number: int, box: int) -> list[tuple[int, int]]:
    """Each item that the box may show in a class, with the class that it leads to."""
    cursors, grouped, ends = _scratch(problem)
    rows = classes.members[classes.offsets[number] : classes.offsets[number + 1]]
    found, begin = [], 0
    for group in range(_split(problem.contents, box, rows, cursors, grouped, ends)):
        found.append((int(problem.contents[box, grouped[begin]]), _number_of(classes, grouped, begin, ends[group])))
        begin = ends[group]
    return found


@cached
def full_information_value(problem: Problem, place: int) -> float:
    """What an agent told the contents of every box could expect: an upper bound."""
    places, expected = len(problem.costs), 0.0
    certain, values, actions = np.ones(places, np.bool_), np.empty(places), np.empty(places, np.int32)
    for row in range(len(problem.probabilities)):
        _plan(problem, row, certain, values, actions)
        expected += problem.probabilities[row] * values[place]
    return expected
