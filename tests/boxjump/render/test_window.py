import copy
import os
import pickle
import signal
import subprocess
import sys
import time

import numpy as np
import pygame
import pytest

from boxjump.render.viewer import Viewer


@pytest.fixture
def open_viewer(monkeypatch, make_scene):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")

    def opened():
        viewer = Viewer()
        viewer.show(make_scene())
        return viewer

    yield opened
    pygame.quit()


def on_screen(viewer):
    return pygame.surfarray.array3d(viewer._window._window.get_surface()).swapaxes(0, 1)


def seconds_to_show(viewer, scenes):
    started = time.monotonic()
    for scene in scenes:
        viewer.show(scene)
    return time.monotonic() - started


def run_python(code, **variables):
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("SDL_", "PYGAME_"))}
    return subprocess.run([sys.executable, "-c", code], env=kept | variables, capture_output=True, text=True)


def test_closing_one_window_twice_leaves_the_other_drawing(open_viewer, make_scene):
    first, second = open_viewer(), open_viewer()
    first.show(make_scene([(3, 3)]))
    assert np.array_equal(on_screen(second), second.draw(make_scene()))
    first.close()
    first.close()
    second.show(make_scene([(20, 2)]))
    assert np.array_equal(on_screen(second), second.draw(make_scene([(20, 2)])))


def test_steps_take_their_game_time(open_viewer, make_scene):
    started = time.monotonic()
    seconds_to_show(open_viewer(), [make_scene(steps_taken=step, step_seconds=0.1) for step in range(1, 5)])
    assert time.monotonic() - started >= 0.4


def test_showing_the_same_step_again_does_not_wait(open_viewer, make_scene):
    assert seconds_to_show(open_viewer(), [make_scene(step_seconds=10.0)] * 3) < 5


def test_a_window_closed_by_the_user_stays_closed_and_stops_waiting(open_viewer, make_scene):
    closed, other = open_viewer(), open_viewer()
    pygame.event.post(pygame.Event(pygame.WINDOWCLOSE, window=closed._window._window))
    other.show(make_scene())  # whichever viewer sees the event first must pass it on
    assert (closed.dismissed, other.dismissed) == (True, False)
    assert seconds_to_show(closed, [make_scene(steps_taken=1, step_seconds=10.0)]) < 5
    closed.close()
    closed.show(make_scene())
    assert np.array_equal(on_screen(closed), closed.draw(make_scene()))


def test_another_program_may_quit_pygame(open_viewer, make_scene):
    viewer = open_viewer()
    pygame.quit()
    viewer.show(make_scene(steps_taken=1))
    assert viewer.dismissed
    assert not open_viewer().dismissed


def test_a_copy_does_not_share_the_window(open_viewer):
    viewer = open_viewer()
    copy.deepcopy(viewer).close()
    pickle.loads(pickle.dumps(viewer)).close()
    assert not viewer.dismissed


def test_keys_survive_drawing_and_a_quick_tap_counts_once(open_viewer, make_scene):
    viewer = open_viewer()
    for kind, key in [(pygame.KEYDOWN, pygame.K_a), (pygame.KEYDOWN, pygame.K_SPACE), (pygame.KEYUP, pygame.K_SPACE)]:
        pygame.event.post(pygame.Event(kind, key=key))
    viewer.show(make_scene())
    assert viewer.read_keys() == ({"a"}, {"a", "space"})
    assert viewer.read_keys() == ({"a"}, set())


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_no_display_is_an_error_that_suggests_rgb_array(monkeypatch, tmp_path):
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    result = run_python("from boxjump.render.window import Window; Window()", XDG_RUNTIME_DIR=str(tmp_path))
    assert "rgb_array" in result.stderr.splitlines()[-1]
    assert result.stdout == ""  # no banner from pygame


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_a_process_with_a_window_can_still_be_terminated():
    code = "from boxjump.render.window import Window; import signal; w = Window(); signal.raise_signal(signal.SIGTERM)"
    assert run_python(code, SDL_VIDEODRIVER="dummy").returncode == -signal.SIGTERM


def test_plain_pygame_in_place_of_pygame_ce_is_an_error_with_the_remedy():
    result = run_python("import pygame; del pygame.Window, pygame.Event; import boxjump.render.window")
    assert result.stderr.splitlines()[-1].startswith("ImportError: The window needs pygame-ce")
