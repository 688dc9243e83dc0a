import math
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from boxjump.render import theme
from boxjump.render.camera import Camera, red_line_y
from boxjump.render.picture import Overlay, draw_picture
from boxjump.render.viewer import Viewer

draw = Viewer().draw


def where(frame, colour):
    return (frame == colour).all(axis=-1)


def test_equal_scenes_give_equal_frames_in_fresh_arrays(make_scene):
    viewer = Viewer()
    first = viewer.draw(make_scene())
    assert (first.shape, first.dtype) == ((theme.HEIGHT, theme.WIDTH, 3), np.uint8)
    kept = first.copy()
    first[:] = 0
    viewer.draw(make_scene([(3, 20)]))
    assert np.array_equal(viewer.draw(make_scene()), kept)


def test_drawing_does_not_load_pygame():
    code = "import sys, boxjump.render.viewer, boxjump.render.gif; sys.exit('pygame' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_each_box_is_drawn_in_its_place_in_a_colour_of_its_own(make_scene):
    scene = make_scene([(2 + 1.3 * box, 0.5 + box % 3) for box in range(20)])
    frame, camera = draw(scene), Camera.fit(scene)
    for box in range(20):
        rows, columns = np.nonzero(where(frame, theme.box_colour(box)))
        assert columns.mean() + 0.5 == pytest.approx(camera.column(float(scene.x[box])), abs=1)
        assert rows.mean() + 0.5 == pytest.approx(camera.row(float(scene.y[box])), abs=1)


def test_a_positive_angle_raises_the_right_end_and_edges_are_smooth(make_scene):
    scene = make_scene([(15, 3)], box_width=4.0, angle=0.5)
    frame = draw(scene)
    rows, columns = np.nonzero(where(frame, theme.box_colour(0)))
    assert rows[columns.argmax()] < rows[columns.argmin()] - 30
    lower_left_edge = frame[rows.max() - 8 : rows.max() + 4, columns.min() : columns.min() + 30]
    assert len(np.unique(lower_left_edge.reshape(-1, 3), axis=0)) > 20  # a hard edge would give about 5


@pytest.mark.parametrize("quarter_turns", [1, 2, -1, 7])
def test_a_box_that_has_rolled_over_has_an_upright_face(make_scene, quarter_turns):
    upright, rolled = draw(make_scene()), draw(make_scene(angle=quarter_turns * math.pi / 2))
    assert np.abs(upright.astype(int) - rolled).max() < 70  # a misplaced eye would differ by about 200


def test_the_four_expressions_look_different(make_scene):
    def face(centres, **changes):
        scene = make_scene(centres, best_y=5.0, **changes)
        row = round(Camera.fit(scene).row(1.5))
        return draw(scene)[row - 10 : row + 10, 470:490].tobytes()

    box, above, below = (15, 1.5), (15, 2.5), (15, 0.5)
    assert len({face([box]), face([box], stable=False), face([box, above]), face([box, below])}) == 4


def test_a_fallen_box_is_not_drawn(make_scene):
    frame = draw(make_scene([(10, 0.5), (20, 0.5)], in_play=[True, False]))
    assert where(frame, theme.box_colour(0)).any()
    assert not where(frame, theme.box_colour(1)).any()
    assert where(draw(make_scene(in_play=False)), theme.TURF).any()


def test_the_floor_ends_where_the_world_says(make_scene):
    scene = make_scene(floor_left=5.0, floor_right=28.0)
    columns = np.flatnonzero(where(draw(scene)[theme.FLOOR_TOP + 3], theme.TURF))
    camera = Camera.fit(scene)
    assert (columns[0], columns[-1] + 1) == pytest.approx((camera.column(5.0), camera.column(28.0)), abs=1)


def test_the_clock_runs_down(make_scene):
    full, half, empty = (where(draw(make_scene(steps_taken=steps))[:60], theme.TURF).sum() for steps in (0, 200, 400))
    assert half == pytest.approx(full / 2, rel=0.05)
    assert empty == 0


def test_the_steered_box_is_marked(make_scene):
    scene = make_scene([(10, 0.5), (20, 0.5)])
    marked = np.array(draw_picture(scene, Overlay(steered_box=1)))
    columns = np.nonzero((marked != draw(scene)).any(axis=-1))[1]
    assert columns.mean() == pytest.approx(Camera.fit(scene).column(20.0), abs=2)


@pytest.mark.parametrize("boxes", [1, 16, 100, pytest.param(4096, marks=pytest.mark.slow)])
@pytest.mark.parametrize(("width", "height"), [(1, 1), (0.01, 0.01), (1000, 1000), (0.01, 1000), (1000, 0.01)])
@pytest.mark.parametrize("best_height", [0, 300])
def test_the_row_and_the_red_line_are_in_view(make_scene, boxes, width, height, best_height):
    arena_width = max(30, 1.5 * width * boxes + 6)
    centres = [(arena_width / 2 + 1.5 * width * (box - (boxes - 1) / 2), height / 2) for box in range(boxes)]
    scene = make_scene(
        centres, box_width=width, box_height=height, arena_width=arena_width, best_y=(best_height + 0.5) * height
    )
    frame, camera = draw(scene), Camera.fit(scene)
    assert 0 < camera.column(centres[0][0] - width / 2) < camera.column(centres[-1][0] + width / 2) < theme.WIDTH
    line = round(camera.row(red_line_y(scene)))
    assert 60 < line <= theme.FLOOR_TOP
    assert where(frame[line - 2 : line], theme.RED).sum() >= 40  # boxes may hide all but its end
    assert not np.array_equal(frame[60:], draw(replace(scene, in_play=~scene.in_play))[60:])


def test_the_camera_holds_still_while_boxes_move_or_jump_off_the_edge(make_scene):
    moments = [(15, 0.5), (1, 2.3), (-2.4, 1), (32, 0.2)]
    assert len({Camera.fit(make_scene([centre], best_y=2.4)) for centre in moments}) == 1


def test_the_camera_follows_a_box_along_a_floor_wider_than_the_arena(make_scene):
    assert Camera.fit(make_scene([(70, 0.5)], floor_right=100.0)).column(70.5) < theme.WIDTH


@pytest.mark.parametrize(("name", "kind"), [("a.png", "PNG"), ("a.PNG", "PNG"), ("a.Jpg", "JPEG"), ("a.bmp", "BMP")])
def test_saving_takes_the_format_from_the_suffix(make_scene, tmp_path, name, kind):
    Viewer().save(make_scene(), tmp_path / name)
    with Image.open(tmp_path / name) as image:
        assert image.format == kind
        assert np.abs(np.array(image, int) - draw(make_scene())).mean() < 2  # JPEG is lossy


def test_saving_refuses_a_bad_suffix_or_a_missing_folder(make_scene, tmp_path):
    with pytest.raises(ValueError, match=r"a\.txt.*\.png"):
        Viewer().save(make_scene(), tmp_path / "a.txt")
    with pytest.raises(FileNotFoundError, match="absent"):
        Viewer().save(make_scene(), tmp_path / "absent" / "a.png")
    assert not list(tmp_path.iterdir())
