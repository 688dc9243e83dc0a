"""Episodes as GIFs, written a frame at a time so that memory does not grow with their length."""

import os
import struct
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import GifImagePlugin, Image

from _boxcommon.files import atomic_write, check_writable
from boxjump.render.palette import TRANSPARENT, Palette
from boxjump.render.picture import draw_picture
from boxjump.render.readouts import NO_OVERLAY, Overlay
from boxjump.render.scene import Scene
from boxjump.render.theme import HEIGHT, WIDTH

# A GIF counts time in ticks of 0.01 s.
_FRAME_TICKS = 5  # 20 frames a second: smooth enough, at half the size of every default step
_FINAL_TICKS = 150  # the last frame stays, so that its height can be read before the loop restarts
_MOST_TICKS = 0xFFFF
_LOOP_FOR_EVER = b"!\xff\x0bNETSCAPE2.0\x03\x01\x00\x00\x00"
_KEEP_FRAME = 1  # the disposal method under which transparent pixels show the frame before


def check_gif_path(path: str | os.PathLike[str]) -> None:
    """Raise ValueError or OSError now, if `write_gif` would refuse the path."""
    if Path(path).suffix.lower() != ".gif":
        raise ValueError(f"Cannot record to {os.fspath(path)!r}; use a file name that ends in .gif.")
    check_writable(path)


def write_gif(path: str | os.PathLike[str], scenes: Iterable[Scene], overlay: Overlay = NO_OVERLAY) -> None:
    """Write the scenes, one per step, as a looping GIF that plays in real time: whole, or not at all."""
    check_gif_path(path)
    frames = _timed_frames(scenes)
    first = next(frames, None)
    if first is None:
        raise ValueError("There is nothing to record; give write_gif at least one scene.")
    palette = Palette(num_boxes=len(first[0].x))
    shown = np.full((HEIGHT, WIDTH), TRANSPARENT, np.uint8)
    with atomic_write(path) as file:
        file.write(b"GIF89a" + struct.pack("<HHBBB", WIDTH, HEIGHT, 0xF7, 0, 0))  # 0xF7: 256 colours follow
        file.write(palette.to_bytes() + _LOOP_FOR_EVER)
        for scene, ticks in chain([first], frames):
            pixels = np.frombuffer(draw_picture(scene, overlay).tobytes("raw", "RGBX"), "<u4") & 0xFFFFFF
            frame = palette.indices(pixels).reshape(HEIGHT, WIDTH)
            file.write(_encode_changes(shown, frame, ticks))
            file.flush()
            shown = frame
        file.write(b";")


def _timed_frames(scenes: Iterable[Scene]) -> Iterator[tuple[Scene, int]]:
    """The scenes to draw, the first and last among them, each with the ticks that it stays for."""
    waiting: Scene | None = None
    scene: Scene | None = None
    waiting_since = now = 0
    for step, scene in enumerate(scenes):
        now = round(100 * step * scene.step_seconds)  # rounding the total, not each delay, keeps the speed true
        if waiting is None:
            waiting = scene
        elif now - waiting_since >= _FRAME_TICKS:
            yield waiting, min(now - waiting_since, _MOST_TICKS)
            waiting, waiting_since = scene, now
    if waiting is not None and waiting is not scene:
        yield waiting, max(2, now - waiting_since)  # browsers slow a delay under 2 down to 10
    if scene is not None:
        yield scene, _FINAL_TICKS


def _encode_changes(shown: NDArray[np.uint8], frame: NDArray[np.uint8], ticks: int) -> bytes:
    """One frame, cropped to what has changed, and transparent where nothing has."""
    changed = frame != shown
    if not changed.any():
        changed[0, 0] = True  # a frame cannot be empty
    rows, columns = np.flatnonzero(changed.any(axis=1)), np.flatnonzero(changed.any(axis=0))
    patch = np.where(changed, frame, np.uint8(TRANSPARENT))[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    offset = int(columns[0]), int(rows[0])
    image = Image.fromarray(patch)
    return b"".join(
        GifImagePlugin.getdata(image, offset, duration=10 * ticks, transparency=TRANSPARENT, disposal=_KEEP_FRAME)
    )
