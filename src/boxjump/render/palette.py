"""The colours of a GIF. They are chosen once, from the theme, so that no frame shifts them."""

import numpy as np
from numpy.typing import NDArray

from boxjump.render import theme
from boxjump.render.theme import Colour, mix

TRANSPARENT = 255  # the one index that is never a colour


class Palette:
    def __init__(self, num_boxes: int) -> None:
        colours = list(dict.fromkeys([*_scenery_colours(), *_box_colours(num_boxes)]))[:TRANSPARENT]
        self._colours = np.array(colours, np.int32)
        self._nearest = np.full(1 << 24, TRANSPARENT, np.uint8)  # filled in as colours turn up

    def to_bytes(self) -> bytes:
        return self._colours.astype(np.uint8).tobytes().ljust(3 * 256, b"\0")

    def indices(self, pixels: NDArray[np.uint32]) -> NDArray[np.uint8]:
        """The nearest entry to each pixel, given as 0xBBGGRR."""
        unseen = np.unique(pixels[self._nearest[pixels] == TRANSPARENT]).astype(np.int32)
        channels = (unseen[:, None] >> np.array([0, 8, 16], np.int32)) & 255
        distances = (self._colours**2).sum(axis=1) - 2 * channels @ self._colours.T  # less a constant for each pixel
        self._nearest[unseen] = distances.argmin(axis=1)
        return self._nearest[pixels]


def _scenery_colours() -> list[Colour]:
    colours = [*theme.SKY_BANDS, theme.FAR_HILLS, theme.NEAR_HILLS, theme.GRID, theme.ROCK, theme.INK]
    smoothed_edges = [
        (theme.WHITE, theme.SKY_TOP),
        (theme.MUTED, theme.SKY_TOP),
        (theme.RED, theme.WHITE),
        (theme.RED, theme.NEAR_HILLS),
        (theme.TURF, theme.NEAR_HILLS),
    ]
    colours += [mix(front, back, share / 5) for front, back in smoothed_edges for share in range(5)]
    return [*colours, theme.TURF_SHADE]


def _box_colours(num_boxes: int) -> list[Colour]:
    """The most needed first: with many boxes, the last do not fit."""
    fills = [theme.box_colour(box) for box in range(min(num_boxes, 64))]
    return [
        *fills,
        *map(theme.outline_colour, fills),
        *(mix(fill, theme.INK, share) for share in (0.75, 0.18, 0.57) for fill in fills),
    ]
