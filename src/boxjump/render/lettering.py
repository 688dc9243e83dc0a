"""Text and the rounded plates behind it, in the typeface that comes with Pillow."""

from functools import cache, lru_cache

from PIL import Image, ImageDraw, ImageFont

from boxjump.render.theme import Colour


def write(image: Image.Image, at: tuple[float, float], text: str, size: int, colour: Colour, align: float = 0) -> int:
    """Write one line, centred on row `at[1]`, and return its width. `align` is 0 left, 0.5 centre or 1 right."""
    mask = _line(text, size)
    image.paste(colour, (round(at[0] - align * mask.width), round(at[1] - mask.height / 2)), mask)
    return mask.width


def text_width(text: str, size: int) -> int:
    return _line(text, size).width


def plate(image: Image.Image, left: int, top: int, width: int, height: int, radius: int, colour: Colour) -> None:
    """A rectangle with smooth, round corners."""
    image.paste(colour, (left, top), _plate_mask(width, height, radius))


@lru_cache(maxsize=128)
def _line(text: str, size: int) -> Image.Image:
    # Drawn large and shrunk: that spaces small letters evenly, and allows a stroke finer than a pixel.
    zoom = 4
    font = _font(size * zoom)
    mask = Image.new("L", (round(font.getlength(text)) + 2 * zoom, 2 * size * zoom))
    ImageDraw.Draw(mask).text((zoom, 1.36 * size * zoom), text, 255, font, "ls", stroke_width=1 + size // 18)
    return mask.reduce(zoom)


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


@lru_cache(maxsize=32)
def _plate_mask(width: int, height: int, radius: int) -> Image.Image:
    zoom = 4
    mask = Image.new("L", (width * zoom, height * zoom))
    ImageDraw.Draw(mask).rounded_rectangle((0, 0, mask.width - 1, mask.height - 1), radius * zoom, 255)
    return mask.reduce(zoom)
