"""One scene as one picture."""

import os
from pathlib import Path

from PIL import Image

from _boxcommon.files import atomic_write
from boxjump.render.boxes import draw_boxes
from boxjump.render.camera import Camera
from boxjump.render.readouts import NO_OVERLAY, Overlay, draw_readouts, draw_red_line
from boxjump.render.scene import Scene
from boxjump.render.scenery import draw_scenery

_FORMATS = {
    ".png": "PNG",
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
    ".webp": "WEBP",
    ".gif": "GIF",
    ".bmp": "BMP",
    ".tga": "TGA",
    ".tif": "TIFF",
    ".tiff": "TIFF",
}


def draw_picture(scene: Scene, overlay: Overlay = NO_OVERLAY) -> Image.Image:
    """A new RGB image, which depends on the arguments alone."""
    camera = Camera.framing(scene)
    image = draw_scenery(scene, camera)
    draw_red_line(image, scene, camera)
    draw_boxes(image, scene, camera)
    draw_readouts(image, scene, camera, overlay)
    return image


def save_picture(image: Image.Image, path: str | os.PathLike[str]) -> None:
    """Write the image whole or not at all, in the format that the suffix names."""
    if not isinstance(path, str | os.PathLike) or Path(path).suffix.lower() not in _FORMATS:
        raise ValueError(f"Cannot save a picture as {str(path)!r}; use a path that ends in {', '.join(_FORMATS)}.")
    with atomic_write(path) as file:
        image.save(file, _FORMATS[Path(path).suffix.lower()], quality=95)
