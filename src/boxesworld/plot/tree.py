"""The top of a policy as a tree, which branches wherever a box may hold several items."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from boxesworld.belief import Belief
from boxesworld.checks import whole_number
from boxesworld.plot.formats import MOST_DEPTH
from boxesworld.values import Action, Move
from boxesworld.world import BoxWorld

_MOST_LEAVES = 300  # about 14,000 pixels of height
_PAGE_LEAVES = 30
_DEEPEST_BY_DEFAULT = 4
_MOST_BRANCHES = 12  # of one node; the rarest items beyond that are not followed
_MOST_DECISIONS = 20_000
_LONGEST_WALK = 200


class WorldPolicy(Protocol):
    @property
    def world(self) -> BoxWorld: ...

    def __call__(self, belief: Belief, /) -> Action: ...


class Branch(NamedTuple):
    items: tuple[int, ...]  # all lead to the same plan
    probability: float
    node: "Node"


@dataclass(frozen=True)
class Node:
    """Walk through boxes that hold no surprise, then do one thing."""

    walk: tuple[int, ...]
    ending: Literal["open", "take", "repeat", "give up", "stay", "go on"]
    boxes: tuple[int, ...] = ()  # the box to open, or the round to repeat for ever
    item: int | None = None  # to take
    branches: tuple[Branch, ...] = ()  # empty after "open" where the tree is cut off

    @property
    def leaves(self) -> int:
        return sum(branch.node.leaves for branch in self.branches) or 1

    @property
    def cut_off(self) -> bool:
        if self.branches:
            return any(branch.node.cut_off for branch in self.branches)
        return self.ending in ("open", "go on")


def decision_tree(policy: WorldPolicy, depth: int | None) -> Node:
    if not isinstance(getattr(policy, "world", None), BoxWorld):
        raise TypeError("The policy does not say what world it is for; pass solve(world).policy, or set policy.world.")
    deepest = _DEEPEST_BY_DEFAULT if depth is None else whole_number(depth, "depth", 1, MOST_DEPTH)
    grower, start = _Grower(policy), policy.world.initial_belief()
    tree = grower.grow(start, 1)
    for level in range(2, deepest + 1):
        deeper = grower.grow(start, level)
        if deeper.leaves > (_PAGE_LEAVES if depth is None else _MOST_LEAVES) or grower.exhausted:
            if depth is None:
                break
            raise ValueError(f"depth={depth} gives a tree too large to draw; use a depth of at most {level - 1}.")
        tree = deeper
    return tree


class _Grower:
    def __init__(self, policy: WorldPolicy) -> None:
        self._policy, self._world = policy, policy.world
        self._decisions: dict[Belief, Action] = {}

    @property
    def exhausted(self) -> bool:
        return len(self._decisions) >= _MOST_DECISIONS

    def grow(self, belief: Belief, depth: int) -> Node:
        walk: list[int] = []
        passed: dict[Belief, int] = {}
        while len(walk) < _LONGEST_WALK and not self.exhausted:
            if belief in passed:
                return Node(tuple(walk[: passed[belief]]), "repeat", tuple(walk[passed[belief] :]))
            passed[belief] = len(walk)
            if belief not in self._decisions:
                self._decisions[belief] = self._policy(belief)
            action = self._decisions[belief]
            sightings = belief.observation_probabilities(action)
            if not isinstance(action, Move):
                if belief.box is None:
                    return Node((), "give up" if self._world.take_at_spawn == "end" else "stay")
                return Node(tuple(walk), "take", item=belief.knowledge.seen[belief.box])
            if len(sightings) > 1:
                branches = self._branches(belief, action, depth - 1) if depth else ()
                return Node(tuple(walk), "open", (action.box,), branches=branches)
            walk.append(action.box)
            belief = belief.update(action, *sightings)
        return Node(tuple(walk), "go on")

    def _branches(self, belief: Belief, move: Move, depth: int) -> tuple[Branch, ...]:
        """Best items first, with one branch for all those that lead to the same plan."""
        world, sightings = self._world, belief.observation_probabilities(move)
        followed = set(sorted(sightings, key=lambda item: -sightings[item])[:_MOST_BRANCHES])
        plans: dict[Node, list[int]] = {}
        for item in sorted(map(world.observation_index, sightings), key=lambda item: -world.arrays.rewards[item]):
            name = world.items[item]
            node = self.grow(belief.update(move, name), depth) if name in followed else Node((), "go on")
            plans.setdefault(node, []).append(item)
        return tuple(
            Branch(tuple(items), sum(sightings[world.items[item]] for item in items), node)
            for node, items in plans.items()
        )
