"""Draws a scene as an image: the background, the ground, the marks, the bodies and the labels."""

import math
import os
import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from _boxcommon.files import atomic_write
from _boxcommon.text import printable
from boxjump.render import theme
from boxjump.render.boxes import draw_boxes
from boxjump.render.camera import SIDE_MARGIN, Camera, red_line_y
from boxjump.render.rectangles import draw_mark_areas, draw_mark_corners, draw_platforms
from boxjump.render.scene import Scene
from boxjump.render.theme import FLOOR_TOP, HEIGHT, WIDTH, Colour

_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".gif", ".bmp", ".tga", ".tif", ".tiff")
_MARGIN = 14
_TITLE_ROW = 26
_CLOCK_WIDTH = 170
_MAX_NAME_WIDTH = 190  # pixels, for a task's name
_MIN_TICK_SPACING = 24  # pixels, on the height scale
_SCALE_TOP = 64  # the scale stops under the caption


@dataclass(frozen=True, kw_only=True)
class Overlay:
    """Text and markers drawn over the scene. Text must be ASCII."""

    caption: str = ""
    notice: str = ""  # shown in the middle, at the top
    keys: tuple[tuple[str, str], ...] = ()  # (keys, what they do), shown on the floor
    steered_box: int | None = None


NO_OVERLAY = Overlay()


def draw_picture(scene: Scene, overlay: Overlay = NO_OVERLAY) -> Image.Image:
    """A new RGB image, which depends on the arguments alone."""
    camera = Camera.fit(scene)
    image = _background().copy()
    _draw_scale(image, scene, camera)
    draw_mark_areas(image, scene, camera)
    draw_platforms(image, scene, camera)
    _draw_floor(image, scene, camera)
    line_row = round(camera.row(red_line_y(scene)))
    if scene.score is None:
        image.paste(theme.RED, (SIDE_MARGIN, line_row - 2, WIDTH - _MARGIN, line_row))
    draw_boxes(image, scene, camera)
    draw_mark_corners(image, scene, camera)
    if scene.score is None:
        _draw_best_height(image, scene, line_row)
    _draw_clock(image, scene)
    _draw_title(image, scene, overlay.caption, right=_draw_task(image, scene))
    _draw_overlay(image, scene, camera, overlay)
    return image


def save_picture(image: Image.Image, path: str | os.PathLike[str]) -> None:
    """Write the image atomically, in the format that the suffix names."""
    if not isinstance(path, str | os.PathLike) or Path(path).suffix.lower() not in _SUFFIXES:
        raise ValueError(f"Cannot save a picture as {str(path)!r}; use a path that ends in {', '.join(_SUFFIXES)}.")
    with atomic_write(path) as file:
        image.save(file, Image.registered_extensions()[Path(path).suffix.lower()], quality=95)


@cache
def _background() -> Image.Image:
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
    """Dotted lines where the red line would lie at round heights or, with no red line, at round metres."""
    draw = ImageDraw.Draw(image)
    if scene.score is None:
        unit, suffix, zero = scene.box_height, "", red_line_y(scene) - scene.best_height * scene.box_height
    else:
        unit, suffix, zero = 1, " m", 0
    unit_pixels, zero_row = unit * camera.y_scale, camera.row(zero)
    stride = _round_up(_MIN_TICK_SPACING / unit_pixels)
    for tick in range(HEIGHT // _MIN_TICK_SPACING):
        row = round(zero_row - tick * stride * unit_pixels)
        if _SCALE_TOP <= row < FLOOR_TOP - 8:
            label_width = _text(image, (12, row), f"{tick * stride}{suffix}", 12, theme.MUTED)
            draw.point([(column, row) for column in range(WIDTH - 14, label_width + 20, -6)], theme.GRID)


def _round_up(number: float) -> int:
    """The first of 1, 2, 5, 10, 20, ... that is at least `number`."""
    power: int = 10 ** max(0, math.floor(math.log10(number)))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= number)


def _draw_floor(image: Image.Image, scene: Scene, camera: Camera) -> None:
    left = round(max(camera.column(scene.floor_left), -20))
    width = max(1, round(min(camera.column(scene.floor_right), WIDTH + 20)) - left)
    image.paste(theme.ROCK, (left, FLOOR_TOP + 4, left + width, HEIGHT))
    _panel(image, left, FLOOR_TOP, width, 10, 2, theme.TURF_SHADE)
    _panel(image, left, FLOOR_TOP, width, 6, 2, theme.TURF)


