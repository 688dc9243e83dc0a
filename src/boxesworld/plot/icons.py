"""How each item looks: a drawing of a fruit, which needs no emoji font, or a coloured disc with an initial."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, count, cycle, islice, product
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np
from matplotlib.path import Path as Outline
from matplotlib.transforms import Affine2D

from boxesworld.plot.canvas import WHITE, Canvas
from boxesworld.plot.text import drawable

_LEAF, _DARK_LEAF, _SHINE = "#4ca343", "#2f7f3b", "#ffffff90"

# Dark enough for white letters. The first four are unlike any fruit.
_COLOURS = ("#3f7fbf", "#8a5cc0", "#1a9690", "#7b6453", "#d1603d", "#c9529a", "#6b8e23", "#b8860b", "#44506b")


class Fruit(NamedTuple):
    """It fills the square from -1 to 1; y points down."""

    colour: str  # stands for the fruit in bars and dots
    layers: list[tuple[Outline, str]]


def _oval(x: float, y: float, width: float, height: float, degrees: float = 0) -> Outline:
    return Outline.unit_circle().transformed(Affine2D().scale(width, height).rotate_deg(degrees).translate(x, y))


def _curved(*points: tuple[float, float]) -> Outline:
    """A closed shape: a start, then a control point and an end for each quadratic curve."""
    return Outline([*points, points[0]], [Outline.MOVETO, *[Outline.CURVE3] * (len(points) - 1), Outline.CLOSEPOLY])


def _leaf(x: float, y: float, length: float, degrees: float, width: float = 0.38) -> Outline:
    blade = _curved((0, 0), (0.45, width), (1, 0), (0.45, -width), (0, 0))
    return blade.transformed(Affine2D().scale(length).rotate_deg(degrees).translate(x, y))


def _lemon() -> Fruit:
    colour = "#f2d22e"
    body = [_oval(0, 0.08, 0.84, 0.66, -30), _oval(0, 0.08, 1.04, 0.3, -30)]
    extras = [(_oval(-0.22, -0.2, 0.3, 0.1, -35), _SHINE), (_leaf(0.62, -0.48, 0.8, -148), _LEAF)]
    return Fruit(colour, [*((part, colour) for part in body), *extras])


def _strawberry() -> Fruit:
    colour = "#e03e48"
    body = _curved(
        (0, -0.62), (0.86, -0.74), (0.76, 0), (0.6, 0.66), (0.14, 0.95), (0, 1.02), (-0.14, 0.95), (-0.6, 0.66),
        (-0.76, 0), (-0.86, -0.74), (0, -0.62),
    )  # fmt: skip
    seeds = [(-0.46, -0.08), (0, -0.02), (0.46, -0.08), (-0.26, 0.3), (0.26, 0.3), (0, 0.62)]
    leaves = [(_leaf(0, -0.64, 0.62, angle), _LEAF) for angle in (-12, 35, 145, 192)]
    stalk = (_leaf(0, -0.45, 0.58, -85, 0.3), _DARK_LEAF)
    return Fruit(colour, [(body, colour), *((_oval(x, y, 0.055, 0.085), "#ffe9a8") for x, y in seeds), *leaves, stalk])


def _kiwi() -> Fruit:
    colour = "#7fb93c"
    rings = [(0.92, "#8a6238"), (0.8, colour), (0.58, "#aed566"), (0.26, "#f6f5d0")]
    seeds = [
        _oval(0.45 * np.cos(angle), 0.45 * np.sin(angle), 0.09, 0.045, np.degrees(angle))
        for angle in np.linspace(0, 2 * np.pi, 10, endpoint=False)
    ]
    return Fruit(colour, [*((_oval(0, 0, r, r), fill) for r, fill in rings), *((seed, "#2d2a1e") for seed in seeds)])


def _pineapple() -> Fruit:
    colour = "#ee8f1c"
    crown = [(-145, 0.72, _DARK_LEAF), (-35, 0.72, _DARK_LEAF), (-116, 0.85, _LEAF), (-64, 0.85, _LEAF)]
    leaves = [(_leaf(0, -0.16, length, angle, 0.28), fill) for angle, length, fill in [*crown, (-90, 0.92, _DARK_LEAF)]]
    rows = [(-0.08, (-0.15, 0.15)), (0.14, (-0.3, 0, 0.3)), (0.36, (-0.44, -0.15, 0.15, 0.44))]
    rows += [(0.58, (-0.3, 0, 0.3)), (0.8, (-0.15, 0.15))]
    scales = [(_leaf(x, y - 0.13, 0.26, 90, 0.75), "#ffd062") for y, across in rows for x in across]
    return Fruit(colour, [*leaves, (_oval(0, 0.36, 0.6, 0.68), colour), *scales])


def _cherries() -> Fruit:
    colour = "#a3194a"
    stalks = [(_leaf(0.15, -0.9, 1.3, angle, 0.09), _DARK_LEAF) for angle in (117, 76)]
    berries = [(_oval(x, y, 0.44, 0.44), colour) for x, y in ((-0.48, 0.42), (0.46, 0.54))]
    shines = [(_oval(x, y, 0.12, 0.07, -40), _SHINE) for x, y in ((-0.63, 0.26), (0.31, 0.38))]
    return Fruit(colour, [*stalks, (_leaf(0.15, -0.86, 0.75, 12), _LEAF), *berries, *shines])


FRUITS = {
    "lemon": _lemon(),
    "strawberry": _strawberry(),
    "kiwi": _kiwi(),
    "pineapple": _pineapple(),
    "cherries": _cherries(),
}


class Icon(NamedTuple):
    name: str
    colour: str
    initials: str
    fruit: Fruit | None

    def draw(self, canvas: Canvas, x: float, y: float, radius: float) -> None:
        if self.fruit is None:
            canvas.disc(x, y, 0.95 * radius, self.colour)
            size = radius * (1.1, 0.85, 0.62)[min(len(self.initials), 3) - 1]
            canvas.text(x, y, self.initials, size, colour=WHITE, align="center", bold=True)
        else:
            placing = Affine2D().scale(radius).translate(x, y)
            outlines, fills = zip(*self.fruit.layers, strict=True)
            canvas.shapes([outline.transformed(placing) for outline in outlines], fills)


def item_icons(items: Sequence[str]) -> list[Icon]:
    """An icon for each item; no two have the same name or the same look."""
    names = [drawable(item) for item in items]
    uses = Counter(names)
    names = [name if uses[name] == 1 else f"{name} ({number})" for number, name in enumerate(names, 1)]
    colours, unused = cycle(_COLOURS), dict(FRUITS)
    icons = []
    for name, initials in zip(names, _initials(names), strict=True):
        fruit = unused.pop(name.lower(), None)
        icons.append(Icon(name, fruit.colour if fruit else next(colours), initials, fruit))
    return icons


def _initials(names: list[str]) -> list[str]:
    """One letter each if that tells the names apart, or two, or else A, B, C in order: digits would pass for boxes."""
    if not any(name.startswith("U+") for name in names):
        for length in (1, 2):
            initials = [name[:length].title() for name in names]
            if len(set(initials)) == len(names):
                return initials
    codes = chain.from_iterable(product(ascii_uppercase, repeat=length) for length in count(1))
    return ["".join(code) for code in islice(codes, len(names))]
