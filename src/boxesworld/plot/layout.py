"""Where a world's places fall on the page, and how large a box can be."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from boxesworld.plot.sheet import HEADING_HEIGHT, MARGIN, Floats, Rectangle

PAGE = (760.0, 580.0)  # points
MAP = Rectangle(MARGIN, HEADING_HEIGHT, 532, PAGE[1] - MARGIN)
_SIDES = (
    (6, 52.0),
    (12, 42.0),
    (20, 32.0),
    (40, 26.0),
    (64, 22.0),
)  # up to so many boxes, a box is so many points wide
_CONTEXT = 12  # boxes kept in view beyond a route
_SPREADING_ROUNDS = 80


@dataclass(frozen=True, eq=False)
class Layout:
    exact: Floats  # (places, 2), on the page
    centres: Floats  # (places, 2): `exact`, moved where boxes would overlap
    boxes: NDArray[np.intp]  # the numbers of those in view
    side: float  # of a box, in points
    axes: Floats  # (2, 2): a row is the step on the page for one unit of x or y

    @property
    def detailed(self) -> bool:
        """Whether boxes are large enough for numbers and tokens."""
        return self.side >= _SIDES[-1][1]

    @property
    def scale(self) -> float:
        """Points for one unit of distance."""
        return float(np.hypot(*self.axes[0]))


def lay_out(positions: Floats, turned: bool, route: list[int] | None = None) -> Layout:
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
    boxes = np.flatnonzero(inner.holds(exact[1:])) + 1
    layout = Layout(exact, exact.copy(), boxes, _side(len(boxes)), rotation * scale)
    if layout.detailed:
        shown = [0, *boxes]
        visited = np.isin(shown, route or [])
        gaps = layout.side * np.where(np.outer(visited, visited), 2.1, 1.5)  # arrows need room of their own
        layout.centres[shown] = _spread(exact[shown], gaps, inner)
    return layout


def _side(boxes: int) -> float:
    return next((side for most, side in _SIDES if boxes <= most), float(np.clip(170 / np.sqrt(boxes), 0.9, 9)))


def _spread(points: Floats, gaps: Floats, area: Rectangle) -> Floats:
    """Push points apart until they are `gaps`, (points, points), from one another."""
    turns = 2.4 * np.arange(len(points))  # a different nudge for each, so that a crowded row can buckle
    moved: Floats = points + 1e-3 * np.column_stack([np.cos(turns), np.sin(turns)])
    for _ in range(_SPREADING_ROUNDS):
        offsets = moved[:, None] - moved
        distances = np.maximum(np.hypot(offsets[..., 0], offsets[..., 1]), 1e-9)
        pushes = 0.4 * np.maximum(gaps - distances, 0) / distances
        moved = np.clip(moved + (offsets * pushes[..., None]).sum(axis=1), area[:2], area[2:])
    return moved
