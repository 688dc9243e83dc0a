"""Draws the boxes, each with a face that shows what it is doing."""

import cmath
import math
from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from boxjump.kernels.physics.constants import RESTING_GAP
from boxjump.render.camera import Camera
from boxjump.render.scene import Scene
from boxjump.render.theme import HEIGHT, INK, RED, WHITE, WIDTH, Colour, box_colour, outline_colour

Points = Sequence[complex] | NDArray[np.complex128]

_MIN_FACE_PIXELS = 11
_GLANCE_SPEED = 0.4  # m/s; a slower box looks straight ahead
_FACE_LINE = 0.06  # of the box's shorter side
_SIDES = (-1, 1)
_CANDIDATES = 4  # boxes tried under each box, per column; more than fit side by side


class Expression(IntEnum):
    RESTING = 0  # stable on the floor, with nothing on it
    JUMPING = 1  # not stable
    CARRYING = 2  # a stable box stands on it
    ON_TOP = 3  # stable on another box, with nothing on it


_Face = tuple[Expression, float]  # and how far to the right it looks


def draw_boxes(image: Image.Image, scene: Scene, camera: Camera) -> None:
    if camera.shows_shapes:
        _draw_shapes(image, scene, camera)
    else:
        _draw_markers(image, scene, camera)


def _draw_markers(image: Image.Image, scene: Scene, camera: Camera) -> None:
    draw = ImageDraw.Draw(image)
    width = max(2, round(scene.box_width * camera.x_scale))
    height = max(2, round(scene.box_height * camera.y_scale))
    for box, column, row in _in_view(scene, camera, reach=height):
        left, top = round(column - width / 2), round(row - height / 2)
        draw.rectangle((left, top, left + width - 1, top + height - 1), fill=box_colour(box))


def _draw_shapes(image: Image.Image, scene: Scene, camera: Camera) -> None:
    width, height = max(1.5, scene.box_width * camera.x_scale), max(1.5, scene.box_height * camera.y_scale)
    expressions = face_expressions(scene) if min(width, height) >= _MIN_FACE_PIXELS else None
    angle_step = math.pi / 2 / round(1.5 * max(width, height))
    for box, column, row in _in_view(scene, camera, reach=math.hypot(width, height)):
        # Poses snap to steps too fine to see, so that a jittering pile does not flicker, or enlarge a GIF.
        centre = complex(round(2 * column) / 2, round(2 * row) / 2)
        angle, speed = round(float(scene.angle[box]) / angle_step) * angle_step, float(scene.vx[box])
        glance = 0.055 * ((speed > _GLANCE_SPEED) - (speed < -_GLANCE_SPEED))
        face = (expressions[box], glance) if expressions else None
        _draw_box(image, centre, (width, height), angle, box_colour(box), face)


def _draw_box(
    image: Image.Image, centre: complex, size: tuple[float, float], angle: float, colour: Colour, face: _Face | None
) -> None:
    """Anti-aliased by supersampling: the box is drawn large on a tile, which is shrunk onto the picture."""
    width, height = size
    cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    reach = complex(width * cos + height * sin, width * sin + height * cos) / 2 + (1 + 1j)
    left, top = math.floor((centre - reach).real), math.floor((centre - reach).imag)
    right, bottom = math.ceil((centre + reach).real), math.ceil((centre + reach).imag)
    zoom = 4 if max(size) < 100 else 2
    tile = Image.new("RGBa", ((right - left) * zoom, (bottom - top) * zoom))  # premultiplied: no dark fringe
    draw = ImageDraw.Draw(tile)
    middle = (centre - complex(left, top)) * zoom

    side = min(size)
    corner, outline = 0.13 * side, 0.05 * side
    half_width, half_height = (width - 1 / zoom) / 2, (height - 1 / zoom) / 2  # Pillow fills both boundaries
    body = _Pen(draw, middle, zoom, angle)
    body.rounded_box(half_width, half_height, corner, outline_colour(colour))
    body.rounded_box(half_width - outline, half_height - outline, corner - outline, colour)
    if face is not None:
        # The face leans with its box, then rights itself as the box rolls onto the next side, with no jump.
        _draw_face(_Pen(draw, middle, zoom * side, math.sin(4 * angle) / 4), *face)
    tile = tile.reduce(zoom)
    image.paste(tile, (left, top), tile)


def _in_view(scene: Scene, camera: Camera, reach: float) -> list[tuple[int, float, float]]:
    """The index, column and row of each box in play whose centre is within `reach` pixels of the picture."""
    columns, rows = camera.column(scene.x.astype(float)), camera.row(scene.y.astype(float))
    near = (np.abs(columns - WIDTH / 2) < WIDTH / 2 + reach) & (np.abs(rows - HEIGHT / 2) < HEIGHT / 2 + reach)
    boxes = np.flatnonzero(scene.in_play & near)
    return list(zip(boxes.tolist(), columns[boxes].tolist(), rows[boxes].tolist(), strict=True))


def face_expressions(scene: Scene) -> list[Expression]:
    upper, lower = _stacked_pairs(scene)
    expressions = np.where(scene.stable, Expression.RESTING, Expression.JUMPING)
    expressions[upper] = Expression.ON_TOP
    expressions[lower] = Expression.CARRYING
    return [Expression(expression) for expression in expressions.tolist()]


