"""A window on the screen. Any number can be open, and they share pygame with whatever else uses it."""

import os
import sys
import weakref
from typing import NamedTuple

from PIL import Image

from boxjump.render.theme import HEIGHT, ROCK, WIDTH

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")  # or SDL turns SIGTERM into an event, which stops nothing

import pygame

if not hasattr(pygame, "Window"):  # the two distributions install into one folder, and the later one wins
    raise ImportError(
        "The window needs pygame-ce, but plain pygame has replaced it; run `pip uninstall -y pygame pygame-ce`, "
        "and then `pip install pygame-ce`, which also serves programs written for pygame."
    )

_KEY_EVENTS = (pygame.KEYDOWN, pygame.KEYUP)
_open_windows: "weakref.WeakSet[Window]" = weakref.WeakSet()


class NoDisplayError(RuntimeError):
    """There is no screen to open a window on."""


class Keys(NamedTuple):
    """Keys by pygame's names, such as "left", "space" and "r"."""

    held: frozenset[str] = frozenset()
    tapped: frozenset[str] = frozenset()  # went down since the last reading, even if already up again


def require_display() -> None:
    """Start pygame's video, or raise NoDisplayError."""
    named = any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER")))
    if sys.platform == "linux" and not named:  # SDL's search would print complaints of its own
        raise _no_display("DISPLAY is not set")
    try:
        pygame.display.init()
    except pygame.error as error:
        raise _no_display(str(error)) from None
    # With no screen, SDL quietly falls back on a driver that shows nothing. That is accepted only if it was asked for.
    driver = pygame.display.get_driver()
    if driver in ("offscreen", "dummy", "evdev") and driver not in os.environ.get("SDL_VIDEODRIVER", "").lower():
        raise _no_display("no display was found")


def _no_display(reason: str) -> NoDisplayError:
    return NoDisplayError(f'Cannot open a window: {reason}. Use render_mode="rgb_array", which needs no display.')


class Window:
    def __init__(self) -> None:
        require_display()
        if pygame.display.get_driver() == "x11":  # copying the pixels is quicker than OpenGL without a graphics card
            os.environ.setdefault("SDL_FRAMEBUFFER_ACCELERATION", "0")
        try:
            self._window = pygame.Window("Box Jump", (WIDTH, HEIGHT), resizable=True)
        except pygame.error as error:
            raise _no_display(str(error)) from None
        self._held: set[str] = set()
        if not _open_windows:
            pygame.register_quit(_close_all)  # someone else's pygame.quit() would leave our windows dangling
        _open_windows.add(self)

    @property
    def is_open(self) -> bool:
        return self in _open_windows

    def present(self, image: Image.Image) -> None:
        screen = self._window.get_surface()
        frame = pygame.image.frombuffer(image.tobytes("raw", "RGBX"), image.size, "RGBX")
        place = frame.get_rect().fit(screen.get_rect())
        if screen.size != frame.size:
            screen.fill(ROCK)
            frame = pygame.transform.smoothscale(frame, place.size)
        screen.blit(frame, place)
        self._window.flip()

    def handle_events(self) -> None:
        """Keep every window responsive, and close those that the user has closed."""
        if not self.is_open:
            return
        # Keys and QUIT stay in the queue, for `read_keys` or for a program that steers boxes by itself.
        for event in pygame.event.get(exclude=(*_KEY_EVENTS, pygame.QUIT)):
            _close_if_asked(event)

    def read_keys(self) -> Keys:
        if not self.is_open:
            return Keys()
        tapped = set()
        for event in pygame.event.get():  # all at once: asking by type would lose the order of downs and ups
            _close_if_asked(event)
            if event.type not in _KEY_EVENTS:
                continue
            name = pygame.key.name(event.key)
            if event.type == pygame.KEYDOWN:
                self._held.add(name)
                tapped.add(name)
            else:
                self._held.discard(name)
        return Keys(frozenset(self._held), frozenset(tapped))

    def close(self) -> None:
        if self.is_open:
            _open_windows.remove(self)
            self._window.destroy()


def _close_if_asked(event: pygame.Event) -> None:
    if event.type == pygame.WINDOWCLOSE:
        for window in list(_open_windows):
            if window._window is getattr(event, "window", None):
                window.close()


def _close_all() -> None:
    for window in list(_open_windows):
        window.close()
