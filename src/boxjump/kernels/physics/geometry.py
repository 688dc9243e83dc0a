"""Poses and outlines."""

import math
from typing import NamedTuple

from boxjump.kernels.physics.constants import FLOOR_DEPTH
from boxjump.kernels.simd import Constants, Floats, Mask, Row, floats, floor, inlined, ints, where


class Pose(NamedTuple):
    x: Floats
    y: Floats
    cos: Floats
    sin: Floats


class Rectangle(NamedTuple):
    """A rectangle about (x, y)."""

    x: Floats
    y: Floats
    cos: Floats
    sin: Floats
    half_width: Floats
    half_height: Floats


@inlined
def cos_sin(angle: Floats) -> tuple[Floats, Floats]:
    """Good to about 1e-7: Taylor series over an eighth of a turn each way from the nearest quarter turn."""
    quarters = floor(angle * (2 / math.pi) + 0.5)
    rest = angle - quarters * 1.5703125 - quarters * (math.pi / 2 - 1.5703125)  # the first product is exact
    square = rest * rest
    sin = rest + rest * square * (-1 / 6 + square * (1 / 120 + square * (-1 / 5040 + square * (1 / 362880))))
    cos = 1 + square * (-1 / 2 + square * (1 / 24 + square * (-1 / 720 + square * (1 / 40320))))
    quadrant = ints(quarters)
    odd, backwards = (quadrant & 1) != 0, (quadrant & 2) != 0
    cos, sin = where(odd, -sin, cos), where(odd, cos, sin)
    return where(backwards, -cos, cos), where(backwards, -sin, sin)


@inlined
def box_rectangle(physics: Constants, box: Row) -> Rectangle:
    return Rectangle(box.x, box.y, box.cos, box.sin, floats(physics.half_width), floats(physics.half_height))


@inlined
def floor_rectangle(physics: Constants, x: Floats) -> Rectangle:
    """The part of the floor around x. The whole floor can be too long for float32 to clip precisely."""
    reach = floats(physics.radius) * 2 + FLOOR_DEPTH
    near = min(max(x, physics.floor_left), physics.floor_right)
    left, right = max(near - reach, physics.floor_left), min(near + reach, physics.floor_right)
    half_depth = floats(FLOOR_DEPTH / 2)
    return Rectangle((left + right) * 0.5, -half_depth, floats(1), floats(0), (right - left) * 0.5, half_depth)


@inlined
def near_edge(physics: Constants, box: Row) -> Mask:
    """Whether a corner of the box could be beyond an end of the floor."""
    return (box.x - physics.radius < physics.floor_left) | (box.x + physics.radius > physics.floor_right)


@inlined
def clearance(physics: Constants, box: Row) -> Floats:
    """Metres from the floor's level up to the box's lowest corner."""
    return box.y - abs(box.sin) * physics.half_width - abs(box.cos) * physics.half_height


@inlined
def face_gaps(own: Rectangle, other: Rectangle) -> tuple[Floats, Floats, Floats, Floats]:
    """How far `other` lies beyond `own`'s nearer side and nearer end, and its centre, all in `own`'s frame."""
    dx, dy = other.x - own.x, other.y - own.y
    x, y = own.cos * dx + own.sin * dy, own.cos * dy - own.sin * dx
    cos, sin = abs(own.cos * other.cos + own.sin * other.sin), abs(own.cos * other.sin - own.sin * other.cos)
    gap_x = abs(x) - own.half_width - cos * other.half_width - sin * other.half_height
    gap_y = abs(y) - own.half_height - sin * other.half_width - cos * other.half_height
    return gap_x, gap_y, x, y
