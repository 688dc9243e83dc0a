"""Draws a scene's fixed rectangles: the platforms, and the marks that a task adds."""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from boxjump.render import theme
from boxjump.render.camera import Camera
from boxjump.render.scene import Scene
from boxjump.render.theme import HEIGHT, WIDTH

_HATCH_SPACING = 7  # pixels
_BRACKET = 6  # pixels along each edge from a mark's corner


def draw_platforms(image: Image.Image, scene: Scene, camera: Camera) -> None:
    """Rock under turf, like the floor, but with an edge: the floor's rock is as dark as the sky."""
    draw = ImageDraw.Draw(image)
    # From the lowest up, so that a platform covers the turf of the one that it stands on.
    for left, top, right, bottom in _pixels(scene.platforms[np.argsort(scene.platforms[:, 3])], camera):
        draw.rectangle((left, top, right - 1, bottom - 1), theme.PLATFORM, theme.TURF_SHADE)
        for depth, colour in ((10, theme.TURF_SHADE), (6, theme.TURF)):
            image.paste(colour, (left, top, right, min(top + depth, bottom)))


def draw_mark_areas(image: Image.Image, scene: Scene, camera: Camera) -> None:
    """The part of the marks that goes behind everything solid. It is hatched, so as not to look solid itself."""
    draw, marks = ImageDraw.Draw(image), _pixels(scene.marks, camera)
    for mark in marks:
        image.paste(theme.MARK_HATCH, mark, _hatching().crop(mark))
    for mark in marks:
        draw.rectangle(mark, outline=theme.MARK_EDGE)


def draw_mark_corners(image: Image.Image, scene: Scene, camera: Camera) -> None:
    """The part that goes over the boxes, so that a filled mark still shows, and so does the face in it."""
    draw = ImageDraw.Draw(image)
    for left, top, right, bottom in _pixels(scene.marks, camera):
        across, down = min(_BRACKET, (right - left) // 4), min(_BRACKET, (bottom - top) // 4)
        for column, to_column in ((left, left + across), (right, right - across)):
            for row, to_row in ((top, top + down), (bottom, bottom - down)):
                draw.line([(to_column, row), (column, row), (column, to_row)], theme.MARK)


@cache
def _hatching() -> Image.Image:
    """One mask for the whole picture, so that the lines run on from a mark to its neighbour."""
    return Image.fromarray((np.arange(HEIGHT)[:, None] + np.arange(WIDTH)) % _HATCH_SPACING < 2)


def _pixels(rectangles: NDArray[np.float32], camera: Camera) -> list[tuple[int, int, int, int]]:
    """Left, top, right and bottom, at least a pixel apart."""
    if not len(rectangles):
        return []
    metres = rectangles.astype(float)
    columns = np.sort(camera.column(metres[:, :2])).round().astype(int).tolist()
    rows = np.sort(camera.row(metres[:, 2:])).clip(max=HEIGHT + 1).round().astype(int).tolist()
    return [
        (left, top, max(right, left + 1), max(bottom, top + 1))
        for (left, right), (top, bottom) in zip(columns, rows, strict=True)
    ]
