"""Draws smooth shapes in a body's own frame."""

import cmath
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from boxjump.render.theme import Colour

Points = Sequence[complex] | NDArray[np.complex128]


class Pen:
    """Draws in a rotated and scaled frame. Points are x + y j, with y down, in units of `size` pixels from `centre`."""

    def __init__(self, draw: ImageDraw.ImageDraw, centre: complex, size: float, angle: float) -> None:
        self._draw, self._centre, self._size = draw, centre, size
        self._transform = cmath.rect(size, -angle)

    def reframed(self, unit: float, angle: float) -> "Pen":
        """A pen at the same place, whose unit is `unit` of this one's."""
        return Pen(self._draw, self._centre, self._size * unit, angle)

    def half_sides(self, size: tuple[float, float]) -> tuple[float, float]:
        """Of a box that is to cover `size`, given that Pillow fills both boundaries."""
        return (size[0] - 1 / self._size) / 2, (size[1] - 1 / self._size) / 2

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

    def box(self, half_width: float, half_height: float, colour: Colour) -> None:
        self.fill(_corners(half_width, half_height), colour)

    def frame(self, half_width: float, half_height: float, thickness: float, colour: Colour) -> None:
        outer, inner = _corners(half_width, half_height), _corners(half_width - thickness, half_height - thickness)
        for side in range(4):
            self.fill([outer[side - 1], outer[side], inner[side], inner[side - 1]], colour)

    def rounded_box(self, half_width: float, half_height: float, radius: float, colour: Colour) -> None:
        self.fill(_rounded_outline(half_width, half_height, radius), colour)

    def _pixels(self, points: Points) -> list[float]:
        """x, y, x, y, ..., as Pillow takes them."""
        pixels: list[float] = np.floor((self._centre + np.asarray(points) * self._transform).view(float)).tolist()
        return pixels


@lru_cache(maxsize=128)
def arc(centre: complex, half_width: float, half_height: float, start: float, end: float) -> NDArray[np.complex128]:
    """Points on an oval. `start` and `end` are in turns: 0 is its right, 0.25 its bottom."""
    angles = math.tau * np.linspace(start, end, math.ceil(20 * (end - start)) + 1)
    return np.asarray(centre + half_width * np.cos(angles) + 1j * half_height * np.sin(angles), np.complex128)


def _corners(x: float, y: float) -> tuple[complex, ...]:
    return complex(x, y), complex(-x, y), complex(-x, -y), complex(x, -y)


@lru_cache(maxsize=512)
def _rounded_outline(half_width: float, half_height: float, radius: float) -> NDArray[np.complex128]:
    corners = _corners(half_width - radius, half_height - radius)
    return np.concatenate(
        [arc(corner, radius, radius, side / 4, (side + 1) / 4) for side, corner in enumerate(corners)]
    )


@contextmanager
def supersampled(image: Image.Image, centre: complex, size: tuple[float, float], angle: float) -> Iterator[Pen]:
    """A pen for a body of this size and pose, in pixels. It draws large on a tile, which is shrunk onto the image."""
    width, height = size
    cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    reach = complex(width * cos + height * sin, width * sin + height * cos) / 2 + (1 + 1j)
    left, top = math.floor((centre - reach).real), math.floor((centre - reach).imag)
    right, bottom = math.ceil((centre + reach).real), math.ceil((centre + reach).imag)
    zoom = 4 if max(size) < 100 else 2
    tile = Image.new("RGBa", ((right - left) * zoom, (bottom - top) * zoom))  # premultiplied: no dark fringe
    yield Pen(ImageDraw.Draw(tile), (centre - complex(left, top)) * zoom, zoom, angle)
    tile = tile.reduce(zoom)
    image.paste(tile, (left, top), tile)
