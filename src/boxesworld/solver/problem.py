"""A world with independent boxes, arranged for the search."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boxesworld.arrays import TAKE_COST, WAIT_COST, Knowledge, WorldArrays
from boxesworld.solver.compiling import inlined

Floats = NDArray[np.float64]
Ints = NDArray[np.int32]

MAX_LEVELS = 6
REMEMBERED_ITEMS = 3  # the best few that a route may go back for
NEARBY_ENTRIES = 1 << 21  # in all the lists of nearby boxes together


class Problem(NamedTuple):
    positions: Floats  # (places, 2)
    priors: Floats  # (places, items); the spawn's row is unused
    takes: Floats  # (items,): what Take pays
    # The upper bound knows only the *level* of the best item seen. It rounds what that item pays up to `level_takes`.
    levels: Ints  # (items,); -1 for an item that is always taken at once
    level_takes: Floats  # ascending
    remembered_items: Ints
    nearby: Ints  # (places, some): the other boxes, nearest first. All of them, unless the world is large
    discount: float
    waiting: float  # the value of waiting for ever
    spawn_stop: float  # the value of never leaving the spawn


@inlined
def distance(problem: Problem, a: int, b: int) -> float:
    dx, dy = problem.positions[a, 0] - problem.positions[b, 0], problem.positions[a, 1] - problem.positions[b, 1]
    return math.sqrt(dx * dx + dy * dy)


@inlined
def lists_every_box(problem: Problem) -> bool:
    return bool(problem.nearby.shape[1] == len(problem.positions) - 2)


def make_problem(arrays: WorldArrays, start: Knowledge, memory_limit: float) -> Problem:
    takes = arrays.rewards - TAKE_COST
    possible = np.flatnonzero(arrays.priors.any(axis=0))
    best = takes[possible].max()
    # Going on from the best item can only delay it, which is no gain unless it is negative. It still needs a level
    # if the agent has already found it, and so may have walked away.
    kept = possible[(takes[possible] < best) | (best < 0) | (best in takes[list(start.seen.values())])]
    level_takes = np.unique(takes[kept]) if len(kept) else np.array([best])
    if len(level_takes) > MAX_LEVELS:
        level_takes = level_takes[np.linspace(0, len(level_takes) - 1, MAX_LEVELS).round().astype(int)]
    levels = np.full(len(takes), -1, np.int32)
    levels[kept] = np.searchsorted(level_takes, takes[kept])
    waiting = -WAIT_COST / (1 - arrays.discount)
    return Problem(
        positions=np.array(arrays.positions),
        priors=np.vstack([np.zeros_like(takes), arrays.priors]),
        takes=takes,
        levels=levels,
        level_takes=level_takes,
        remembered_items=kept[np.argsort(-takes[kept], kind="stable")[:REMEMBERED_ITEMS]].astype(np.int32),
        nearby=_nearby(arrays.positions, int(min(NEARBY_ENTRIES, memory_limit / 200))),
        discount=float(arrays.discount),
        waiting=float(waiting),
        spawn_stop=float(-TAKE_COST if arrays.take_at_spawn_ends else -TAKE_COST / (1 - arrays.discount)),
    )


def _nearby(positions: Floats, entries: int) -> Ints:
    boxes = len(positions) - 1
    count = min(boxes - 1, max(16, entries // boxes))
    if count == boxes - 1:
        order = np.argsort(np.hypot(*(positions[:, None] - positions[1:]).transpose(2, 0, 1)), axis=1, kind="stable")
    else:
        from scipy.spatial import KDTree

        order = KDTree(positions[1:]).query(positions, count + 1)[1]
    return np.ascontiguousarray(order[:, 1:] + 1, np.int32)  # each box is its own nearest; the spawn's row is unused
