"""The boxes themselves."""

import math

import numpy as np
from PIL import Image, ImageDraw

from boxjump.render.camera import Camera
from boxjump.render.faces import draw_face
from boxjump.render.moods import Mood, read_moods
from boxjump.render.pen import Pen
from boxjump.render.scene import Scene
from boxjump.render.theme import HEIGHT, WIDTH, Colour, box_colour, outline_colour

_SMALLEST_FACE = 11  # pixels
_WALKING_SPEED = 0.4  # m/s; a slower box looks straight ahead


def draw_boxes(image: Image.Image, scene: Scene, camera: Camera) -> None:
    if camera.shows_shapes:
        _draw_shapes(image, scene, camera)
    else:
        _draw_marks(image, scene, camera)


def _draw_marks(image: Image.Image, scene: Scene, camera: Camera) -> None:
    draw = ImageDraw.Draw(image)
    width = max(2, round(scene.box_width * camera.x_scale))
    height = max(2, round(scene.box_height * camera.y_scale))
    for box, column, row in _in_view(scene, camera, reach=height):
        left, top = round(column - width / 2), round(row - height / 2)
        draw.rectangle((left, top, left + width - 1, top + height - 1), fill=box_colour(box))


def _draw_shapes(image: Image.Image, scene: Scene, camera: Camera) -> None:
    width, height = max(1.5, scene.box_width * camera.x_scale), max(1.5, scene.box_height * camera.y_scale)
    moods = read_moods(scene) if min(width, height) >= _SMALLEST_FACE else None
    angle_step = math.pi / 2 / round(1.5 * max(width, height))
    for box, column, row in _in_view(scene, camera, reach=math.hypot(width, height)):
        speed = float(scene.vx[box])
        # Poses snap to steps too fine to see, so that a trembling pile does not shimmer, or swell a GIF.
        centre = complex(round(2 * column) / 2, round(2 * row) / 2)
        _draw_box(
            image,
            centre,
            (width, height),
            round(float(scene.angle[box]) / angle_step) * angle_step,
            box_colour(box),
            moods[box] if moods else None,
            heading=(speed > _WALKING_SPEED) - (speed < -_WALKING_SPEED),
        )


def _draw_box(
    image: Image.Image,
    centre: complex,
    size: tuple[float, float],
    angle: float,
    colour: Colour,
    mood: Mood | None,
    heading: int,
) -> None:
    """Draw one box enlarged on a tile of its own, and shrink that onto the picture: this smooths its edges."""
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
    body = Pen(draw, middle, zoom, angle)
    body.rounded_box(half_width, half_height, corner, outline_colour(colour))
    body.rounded_box(half_width - outline, half_height - outline, corner - outline, colour)
    if mood is not None:
        # The face leans with its box, then rights itself as the box rolls onto the next side, with no jump.
        draw_face(Pen(draw, middle, zoom * side, math.sin(4 * angle) / 4), mood, heading)
    tile = tile.reduce(zoom)
    image.paste(tile, (left, top), tile)


def _in_view(scene: Scene, camera: Camera, reach: float) -> list[tuple[int, float, float]]:
    """The index, column and row of each box in play whose centre is within `reach` pixels of the picture."""
    columns, rows = camera.column(scene.x.astype(float)), camera.row(scene.y.astype(float))
    near = (np.abs(columns - WIDTH / 2) < WIDTH / 2 + reach) & (np.abs(rows - HEIGHT / 2) < HEIGHT / 2 + reach)
    boxes = np.flatnonzero(scene.in_play & near)
    return list(zip(boxes.tolist(), columns[boxes].tolist(), rows[boxes].tolist(), strict=True))
