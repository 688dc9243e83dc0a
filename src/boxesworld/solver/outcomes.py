"""What is known so far about opening a box."""

import numpy as np

from boxesworld.solver.compiling import inlined, kernel
from boxesworld.solver.fallbacks import FEW_CLOSED, add_fallback, best_level, keep_nearest
from boxesworld.solver.nodes import OPEN_BOX, WORK, Record, Search, exact_key, find, twin_key, with_fact
from boxesworld.solver.plans import END, TAKE_HERE
from boxesworld.solver.problem import Problem
from boxesworld.solver.relaxation import Relaxation, memory_at
from boxesworld.solver.routes import best_stop


@inlined
def next_fallbacks(problem: Problem, search: Search, frame: Record, box: int, item: int) -> int:
    """After the frame's own list, write the one for finding `item` in `box`. Returns where it ends."""
    end = add_fallback(problem, search.fallbacks, frame["first"], frame["last"], box, item)
    if len(search.seen) - frame["opened"] <= FEW_CLOSED:
        end = keep_nearest(problem, search.seen, search.fallbacks, frame["last"], end, box)
    return end


@inlined
def twins_upper(problem: Problem, table: Relaxation, search: Search, frame: Record, box: int, memory: int) -> float:
    """An upper bound on opening `box`, from the outcomes' twins alone."""
    open_set, mean = with_fact((frame["open_high"], frame["open_low"]), OPEN_BOX, box, 0), 0.0
    last_level, going_on = -1, 0.0
    for item in range(len(problem.takes)):
        level = max(frame["level"], problem.levels[item])
        if level != last_level:
            node = search.nodes[find(search.nodes, twin_key(open_set, box, level))]
            last_level, going_on = level, min(table.leave[box, level, memory], node["upper"] if node["low"] else np.inf)
            search.counts[WORK] += 40
        mean += problem.priors[box, item] * max(problem.takes[item], going_on if problem.levels[item] >= 0 else -np.inf)
    return mean


@kernel
def assess(problem: Problem, table: Relaxation, search: Search, frame: Record, box: int) -> tuple[float, float]:
    """Fill in `search.outcomes` for each item that `box` may hold, and return the bounds' means.

    An outcome's `base` is its upper bound before any search at this frame's level of detail. For a relaxed frame,
    an outcome's `plan` is its route.
    """
    memory = memory_at(problem, table, search.seen, box)
    open_set = with_fact((frame["open_high"], frame["open_low"]), OPEN_BOX, box, 0)
    mean_lower = mean_upper = 0.0
    for item in range(len(problem.takes)):
        chance, take = problem.priors[box, item], problem.takes[item]
        lower, upper, plan = take, take, TAKE_HERE if frame["exact"] else END
        level, base = max(frame["level"], problem.levels[item]), take
        if chance > 0 and problem.levels[item] >= 0 and table.leave[box, level, memory] > take:
            search.counts[WORK] += 60
            going_on, going_on_plan, end = -np.inf, END, frame["last"]
            if frame["exact"]:
                end = next_fallbacks(problem, search, frame, box, item)
                level = best_level(problem, search.fallbacks[frame["last"] : end])
            upper = base = table.leave[box, level, memory]
            node = search.nodes[find(search.nodes, twin_key(open_set, box, level))]
            if node["low"] != 0:
                going_on, upper, going_on_plan = node["lower"], min(upper, node["upper"]), node["route"]
            if frame["exact"] and upper > take:
                search.counts[WORK] += 100
                base = upper
                fallbacks = search.fallbacks[frame["last"] : end]
                node = search.nodes[find(search.nodes, exact_key(open_set, box, fallbacks))]
                if node["low"] != 0:
                    going_on, upper, going_on_plan = node["lower"], min(upper, node["upper"]), node["plan"]
                else:
                    going_on, going_on_plan = best_stop(problem, fallbacks, box)
            if going_on > take and upper > take:
                lower, plan = going_on, going_on_plan
            upper = max(upper, take)
        outcome = search.outcomes[item]
        outcome["lower"], outcome["upper"], outcome["base"], outcome["plan"] = lower, upper, base, plan
        mean_lower += chance * lower
        mean_upper += chance * upper
    return mean_lower, mean_upper


@inlined
def outcome_tolerance(problem: Problem, search: Search, box: int, tolerance: float) -> float:
    """The gap that each outcome may keep, if their mean is to be within `tolerance`. Narrow ones lend their slack."""
    each, open_chance = tolerance, np.inf
    while True:
        spent = wide = 0.0
        for item in range(len(problem.takes)):
            gap = search.outcomes[item]["upper"] - search.outcomes[item]["lower"]
            if gap > each:
                wide += problem.priors[box, item]
            else:
                spent += problem.priors[box, item] * max(gap, 0)
        if wide == 0 or wide >= open_chance:
            return each
        each, open_chance = (tolerance - spent) / wide, wide


@inlined
def outcome_demand(problem: Problem, search: Search, box: int, goal: float, tolerance: float) -> tuple[int, float]:
    """The item to work on, or -1, and the upper bound that it must reach for the outcomes' mean to reach `goal`.

    All are asked for the same drop from their `base`, so that one which other paths have already pressed down is not
    pressed further, below its true value, which is costly to find out.
    """
    drop, askable, chosen = np.inf, np.inf, -1
    while True:
        mean = chance = 0.0
        chosen = -1
        for item in range(len(problem.takes)):
            outcome = search.outcomes[item]
            asked = outcome["upper"] > max(outcome["lower"] + tolerance, outcome["base"] - drop)
            mean += problem.priors[box, item] * (outcome["base"] if asked else outcome["upper"])
            if asked:
                chance, chosen = chance + problem.priors[box, item], item
        if chosen < 0:
            return -1, 0.0
        if chance >= askable:
            return chosen, max(search.outcomes[chosen]["base"] - drop, problem.takes[chosen] + tolerance)
        drop, askable = (mean - goal) / chance, chance