def _stacked_pairs(scene: Scene) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Stable boxes and the boxes that they stand on, judged by axis-aligned bounding boxes, in O(n log n)."""
    boxes = np.flatnonzero(scene.in_play)
    if not len(boxes):
        return boxes, boxes
    x, y = scene.x[boxes].astype(float), scene.y[boxes].astype(float)
    cos, sin = np.abs(np.cos(scene.angle[boxes])), np.abs(np.sin(scene.angle[boxes]))
    half_width = (scene.box_width * cos + scene.box_height * sin) / 2
    half_height = (scene.box_width * sin + scene.box_height * cos) / 2

    # One sorted key orders boxes by column, then height. A support is just below, in this column or the next.
    stride = np.ptp(y) + 4 * half_height.max()
    key = np.floor(x / (2 * half_width.max())) * stride + y
    order = np.argsort(key)
    underside = (key - half_height)[:, None] + stride * np.array([-1, 0, 1])
    ranks = np.searchsorted(key[order], underside)[..., None] - np.arange(1, _CANDIDATES + 1)
    lower = order[np.maximum(ranks, 0)].ravel()
    upper = np.repeat(np.arange(len(boxes)), 3 * _CANDIDATES)

    touching_rise = half_height[upper] + half_height[lower]
    rise = y[upper] - y[lower]
    supported = (
        scene.stable[boxes][upper]
        & (np.abs(x[upper] - x[lower]) < 0.97 * (half_width[upper] + half_width[lower]))
        & (rise > 0.55 * touching_rise)
        & (rise < 1.03 * touching_rise + 2 * RESTING_GAP)
    )
    return boxes[upper[supported]], boxes[lower[supported]]


class _Pen:
    """Draws in a rotated and scaled frame. Points are x + y j, with y down, in units of `size` pixels from `centre`."""

    def __init__(self, draw: ImageDraw.ImageDraw, centre: complex, size: float, angle: float) -> None:
        self._draw, self._centre, self._size = draw, centre, size
        self._transform = cmath.rect(size, -angle)

    def fill(self, points: Points, colour: Colour) -> None:
        self._draw.polygon(self._pixels(points), fill=colour)

    def oval(self, centre: complex, half_width: float, half_height: float, colour: Colour) -> None:
        self.fill(_arc(centre, half_width, half_height, 0, 1), colour)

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
        pixels: list[float] = np.floor((self._centre + np.asarray(points) * self._transform).view(float)).tolist()
        return pixels


@lru_cache(maxsize=128)
def _arc(centre: complex, half_width: float, half_height: float, start: float, end: float) -> NDArray[np.complex128]:
    """Points on an oval. `start` and `end` are in turns: 0 is its right, 0.25 its bottom."""
    angles = math.tau * np.linspace(start, end, math.ceil(20 * (end - start)) + 1)
    return np.asarray(centre + half_width * np.cos(angles) + 1j * half_height * np.sin(angles), np.complex128)


@lru_cache(maxsize=8)
def _rounded_outline(half_width: float, half_height: float, radius: float) -> NDArray[np.complex128]:
    x, y = half_width - radius, half_height - radius
    corners = (complex(x, y), complex(-x, y), complex(-x, -y), complex(x, -y))
    return np.concatenate(
        [_arc(corner, radius, radius, side / 4, (side + 1) / 4) for side, corner in enumerate(corners)]
    )


def _draw_face(pen: _Pen, expression: Expression, glance: float) -> None:
    """The pen's unit is the box's shorter side. The face looks sideways by `glance`."""
    if expression == Expression.RESTING:
        for side in _SIDES:
            pen.oval(glance + 0.17 * side - 0.07j, 0.055, 0.078, INK)
        pen.stroke(_arc(glance + 0.07j, 0.13, 0.11, 0.1, 0.4), _FACE_LINE, INK)
    elif expression == Expression.JUMPING:
        for side in _SIDES:
            eye = glance / 2 + 0.175 * side - 0.11j
            pen.oval(eye, 0.13, 0.145, WHITE)
            pen.oval(eye + 0.7 * glance - 0.025j, 0.062, 0.072, INK)
        pen.oval(glance / 2 + 0.2j, 0.07, 0.09, INK)
    elif expression == Expression.CARRYING:
        for side in _SIDES:
            pen.stroke([0.27 * side - 0.17j, 0.11 * side - 0.08j, 0.27 * side + 0.01j], _FACE_LINE, INK)
        pen.stroke([-0.13 + 0.2j, 0.13 + 0.2j], 0.19, INK)
        pen.stroke([-0.13 + 0.2j, 0.13 + 0.2j], 0.085, WHITE)
    else:
        for side in _SIDES:
            pen.stroke(_arc(glance / 2 + 0.19 * side - 0.08j, 0.085, 0.1, 0.5, 1), _FACE_LINE, INK)
        pen.fill(_arc(glance / 2 + 0.06j, 0.2, 0.24, 0, 0.5), INK)
        pen.oval(glance / 2 + 0.225j, 0.09, 0.05, RED)
