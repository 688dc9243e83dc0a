"""What lies behind and under the boxes: sky, hills, the height scale and the floor."""

import math
from functools import cache

import numpy as np
from PIL import Image, ImageDraw

from boxjump.render import theme
from boxjump.render.camera import Camera, red_line_y
from boxjump.render.lettering import plate, write
from boxjump.render.scene import Scene
from boxjump.render.theme import FLOOR_TOP, HEIGHT, WIDTH

_CLOSEST_MARKS = 24  # pixels between marks of the height scale
_SCALE_TOP = 64  # the scale stops under the caption


def draw_scenery(scene: Scene, camera: Camera) -> Image.Image:
    image = _landscape().copy()
    _draw_scale(image, scene, camera)
    _draw_floor(image, scene, camera)
    return image


@cache
def _landscape() -> Image.Image:
    rows, columns = np.arange(HEIGHT)[:, None], np.arange(WIDTH)
    bands = len(theme.SKY_BANDS)
    sky = np.array(theme.SKY_BANDS, float)[np.minimum(rows * bands // 300, bands - 1)]
    pixels = np.repeat(sky, WIDTH, axis=1)
    for star in range(1, 60):  # irrational strides scatter the stars, the same way every time
        row, column = int(star * 0.5698403 % 1 * 170) + 50, int(star * star * 0.7548777 % 1 * (WIDTH - 2))
        size = 2 if star % 4 == 0 else 1
        pixels[row : row + size, column : column + size] = theme.mix(theme.GRID, theme.MUTED, 0.5)
    far = 262 + 22 * np.sin(columns / 96 + 3.4) + 11 * np.sin(columns / 41 + 1)
    near = 306 + 14 * np.sin(columns / 120 + 0.6) + 7 * np.sin(columns / 53 + 2)
    for skyline, colour in ((far, theme.FAR_HILLS), (near, theme.NEAR_HILLS)):
        pixels += (colour - pixels) * np.clip(rows - skyline, 0, 1)[..., None]
    return Image.fromarray(pixels.round().astype(np.uint8))


def _draw_scale(image: Image.Image, scene: Scene, camera: Camera) -> None:
    """Dotted lines where the red line would lie at round heights."""
    draw = ImageDraw.Draw(image)
    box_pixels = scene.box_height * camera.y_scale
    zero_row = camera.row(red_line_y(scene) - scene.best_height * scene.box_height)
    stride = _round_up(_CLOSEST_MARKS / box_pixels)
    for mark in range(HEIGHT // _CLOSEST_MARKS):
        row = round(zero_row - mark * stride * box_pixels)
        if _SCALE_TOP <= row < FLOOR_TOP - 8:
            label_width = write(image, (12, row), str(mark * stride), 12, theme.MUTED)
            draw.point([(column, row) for column in range(WIDTH - 14, label_width + 20, -6)], theme.GRID)


def _round_up(number: float) -> int:
    """The first of 1, 2, 5, 10, 20, ... that is at least `number`."""
    power: int = 10 ** max(0, math.floor(math.log10(number)))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= number)


def _draw_floor(image: Image.Image, scene: Scene, camera: Camera) -> None:
    left = round(max(camera.column(scene.floor_left), -20))
    width = max(1, round(min(camera.column(scene.floor_right), WIDTH + 20)) - left)
    image.paste(theme.ROCK, (left, FLOOR_TOP + 4, left + width, HEIGHT))
    plate(image, left, FLOOR_TOP, width, 10, 2, theme.TURF_SHADE)
    plate(image, left, FLOOR_TOP, width, 6, 2, theme.TURF)
