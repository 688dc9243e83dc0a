import math

import numpy as np
import pytest
from helpers import DOWN_RAY, GAP, LEFT_RAY, ON_FLOOR, RAYS, RIGHT_RAY, UP_RAY, Game
from numpy.testing import assert_allclose


@pytest.mark.parametrize("ray_length", [0.25, 1, 4])
def test_rays_measure_gaps_in_box_widths_and_heights(engine, ray_length):
    game = Game(engine, 5, box_width=2, box_height=0.5, spacing=3, ray_length=ray_length)
    obs = game.place([12.8, 15, 15, 15, 17.4], [5, 4.3, 5, 5.65, 5])
    assert_allclose(obs[2, RAYS], np.minimum(np.array([0.1, 0.2, 0.3, 0.4]) / ray_length, 1), atol=1e-5)


@pytest.mark.parametrize(("lift", "reading"), [(0.49, 0.2), (0.51, 1)])
def test_a_ray_is_a_line_from_the_centre(engine, lift, reading):
    obs = Game(engine, 2).place([15, 16.2], [5, 5 + lift])
    assert_allclose([obs[0, RIGHT_RAY], obs[1, LEFT_RAY]], reading, atol=1e-5)


def test_rays_follow_both_rotated_outlines(engine):
    obs = Game(engine, 2).place([15, 17], 5, angle=[math.pi / 4, 0])
    assert_allclose([obs[0, RIGHT_RAY], obs[1, LEFT_RAY]], 1.5 - math.sqrt(0.5), atol=1e-5)


def test_a_box_that_bridges_a_gap_sees_nothing_below(engine):
    obs = Game(engine, 3).place([14.3, 15, 15.7], [ON_FLOOR, ON_FLOOR + 1 + GAP, ON_FLOOR])
    assert obs[1, DOWN_RAY] == 1
    assert obs[[0, 2], UP_RAY].tolist() == [1, 1]


def test_the_down_ray_misses_the_floor_beyond_its_ends(engine):
    assert_allclose(Game(engine, 4).place([-0.1, 0.9, 29.1, 30.1], 0.8)[:, DOWN_RAY], [1, 0.3, 0.3, 1], atol=1e-5)


def test_overlapping_boxes_read_0(engine):
    obs = Game(engine, 2).place([15, 15.9])
    assert obs[0, RIGHT_RAY] == obs[1, LEFT_RAY] == 0


@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize("lift", [-0.2, 0, 0.2])
def test_every_ray_from_inside_another_box_reads_0(fixed, lift):
    obs = Game("native", 3, fixed_rotation=fixed).place([15, 15.3, 20], y=[5, 5 + lift, 5])
    assert obs[:, RAYS].tolist() == [[0] * 4, [0] * 4, [1] * 4]


def _scatter(generator, count, width, height):
    """Centres and angles of boxes in a loose heap; some overlap, but none covers another's centre."""
    radius, centres = math.hypot(width, height) / 2, []
    while len(centres) < count:
        centre = generator.uniform([-radius, 0.1], [8 * radius, 6 * radius])
        if all(math.dist(centre, other) > 1.01 * radius for other in centres):
            centres.append(centre)
    x, y = np.float32(sorted(map(tuple, centres))).T
    return x, y, np.float32(generator.uniform(-math.pi, math.pi, count))


def _box2d_readings(box2d, x, y, angle, width, height, ray_length):
    world = box2d.b2World()

    def outline(centre, angle, half_sizes):
        return world.CreateStaticBody(position=centre, angle=angle).CreatePolygonFixture(box=half_sizes)

    def distance(fixture, start, end):
        ray, hit = box2d.b2RayCastInput(p1=start, p2=end, maxFraction=1), box2d.b2RayCastOutput()
        return hit.fraction * math.dist(start, end) if fixture.RayCast(hit, ray, 0) else math.inf

    centres = np.stack([x, y], axis=1).tolist()
    boxes = [outline(*pose, (width / 2, height / 2)) for pose in zip(centres, angle.tolist(), strict=True)]
    floor, far = outline((15, -5), 0, (15, 5)), (2 + ray_length) * max(width, height)
    for own, centre in zip(boxes, centres, strict=True):
        for dx, dy in [(-1, 0), (1, 0), (0, 1), (0, -1)]:
            end = centre[0] + far * dx, centre[1] + far * dy
            hit = min(distance(other, centre, end) for other in [floor, *boxes] if other is not own)
            own_outline = far - distance(own, end, centre)  # Box2D sees an outline only from outside
            yield np.clip((hit - own_outline) / (ray_length * (width if dx else height)), 0, 1)


@pytest.mark.parametrize(("width", "height", "ray_length"), [(1, 1, 1), (2, 0.5, 1), (0.4, 1.5, 3), (1, 3, 0.5)])
@pytest.mark.parametrize("fixed", [False, True])
def test_rays_agree_with_box2ds_ray_cast(width, height, ray_length, fixed):
    box2d = pytest.importorskip("Box2D", reason="Box2D is missing; install the box2d extra")
    generator, partial_readings = np.random.default_rng(0), 0
    for _ in range(30 if fixed else 10):  # upright boxes are thinner targets
        x, y, angle = _scatter(generator, 16, width, height)
        angle *= not fixed
        sizes = {"box_width": width, "box_height": height, "spacing": width, "ray_length": ray_length}
        game = Game("native", 16, fixed_rotation=fixed, **sizes)
        readings = game.place(x, y, angle=angle)[:, RAYS].ravel()
        expected = np.fromiter(_box2d_readings(box2d, x, y, angle, width, height, ray_length), float)
        assert_allclose(readings, expected, atol=1e-4)  # float32 on both sides, magnified where a ray grazes a face
        partial_readings += ((expected > 0) & (expected < 1)).sum()
    assert partial_readings > 100
