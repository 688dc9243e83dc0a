"""The map: where a world's places fall on the page, the grid under them, and the boxes with what is known of them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, to_hex
from numpy.typing import NDArray

from boxesworld.plot.canvas import (
    BLACK,
    GREY,
    GRID,
    HEADING_HEIGHT,
    LIGHT_GREY,
    MAP_FILL,
    MARGIN,
    WHITE,
    Canvas,
    Floats,
    Rectangle,
)
from boxesworld.plot.icons import Icon

PAGE = (760.0, 580.0)  # points
MAP = Rectangle(MARGIN, HEADING_HEIGHT, 532, PAGE[1] - MARGIN)
# Up to so many boxes, a box is so many points wide.
_SIDES = ((6, 52.0), (12, 42.0), (20, 32.0), (40, 26.0), (64, 22.0))
_CONTEXT = 12  # boxes kept in view beyond a route
_SPREADING_ROUNDS = 80

_MIN_GRID_SPACING = 36  # points between lines
_FEW_PLACES = 5
_LABEL_SPACING = 26  # points

_BOX_FILL, _BOX_EDGE, _LABEL_FILL = "#efe0c3", "#b08f5c", "#6f5430"
_SHADES = np.array(
    [to_hex(rgba) for rgba in LinearSegmentedColormap.from_list("", ["#e3d5b8", "#6f5430"], 12)(range(12))]
)
_UNSEEN_ALPHA = 0.55  # of the overlay that fades contents that the agent has not seen


@dataclass(frozen=True, eq=False)
class Layout:
    exact: Floats  # (places, 2), on the page
    centres: Floats  # (places, 2): `exact`, moved where boxes would overlap
    boxes: NDArray[np.intp]  # the numbers of those in view
    side: float  # of a box, in points
    axes: Floats  # (2, 2): a row is the step on the page for one unit of x or y

    @property
    def detailed(self) -> bool:
        """Whether boxes are large enough for numbers and icons."""
        return self.side >= _SIDES[-1][1]

    @property
    def scale(self) -> float:
        """Points for one unit of distance."""
        return float(np.hypot(*self.axes[0]))


def make_layout(positions: Floats, turned: bool, route: list[int] | None = None) -> Layout:
    """Fit the whole world on the map; or, if it is too large for detail, the places in `route` and their vicinity."""
    rotation = np.array([[1, -1], [-1, -1]]) / np.sqrt(2) if turned else np.array([[1.0, 0.0], [0.0, -1.0]])
    points = (positions - positions[0]) @ rotation
    framed = points
    if route is not None and len(points) - 1 > _SIDES[-1][0]:
        nearest = np.argsort(np.hypot(*(points - points[route].mean(axis=0)).T))[:_CONTEXT]
        framed = points[[*route, *nearest]]
    low, high = framed.min(axis=0), framed.max(axis=0)
    size = np.array([MAP.right - MAP.left, MAP.bottom - MAP.top])
    padding = _side(len(framed) - 1) + 26
    scale = 1 / float(((high - low) / (size - 2 * padding)).max())
    exact = (points - (low + high) / 2) * scale + size / 2 + (MAP.left, MAP.top)
    inner = Rectangle(MAP.left + 22, MAP.top + 22, MAP.right - 22, MAP.bottom - 22)
    boxes = np.flatnonzero(inner.contains(exact[1:])) + 1
    layout = Layout(exact, exact.copy(), boxes, _side(len(boxes)), rotation * scale)
    if layout.detailed:
        visible = [0, *boxes]
        visited = np.isin(visible, route or [])
        gaps = layout.side * np.where(np.outer(visited, visited), 2.1, 1.5)  # arrows need room of their own
        layout.centres[visible] = _spread(exact[visible], gaps, inner)
    return layout


def _side(boxes: int) -> float:
    return next((side for limit, side in _SIDES if boxes <= limit), float(np.clip(170 / np.sqrt(boxes), 0.9, 9)))


def _spread(points: Floats, gaps: Floats, area: Rectangle) -> Floats:
    """Push points apart until they are `gaps`, (points, points), from one another."""
    turns = 2.4 * np.arange(len(points))  # a different offset for each, so that collinear points can leave their line
    moved: Floats = points + 1e-3 * np.column_stack([np.cos(turns), np.sin(turns)])
    for _ in range(_SPREADING_ROUNDS):
        offsets = moved[:, None] - moved
        distances = np.maximum(np.hypot(offsets[..., 0], offsets[..., 1]), 1e-9)
        pushes = 0.4 * np.maximum(gaps - distances, 0) / distances
        moved = np.clip(moved + (offsets * pushes[..., None]).sum(axis=1), area[:2], area[2:])
    return moved


def draw_grid(canvas: Canvas, layout: Layout) -> None:
    """Lines through the spawn, a round distance apart."""
    canvas.rectangle(MAP, MAP_FILL, radius=8)
    minimum = _MIN_GRID_SPACING / layout.scale
    decade = 10 ** np.floor(np.log10(minimum))
    step = next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= minimum)
    cell, reach = step * layout.axes, int(canvas.width / _MIN_GRID_SPACING) + 1
    lines = [
        layout.exact[0] + line * across + np.outer((-reach, reach), along)
        for across, along in (cell, cell[::-1])
        for line in range(-reach, reach + 1)
    ]
    canvas.lines(lines, GRID, 0.6, within=MAP)
    left, y = MAP.left, MAP.bottom + 12
    right = left + step * layout.scale
    canvas.lines([[(left, y - 3), (left, y), (right, y), (right, y - 3)]], GREY, 0.9)
    canvas.text(right + 6, y - 1.5, f"distance {step:g}", 8, colour=GREY)


def draw_distances(canvas: Canvas, layout: Layout, positions: Floats) -> None:
    places = [0, *layout.boxes]
    centres = layout.centres[places]
    apart = np.hypot(*(positions[places][:, None] - positions[places]).T)
    # Join two places unless a third is nearer to both: much nearer, if there are few, so that a square has diagonals.
    slack = 1.5 if len(places) <= _FEW_PLACES else 1 + 1e-9
    pairs = [
        (a, b)
        for a, b in combinations(range(len(places)), 2)
        if np.maximum(apart[a], apart[b]).min() * slack >= apart[a, b]
    ]
    canvas.lines([centres[[a, b]] for a, b in pairs], LIGHT_GREY, 1.1)
    labels = np.empty((0, 2))
    for a, b in pairs:
        diagonal = np.maximum(apart[a], apart[b]).min() < 0.99 * apart[a, b]  # two may cross at their middles
        for fraction in (0.3, 0.7) if diagonal else (0.5, 0.3, 0.7):
            x, y = spot = centres[a] + fraction * (centres[b] - centres[a])
            clear_of_boxes = np.abs(centres - spot).max(axis=1).min() > layout.side / 2 + _LABEL_SPACING / 2 + 2
            if clear_of_boxes and (np.hypot(*(labels - spot).T) > _LABEL_SPACING).all():
                canvas.badge(x, y, f"{apart[a, b]:.3g}", min(9, 4 + layout.side / 9), fill=MAP_FILL, colour=GREY)
                labels = np.vstack([labels, spot])
                break


@dataclass(frozen=True, eq=False)
class Contents:
    """What a picture shows in the boxes."""

    icons: list[Icon]
    rewards: Floats  # (items,)
    probs: Floats  # (boxes, items)
    truth: NDArray[np.intp] | None = None  # (boxes,): shown faintly where `probs` is uncertain

    @cached_property
    def certain(self) -> NDArray[np.bool_]:
        return np.asarray(np.count_nonzero(self.probs, axis=1) == 1)

    @cached_property
    def expected(self) -> Floats:
        return self.probs @ self.rewards

    @cached_property
    def expected_range(self) -> tuple[float, float] | None:
        """The least and greatest expected reward of the boxes whose item is hidden, if there are any."""
        if self.truth is not None or self.certain.all():
            return None
        uncertain = self.expected[~self.certain].round(9)
        return float(uncertain.min()), float(uncertain.max())

    def shades(self, expected: Floats) -> list[str]:
        low, high = self.expected_range or (0.0, 0.0)
        level = (expected - low) / (high - low) if high > low else np.full(len(expected), 0.35)
        return list(_SHADES[np.rint(level.clip(0, 1) * (len(_SHADES) - 1)).astype(int)])


def draw_places(canvas: Canvas, layout: Layout, contents: Contents) -> None:
    if layout.detailed:
        _draw_leader_lines(canvas, layout)
        for box in layout.boxes:
            x, y = layout.centres[box]
            _draw_box(canvas, x, y, layout.side, contents, box)
    else:
        _draw_small_boxes(canvas, layout, contents)
    x, y = layout.centres[0]
    draw_spawn(canvas, x, y, spawn_radius(layout))


def spawn_radius(layout: Layout) -> float:
    return max(7.0, 0.3 * layout.side)


def draw_spawn(canvas: Canvas, x: float, y: float, radius: float) -> None:
    canvas.disc(x, y, radius, BLACK, edge=WHITE)
    canvas.text(x, y, "S", 1.1 * radius, colour=WHITE, align="center", bold=True)


def draw_box_frame(canvas: Canvas, x: float, y: float, side: float, *, opened: bool) -> None:
    area = Rectangle.around(x, y, side, side)
    canvas.rectangle(area, WHITE if opened else _BOX_FILL, edge=_BOX_EDGE, weight=0.6 + side / 60, radius=side / 7)


def outline_place(canvas: Canvas, layout: Layout, place: int, colour: str) -> None:
    x, y = layout.centres[place]
    if place:
        side = layout.side + 3 if layout.detailed else layout.side + 7
        canvas.rectangle(Rectangle.around(x, y, side, side), "none", edge=colour, weight=2.6, radius=side / 6)
        if layout.detailed:
            _draw_number(canvas, x, y, layout.side, place)
    else:
        canvas.disc(x, y, spawn_radius(layout) + 2.5, "none", edge=colour, weight=2.6)


def _draw_leader_lines(canvas: Canvas, layout: Layout) -> None:
    """A line from each box that was moved aside to its true position."""
    for exact, centre in zip(layout.exact[[0, *layout.boxes]], layout.centres[[0, *layout.boxes]], strict=True):
        if np.abs(exact - centre).max() > layout.side / 2:
            canvas.lines([[exact, centre]], _BOX_EDGE, 0.6)
            canvas.disc(exact[0], exact[1], 1.6, _BOX_EDGE)


def _draw_box(canvas: Canvas, x: float, y: float, side: float, contents: Contents, box: int) -> None:
    probs, certain = contents.probs[box - 1], contents.certain[box - 1]
    draw_box_frame(canvas, x, y, side, opened=certain)
    if certain:
        contents.icons[probs.argmax()].draw(canvas, x, y + 0.02 * side, 0.35 * side)
    elif contents.truth is not None:
        contents.icons[contents.truth[box - 1]].draw(canvas, x, y + 0.02 * side, 0.33 * side)
        canvas.rectangle(Rectangle.around(x, y, 0.82 * side, 0.82 * side), _BOX_FILL, alpha=_UNSEEN_ALPHA)
    else:
        canvas.text(x, y - 0.1 * side, "?", 0.42 * side, colour=_BOX_EDGE, align="center", bold=True)
        bar = Rectangle.around(x, y + 0.27 * side, 0.76 * side, 0.18 * side)
        draw_probability_bar(canvas, bar, probs, contents.icons)
    _draw_number(canvas, x, y, side, box)


def _draw_number(canvas: Canvas, x: float, y: float, side: float, box: int) -> None:
    canvas.badge(x - 0.44 * side, y - 0.48 * side, str(box), 3.8 + side / 10, fill=_LABEL_FILL, square=True)


def draw_probability_bar(canvas: Canvas, bar: Rectangle, probs: Floats, icons: list[Icon]) -> None:
    """A bar, divided among the items."""
    canvas.rectangle(bar, LIGHT_GREY)
    edges = bar.left + (bar.right - bar.left) * np.append(0, probs.cumsum())
    for item in np.flatnonzero(probs > 0.005):
        canvas.rectangle(bar._replace(left=edges[item], right=edges[item + 1]), icons[item].colour)


def _draw_small_boxes(canvas: Canvas, layout: Layout, contents: Contents) -> None:
    """Small squares: in the item's colour where it is known, and otherwise darker for a higher mean reward."""
    rows = layout.boxes - 1
    certain, centres = contents.certain[rows], layout.centres[layout.boxes]
    colours = np.array([icon.colour for icon in contents.icons])
    if contents.truth is None:
        uncertain = contents.shades(contents.expected[rows[~certain]])
    else:
        uncertain = [f"{colour}55" for colour in colours[contents.truth[rows[~certain]]]]
    canvas.squares(centres[~certain], layout.side, uncertain)
    items = contents.probs[rows[certain]].argmax(axis=1)
    best = contents.rewards[items] == contents.rewards.max()
    canvas.squares(centres[certain][~best], layout.side, list(colours[items[~best]]))
    canvas.squares(centres[certain][best], 1.45 * layout.side, [BLACK])  # the best item stands out, whatever its colour
    canvas.squares(centres[certain][best], 1.1 * layout.side, list(colours[items[best]]))