def _draw_overlay(image: Image.Image, scene: Scene, camera: Camera, overlay: Overlay) -> None:
    if overlay.notice:
        width = _text_width(overlay.notice, 17) + 36
        _panel(image, (WIDTH - width) // 2, 52, width, 34, 17, theme.WHITE)
        _text(image, (WIDTH / 2, 69), overlay.notice, 17, theme.INK, align=0.5)
    _draw_keys(image, overlay.keys)
    if overlay.steered_box is not None and scene.in_play[overlay.steered_box]:
        _draw_pointer(image, scene, camera, overlay.steered_box)


def _draw_best_height(image: Image.Image, scene: Scene, row: int) -> None:
    text = f"best height {scene.best_height:.2f}"
    width = _text_width(text, 15) + 20
    _panel(image, WIDTH - _MARGIN - width, row - 28, width, 23, 7, theme.RED)
    _text(image, (WIDTH - _MARGIN - width / 2, row - 17), text, 15, theme.WHITE, align=0.5)


def _draw_clock(image: Image.Image, scene: Scene) -> None:
    steps_left = max(0, scene.max_timestep - scene.steps_taken)
    left = WIDTH - _MARGIN - _CLOCK_WIDTH
    _text(image, (left, _TITLE_ROW - 4), "time left", 14, theme.MUTED)
    _text(image, (WIDTH - _MARGIN, _TITLE_ROW - 4), f"{steps_left * scene.step_seconds:.1f} s", 16, theme.WHITE, 1)
    _panel(image, left, _TITLE_ROW + 10, _CLOCK_WIDTH, 6, 3, theme.GRID)
    if filled := round(_CLOCK_WIDTH * steps_left / scene.max_timestep):
        _panel(image, left, _TITLE_ROW + 10, filled, 6, 3, theme.TURF)


def _draw_task(image: Image.Image, scene: Scene) -> int:
    """The task's name and score, beside the clock. Returns the column at which the title must end."""
    right = WIDTH - _MARGIN - _CLOCK_WIDTH - 20
    if scene.score is not None:
        text = f"score {scene.score:z.2f}" if abs(scene.score) < 1e6 else f"score {scene.score:.2e}"
        width = _text_width(re.sub(r"\d", "0", text), 15) + 20  # the same for any digits, so that nothing shakes
        _panel(image, right - width, _TITLE_ROW - 11, width, 25, 7, theme.RED)
        _text(image, (right - width + 10, _TITLE_ROW + 1), text, 15, theme.WHITE)
        right -= width + 10
    if scene.task:
        name = printable(scene.task).encode("ascii", "backslashreplace").decode()  # the font has no other letters
        name = _shortened(name, 17, _MAX_NAME_WIDTH)
        right -= _text(image, (right, _TITLE_ROW + 1), name, 17, theme.WHITE, align=1) + 16
    return right


def _draw_title(image: Image.Image, scene: Scene, caption: str, right: int) -> None:
    in_play = scene.in_play[scene.present_agents()]
    boxes, fallen = len(in_play), int((~in_play).sum())
    count = f"{boxes} {'box' if boxes == 1 else 'boxes'}" + (f", {fallen} fallen" if fallen else "")
    title_width = _text(image, (_MARGIN - 2, _TITLE_ROW), "Box Jump", 22, theme.WHITE)
    left = _MARGIN + title_width + 12
    room = right - left - _text_width(f", {count}", 14)
    details = f"{_shortened(printable(caption), 14, room)}, {count}" if caption else count
    _text(image, (left, _TITLE_ROW + 3), details, 14, theme.MUTED)


def _draw_keys(image: Image.Image, keys: tuple[tuple[str, str], ...]) -> None:
    row, gap = (FLOOR_TOP + 10 + HEIGHT) // 2, 26
    widths = [_text_width(key, 13) + 22 + _text_width(effect, 14) + gap for key, effect in keys]
    left = (WIDTH - sum(widths) + gap) // 2
    for (key, effect), width in zip(keys, widths, strict=True):
        key_width = _text_width(key, 13) + 14
        _panel(image, left, row - 11, key_width, 22, 5, theme.GRID)
        _text(image, (left + 7, row), key, 13, theme.WHITE)
        _text(image, (left + key_width + 8, row), effect, 14, theme.MUTED)
        left += width


def _draw_pointer(image: Image.Image, scene: Scene, camera: Camera, box: int) -> None:
    column = round(camera.column(float(scene.x[box])))
    half_height = scene.box_height / 2 if scene.height is None else float(scene.half_extents()[1][box])
    tip = round(camera.row(float(scene.y[box]) + half_height)) - 3
    for rise in range(6):
        image.paste(theme.WHITE, (column - rise - 1, tip - rise - 1, column + rise + 1, tip - rise))
    _panel(image, column - 17, tip - 23, 34, 18, 6, theme.WHITE)
    _text(image, (column, tip - 14), "YOU", 11, theme.INK, align=0.5)


def _text(image: Image.Image, at: tuple[float, float], text: str, size: int, colour: Colour, align: float = 0) -> int:
    """Write one line, centred on row `at[1]`, and return its width. `align` is 0 left, 0.5 centre or 1 right."""
    mask = _text_mask(text, size)
    image.paste(colour, (round(at[0] - align * mask.width), round(at[1] - mask.height / 2)), mask)
    return mask.width


def _text_width(text: str, size: int) -> int:
    return _text_mask(text, size).width


@lru_cache(maxsize=16)
def _shortened(text: str, size: int, width: int) -> str:
    """The text, or as much of its start as fits in `width` pixels with an ellipsis."""
    text = text[:WIDTH]  # no letter is under a pixel wide
    if _text_width(text, size) <= width:
        return text
    length = bisect_right(range(1, len(text)), width, key=lambda end: _text_width(f"{text[:end]}...", size))
    return f"{text[:length]}..."


def _panel(image: Image.Image, left: int, top: int, width: int, height: int, radius: int, colour: Colour) -> None:
    """A rectangle with smooth, round corners."""
    image.paste(colour, (left, top), _panel_mask(width, height, radius))


@lru_cache(maxsize=128)
def _text_mask(text: str, size: int) -> Image.Image:
    # Drawn large and shrunk: that spaces small letters evenly, and allows a stroke finer than a pixel.
    zoom = 4
    font = _font(size * zoom)
    mask = Image.new("L", (round(font.getlength(text)) + 2 * zoom, 2 * size * zoom))
    ImageDraw.Draw(mask).text((zoom, 1.36 * size * zoom), text, 255, font, "ls", stroke_width=1 + size // 18)
    return mask.reduce(zoom)


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


@lru_cache(maxsize=32)
def _panel_mask(width: int, height: int, radius: int) -> Image.Image:
    zoom = 4
    mask = Image.new("L", (width * zoom, height * zoom))
    ImageDraw.Draw(mask).rounded_rectangle((0, 0, mask.width - 1, mask.height - 1), radius * zoom, 255)
    return mask.reduce(zoom)
