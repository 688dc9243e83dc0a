"""The size of a picture, and every colour in it."""

import colorsys
from bisect import bisect_right
from functools import lru_cache

Colour = tuple[int, int, int]

WIDTH, HEIGHT = 960, 400  # multiples of 16, as video encoders like
FLOOR_TOP = 344  # the pixel row of the floor's surface

SKY_TOP: Colour = (18, 21, 48)
SKY_BOTTOM: Colour = (62, 54, 108)
FAR_HILLS: Colour = (46, 43, 92)
NEAR_HILLS: Colour = (34, 34, 74)
GRID: Colour = (66, 66, 116)
TURF: Colour = (96, 214, 176)
TURF_SHADE: Colour = (48, 148, 138)
ROCK: Colour = (20, 22, 46)
RED: Colour = (255, 72, 92)
WHITE: Colour = (255, 255, 255)
MUTED: Colour = (158, 162, 204)
INK: Colour = (30, 26, 52)
PLATFORM: Colour = (28, 58, 74)
WOOD: Colour = (196, 142, 84)
WOOD_PLANKS: Colour = (142, 94, 54)
WOOD_EDGE: Colour = (84, 52, 36)
MARK: Colour = (255, 244, 200)
MARK_EDGE: Colour = (200, 182, 150)
MARK_HATCH: Colour = (112, 98, 120)

DENSITY_STEPS = (1.25, 2.0)  # a box is a shade darker from each of these on; few, so that a GIF can hold them all
_SHADE = 0.12

_FIRST_BOX_COLOURS: tuple[Colour, ...] = (
    (255, 205, 66),
    (84, 190, 255),
    (255, 126, 160),
    (134, 224, 104),
    (184, 146, 255),
    (255, 152, 74),
    (78, 226, 214),
    (244, 134, 232),
    (214, 236, 96),
    (128, 154, 255),
    (255, 128, 108),
    (158, 242, 194),
    (255, 196, 214),
    (176, 222, 255),
    (222, 172, 120),
    (250, 240, 208),
)
_GOLDEN_RATIO = 0.618033988749895  # steps of this size round the colour wheel keep neighbours unlike


@lru_cache(maxsize=8192)
def box_colour(index: int, density: float = 1) -> Colour:
    shades = bisect_right(DENSITY_STEPS, density)
    return mix(_own_colour(index), INK, shades * _SHADE) if shades else _own_colour(index)


def _own_colour(index: int) -> Colour:
    if index < len(_FIRST_BOX_COLOURS):
        return _FIRST_BOX_COLOURS[index]
    red, green, blue = colorsys.hsv_to_rgb(index * _GOLDEN_RATIO % 1, 0.4 + 0.25 * (index * 2**0.5 % 1), 0.98)
    return round(255 * red), round(255 * green), round(255 * blue)


def outline_colour(fill: Colour) -> Colour:
    return mix(fill, INK, 0.38)


def mix(start: Colour, end: Colour, fraction: float) -> Colour:
    red, green, blue = (round(a + (b - a) * fraction) for a, b in zip(start, end, strict=True))
    return red, green, blue


SKY_BANDS = tuple(mix(SKY_TOP, SKY_BOTTOM, band / 39) for band in range(40))  # few enough for a GIF to hold exactly
