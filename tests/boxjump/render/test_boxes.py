import math

import pytest

from boxjump.render.boxes import Expression, face_expressions

RESTING, JUMPING, CARRYING, ON_TOP = Expression


@pytest.mark.parametrize(
    ("centres", "changes", "expected"),
    [
        ([(5, 0.5), (6.015, 0.5)], {}, [RESTING, RESTING]),
        ([(5, 0.5), (5.4, 1.515), (4.9, 2.53)], {}, [CARRYING, CARRYING, ON_TOP]),
        ([(5, 0.5), (6.2, 0.5), (5.6, 1.515)], {}, [CARRYING, CARRYING, ON_TOP]),
        ([(5, 0.5), (6.015, 0.5), (5, 1.515)], {}, [CARRYING, RESTING, ON_TOP]),
        ([(5, 0.5), (5, 1.6)], {"stable": [True, False]}, [RESTING, JUMPING]),
        ([(5, 0.5), (5, 1.515)], {"in_play": [True, False], "stable": [True, False]}, [RESTING, JUMPING]),
        (
            [(5, 1), (5.9, 2.265), (7, 0.25)],
            {"width": [2, 0.5, 0.5], "height": [2, 0.5, 0.5]},
            [CARRYING, ON_TOP, RESTING],
        ),
        ([(5, 1.5), (5, 3.515)], {"box_width": 3.0, "angle": [math.pi / 2, 0]}, [CARRYING, ON_TOP]),
    ],
    ids=["neighbours", "tower", "bridge", "beside a tower", "passing over", "fallen", "unlike sizes", "on its end"],
)
def test_expressions_follow_who_stands_on_whom(make_scene, centres, changes, expected):
    assert face_expressions(make_scene(centres, **changes)) == expected


def test_a_long_box_carries_a_small_one_past_many_small_neighbours(make_scene):
    centres = [(18, 0.5), (18, 1.265)] + [(20.3 + 0.52 * box, 0.75) for box in range(6)] + [(4, 0.5)]
    scene = make_scene(centres, width=[4] + [0.5] * 7 + [8], height=[1] + [0.5] * 7 + [1])
    assert face_expressions(scene)[:2] == [CARRYING, ON_TOP]


@pytest.mark.parametrize(("columns", "levels"), [(1, 4096), (64, 64), (2048, 2)])
def test_only_the_last_level_of_a_wall_is_on_top(make_scene, columns, levels):
    centres = [(1.015 * column, 0.5 + 1.015 * level) for level in range(levels) for column in range(columns)]
    assert face_expressions(make_scene(centres)) == [CARRYING] * (columns * (levels - 1)) + [ON_TOP] * columns
