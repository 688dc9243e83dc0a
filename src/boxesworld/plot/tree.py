"""The picture of a policy: a tree that reads from left to right, and branches wherever a box may hold several items."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

import numpy as np

from boxesworld._model.spaces import Action, Move
from boxesworld.belief import Belief
from boxesworld.plot.canvas import BLACK, GREY, HEADING_HEIGHT, LIGHT_GREY, MARGIN, ROUTE, TAKEN, Canvas, Rectangle
from boxesworld.plot.icons import item_icons
from boxesworld.plot.text import ellipsise, format_percent, format_reward, format_title, text_width
from boxesworld.world import BoxWorld

_MAX_LEAVES = 300  # about 14,000 pixels of height
_PAGE_LEAVES = 30
_DEFAULT_DEPTH = 4
_MAX_BRANCHES = 12  # of one node; the rarest items beyond that are not followed
_MAX_DECISIONS = 20_000
_MAX_WALK = 200

_ROW, _SIZE = 26.0, 9.5
_ICON = 18.0  # the width of one
_FORK = 30.0  # across the curves that fan out from a node
_PADDING = 8.0
_MAX_ICONS, _MAX_LISTED = 4, 48
_MIN_WIDTH = 600.0
_STYLES = {"open": ("#e6eefc", ROUTE), "take": ("#e2f3e9", TAKEN)}  # fill and text
_OTHER_STYLE = ("#eeeef0", GREY)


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
    """Walk through boxes whose item is certain, then do one thing."""

    walk: tuple[int, ...]
    ending: Literal["open", "take", "repeat", "give up", "stay", "go on"]
    boxes: tuple[int, ...] = ()  # the box to open, or the cycle to repeat for ever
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
    max_depth = _DEFAULT_DEPTH if depth is None else depth
    builder, start = _TreeBuilder(policy), policy.world.initial_belief()
    tree = builder.build(start, 1)
    for level in range(2, max_depth + 1):
        deeper = builder.build(start, level)
        if deeper.leaves > (_PAGE_LEAVES if depth is None else _MAX_LEAVES) or builder.exhausted:
            if depth is None:
                break
            raise ValueError(f"depth={depth} gives a tree too large to draw; use a depth of at most {level - 1}.")
        tree = deeper
    return tree


class _TreeBuilder:
    def __init__(self, policy: WorldPolicy) -> None:
        self._policy, self._world = policy, policy.world
        self._decisions: dict[Belief, Action] = {}

    @property
    def exhausted(self) -> bool:
        return len(self._decisions) >= _MAX_DECISIONS

    def build(self, belief: Belief, depth: int) -> Node:
        walk: list[int] = []
        passed: dict[Belief, int] = {}
        while len(walk) < _MAX_WALK and not self.exhausted:
            if belief in passed:
                return Node(tuple(walk[: passed[belief]]), "repeat", tuple(walk[passed[belief] :]))
            passed[belief] = len(walk)
            if belief not in self._decisions:
                self._decisions[belief] = self._policy(belief)
            action = self._decisions[belief]
            observations = belief.observation_probabilities(action)
            if not isinstance(action, Move):
                if belief.box is None:
                    return Node((), "give up" if self._world.take_at_spawn == "end" else "stay")
                return Node(tuple(walk), "take", item=belief.knowledge.seen[belief.box])
            if len(observations) > 1:
                branches = self._branches(belief, action, depth - 1) if depth else ()
                return Node(tuple(walk), "open", (action.box,), branches=branches)
            walk.append(action.box)
            belief = belief.update(action, *observations)
        return Node(tuple(walk), "go on")

    def _branches(self, belief: Belief, move: Move, depth: int) -> tuple[Branch, ...]:
        """Best items first, with one branch for all those that lead to the same plan."""
        world, observations = self._world, belief.observation_probabilities(move)
        followed = set(sorted(observations, key=lambda item: -observations[item])[:_MAX_BRANCHES])
        plans: dict[Node, list[int]] = {}
        for item in sorted(map(world.observation_index, observations), key=lambda item: -world.arrays.rewards[item]):
            name = world.items[item]
            node = self.build(belief.update(move, name), depth) if name in followed else Node((), "go on")
            plans.setdefault(node, []).append(item)
        return tuple(
            Branch(tuple(items), sum(observations[world.items[item]] for item in items), node)
            for node, items in plans.items()
        )


def draw_tree(world: BoxWorld, tree: Node) -> Canvas:
    return _TreePicture(world, tree).canvas


class _TreePicture:
    def __init__(self, world: BoxWorld, tree: Node) -> None:
        self._world, self._icons = world, item_icons(world.items)
        self._node_widths: dict[int, float] = defaultdict(float)  # by level, of nodes that branch
        self._label_widths: dict[int, float] = defaultdict(float)
        self._measure(tree, 0)
        width = max(_MIN_WIDTH, self._right_edge(tree, 0) + MARGIN)
        key = self._legend(width)
        top = HEADING_HEIGHT + 20 * (key[-1][2] + 1) + 10
        self.canvas = Canvas(width, top + _ROW * tree.leaves + MARGIN)
        guide = "Left to right: each fork shows the items that a box may hold, and their chance."
        self.canvas.heading(format_title(world.name, "the policy"), guide + (" … marks a cut." if tree.cut_off else ""))
        for item, x, row in key:
            y = HEADING_HEIGHT + 6 + 20 * row
            self._icons[item].draw(self.canvas, x + 8, y, 8)
            self.canvas.text(x + 21, y, self._legend_text(item), _SIZE)
        self._draw(tree, 0, top)

    def _legend(self, width: float) -> list[tuple[int, float, int]]:
        """The best items, each with its x and its row."""
        entries, x, row = [], MARGIN, 0
        for item in np.argsort(-self._world.arrays.rewards, kind="stable")[:_MAX_LISTED].tolist():
            needed = 21 + text_width(self._legend_text(item), _SIZE)
            if x + needed > width - MARGIN:
                x, row = MARGIN, row + 1
            entries.append((item, x, row))
            x += needed + 18
        return entries

    def _legend_text(self, item: int) -> str:
        return f"{self._name(item)}  {format_reward(self._world.arrays.rewards[item])}"

    def _name(self, item: int) -> str:
        return ellipsise(self._icons[item].name, 120, _SIZE)

    def _label(self, node: Node) -> str:
        stops = [str(box) for box in node.walk]
        walk = " → ".join(stops if len(stops) <= 4 else [*stops[:2], "…", stops[-1]])
        round_trip = ", ".join([*map(str, node.boxes[:4]), *["…"] * (len(node.boxes) > 4)])
        ending = {
            "open": f"open box {round_trip}" + ("" if node.branches else " …"),
            "take": "" if node.item is None else f"take {self._name(node.item)}",
            "repeat": f"wait at {round_trip} for ever" if len(node.boxes) == 1 else f"visit {round_trip} for ever",
            "give up": "take nothing, and end",
            "stay": "stay at the spawn for ever",
            "go on": "…",
        }[node.ending]
        return f"go to {walk}, {ending}" if walk else ending

    def _node_width(self, node: Node) -> float:
        return text_width(self._label(node), _SIZE, bold=bool(node.branches)) + 2 * _PADDING

    def _measure(self, node: Node, level: int) -> None:
        for branch in node.branches:
            self._node_widths[level] = max(self._node_widths[level], self._node_width(node))
            label = _ICON * min(len(branch.items), _MAX_ICONS + 1) + 48
            self._label_widths[level] = max(self._label_widths[level], label)
            self._measure(branch.node, level + 1)

    def _left(self, level: int) -> float:
        return MARGIN + sum(self._node_widths[before] + _FORK + self._label_widths[before] for before in range(level))

    def _right_edge(self, node: Node, level: int) -> float:
        edges = (self._right_edge(branch.node, level + 1) for branch in node.branches)
        return max(edges, default=self._left(level) + self._node_width(node))

    def _draw(self, node: Node, level: int, top: float) -> float:
        """Draw a subtree in the rows from `top` down, and return the y of its root."""
        heights = []
        for branch in node.branches:
            heights.append(self._draw(branch.node, level + 1, top))
            top += _ROW * branch.node.leaves
        y = (heights[0] + heights[-1]) / 2 if heights else top + _ROW / 2
        left = self._left(level)
        right = left + (self._node_widths[level] if heights else self._node_width(node))
        for branch, branch_y in zip(node.branches, heights, strict=True):
            self._draw_branch(branch, (right, y), (self._left(level + 1), branch_y))
        fill, colour = _STYLES.get(node.ending, _OTHER_STYLE)
        if heights:
            fill, colour = colour, "white"
        self.canvas.rectangle(Rectangle(left, y - 10, right, y + 10), fill, radius=6)
        self.canvas.text(
            (left + right) / 2, y, self._label(node), _SIZE, colour=colour, align="center", bold=bool(heights)
        )
        return y

    def _draw_branch(self, branch: Branch, start: tuple[float, float], end: tuple[float, float]) -> None:
        canvas, y = self.canvas, end[1]
        t = np.linspace(0, 1, 24)
        xs = start[0] + (_FORK - 2) * (1.5 * t - 1.5 * t**2 + t**3)
        canvas.lines([np.column_stack([xs, start[1] + (y - start[1]) * (3 * t**2 - 2 * t**3)])], LIGHT_GREY, 1.2)
        x = start[0] + _FORK
        for item in branch.items[:_MAX_ICONS]:
            self._icons[item].draw(canvas, x + _ICON / 2, y, 8.5)
            x += _ICON
        if len(branch.items) > _MAX_ICONS:
            canvas.text(x + _ICON / 2, y, "…", _SIZE, colour=BLACK, align="center")
            x += _ICON
        prob = format_percent(branch.probability)
        canvas.text(x + 3, y, prob, 8.5, colour=GREY)
        canvas.arrow(np.array([(x + 7 + text_width(prob, 8.5), y), (end[0] - 2, y)]), LIGHT_GREY, 1.2)
