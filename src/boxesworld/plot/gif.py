"""Sheets as a looping GIF."""

import os
from collections.abc import Iterable

from PIL import Image

from boxesworld.files import atomic_write
from boxesworld.plot.sheet import Sheet

_DPI = 90
_STEP_MS, _END_MS = 900, 3000
_SHOW_MS = 15_000  # long episodes speed up to fit


def write_gif(path: str | os.PathLike[str], sheets: Iterable[Sheet]) -> None:
    frames = [sheet.image(_DPI).quantize(method=Image.Quantize.MAXCOVERAGE) for sheet in sheets]
    durations = [min(_STEP_MS, _SHOW_MS // len(frames))] * (len(frames) - 1) + [_END_MS]
    with atomic_write(path) as file:
        frames[0].save(file, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0)
