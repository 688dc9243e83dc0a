"""What a picture says: the red line and its height, the clock, and any overlay."""

from dataclasses import dataclass

from PIL import Image

from boxjump.render import theme
from boxjump.render.camera import SIDE_MARGIN, Camera, red_line_y
from boxjump.render.lettering import plate, text_width, write
from boxjump.render.scene import Scene
from boxjump.render.theme import FLOOR_TOP, HEIGHT, WIDTH

_MARGIN = 14
_TITLE_ROW = 26
_CLOCK_WIDTH = 170


@dataclass(frozen=True, kw_only=True)
class Overlay:
    """Extras for a picture, beyond the world itself. Text must be ASCII."""

    caption: str = ""
    notice: str = ""  # shown in the middle, at the top
    keys: tuple[tuple[str, str], ...] = ()  # (keys, what they do), shown on the floor
    steered_box: int | None = None


NO_OVERLAY = Overlay()


def draw_red_line(image: Image.Image, scene: Scene, camera: Camera) -> None:
    row = round(camera.row(red_line_y(scene)))
    image.paste(theme.RED, (SIDE_MARGIN, row - 2, WIDTH - _MARGIN, row))


def draw_readouts(image: Image.Image, scene: Scene, camera: Camera, overlay: Overlay) -> None:
    _draw_best_height(image, scene, camera)
    _draw_clock(image, scene)
    _draw_title(image, scene, overlay.caption)
    if overlay.notice:
        width = text_width(overlay.notice, 17) + 36
        plate(image, (WIDTH - width) // 2, 52, width, 34, 17, theme.WHITE)
        write(image, (WIDTH / 2, 69), overlay.notice, 17, theme.INK, align=0.5)
    _draw_keys(image, overlay.keys)
    if overlay.steered_box is not None and scene.in_play[overlay.steered_box]:
        _draw_pointer(image, scene, camera, overlay.steered_box)


def _draw_best_height(image: Image.Image, scene: Scene, camera: Camera) -> None:
    text = f"best height {scene.best_height:.2f}"
    width = text_width(text, 15) + 20
    row = round(camera.row(red_line_y(scene)))
    plate(image, WIDTH - _MARGIN - width, row - 28, width, 23, 7, theme.RED)
    write(image, (WIDTH - _MARGIN - width / 2, row - 17), text, 15, theme.WHITE, align=0.5)


def _draw_clock(image: Image.Image, scene: Scene) -> None:
    steps_left = max(0, scene.max_timestep - scene.steps_taken)
    left = WIDTH - _MARGIN - _CLOCK_WIDTH
    write(image, (left, _TITLE_ROW - 4), "time left", 14, theme.MUTED)
    write(image, (WIDTH - _MARGIN, _TITLE_ROW - 4), f"{steps_left * scene.step_seconds:.1f} s", 16, theme.WHITE, 1)
    plate(image, left, _TITLE_ROW + 10, _CLOCK_WIDTH, 6, 3, theme.GRID)
    if filled := round(_CLOCK_WIDTH * steps_left / scene.max_timestep):
        plate(image, left, _TITLE_ROW + 10, filled, 6, 3, theme.TURF)


def _draw_title(image: Image.Image, scene: Scene, caption: str) -> None:
    boxes, fallen = len(scene.in_play), int((~scene.in_play).sum())
    count = f"{boxes} {'box' if boxes == 1 else 'boxes'}" + (f", {fallen} fallen" if fallen else "")
    title_width = write(image, (_MARGIN - 2, _TITLE_ROW), "Box Jump", 22, theme.WHITE)
    details = f"{caption}, {count}" if caption else count
    write(image, (_MARGIN + title_width + 12, _TITLE_ROW + 3), details, 14, theme.MUTED)


def _draw_keys(image: Image.Image, keys: tuple[tuple[str, str], ...]) -> None:
    row, gap = (FLOOR_TOP + 10 + HEIGHT) // 2, 26
    widths = [text_width(key, 13) + 22 + text_width(effect, 14) + gap for key, effect in keys]
    left = (WIDTH - sum(widths) + gap) // 2
    for (key, effect), width in zip(keys, widths, strict=True):
        key_width = text_width(key, 13) + 14
        plate(image, left, row - 11, key_width, 22, 5, theme.GRID)
        write(image, (left + 7, row), key, 13, theme.WHITE)
        write(image, (left + key_width + 8, row), effect, 14, theme.MUTED)
        left += width


def _draw_pointer(image: Image.Image, scene: Scene, camera: Camera, box: int) -> None:
    column = round(camera.column(float(scene.x[box])))
    tip = round(camera.row(float(scene.y[box]) + scene.box_height / 2)) - 3
    for rise in range(6):
        image.paste(theme.WHITE, (column - rise - 1, tip - rise - 1, column + rise + 1, tip - rise))
    plate(image, column - 17, tip - 23, 34, 18, 6, theme.WHITE)
    write(image, (column, tip - 14), "YOU", 11, theme.INK, align=0.5)
