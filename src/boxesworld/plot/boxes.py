"""The spawn and the boxes, with what is known of their contents."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, to_hex
from numpy.typing import NDArray

from boxesworld.plot.layout import Layout
from boxesworld.plot.sheet import FAINT, INK, PAPER, Floats, Rectangle, Sheet
from boxesworld.plot.tokens import Token

_CARDBOARD, _EDGE, _TAG = "#efe0c3", "#b08f5c", "#6f5430"
_SHADES = np.array(
    [to_hex(rgba) for rgba in LinearSegmentedColormap.from_list("", ["#e3d5b8", "#6f5430"], 12)(range(12))]
)
_FAINT_ALPHA = 0.55  # of the veil over contents that the agent has not seen


@dataclass(frozen=True, eq=False)
class Contents:
    """What a picture shows in the boxes."""

    tokens: list[Token]
    rewards: Floats  # (items,)
    chances: Floats  # (boxes, items)
    truth: NDArray[np.intp] | None = None  # (boxes,): shown faintly where `chances` is unsure

    @cached_property
    def sure(self) -> NDArray[np.bool_]:
        return np.asarray(np.count_nonzero(self.chances, axis=1) == 1)

    @cached_property
    def expected(self) -> Floats:
        return self.chances @ self.rewards

    @cached_property
    def expected_range(self) -> tuple[float, float] | None:
        """The least and greatest expected reward of the boxes whose item is hidden, if there are any."""
        if self.truth is not None or self.sure.all():
            return None
        unsure = self.expected[~self.sure].round(9)
        return float(unsure.min()), float(unsure.max())

    def shades(self, expected: Floats) -> list[str]:
        low, high = self.expected_range or (0.0, 0.0)
        level = (expected - low) / (high - low) if high > low else np.full(len(expected), 0.35)
        return list(_SHADES[np.rint(level.clip(0, 1) * (len(_SHADES) - 1)).astype(int)])


def draw_places(sheet: Sheet, layout: Layout, contents: Contents) -> None:
    if layout.detailed:
        _draw_pins(sheet, layout)
        for box in layout.boxes:
            x, y = layout.centres[box]
            _draw_box(sheet, x, y, layout.side, contents, box)
    else:
        _draw_specks(sheet, layout, contents)
    x, y = layout.centres[0]
    draw_spawn(sheet, x, y, spawn_radius(layout))


def spawn_radius(layout: Layout) -> float:
    return max(7.0, 0.3 * layout.side)


def draw_spawn(sheet: Sheet, x: float, y: float, radius: float) -> None:
    sheet.disc(x, y, radius, INK, edge=PAPER)
    sheet.text(x, y, "S", 1.1 * radius, colour=PAPER, align="center", bold=True)


def draw_crate(sheet: Sheet, x: float, y: float, side: float, *, opened: bool) -> None:
    area = Rectangle.around(x, y, side, side)
    sheet.rectangle(area, PAPER if opened else _CARDBOARD, edge=_EDGE, weight=0.6 + side / 60, radius=side / 7)


def outline_place(sheet: Sheet, layout: Layout, place: int, colour: str) -> None:
    x, y = layout.centres[place]
    if place:
        side = layout.side + 3 if layout.detailed else layout.side + 7
        sheet.rectangle(Rectangle.around(x, y, side, side), "none", edge=colour, weight=2.6, radius=side / 6)
        if layout.detailed:
            _draw_number(sheet, x, y, layout.side, place)
    else:
        sheet.disc(x, y, spawn_radius(layout) + 2.5, "none", edge=colour, weight=2.6)


def _draw_pins(sheet: Sheet, layout: Layout) -> None:
    """Tie each box that was moved aside to its true position."""
    for exact, centre in zip(layout.exact[[0, *layout.boxes]], layout.centres[[0, *layout.boxes]], strict=True):
        if np.abs(exact - centre).max() > layout.side / 2:
            sheet.lines([[exact, centre]], _EDGE, 0.6)
            sheet.disc(exact[0], exact[1], 1.6, _EDGE)


def _draw_box(sheet: Sheet, x: float, y: float, side: float, contents: Contents, box: int) -> None:
    chances, sure = contents.chances[box - 1], contents.sure[box - 1]
    draw_crate(sheet, x, y, side, opened=sure)
    if sure:
        contents.tokens[chances.argmax()].draw(sheet, x, y + 0.02 * side, 0.35 * side)
    elif contents.truth is not None:
        contents.tokens[contents.truth[box - 1]].draw(sheet, x, y + 0.02 * side, 0.33 * side)
        sheet.rectangle(Rectangle.around(x, y, 0.82 * side, 0.82 * side), _CARDBOARD, alpha=_FAINT_ALPHA)
    else:
        sheet.text(x, y - 0.1 * side, "?", 0.42 * side, colour=_EDGE, align="center", bold=True)
        bar = Rectangle.around(x, y + 0.27 * side, 0.76 * side, 0.18 * side)
        draw_chances(sheet, bar, chances, contents.tokens)
    _draw_number(sheet, x, y, side, box)


def _draw_number(sheet: Sheet, x: float, y: float, side: float, box: int) -> None:
    sheet.badge(x - 0.44 * side, y - 0.48 * side, str(box), 3.8 + side / 10, fill=_TAG, square=True)


def draw_chances(sheet: Sheet, bar: Rectangle, chances: Floats, tokens: list[Token]) -> None:
    """A bar, divided among the items."""
    sheet.rectangle(bar, FAINT)
    edges = bar.left + (bar.right - bar.left) * np.append(0, chances.cumsum())
    for item in np.flatnonzero(chances > 0.005):
        sheet.rectangle(bar._replace(left=edges[item], right=edges[item + 1]), tokens[item].colour)


def _draw_specks(sheet: Sheet, layout: Layout, contents: Contents) -> None:
    """Small squares: in the item's colour where it is known, and otherwise darker for a better prospect."""
    rows = layout.boxes - 1
    sure, centres = contents.sure[rows], layout.centres[layout.boxes]
    colours = np.array([token.colour for token in contents.tokens])
    if contents.truth is None:
        unsure = contents.shades(contents.expected[rows[~sure]])
    else:
        unsure = [f"{colour}55" for colour in colours[contents.truth[rows[~sure]]]]
    sheet.squares(centres[~sure], layout.side, unsure)
    items = contents.chances[rows[sure]].argmax(axis=1)
    best = contents.rewards[items] == contents.rewards.max()
    sheet.squares(centres[sure][~best], layout.side, list(colours[items[~best]]))
    sheet.squares(centres[sure][best], 1.45 * layout.side, [INK])  # the best item stands out, whatever its colour
    sheet.squares(centres[sure][best], 1.1 * layout.side, list(colours[items[best]]))
