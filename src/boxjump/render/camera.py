"""Which part of the world a picture shows."""

import math
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from boxjump.render.scene import Scene
from boxjump.render.theme import FLOOR_TOP, HEIGHT, WIDTH

_Metres = TypeVar("_Metres", float, NDArray[np.float64])

SIDE_MARGIN = 36  # pixels beside the arena: room to see the floor end, and for the scale
_HIGHEST_LINE = 92  # the pixel row that the red line never passes: it and its label stay clear of the clock
_HEADER_ROWS = 46
_EDGE = 6  # pixels kept between the picture's edge and what must stay in view
_JUMP_METRES = 1.9  # when the red line counts only stable boxes, a jump can go this far over it
_MIN_SHAPE_PIXELS = 4  # pixels; a box under this has no shape to show


@dataclass(frozen=True)
class Camera:
    """Maps metres to pixels. It follows what is fixed, and the red line, which never falls, so it does not jitter.

    It also backs away from a crate, or a box in a task, that would otherwise leave the picture.
    """

    centre_x: float
    x_scale: float  # pixels per metre
    y_scale: float
    shows_shapes: bool  # if not, boxes are markers, and heights are stretched so that they can still be read

    @classmethod
    def fit(cls, scene: Scene) -> Self:
        centre_x = scene.arena_width / 2
        width, height = (size[scene.present_agents()] for size in scene.sizes())
        radius = float(np.hypot(width, height).max(initial=0)) / 2
        widest_scale, tallest_scale = _widest_scale(scene, centre_x), _tallest_scale(scene, radius)
        scale = min(widest_scale, tallest_scale)
        if np.maximum(width, height).max(initial=scene.box_height) * scale >= _MIN_SHAPE_PIXELS:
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


def _widest_scale(scene: Scene, centre_x: float) -> float:
    # A floor may run on past the arena. Boxes out there are followed; those that jump off an end are not.
    x = np.clip(scene.x.astype(float), scene.floor_left, scene.floor_right)
    in_view = np.concatenate([x[scene.in_play], scene.platforms[:, :2].ravel(), scene.marks[:, :2].ravel()])
    sides = (np.abs(x - centre_x) + scene.half_extents()[0])[_followed(scene)]
    return min(
        (WIDTH / 2 - SIDE_MARGIN) / float(np.abs(in_view - centre_x).max(initial=centre_x)),
        _scale_to_fit(sides, WIDTH / 2 - _EDGE),
    )


def _tallest_scale(scene: Scene, box_radius: float) -> float:
    platform_tops, mark_tops = scene.platforms[:, 3], scene.marks[:, 3]
    headroom = FLOOR_TOP if scene.task is None else FLOOR_TOP - _HEADER_ROWS  # a task's header has no gap to jump in
    return min(
        (FLOOR_TOP - _HIGHEST_LINE) / max(red_line_y(scene), scene.box_height),
        headroom / (max(scene.best_y, 0) + box_radius + _JUMP_METRES),
        _scale_to_fit(platform_tops + scene.box_height, FLOOR_TOP - _HIGHEST_LINE),  # with room for a box on top
        _scale_to_fit(mark_tops, FLOOR_TOP - _HIGHEST_LINE),
        _scale_to_fit(-np.concatenate([platform_tops, mark_tops]), HEIGHT - FLOOR_TOP - _EDGE),
        _scale_to_fit((scene.y + scene.half_extents()[1])[_followed(scene)], headroom),
    )


def _followed(scene: Scene) -> NDArray[np.bool_]:
    """The bodies to keep whole in view. A task may start a box anywhere, or let it jump to any height."""
    return scene.in_play & (np.arange(len(scene.x)) >= (scene.num_agents if scene.task is None else 0))


def _scale_to_fit(distances: NDArray[np.floating], pixels: float) -> float:
    farthest = float(distances.max(initial=0))
    return pixels / farthest if farthest else math.inf
