"""Solves a world of independent boxes: tightens the table and the search in turn, and gives both their memory."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from boxesworld.arrays import Knowledge, WorldArrays
from boxesworld.solver import search
from boxesworld.solver.beam import MAX_LEGS, new_beam, seek_route
from boxesworld.solver.controller import Controller
from boxesworld.solver.nodes import FRAME, KEPT_CEILINGS, NODE, OUTCOME, WORK, Search, copy_nodes
from boxesworld.solver.plans import FIRST_RECORD, TAKE_HERE
from boxesworld.solver.polish import polish_route
from boxesworld.solver.problem import make_problem
from boxesworld.solver.relaxation import loosest_relaxation, sweep, table_bytes, widened
from boxesworld.solver.routes import new_route
from boxesworld.solver.unfold import Graph, unfold

# Work is counted, not timed, so that a run that ends on its gap gives the same policy every time. A unit is 2 to 5 ns.
SLICE = 20_000_000  # between looks at the clock
MAX_WIDTH = 16  # bits of the relaxation's memory
MAX_SWEEPS = 150  # at one width
MAX_WALKERS = 4096  # in a beam
PATIENCE = 60  # changes to a route, per stop, that may gain nothing before polishing ends
MAX_DEPTH = 8192  # moves that the search looks ahead
FIRST_STEP = 5e-4  # by which the upper bound is pressed down, as a share of the values' size
FINEST = 1e-12  # the least gap that is sought, as a share of the values' size

# Shares of the memory limit. Growing an array needs room for the old one too, and the policy needs the rest.
TABLE_SHARE, BEAM_SHARE, NODES_SHARE, PLANS_SHARE = 0.08, 0.02, 0.40, 0.12


class OutOfMemory(Exception):
    """The search cannot go on within its limit. Its bounds so far stand."""


class Answer(NamedTuple):
    done: bool
    lower: float
    upper: float


class Planner:
    """`lower` and `upper` bound the value of the belief last given to `aim_at`; it must follow from `start`."""

    def __init__(self, arrays: WorldArrays, start: Knowledge, memory_limit: float) -> None:
        self._problem = problem = make_problem(arrays, start, memory_limit)
        self._memory_limit = memory_limit
        self._table, self._table_work = loosest_relaxation(problem), 0
        self._greatest_take = float(self._table.best_anywhere[0])
        places, items = problem.priors.shape
        depth = min(4 * places + 64, MAX_DEPTH)
        self._search = Search(
            nodes=np.zeros(1024, NODE),
            counts=np.zeros(2, np.int64),
            plans=np.zeros(4096 + 2 * (places + 4) * (items + 6), np.int32),
            frames=np.zeros(depth, FRAME),
            seen=np.zeros(places, np.int32),
            opened=np.zeros(places, np.int32),
            fallbacks=np.zeros(4 * places + depth * min(2 * places, 256), np.int32),
            outcomes=np.zeros(items, OUTCOME),
            ceilings=np.zeros((depth, KEPT_CEILINGS)),
            route=new_route(min(places, MAX_DEPTH)),
            scratch=np.zeros((3, places)),
        )
        self._search.plans[0] = FIRST_RECORD
        self.aim_at(start)
        self._open_at_start = self._search.seen.copy()

    @property
    def work(self) -> int:
        return int(self._search.counts[WORK]) + self._table_work

    def aim_at(self, knowledge: Knowledge) -> None:
        problem, self._root = self._problem, knowledge
        boxes, items = np.array(list(knowledge.seen.items()), np.int32).reshape(-1, 2).T.copy()
        search.set_root(problem, self._search, knowledge.place, boxes, items)
        self._take_now = float(problem.takes[knowledge.seen[knowledge.place]]) if knowledge.place else -math.inf
        self.lower, self.upper, self._plan = self._take_now, self._greatest_take, TAKE_HERE
        self._step, self._narrowing = FIRST_STEP * (1 + self._greatest_take), 0.9
        self._twin_is_spent = False
        if self._take_now < self.upper:
            self._ask(True, math.inf, math.inf, 1000)

    def tighten(self, gap: float) -> Iterator[None]:
        """Work until the bounds are within `gap`, pausing every few hundredths of a second. Raises OutOfMemory."""
        if self._table_work == 0 and not self._within(gap):  # in a large world, even the first table takes seconds
            yield from self._seek_route(gap, 0)
        while not self._within(gap):
            width, budget, cost = self._next_width(), math.inf, 0
            if width > self._table.width or self._table_work == 0:
                before = self._table_work
                yield from self._tabulate(width, gap)
                cost = self._table_work - before
                yield from self._seek_route(gap, cost)
                if self._next_width() > width:
                    budget = self.work + 2 * cost + 1_000_000
            yield from self._search_until(gap, budget)
            if self._twin_is_spent:  # a wider table would mainly help the twin, so put it off
                yield from self._search_until(gap, budget + 10 * cost)

    def controller(self) -> Controller:
        """The policy that is worth `lower`."""
        problem, plans, route = self._problem, self._search.plans, self._search.route
        places, items = problem.priors.shape
        room = 1024 + 2 * int(plans[0]) // items  # pages that stay unused cost nothing
        while True:
            graph = Graph(
                actions=np.zeros(room, np.int32),
                successors=np.zeros((room, items), np.int32),
                size=np.zeros(1, np.int32),
                node_of_plan=np.zeros(plans[0], np.int32),
                node_of_stop=np.zeros((2, places), np.int32),
                node_of_mind=np.zeros(route.values.shape, np.int32),
                recent=np.zeros(room // 2, np.int32),
                pending=np.zeros((plans[0] // 2 + 1, 2), np.int32),
            )
            unfold(problem, plans, route, graph, self._plan, self._root.place)
            if (size := int(graph.size[0])) < room:  # one more is needed for drafts
                return Controller(self._root, graph.actions[:size], graph.successors[:size])
            room = 2 * size

    def _finest(self) -> float:
        return FINEST * (1 + self._greatest_take + abs(self.upper))

    def _within(self, gap: float) -> bool:
        return self.upper - self.lower <= max(gap, 4 * self._finest())

    def _next_width(self) -> int:
        width = min(self._table.width + 2 if self._table.width else 4, MAX_WIDTH, self._problem.nearby.shape[1])
        while width > self._table.width and table_bytes(self._problem, width) > TABLE_SHARE * self._memory_limit:
            width -= 1
        return width

    def _tabulate(self, width: int, gap: float) -> Iterator[None]:
        problem = self._problem
        self._table = table = widened(self._table, width)
        scratch = np.zeros(table.leave.shape[1:]), np.zeros(len(problem.level_takes)), np.zeros(1 << width, np.uint32)
        for _ in range(MAX_SWEEPS):
            box, largest, before = 1, 0.0, self._table_work
            while box < len(problem.positions):
                box, work, change = sweep(problem, table, self._open_at_start, box, SLICE, scratch)
                self._table_work, largest = self._table_work + work + 1, max(largest, change)
                yield
            if self._table_work - before > SLICE / 20:  # dear enough that the root should not wait for the last sweep
                self._ask(False, self.lower + gap, gap / 5, 1000)
            if self._within(gap):
                break
            if largest <= max(gap / 30, min(self.upper - self.lower, self._greatest_take) / 1000, self._finest()):
                break

    def _seek_route(self, gap: float, work: int) -> Iterator[None]:
        """Spend about a quarter of `work` on each of two beam searches, and as much on polishing their routes."""
        least_weight = max(gap, self._finest()) / 100 / (1 + self._greatest_take - self._problem.waiting)
        for forgetful in (True, False):
            if self._within(gap):
                return
            self._prepare_twin()
            beam = new_beam(self._problem, self._walkers(work), forgetful)
            seek_route(self._problem, self._table, self._search, beam, least_weight)
            self._ask(True, math.inf, math.inf, 1000)
            yield
            yield from self._polish(gap, work // 4)

    def _walkers(self, work: int) -> int:
        places, items = self._problem.priors.shape
        legs = min(places, MAX_LEGS)
        affordable = work / 4000 / min(places, 200)  # few routes run to the last leg
        prompt = 10 * SLICE / legs / (1000 + 40 * items)  # a beam search cannot pause for the clock
        fitting = BEAM_SHARE * self._memory_limit / (places / 4 + 8 * legs + 300)
        return max(1, int(min(affordable, prompt, fitting, MAX_WALKERS)))

    def _polish(self, gap: float, work: int) -> Iterator[None]:
        """Improve the twin's route until that stops paying, or `work` is spent."""
        budget, fruitless = self.work + work, 0.0
        while self.work < budget and fruitless < PATIENCE and not self._within(gap):
            self._prepare_twin()
            gain, tries = polish_route(self._problem, self._search, min(SLICE, work // 8 + 1))
            fruitless = 0.0 if gain > (self.upper - self.lower) / 1000 else fruitless + tries
            self._ask(True, math.inf, math.inf, 1000)
            yield

    def _prepare_twin(self) -> None:
        """Make the root's twin, and room for a new route."""
        while not self._ask(False, math.inf, math.inf, 1000).done:
            pass

    def _search_until(self, gap: float, budget: float) -> Iterator[None]:
        while not self._within(gap) and self.work < budget:
            yield from self._round(max(gap, self._finest()), budget)

    def _round(self, gap: float, budget: float) -> Iterator[None]:
        """Narrow the gap by a step: in the relaxed game, which is cheaper, while that has much to give."""
        twin, width = self._ask(False, math.inf, math.inf, 1000), self.upper - self.lower
        exact = self._twin_is_spent = twin.upper - twin.lower <= max(gap / 4, width / 50)
        if exact:
            tolerance = max(gap, width * self._narrowing)
            enough = self.lower + tolerance
        else:  # coming from above, the search visits only nodes that look better than the optimum
            step = min(max(self._step, gap / 4), (twin.upper - twin.lower) / 2 + gap / 8)
            enough = max(twin.upper - step, twin.lower + gap / 5, self.lower + gap * 0.99)
            tolerance = max(step / 2, gap / 5)
        began, done = self.work, False
        while not done and self.work < budget and not self._within(gap):
            done = self._ask(exact, enough, tolerance, int(min(SLICE, budget - self.work))).done
            self._ask(True, math.inf, math.inf, 1000)  # takes up the twin's route at once
            yield
        # A round that is cut short shows little, so steps shrink as they grow dear.
        share = (self.work - began) / self.work
        if done and exact:
            self._narrowing = 0.5 if share < 0.1 else 0.8 if share < 0.5 else 0.9
        elif done:
            self._step = step * (2 if share < 0.1 else 1 if share < 0.5 else 0.5)

    def _ask(self, exact: bool, enough: float, tolerance: float, work: int) -> Answer:
        status, lower, upper, plan = search.run(
            self._problem, self._table, self._search, exact, enough, tolerance, work
        )
        if exact and lower > self.lower:
            self.lower, self._plan = lower, plan
        self.upper = max(min(self.upper, upper), self.lower)  # the lower bound includes taking at once
        self._make_room(status)
        return Answer(status == search.DONE, lower, upper)

    def _make_room(self, status: int) -> None:
        nodes, plans = self._search.nodes, self._search.plans
        if status == search.NEEDS_NODES:
            grown = np.zeros(self._grown_size(len(nodes), NODES_SHARE / NODE.itemsize), NODE)
            copy_nodes(nodes, grown)
            self._search = self._search._replace(nodes=grown)
        elif status == search.NEEDS_PLANS:
            longer = np.zeros(self._grown_size(len(plans), PLANS_SHARE / plans.itemsize), np.int32)
            longer[: plans[0]] = plans[: plans[0]]
            self._search = self._search._replace(plans=longer)
        elif status == search.TOO_DEEP:
            raise OutOfMemory

    def _grown_size(self, size: int, entries_per_byte: float) -> int:
        """The last growth is at least threefold, so that the old array is small beside the new."""
        most = int(min(entries_per_byte * self._memory_limit, 2**31 - 2))
        if size >= most:
            raise OutOfMemory
        return 3 * size if 9 * size <= most else most
