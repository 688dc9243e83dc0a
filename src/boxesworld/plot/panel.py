"""The column beside the map: the items, a key, and lists."""

import numpy as np

from boxesworld.plot.boxes import Contents, draw_chances, draw_crate, draw_spawn
from boxesworld.plot.layout import MAP, PAGE, Layout
from boxesworld.plot.lettering import fitted, signed
from boxesworld.plot.sheet import FAINT, GREY, INK, MARGIN, RULE, Rectangle, Sheet

LEFT, RIGHT = MAP.right + 20, PAGE[0] - MARGIN
ICON_X, TEXT_X = LEFT + 8, LEFT + 24
ROW, SIZE = 19.0, 9.5
_MOST_ITEMS = 9


class Panel:
    """Fills downwards, a row at a time."""

    def __init__(self, sheet: Sheet) -> None:
        self.sheet = sheet
        self._top = MAP.top - 12

    @property
    def rows_left(self) -> int:
        return int((MAP.bottom - self._top) / ROW)

    def next_row(self) -> float:
        """Claim a row, and return the y of its middle."""
        self._top += ROW
        return self._top - ROW / 2

    def section(self, title: str, column: str = "") -> None:
        self._top += 12
        y = self.next_row() - 3
        self.sheet.text(LEFT, y, title, SIZE, bold=True)
        self.sheet.text(RIGHT, y, column, 8.5, colour=GREY, align="right")
        self.sheet.lines([[(LEFT, y + 9), (RIGHT, y + 9)]], RULE, 0.8)

    def row(self, text: str, figure: str = "", colour: str = INK) -> float:
        """Write a row, and return the y for its icon."""
        y = self.next_row()
        self.sheet.text(TEXT_X, y, fitted(text, RIGHT - TEXT_X - 6.5 * len(figure), SIZE), SIZE, colour=colour)
        self.sheet.text(RIGHT, y, figure, SIZE, colour=colour, align="right")
        return y

    def items(self, contents: Contents) -> None:
        """The items, best first."""
        self.section("Items", "reward")
        order = np.argsort(-contents.rewards, kind="stable")
        listed = order if len(order) <= _MOST_ITEMS else order[: _MOST_ITEMS - 1]
        for item in listed:
            token = contents.tokens[item]
            y = self.row(f"   {token.name}", signed(contents.rewards[item]))
            token.draw(self.sheet, ICON_X, y, 8)
            self.sheet.rectangle(Rectangle.around(TEXT_X, y, 7, 7), token.colour)  # as in bars and specks
        if len(listed) < len(order):
            self.row(f"and {len(order) - len(listed):,} more", colour=GREY)

    def key(self, contents: Contents, layout: Layout) -> None:
        self.section("Key")
        draw_spawn(self.sheet, ICON_X, self.row("spawn"), 7.5)
        if layout.detailed:
            if contents.sure.any():
                draw_crate(self.sheet, ICON_X, self.row("box with a known item"), 13, opened=True)
            if not contents.sure.all():
                draw_crate(self.sheet, ICON_X, self.row("box with an unseen item"), 13, opened=False)
            if contents.expected_range:
                bar = Rectangle.around(ICON_X, self.row("chance of each item"), 17, 6)
                draw_chances(self.sheet, bar, contents.chances[contents.sure.argmin()], contents.tokens)
            return
        if contents.sure.any():
            y = self.row("the best item")
            self.sheet.rectangle(
                Rectangle.around(ICON_X, y, 10, 10),
                contents.tokens[contents.rewards.argmax()].colour,
                edge=INK,
                weight=1.4,
            )
        if contents.expected_range:
            ends = sorted(set(contents.expected_range), reverse=True)
            for expected, shade in zip(ends, contents.shades(np.array(ends)), strict=True):
                y = self.row("unseen, mean reward", signed(expected))
                self.sheet.rectangle(Rectangle.around(ICON_X, y, 10, 10), shade)
        elif not contents.sure.all():
            self.row("faint boxes are unseen", colour=GREY)

    def overview(self, layout: Layout, side: float) -> None:
        """The whole world in small, at the foot of the panel, with a frame round the part on the map."""
        area = Rectangle(LEFT, MAP.bottom - side, LEFT + side, MAP.bottom)
        corners = np.array([MAP[:2], MAP[2:]])
        low, high = np.minimum(layout.exact.min(axis=0), corners[0]), np.maximum(layout.exact.max(axis=0), corners[1])
        scale = side / (high - low).max()
        origin = np.array([area.left, area.top]) + side / 2 - (low + high) / 2 * scale
        self.sheet.squares(origin + layout.exact[1 :: 1 + len(layout.exact) // 2000] * scale, 1.3, [FAINT])
        self.sheet.rectangle(Rectangle(*(origin + corners * scale).ravel()), "none", edge=INK)
        for line, words in enumerate(
            ("The map shows", f"{len(layout.boxes):,} of {len(layout.exact) - 1:,}", "boxes.")
        ):
            self.sheet.text(area.right + 10, area.bottom - 32 + 13 * line, words, 8.5, colour=GREY)
