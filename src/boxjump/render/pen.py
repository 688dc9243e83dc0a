"""Rounded shapes in a turned and scaled frame of reference."""

import cmath
import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import ImageDraw

from boxjump.render.theme import Colour

Points = Sequence[complex] | NDArray[np.complex128]


class Pen:
    """Points are complex numbers: x + y j, with y down, in units of `size` pixels from `centre`."""

    def __init__(self, draw: ImageDraw.ImageDraw, centre: complex, size: float, anticlockwise: float) -> None:
        self._draw = draw
        self._centre = centre
        self._size = size
        self._turn = cmath.rect(size, -anticlockwise)

    def fill(self, points: Points, colour: Colour) -> None:
        self._draw.polygon(self._pixels(points), fill=colour)

    def oval(self, centre: complex, half_width: float, half_height: float, colour: Colour) -> None:
        self.fill(arc(centre, half_width, half_height, 0, 1), colour)

    def stroke(self, points: Points, thickness: float, colour: Colour) -> None:
        pixels = self._pixels(points)
        width = max(1, round(thickness * self._size))
        self._draw.line(pixels, fill=colour, width=width)
        radius = (width - 1) / 2
        for x, y in zip(pixels[::2], pixels[1::2], strict=True):  # round caps and joints
            self._draw.ellipse((x - radius, y - radius, x + radius, y + radius), fill=colour)

    def rounded_box(self, half_width: float, half_height: float, radius: float, colour: Colour) -> None:
        self.fill(_rounded_outline(half_width, half_height, radius), colour)

    def _pixels(self, points: Points) -> list[float]:
        """x, y, x, y, ..., as Pillow takes them."""
        pixels: list[float] = np.floor((self._centre + np.asarray(points) * self._turn).view(float)).tolist()
        return pixels


@lru_cache(maxsize=128)
def arc(centre: complex, half_width: float, half_height: float, start: float, end: float) -> NDArray[np.complex128]:
    """Points on an oval. `start` and `end` are in turns: 0 is its right, 0.25 its bottom."""
    angles = math.tau * np.linspace(start, end, math.ceil(20 * (end - start)) + 1)
    return np.asarray(centre + half_width * np.cos(angles) + 1j * half_height * np.sin(angles), np.complex128)


@lru_cache(maxsize=8)
def _rounded_outline(half_width: float, half_height: float, radius: float) -> NDArray[np.complex128]:
    x, y = half_width - radius, half_height - radius
    corners = (complex(x, y), complex(-x, y), complex(-x, -y), complex(x, -y))
    return np.concatenate(
        [arc(corner, radius, radius, side / 4, (side + 1) / 4) for side, corner in enumerate(corners)]
    )
