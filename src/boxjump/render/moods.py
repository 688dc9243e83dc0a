"""What each box is doing, as its face shows it."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from boxjump.render.scene import Scene

_CANDIDATES = 4  # boxes tried under each box, per column; more than fit side by side
_CONTACT_GAP = 0.03  # metres; the engines keep touching boxes 0.015 apart


class Mood(IntEnum):
    RESTING = 0  # stable on the floor, with nothing on it
    JUMPING = 1  # not stable
    CARRYING = 2  # a stable box stands on it
    ON_TOP = 3  # stable on another box, with nothing on it


def read_moods(scene: Scene) -> list[Mood]:
    upper, lower = _stacked_pairs(scene)
    moods = np.where(scene.stable, Mood.RESTING, Mood.JUMPING)
    moods[upper] = Mood.ON_TOP
    moods[lower] = Mood.CARRYING
    return [Mood(mood) for mood in moods.tolist()]


def _stacked_pairs(scene: Scene) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Stable boxes and the boxes that they stand on, judged by upright bounding boxes, in O(n log n)."""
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
    stands = (
        scene.stable[boxes][upper]
        & (np.abs(x[upper] - x[lower]) < 0.97 * (half_width[upper] + half_width[lower]))
        & (rise > 0.55 * touching_rise)
        & (rise < 1.03 * touching_rise + _CONTACT_GAP)
    )
    return boxes[upper[stands]], boxes[lower[stands]]
