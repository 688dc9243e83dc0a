"""What lies under the boxes: the grid, its scale, and the distances between neighbours."""

from itertools import combinations

import numpy as np

from boxesworld.plot.layout import MAP, Layout
from boxesworld.plot.sheet import FAINT, GREY, GROUND, RULE, Floats, Sheet

_FINEST_GRID = 36  # points between lines
_FEW_PLACES = 5
_LABEL_ROOM = 26  # points


def draw_grid(sheet: Sheet, layout: Layout) -> None:
    """Lines through the spawn, a round distance apart."""
    sheet.rectangle(MAP, GROUND, radius=8)
    least = _FINEST_GRID / layout.scale
    decade = 10 ** np.floor(np.log10(least))
    step = next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= least)
    cell, reach = step * layout.axes, int(sheet.width / _FINEST_GRID) + 1
    lines = [
        layout.exact[0] + line * across + np.outer((-reach, reach), along)
        for across, along in (cell, cell[::-1])
        for line in range(-reach, reach + 1)
    ]
    sheet.lines(lines, RULE, 0.6, within=MAP)
    left, y = MAP.left, MAP.bottom + 12
    right = left + step * layout.scale
    sheet.lines([[(left, y - 3), (left, y), (right, y), (right, y - 3)]], GREY, 0.9)
    sheet.text(right + 6, y - 1.5, f"distance {step:g}", 8, colour=GREY)


def draw_distances(sheet: Sheet, layout: Layout, positions: Floats) -> None:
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
    sheet.lines([centres[[a, b]] for a, b in pairs], FAINT, 1.1)
    labels = np.empty((0, 2))
    for a, b in pairs:
        diagonal = np.maximum(apart[a], apart[b]).min() < 0.99 * apart[a, b]  # two may cross at their middles
        for fraction in (0.3, 0.7) if diagonal else (0.5, 0.3, 0.7):
            x, y = spot = centres[a] + fraction * (centres[b] - centres[a])
            clear_of_boxes = np.abs(centres - spot).max(axis=1).min() > layout.side / 2 + _LABEL_ROOM / 2 + 2
            if clear_of_boxes and (np.hypot(*(labels - spot).T) > _LABEL_ROOM).all():
                sheet.badge(x, y, f"{apart[a, b]:.3g}", min(9, 4 + layout.side / 9), fill=GROUND, colour=GREY)
                labels = np.vstack([labels, spot])
                break
