"""Finds a good route by beam search in the relaxed game, guided by the table of upper bounds."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boxesworld.solver.compiling import entry_point, inlined, kernel
from boxesworld.solver.nodes import OPEN_BOX, PLACE, WORK, Record, Records, Search, root_twin, with_fact
from boxesworld.solver.plans import END, LEG, new_link
from boxesworld.solver.problem import Floats, Ints, Problem, distance
from boxesworld.solver.relaxation import Relaxation

MAX_LEGS = 1000
MOVE = np.dtype([("score", "f8"), ("walker", "i4"), ("box", "i4")])


class Beam(NamedTuple):
    """Each *walker* is a route so far. The first axis of 2 holds this step's walkers and the next's, by turns."""

    opened: NDArray[np.uint8]  # (2, walkers, bytes): a bit for each place
    hashes: NDArray[np.uint64]  # (2, walkers): of the open set
    earned: Floats  # (2, walkers): expected discounted reward so far
    weights: Floats  # (2, walkers, levels): the discounted chance of still walking, at each level
    trail: Ints  # (legs, walkers, 2): the box, and the walker of the step before
    moves: Records  # a heap of the best moves, the worst on top
    taken: NDArray[np.uint64]  # a hash table, to drop walkers that differ only in the order of their past
    forgetful: bool  # whether walkers never go back for what they find, which errs the other way from the relaxed game


def new_beam(problem: Problem, walkers: int, forgetful: bool) -> Beam:
    places = len(problem.positions)
    return Beam(
        opened=np.zeros((2, walkers, places // 8 + 1), np.uint8),
        hashes=np.zeros((2, walkers), np.uint64),
        earned=np.zeros((2, walkers)),
        weights=np.zeros((2, walkers, len(problem.level_takes))),
        trail=np.zeros((min(places, MAX_LEGS), walkers, 2), np.int32),
        moves=np.zeros(walkers + 1, MOVE),
        taken=np.zeros(8 * walkers, np.uint64),
        forgetful=forgetful,
    )


@inlined
def _memory(problem: Problem, table: Relaxation, opened: NDArray[np.uint8], box: int) -> int:
    memory = 0
    for bit in range(table.width):
        other = problem.nearby[box, bit]
        memory |= (opened[other >> 3] >> (other & 7) & 1) << bit
    return memory


@kernel
def _replace_worst(moves: Records, size: int, score: float, walker: int, box: int) -> None:
    slot = 0
    while 2 * slot + 1 < size:
        child = 2 * slot + 1
        if child + 1 < size and moves[child + 1]["score"] < moves[child]["score"]:
            child += 1
        if moves[child]["score"] >= score:
            break
        moves[slot], slot = moves[child], child
    moves[slot]["score"], moves[slot]["walker"], moves[slot]["box"] = score, walker, box


@kernel
def _offer_moves(problem: Problem, table: Relaxation, beam: Beam, side: int, walker: int, place: int) -> int:
    """Put a walker's best moves in the heap. Returns the work done."""
    opened, weights, moves = beam.opened[side, walker], beam.weights[side, walker], beam.moves
    weight = anywhere = 0.0
    for level in range(len(weights)):
        weight, anywhere = weight + weights[level], anywhere + weights[level] * table.best_anywhere[level]
    work = 0
    for rank in range(problem.nearby.shape[1] if place else len(problem.positions) - 1):
        box = problem.nearby[place, rank] if place else rank + 1
        work += 8
        if opened[box >> 3] >> (box & 7) & 1:
            continue
        base, score = beam.earned[side, walker] - weight * distance(problem, place, box), 0.0
        if place and base + problem.discount * anywhere <= moves[0]["score"]:
            break
        for level in range(len(weights)):
            score += weights[level] * table.best_arrive[box, level]
        if base + problem.discount * score > moves[0]["score"]:
            memory, score = _memory(problem, table, opened, box), 0.0
            for level in range(len(weights)):
                score += weights[level] * table.arrive[box, level, memory]
            if base + problem.discount * score > moves[0]["score"]:
                _replace_worst(moves, len(moves) - 1, base + problem.discount * score, walker, box)
            work += 100
    return work


