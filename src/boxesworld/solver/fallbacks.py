"""Which open boxes are worth going back to. Dropping the rest, which changes no value, lets histories share a node."""

import numpy as np

from boxesworld.solver.compiling import inlined, kernel
from boxesworld.solver.problem import Ints, Problem, distance

FEW_CLOSED = 40  # with more closed boxes than this, checking each of them costs more than it saves


@inlined
def _outdoes(problem: Problem, box: int, item: int, other_box: int, other_item: int) -> bool:
    """Whether going back to `box` is at least as good from anywhere, by the triangle inequality."""
    lead = problem.discount * (problem.takes[item] - problem.takes[other_item])
    return bool(lead > 0 and lead >= distance(problem, box, other_box))


@kernel
def add_fallback(problem: Problem, lists: Ints, first: int, last: int, box: int, item: int) -> int:
    """After the list `lists[first:last]`, write that list with a newly opened box. Returns where the new one ends."""
    end, wanted = last, problem.takes[item] > problem.waiting
    for index in range(first, last, 2):
        wanted = wanted and not _outdoes(problem, lists[index], lists[index + 1], box, item)
        if not _outdoes(problem, box, item, lists[index], lists[index + 1]):
            lists[end], lists[end + 1] = lists[index], lists[index + 1]
            end += 2
    if wanted:
        lists[end], lists[end + 1] = box, item
        end += 2
    return end


@kernel
def keep_nearest(problem: Problem, seen: Ints, lists: Ints, first: int, last: int, place: int) -> int:
    """Keep only the boxes that are the best to go back to from `place`, or from some closed box. Returns the new end.

    That is safe only if going back is worth at least 0 from all of those, for then the agent never passes through an
    open box, so it goes back from nowhere else.
    """
    if not 2 < last - first <= 120:
        return last
    useful = 0
    for start in range(1, len(seen)):
        if seen[start] >= 0 and start != place:
            continue
        best, best_bit, here = -np.inf, 0, -np.inf
        for index in range(first, last, 2):
            take = problem.takes[lists[index + 1]]
            value = problem.discount * take - distance(problem, start, lists[index])
            if lists[index] == start:
                here = take
            elif value > best:
                best, best_bit = value, 1 << (index - first) // 2
        if max(best, here) < 0:
            return last
        useful |= best_bit if best > here else 0
        if useful == (1 << (last - first) // 2) - 1:
            return last
    end = first
    for index in range(first, last, 2):
        if useful >> (index - first) // 2 & 1:
            lists[end], lists[end + 1] = lists[index], lists[index + 1]
            end += 2
    return end


@inlined
def best_level(problem: Problem, fallbacks: Ints) -> int:
    level = 0
    for index in range(1, len(fallbacks), 2):
        level = max(level, problem.levels[fallbacks[index]])
    return level
