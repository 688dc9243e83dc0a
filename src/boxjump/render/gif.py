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
from boxjump.render import theme
from boxjump.render.picture import NO_OVERLAY, Overlay, draw_picture
from boxjump.render.scene import Scene
from boxjump.render.theme import HEIGHT, WIDTH, Colour, mix

# A GIF counts time in ticks of 0.01 s.
_FRAME_TICKS = 5  # 20 frames a second: smooth enough, at half the size of every default step
_FINAL_TICKS = 150  # the last frame stays, so that its height can be read before the loop restarts
_MAX_TICKS = 0xFFFF
_LOOP_FOR_EVER = b"!\xff\x0bNETSCAPE2.0\x03\x01\x00\x00\x00"
_KEEP_FRAME = 1  # the disposal method under which transparent pixels show the frame before
_TRANSPARENT = 255  # the one index that is never a colour


def check_gif_path(path: str | os.PathLike[str]) -> None:
    """Raise ValueError or OSError now, if `write_gif` would refuse the path."""
    if Path(path).suffix.lower() != ".gif":
        raise ValueError(f"Cannot record to {os.fspath(path)!r}; use a file name that ends in .gif.")
    check_writable(path)


def write_gif(path: str | os.PathLike[str], scenes: Iterable[Scene], overlay: Overlay = NO_OVERLAY) -> None:
    """Write the scenes, one per step, atomically, as a looping GIF that plays in real time."""
    check_gif_path(path)
    frames = _timed_frames(scenes)
    first = next(frames, None)
    if first is None:
        raise ValueError("There is nothing to record; give write_gif at least one scene.")
    palette = _Palette(first[0])
    shown = np.full((HEIGHT, WIDTH), _TRANSPARENT, np.uint8)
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
    pending: Scene | None = None
    scene: Scene | None = None
    pending_since = now = 0
    for step, scene in enumerate(scenes):
        now = round(100 * step * scene.step_seconds)  # rounding the total, not each delay, keeps the speed true
        if pending is None:
            pending = scene
        elif now - pending_since >= _FRAME_TICKS:
            yield pending, min(now - pending_since, _MAX_TICKS)
            pending, pending_since = scene, now
    if pending is not None and pending is not scene:
        yield pending, max(2, now - pending_since)  # browsers slow a delay under 2 down to 10
    if scene is not None:
        yield scene, _FINAL_TICKS


def _encode_changes(shown: NDArray[np.uint8], frame: NDArray[np.uint8], ticks: int) -> bytes:
    """One frame, cropped to what has changed, and transparent where nothing has."""
    changed = frame != shown
    if not changed.any():
        changed[0, 0] = True  # a frame cannot be empty
    rows, columns = np.flatnonzero(changed.any(axis=1)), np.flatnonzero(changed.any(axis=0))
    patch = np.where(changed, frame, np.uint8(_TRANSPARENT))[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    offset = int(columns[0]), int(rows[0])
    image = Image.fromarray(patch)
    return b"".join(
        GifImagePlugin.getdata(image, offset, duration=10 * ticks, transparency=_TRANSPARENT, disposal=_KEEP_FRAME)
    )


class _Palette:
    """Chosen once, from the theme, so that no colour changes between frames."""

    def __init__(self, first: Scene) -> None:
        # A task's later scenes may have marks, platforms and densities that its first has not.
        in_task = first.task is not None
        has_scenery = in_task or first.num_crates or len(first.platforms) or len(first.marks)
        wanted = [
            *_background_colours(),
            *(_scenery_colours() if has_scenery else []),
            *_box_colours(first.num_agents, shaded=in_task or first.density is not None),
        ]
        colours = list(dict.fromkeys(wanted))[:_TRANSPARENT]
        self._colours = np.array(colours, np.int32)
        self._nearest = np.full(1 << 24, _TRANSPARENT, np.uint8)  # filled in on first use

    def to_bytes(self) -> bytes:
        return self._colours.astype(np.uint8).tobytes().ljust(3 * 256, b"\0")

    def indices(self, pixels: NDArray[np.uint32]) -> NDArray[np.uint8]:
        """The nearest entry to each pixel, given as 0xBBGGRR."""
        unseen = np.unique(pixels[self._nearest[pixels] == _TRANSPARENT]).astype(np.int32)
        channels = (unseen[:, None] >> np.array([0, 8, 16], np.int32)) & 255
        distances = (self._colours**2).sum(axis=1) - 2 * channels @ self._colours.T  # less a constant for each pixel
        self._nearest[unseen] = distances.argmin(axis=1)
        return self._nearest[pixels]


def _background_colours() -> list[Colour]:
    colours = [*theme.SKY_BANDS, theme.FAR_HILLS, theme.NEAR_HILLS, theme.GRID, theme.ROCK, theme.INK]
    smoothed_edges = [
        (theme.WHITE, theme.SKY_TOP),
        (theme.MUTED, theme.SKY_TOP),
        (theme.RED, theme.WHITE),
        (theme.RED, theme.NEAR_HILLS),
        (theme.TURF, theme.NEAR_HILLS),
    ]
    colours += [mix(front, back, fraction / 5) for front, back in smoothed_edges for fraction in range(5)]
    return [*colours, theme.TURF_SHADE]


def _scenery_colours() -> list[Colour]:
    """Of platforms, marks and crates."""
    smoothed_edges = [
        (theme.WOOD, theme.WOOD_EDGE),
        (theme.WOOD_PLANKS, theme.WOOD_EDGE),
        (theme.WOOD_EDGE, theme.FAR_HILLS),
    ]
    wood = [mix(front, back, fraction / 3) for front, back in smoothed_edges for fraction in range(3)]
    return [theme.PLATFORM, theme.MARK, theme.MARK_EDGE, theme.MARK_HATCH, *wood]


def _box_colours(num_boxes: int, shaded: bool) -> list[Colour]:
    """The most needed first: with many boxes, the last do not fit."""
    fills = [theme.box_colour(box) for box in range(min(num_boxes, 64))]
    densities = theme.DENSITY_STEPS if shaded else ()
    all_fills = fills + [theme.box_colour(box, density) for density in densities for box in range(len(fills))]
    return [
        *all_fills,
        *map(theme.outline_colour, all_fills),
        *(mix(fill, theme.INK, fraction) for fraction in (0.75, 0.18, 0.57) for fill in fills),
    ]
