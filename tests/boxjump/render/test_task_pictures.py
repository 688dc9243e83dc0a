import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image, ImageSequence

from boxjump.render import theme
from boxjump.render.camera import Camera
from boxjump.render.gif import write_gif
from boxjump.render.picture import Overlay, draw_picture
from boxjump.render.viewer import Viewer

draw = Viewer().draw
HEADER = slice(0, 46)
BELOW_HEADER = slice(46, None)


def where(frame, colour):
    return (frame == colour).all(axis=-1)


def bounds(mask):
    rows, columns = np.nonzero(mask)
    return columns.min(), columns.max() + 1, rows.max() + 1, rows.min()


def pixels(scene, left, right, bottom, top):
    camera = Camera.fit(scene)
    return camera.column(left), camera.column(right), camera.row(bottom), camera.row(top)


def test_the_defaults_mean_the_plain_game(make_scene):
    centres, plain = [(10, 0.25), (10.3, 0.765)], {"box_width": 2.0, "box_height": 0.5}
    spelled_out = make_scene(centres, width=2, height=0.5, density=1, present=True, platforms=[], marks=[], **plain)
    assert np.array_equal(draw(spelled_out), draw(make_scene(centres, **plain)))


@pytest.mark.parametrize("num_crates", [0, 1])
@pytest.mark.parametrize(("width", "height"), [(0.5, 0.5), (2, 0.5), (0.7, 2)])
@pytest.mark.parametrize("on_end", [False, True])
def test_a_body_has_its_own_size_and_only_a_box_has_a_face(make_scene, num_crates, width, height, on_end):
    sizes = {"width": [1, width], "height": [1, height], "angle": [0, on_end * math.pi / 2]}
    scene = make_scene([(5, 0.5), (15, 3)], num_crates=num_crates, score=0.0, **sizes)
    frame = draw(scene)
    body = (frame != draw(replace(scene, in_play=np.array([True, False])))).any(axis=-1)
    body[HEADER] = False
    across, up = (height / 2, width / 2) if on_end else (width / 2, height / 2)
    assert bounds(body) == pytest.approx(pixels(scene, 15 - across, 15 + across, 3 - up, 3 + up), abs=1.5)
    assert where(frame, theme.box_colour(1)).any() != num_crates
    assert where(frame, theme.WOOD).any() == num_crates
    assert (draw(replace(scene, stable=np.array([True, False]))) != frame).any() != num_crates


def test_a_denser_box_is_darker(make_scene):
    light, middling, heavy = (draw(make_scene(density=density)).sum() for density in (1, 1.5, 5))
    assert light > middling > heavy


def test_only_agents_that_were_present_are_counted(make_scene):
    centres = [(5, 0.5), (10, 0.5), (15, 0.5), (20, 0.5)]
    scene = make_scene(centres, num_crates=1, in_play=[True, False, False, False], present=[True, False, True, True])
    assert np.array_equal(draw(scene), draw(make_scene(centres[:2], in_play=[True, False])))


@pytest.mark.parametrize("rectangle", [(18, 24, 0, 3), (5, 9, 4.9, 5), (-10, -4, 20, 21)])
def test_a_platform_is_drawn_in_its_place_with_turf_on_top(make_scene, rectangle):
    scene = make_scene(platforms=[rectangle], score=0.0)
    frame = draw(scene)[: theme.FLOOR_TOP]
    frame[HEADER] = 0
    turf, expected = where(frame, theme.TURF), pixels(scene, *rectangle)
    assert bounds(turf | where(frame, theme.TURF_SHADE)) == pytest.approx(expected, abs=1)
    assert bounds(turf)[3] == pytest.approx(expected[3], abs=1)


def test_a_mark_shows_when_a_box_covers_it_and_leaves_the_face_clear(make_scene):
    cell = (14.5, 15.5, 1, 2)
    scene = make_scene([(15, 1.5)], width=1.3, height=1.3, marks=[cell], score=0.0)
    filled, empty = draw(scene), draw(replace(scene, x=scene.x - 5))
    assert where(empty, theme.MARK_HATCH).sum() > 100
    assert not where(filled, theme.MARK_HATCH).any()
    for frame in (filled, empty):
        assert bounds(where(frame, theme.MARK)) == pytest.approx(pixels(scene, *cell), abs=1.5)
    left, right, bottom, top = map(round, pixels(scene, *cell))
    inside = slice(top + 1, bottom), slice(left + 1, right)
    assert np.array_equal(filled[inside], draw(replace(scene, marks=scene.marks[:0]))[inside])


