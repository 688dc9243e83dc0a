import weakref

import numpy as np
import pytest
from PIL import Image, ImageSequence

from boxjump.render import theme
from boxjump.render.gif import write_gif
from boxjump.render.viewer import Viewer


@pytest.fixture
def walk(make_scene):
    def scenes(steps, **changes):
        for step in range(steps + 1):
            yield make_scene([(5 + 0.2 * step, 1), (25, 0.5)], angle=[0.1 * step, 0], steps_taken=step, **changes)

    return scenes


def read(path):
    with Image.open(path) as gif:
        assert gif.info["loop"] == 0
        return [(np.array(frame.convert("RGB")), frame.info["duration"]) for frame in ImageSequence.Iterator(gif)]


def test_frames_match_the_pictures_and_still_parts_never_change(walk, tmp_path):
    scenes = list(walk(8))
    write_gif(tmp_path / "a.GIF", scenes)
    frames = [frame for frame, _ in read(tmp_path / "a.GIF")]
    for frame, scene in zip(frames, scenes[::2], strict=True):
        error = np.abs(frame.astype(int) - Viewer().draw(scene))
        assert error.mean() < 0.2  # only smoothed edges are rounded to the palette
        assert error.max() < 90
        assert (frame == theme.box_colour(0)).all(axis=-1).any()
        assert np.array_equal(frame[60:, 400:], frames[0][60:, 400:])


@pytest.mark.parametrize(("steps", "step_seconds"), [(20, 0.025), (21, 0.025), (100, 0.0025), (10, 1 / 30), (3, 2.0)])
def test_a_gif_plays_in_real_time(walk, tmp_path, steps, step_seconds):
    write_gif(tmp_path / "a.gif", walk(steps, step_seconds=step_seconds))
    *delays, final_pause = (delay for _, delay in read(tmp_path / "a.gif"))
    assert sum(delays) == pytest.approx(1000 * steps * step_seconds, abs=20)  # the shortest delay that browsers honour
    assert min(delays) >= 20
    assert final_pause == 1500


def test_a_still_scene_is_still_a_gif(make_scene, tmp_path):
    write_gif(tmp_path / "a.gif", [make_scene() for _ in range(5)])
    assert len({frame.tobytes() for frame, _ in read(tmp_path / "a.gif")}) == 1


def test_scenes_are_written_as_they_come_and_not_kept(walk, tmp_path):
    seen, sizes = [], []

    def watched():
        for scene in walk(20):
            seen.append(weakref.ref(scene))
            assert sum(reference() is not None for reference in seen) <= 5
            sizes.append(sum(path.stat().st_size for path in tmp_path.iterdir()))
            yield scene

    write_gif(tmp_path / "a.gif", watched())
    assert sizes[-1] > 0


def test_a_failed_recording_leaves_no_file(walk, tmp_path):
    def interrupted():
        yield from walk(6)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_gif(tmp_path / "a.gif", interrupted())
    with pytest.raises(ValueError, match="nothing to record"):
        write_gif(tmp_path / "a.gif", [])
    with pytest.raises(ValueError, match=r"a\.mp4.*\.gif"):
        write_gif(tmp_path / "a.mp4", walk(1))
    assert not list(tmp_path.iterdir())
