"""Which part of the world a picture shows."""

import math
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from boxjump.render.scene import Scene
from boxjump.render.theme import FLOOR_TOP, WIDTH

_Metres = TypeVar("_Metres", float, NDArray[np.float64])

SIDE_MARGIN = 36  # pixels beside the arena: room to see the floor end, and for the scale
_HIGHEST_LINE = 92  # the pixel row that the red line never passes: it and its label stay clear of the clock
_JUMP_METRES = 1.9  # when the red line counts only stable boxes, a jump can go this far over it
_MIN_SHAPE_PIXELS = 4  # pixels; a box under this has no shape to show


@dataclass(frozen=True)
class Camera:
    """Maps metres to pixels. It follows only the floor and the red line, which never falls, so it cannot jitter."""

    centre_x: float
    x_scale: float  # pixels per metre
    y_scale: float
    shows_shapes: bool  # if not, boxes are markers, and heights are stretched so that they can still be read

    @classmethod
    def fit(cls, scene: Scene) -> Self:
        centre_x = scene.arena_width / 2
        # A floor may run on past the arena. Boxes out there are followed; those that jump off an end are not.
        on_floor = np.clip(scene.x[scene.in_play].astype(float), scene.floor_left, scene.floor_right)
        half_view = float(np.abs(on_floor - centre_x).max(initial=centre_x))
        radius = math.hypot(scene.box_width, scene.box_height) / 2
        tallest_scale = min(
            (FLOOR_TOP - _HIGHEST_LINE) / max(red_line_y(scene), scene.box_height),
            FLOOR_TOP / (max(scene.best_y, 0) + radius + _JUMP_METRES),
        )
        widest_scale = (WIDTH / 2 - SIDE_MARGIN) / half_view
        scale = min(widest_scale, tallest_scale)
        if max(scene.box_width, scene.box_height) * scale >= _MIN_SHAPE_PIXELS:
            return cls(centre_x, scale, scale, shows_shapes=True)
        stretched = max(scale, 3 * _MIN_SHAPE_PIXELS / scene.box_height)
        return cls(centre_x, widest_scale, min(stretched, tallest_scale), shows_shapes=False)

    def column(self, x: _Metres) -> _Metres:
        return WIDTH / 2 + (x - self.centre_x) * self.x_scale

    def row(self, y: _Metres) -> _Metres:
        return FLOOR_TOP - y * self.y_scale


def red_line_y(scene: Scene) -> float:
    """The line runs along the top of the record-holding box, rather than across its face."""
    return scene.best_y + scene.box_height / 2