def test_a_score_takes_the_place_of_the_best_height(make_scene):
    unscored, scored = draw(make_scene(task="haul")), draw(make_scene(task="haul", score=0.0))
    assert where(unscored[BELOW_HEADER], theme.RED).any()
    assert not where(scored[BELOW_HEADER], theme.RED).any()
    others = [draw(make_scene(task="haul", score=0.5)), draw(make_scene(task="ledge", score=0.0)), draw(make_scene())]
    assert len({frame[HEADER].tobytes() for frame in (unscored, scored, *others)}) == 5


@pytest.mark.parametrize("name", ["W" * 100_000, "two\nlines", "塔\udc80"], ids=["long", "lines", "not ASCII"])
def test_no_name_or_caption_runs_over_its_neighbours(make_scene, name):
    short = draw(make_scene(task="a", score=-1e30))
    frame = np.array(draw_picture(make_scene(task=name, score=-1e30), Overlay(caption="policy " * 50)))
    score_left = bounds(where(short, theme.RED))[0]
    assert np.array_equal(frame[:, score_left:], short[:, score_left:])
    assert np.array_equal(frame[:, :120], short[:, :120])
    assert np.array_equal(frame[BELOW_HEADER], short[BELOW_HEADER])


def test_the_pointer_clears_a_box_on_its_end(make_scene):
    scene = make_scene([(15, 1.5)], width=3, height=0.5, angle=math.pi / 2)
    pointer = (np.array(draw_picture(scene, Overlay(steered_box=0))) != draw(scene)).any(axis=-1)
    assert bounds(pointer)[2] == pytest.approx(Camera.fit(scene).row(3.0) - 3, abs=1)


_SPANS = st.tuples(st.floats(-100, 100), st.floats(0, 50)).map(lambda span: (span[0], span[0] + span[1]))
_RECTANGLES = st.lists(st.builds(lambda across, up: across + up, _SPANS, _SPANS), max_size=3)


@settings(max_examples=60, deadline=None, derandomize=True, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    platforms=_RECTANGLES,
    marks=_RECTANGLES,
    centre=st.tuples(st.floats(0, 30), st.floats(0.5, 60)),
    side=st.floats(0.1, 20),
    kind=st.sampled_from([{"num_crates": 1}, {"task": "high"}]),
)
def test_platforms_marks_crates_and_a_tasks_boxes_are_in_view(make_scene, platforms, marks, centre, side, kind):
    sizes = {"width": [1, side], "height": [1, side]}
    scene = make_scene([(15, 0.5), centre], best_y=0.5, platforms=platforms, marks=marks, **sizes, **kind)
    body = (centre[0] - side / 2, centre[0] + side / 2, centre[1] - side / 2, centre[1] + side / 2)
    for rectangle in [*platforms, *marks, body]:
        left, right, _, top = pixels(scene, *rectangle)
        assert 0 < left <= right < theme.WIDTH
        assert -0.01 < top < theme.HEIGHT
    assert draw(scene).shape == (theme.HEIGHT, theme.WIDTH, 3)


def test_the_camera_holds_still_while_a_crate_is_pushed_along_and_off(make_scene):
    scenes = [
        make_scene([(15, 0.5), centre], num_crates=1, width=[1, 2], height=[1, 2], best_y=0.5, task="haul")
        for centre in [(12, 1), (20, 3), (29.5, 1), (33, -2)]
    ]
    assert len(set(map(Camera.fit, scenes))) == 1


def test_a_gif_has_the_colours_of_what_appears_after_its_first_frame(make_scene, tmp_path):
    centres = [(1 + 1.2 * box, 0.5) for box in range(16)] + [(22, 1)]
    shared = {"num_crates": 1, "width": [1] * 16 + [2], "height": [1] * 16 + [2], "task": "haul", "score": 0.5}
    densities = [1, 1.5, 3, 3] * 4 + [5]
    last = make_scene(centres, density=densities, platforms=[(27, 30, 0, 3)], marks=[(24, 26, 0, 2)], **shared)
    write_gif(tmp_path / "a.gif", [make_scene(centres, **shared), last])
    with Image.open(tmp_path / "a.gif") as gif:
        frame = [np.array(frame.convert("RGB")) for frame in ImageSequence.Iterator(gif)][-1]
    picture = draw(last)
    scenery = [theme.PLATFORM, theme.MARK, theme.MARK_EDGE, theme.MARK_HATCH, theme.WOOD, theme.WOOD_PLANKS]
    for colour in [*scenery, *map(theme.box_colour, range(16), densities)]:
        assert np.unique(frame[where(picture, colour)], axis=0).tolist() == [list(colour)]
    assert np.abs(frame.astype(int) - picture).mean() < 0.4
