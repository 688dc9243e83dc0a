"""Renders an environment's scenes to an array, a window or a file."""

import os
import time
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from boxjump.render.picture import NO_OVERLAY, Overlay, draw_picture, save_picture
from boxjump.render.scene import Scene

if TYPE_CHECKING:
    from boxjump.render.window import Keys, Window

_MAX_SLEEP = 0.05  # seconds; the window handles events at least this often
_MAX_CATCH_UP = 0.1  # seconds; later frames do not make up for a longer delay


class Viewer:
    """Only `show` opens a window, or loads pygame. A copy of a viewer starts without one."""

    def __init__(self) -> None:
        self._window: Window | None = None
        self._steps_shown: int | None = None
        self._shown_at = 0.0  # when the last step was due, by time.monotonic

    def __reduce__(self) -> tuple[Any, ...]:
        return Viewer, ()

    @property
    def dismissed(self) -> bool:
        """Whether the user has closed the window. Until `close`, `show` then returns at once."""
        return self._window is not None and not self._window.is_open

    def draw(self, scene: Scene) -> NDArray[np.uint8]:
        """A new (height, width, 3) array."""
        return np.array(draw_picture(scene))

    def save(self, scene: Scene, path: str | os.PathLike[str]) -> None:
        save_picture(draw_picture(scene), path)

    def show(self, scene: Scene, overlay: Overlay = NO_OVERLAY) -> None:
        """Put the scene in the window; a new step appears `scene.step_seconds` after the one before."""
        if self._window is None:
            from boxjump.render.window import Window

            self._window = Window()
        if self.dismissed:
            return
        image = draw_picture(scene, overlay)
        if self._steps_shown is None:
            self._shown_at = time.monotonic()
        elif scene.steps_taken != self._steps_shown:
            # Counting from when the last step was due, rather than shown, keeps small delays from adding up.
            self._shown_at += scene.step_seconds
            if self._shown_at < time.monotonic() - _MAX_CATCH_UP:
                self._shown_at = time.monotonic()
        self._steps_shown = scene.steps_taken
        self._window.handle_events()
        while self._window.is_open and (wait := self._shown_at - time.monotonic()) > 0:
            time.sleep(min(wait, _MAX_SLEEP))
            self._window.handle_events()
        if self._window.is_open:
            self._window.present(image)

    def read_keys(self) -> "Keys":
        from boxjump.render.window import Keys

        return Keys() if self._window is None else self._window.read_keys()

    def close(self) -> None:
        if self._window is not None:
            self._window.close()
        self._window = self._steps_shown = None
