"""The numbered arrows of an episode's moves."""

from collections import defaultdict
from itertools import pairwise

import numpy as np

from boxesworld.plot.boxes import spawn_radius
from boxesworld.plot.layout import Layout
from boxesworld.plot.sheet import ROUTE, Floats, Sheet

_BENDS = (0.1, 0.2, -0.2, 0.35, -0.35, 0.55)  # how far an arrow may bow, as a share of its length, best first
_NUMBER_ROOM = 34  # points


class Route:
    """`places` has the place before each step and after the last. An arrow is shared by the steps that repeat it."""

    def __init__(self, layout: Layout, places: list[int]) -> None:
        self._layout = layout
        self._steps: dict[tuple[int, int], list[int]] = defaultdict(list)
        for number, leg in enumerate(pairwise(places), 1):
            self._steps[leg].append(number)
        self._curves = {leg: self._loop(leg[0]) if leg[0] == leg[1] else self._arc(*leg) for leg in self._steps}

    def draw_arrows(self, sheet: Sheet, steps: int) -> None:
        for leg, numbers in self._steps.items():
            if numbers[0] <= steps:
                sheet.arrow(self._curves[leg], ROUTE, max(1.2, self._layout.side / 22))

    def draw_numbers(self, sheet: Sheet, steps: int) -> None:
        """On a map without detail, a number that would crowd an earlier one is left out."""
        spots = np.empty((0, 2))
        size = max(6.5, 4.6 + self._layout.side / 12)
        for leg, numbers in self._steps.items():
            done = [str(number) for number in numbers if number <= steps]
            x, y = spot = self._label_spot(leg, size)
            if done and (self._layout.detailed or (np.hypot(*(spots - spot).T) > _NUMBER_ROOM).all()):
                label = ", ".join(done if len(done) <= 2 else [*done[:2], "…"])
                spots = np.vstack([spots, spot])
                sheet.badge(x, y, label, size, fill=ROUTE)

    def clearance(self, point: Floats) -> float:
        """The distance to the nearest arrow."""
        return min((float(np.hypot(*(curve - point).T).min()) for curve in self._curves.values()), default=np.inf)

    def _label_spot(self, leg: tuple[int, int], size: float) -> Floats:
        """On the arrow, or beside it if the number would hide it or the arrow that comes back."""
        curve, two_way = self._curves[leg], leg[0] != leg[1] and leg[::-1] in self._curves
        shortest = 12 if two_way else 3.5 if self._layout.detailed else 6  # in font sizes
        middle: Floats = curve[int(0.45 * len(curve))]
        chord = curve[-1] - curve[0]
        if np.hypot(*np.diff(curve, axis=0).T).sum() > shortest * size:
            return middle
        left = np.array([chord[1], -chord[0]]) / max(float(np.hypot(*chord)), 1e-9)
        return np.asarray(middle + 1.6 * size * left)

    def _reach(self, place: int) -> float:
        return self._layout.side / 2 + 3 if place else spawn_radius(self._layout) + 2

    def _arc(self, start: int, end: int) -> Floats:
        """The gentlest curve that misses the other boxes, trimmed to the edges of its own two."""
        layout = self._layout
        first, last = layout.centres[[start, end]]
        others = layout.centres[[box for box in layout.boxes if box not in (start, end)] if layout.detailed else []]
        left = np.array([last[1] - first[1], first[0] - last[0]])
        t = np.linspace(0, 1, 80)[:, None]
        curves = [first + t * (last - first) + 2 * t * (1 - t) * bend * left for bend in _BENDS]
        curve = min(curves, key=lambda c: (np.abs(c[:, None] - others).max(axis=2) < 0.55 * layout.side).sum())
        outside = (np.abs(curve - first).max(axis=1) > self._reach(start)) & (
            np.abs(curve - last).max(axis=1) > self._reach(end)
        )
        return np.asarray(curve[outside] if layout.detailed and outside.sum() > 4 else curve)

    def _loop(self, place: int) -> Floats:
        """A wait: most of a circle, on the place's top right corner."""
        radius = max(10.0, 0.34 * self._layout.side)
        centre = self._layout.centres[place] + self._reach(place) * np.array([1, -1]) * (1 if place else 1.15)
        angles = np.radians(np.linspace(-178, 88, 60))
        return np.asarray(centre + radius * np.column_stack([np.cos(angles), np.sin(angles)]))