@kernel
def _walk(
    problem: Problem, table: Relaxation, beam: Beam, side: int, old: int, new: int, place: int, box: int
) -> float:
    """Make walker `new` from `old` by one move, stopping wherever the table says to. Returns its worth if it ends."""
    opened, weights, cost = beam.opened[1 - side, new], beam.weights[1 - side, new], distance(problem, place, box)
    for byte in range(len(opened)):
        opened[byte] = beam.opened[side, old, byte]
    opened[box >> 3] |= 1 << (box & 7)
    memory, earned, ending = _memory(problem, table, opened, box), beam.earned[side, old], 0.0
    way_back = distance(problem, box, problem.nearby[box, 0]) if problem.nearby.shape[1] else np.inf
    for level in range(len(weights)):
        weights[level] = 0
    for level in range(len(weights)):
        earned -= beam.weights[side, old, level] * cost
        for item in range(len(problem.takes)):
            weight = beam.weights[side, old, level] * problem.discount * problem.priors[box, item]
            after = level if beam.forgetful else max(level, problem.levels[item])
            stop = max(problem.takes[item], problem.waiting, problem.discount * problem.level_takes[after] - way_back)
            if problem.levels[item] < 0 or stop >= table.leave[box, after, memory]:
                earned += weight * stop
            else:
                weights[after], ending = weights[after] + weight, ending + weight * stop
    beam.earned[1 - side, new] = earned
    return earned + ending  # type: ignore[no-any-return]


@entry_point
def seek_route(problem: Problem, table: Relaxation, search: Search, beam: Beam, least_weight: float) -> None:
    """Give the root's twin, which must exist, the best route found. It ends once its weight is under `least_weight`."""
    root, walkers, count = search.frames[0], beam.earned.shape[1], 1
    for box in search.opened[: root["opened"]]:
        beam.opened[0, 0, box >> 3] |= 1 << (box & 7)
    beam.weights[0, 0, root["level"]], beam.trail[0, 0, 0] = 1, root["place"]
    best, best_leg, best_walker = -np.inf, 0, 0
    for leg in range(1, len(beam.trail)):
        side, moves = (leg - 1) & 1, beam.moves
        for slot in range(walkers):
            moves[slot]["score"], moves[slot]["box"] = best, 0
        for walker in range(count):
            search.counts[WORK] += _offer_moves(problem, table, beam, side, walker, beam.trail[leg - 1, walker, 0])
        for size in range(walkers - 1, 0, -1):  # heapsort, which leaves the best first
            moves[walkers] = moves[size]
            moved: Record = moves[walkers]
            moves[size] = moves[0]
            _replace_worst(moves, size, moved["score"], moved["walker"], moved["box"])
        count, heaviest = 0, 0.0
        for slot in range(walkers):
            old, box = moves[slot]["walker"], moves[slot]["box"]
            open_set = with_fact((beam.hashes[side, old], np.uint64(0)), OPEN_BOX, box, 0)
            mark = with_fact(open_set, PLACE, box, 0)[0]
            if box == 0 or beam.taken[mark % np.uint64(len(beam.taken))] == mark:
                continue
            beam.taken[mark % np.uint64(len(beam.taken))], beam.hashes[1 - side, count] = mark, open_set[0]
            beam.trail[leg, count, 0], beam.trail[leg, count, 1] = box, old
            worth = _walk(problem, table, beam, side, old, count, beam.trail[leg - 1, old, 0], box)
            if worth > best:
                best, best_leg, best_walker = worth, leg, count
            for weight in beam.weights[1 - side, count]:
                heaviest = max(heaviest, weight)
            count += 1
        search.counts[WORK] += count * (300 + beam.opened.shape[2] // 4 + 10 * len(problem.takes))
        if heaviest < least_weight:
            break

    twin = root_twin(search)
    twin["route"] = END
    for leg in range(best_leg, 0, -1):
        twin["route"] = new_link(search.plans, LEG, beam.trail[leg, best_walker, 0], twin["route"])
        best_walker = beam.trail[leg, best_walker, 1]
    twin["lower"] = max(twin["lower"], min(best, twin["upper"]))
