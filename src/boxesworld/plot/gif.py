"""Sheets as a looping GIF."""

import os
from collections.abc import Iterable

import numpy as np
from PIL import Image

from _boxcommon.files import atomic_write
from boxesworld.plot.sheet import Sheet

_DPI = 90
_EXACT_COLOURS = 64  # of a GIF's 256
_STEP_MS, _END_MS = 900, 3000
_SHOW_MS = 15_000  # long episodes speed up to fit


def write_gif(path: str | os.PathLike[str], sheets: Iterable[Sheet]) -> None:
    images = [sheet.image(_DPI) for sheet in sheets]
    palette = _palette(images[0], images[-1])  # one for all frames, or flat areas would flicker
    frames = [image.quantize(palette=palette, dither=Image.Dither.NONE) for image in images]
    durations = [min(_STEP_MS, _SHOW_MS // len(frames))] * (len(frames) - 1) + [_END_MS]
    with atomic_write(path) as file:
        frames[0].save(file, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0)


def _palette(*images: Image.Image) -> Image.Image:
    """The commonest colours as they are, and a spread of others for the edges."""
    pixels = np.vstack([np.asarray(image) for image in images])
    codes, counts = np.unique(pixels @ np.array([1 << 16, 1 << 8, 1]), return_counts=True)
    colours = (codes[np.argsort(-counts), None] >> np.array([16, 8, 0]) & 255).astype(np.uint8)
    palette = Image.fromarray(colours[None]).quantize(256 - _EXACT_COLOURS)
    palette.putpalette([*colours[:_EXACT_COLOURS].ravel().tolist(), *(palette.getpalette() or [])][: 3 * 256])
    return palette
