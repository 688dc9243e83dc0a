"""The picture of a decision tree, which reads from left to right."""

from collections import defaultdict

import numpy as np

from boxesworld.plot.lettering import fitted, percent, signed, text_width, titled
from boxesworld.plot.sheet import FAINT, GREY, HEADING_HEIGHT, INK, MARGIN, ROUTE, TAKEN, Rectangle, Sheet
from boxesworld.plot.tokens import item_tokens
from boxesworld.plot.tree import Branch, Node
from boxesworld.world import BoxWorld

_ROW, _SIZE = 26.0, 9.5
_TOKEN = 18.0  # the width of one
_FORK = 30.0  # across the curves that fan out from a node
_PADDING = 8.0
_MOST_TOKENS, _MOST_LISTED = 4, 48
_LEAST_WIDTH = 600.0
_STYLES = {"open": ("#e6eefc", ROUTE), "take": ("#e2f3e9", TAKEN)}  # fill and text
_OTHER_STYLE = ("#eeeef0", GREY)


def draw_tree(world: BoxWorld, tree: Node) -> Sheet:
    return _TreePicture(world, tree).sheet


class _TreePicture:
    def __init__(self, world: BoxWorld, tree: Node) -> None:
        self._world, self._tokens = world, item_tokens(world.items)
        self._node_widths: dict[int, float] = defaultdict(float)  # by level, of nodes that branch
        self._label_widths: dict[int, float] = defaultdict(float)
        self._measure(tree, 0)
        width = max(_LEAST_WIDTH, self._right_edge(tree, 0) + MARGIN)
        key = self._key(width)
        top = HEADING_HEIGHT + 20 * (key[-1][2] + 1) + 10
        self.sheet = Sheet(width, top + _ROW * tree.leaves + MARGIN)
        guide = "Left to right: each fork shows the items that a box may hold, and their chance."
        self.sheet.heading(titled(world.name, "the policy"), guide + (" … marks a cut." if tree.cut_off else ""))
        for item, x, row in key:
            y = HEADING_HEIGHT + 6 + 20 * row
            self._tokens[item].draw(self.sheet, x + 8, y, 8)
            self.sheet.text(x + 21, y, self._key_text(item), _SIZE)
        self._draw(tree, 0, top)

    def _key(self, width: float) -> list[tuple[int, float, int]]:
        """The best items, each with its x and its row."""
        entries, x, row = [], MARGIN, 0
        for item in np.argsort(-self._world.arrays.rewards, kind="stable")[:_MOST_LISTED].tolist():
            needed = 21 + text_width(self._key_text(item), _SIZE)
            if x + needed > width - MARGIN:
                x, row = MARGIN, row + 1
            entries.append((item, x, row))
            x += needed + 18
        return entries

    def _key_text(self, item: int) -> str:
        return f"{self._name(item)}  {signed(self._world.arrays.rewards[item])}"

    def _name(self, item: int) -> str:
        return fitted(self._tokens[item].name, 120, _SIZE)

    def _words(self, node: Node) -> str:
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
        return text_width(self._words(node), _SIZE, bold=bool(node.branches)) + 2 * _PADDING

    def _measure(self, node: Node, level: int) -> None:
        for branch in node.branches:
            self._node_widths[level] = max(self._node_widths[level], self._node_width(node))
            label = _TOKEN * min(len(branch.items), _MOST_TOKENS + 1) + 48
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
        self.sheet.rectangle(Rectangle(left, y - 10, right, y + 10), fill, radius=6)
        self.sheet.text(
            (left + right) / 2, y, self._words(node), _SIZE, colour=colour, align="center", bold=bool(heights)
        )
        return y

    def _draw_branch(self, branch: Branch, start: tuple[float, float], end: tuple[float, float]) -> None:
        sheet, y = self.sheet, end[1]
        t = np.linspace(0, 1, 24)
        xs = start[0] + (_FORK - 2) * (1.5 * t - 1.5 * t**2 + t**3)
        sheet.lines([np.column_stack([xs, start[1] + (y - start[1]) * (3 * t**2 - 2 * t**3)])], FAINT, 1.2)
        x = start[0] + _FORK
        for item in branch.items[:_MOST_TOKENS]:
            self._tokens[item].draw(sheet, x + _TOKEN / 2, y, 8.5)
            x += _TOKEN
        if len(branch.items) > _MOST_TOKENS:
            sheet.text(x + _TOKEN / 2, y, "…", _SIZE, colour=INK, align="center")
            x += _TOKEN
        chance = percent(branch.probability)
        sheet.text(x + 3, y, chance, 8.5, colour=GREY)
        sheet.arrow(np.array([(x + 7 + text_width(chance, 8.5), y), (end[0] - 2, y)]), FAINT, 1.2)
