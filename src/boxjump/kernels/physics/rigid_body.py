"""One rigid body: its pose, its shape and its free motion."""

import math
from typing import NamedTuple

from boxjump.kernels.physics.constants import FLOOR_DEPTH, MAX_ROTATION, MAX_TRANSLATION
from boxjump.kernels.physics.properties import properties
from boxjump.kernels.simd import (
    Constants,
    Floats,
    Mask,
    Row,
    any_lane,
    floats,
    floor,
    inlined,
    ints,
    select_by_field,
    sqrt,
    where,
)


class Pose(NamedTuple):
    x: Floats
    y: Floats
    cos: Floats
    sin: Floats
    angle: Floats


class Velocity(NamedTuple):
    x: Floats
    y: Floats
    spin: Floats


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
    own = properties(box, physics)
    return Rectangle(box.x, box.y, box.cos, box.sin, own.half_width, own.half_height)


@inlined
def floor_rectangle(physics: Constants, x: Floats, radius: Floats) -> Rectangle:
    """The part of the floor around a box. The whole floor can be too long for float32 to clip precisely."""
    reach = radius * 2 + FLOOR_DEPTH
    near = min(max(x, physics.floor_left), physics.floor_right)
    left, right = max(near - reach, physics.floor_left), min(near + reach, physics.floor_right)
    half_depth = floats(FLOOR_DEPTH / 2)
    return Rectangle((left + right) * 0.5, -half_depth, floats(1), floats(0), (right - left) * 0.5, half_depth)


@inlined
def near_edge(physics: Constants, box: Row) -> Mask:
    """Whether a corner of the box could be beyond an end of the floor."""
    radius = properties(box, physics).radius
    return (box.x - radius < physics.floor_left) | (box.x + radius > physics.floor_right)


@inlined
def clearance(physics: Constants, box: Row) -> Floats:
    """Metres from the floor's level up to the box's lowest corner."""
    own = properties(box, physics)
    return box.y - abs(box.sin) * own.half_width - abs(box.cos) * own.half_height


@inlined
def platform_gaps(box: Rectangle, platform: Rectangle) -> tuple[Floats, Floats, Floats, Floats]:
    """How far a box lies beyond a platform's left, right, bottom and top. If any is positive, they are apart."""
    across = abs(box.cos) * box.half_width + abs(box.sin) * box.half_height + platform.half_width
    upward = abs(box.sin) * box.half_width + abs(box.cos) * box.half_height + platform.half_height
    dx, dy = box.x - platform.x, box.y - platform.y
    return -dx - across, dx - across, -dy - upward, dy - upward


@inlined
def greatest(values: tuple[Floats, Floats, Floats, Floats]) -> Floats:
    return max(max(values[0], values[1]), max(values[2], values[3]))


@inlined
def face_gaps(own: Rectangle, other: Rectangle) -> tuple[Floats, Floats, Floats, Floats]:
    """How far `other` lies beyond `own`'s nearer side and nearer end, and its centre, all in `own`'s frame."""
    dx, dy = other.x - own.x, other.y - own.y
    x, y = own.cos * dx + own.sin * dy, own.cos * dy - own.sin * dx
    cos, sin = abs(own.cos * other.cos + own.sin * other.sin), abs(own.cos * other.sin - own.sin * other.cos)
    gap_x = abs(x) - own.half_width - cos * other.half_width - sin * other.half_height
    gap_y = abs(y) - own.half_height - sin * other.half_width - cos * other.half_height
    return gap_x, gap_y, x, y


@inlined
def integrate_velocity(physics: Constants, box: Row, body: Row, gravity: Floats) -> None:
    """Apply gravity, the box's force and damping, for one substep."""
    moving = body.moving
    box.vx = where(moving, box.vx + body.force_x * physics.inverse_mass * physics.dt, box.vx)
    box.vy = where(moving, box.vy + (body.force_y * physics.inverse_mass - gravity) * physics.dt, box.vy)
    box.spin = where(moving, box.spin * physics.spin_decay, box.spin)


@inlined
def _always(constraint: Row) -> bool:
    return True


@inlined
def _never(constraint: Row) -> bool:
    return False


# Whether boxes rotate: a constant to the compiler. Any constraint will do, as only its layout counts.
rotates = select_by_field("two_points", present=_always, absent=_never)


@inlined
def set_angle(constraint: Row, box: Row, chosen: Mask, angle: Floats) -> None:
    if rotates(constraint):
        cos, sin = cos_sin(angle)
        box.angle = where(chosen, angle, box.angle)
        box.cos, box.sin = where(chosen, cos, box.cos), where(chosen, sin, box.sin)


@inlined
def get_pose(box: Row) -> Pose:
    return Pose(box.x, box.y, box.cos, box.sin, box.angle)


@inlined
def set_pose(constraint: Row, box: Row, pose: Pose) -> None:
    box.x, box.y = pose.x, pose.y
    if rotates(constraint):
        box.cos, box.sin, box.angle = pose.cos, pose.sin, pose.angle


@inlined
def get_velocity(box: Row) -> Velocity:
    return Velocity(box.vx, box.vy, box.spin)


@inlined
def set_velocity(constraint: Row, box: Row, velocity: Velocity) -> None:
    box.vx, box.vy = velocity.x, velocity.y
    if rotates(constraint):
        box.spin = velocity.spin


@inlined
def ground_pose() -> Pose:
    return Pose(floats(0), floats(0), floats(1), floats(0), floats(0))


@inlined
def integrate_position(constraint: Row, box: Row, chosen: Mask, seconds: Floats) -> None:
    """Move and turn a box at its velocity, slowing it first if it would go too far."""
    if not rotates(constraint):  # clear a zero's sign, which their solver leaves to depend on the other lanes
        box.vx, box.vy = box.vx + 0, box.vy + 0
    square = (box.vx * box.vx + box.vy * box.vy) * seconds * seconds
    too_far = chosen & (square > MAX_TRANSLATION * MAX_TRANSLATION)  # Numba would work out a power at each call
    too_fast = chosen & (abs(box.spin) * seconds > MAX_ROTATION)
    if any_lane(too_far | too_fast):
        ratio = MAX_TRANSLATION / sqrt(square)
        box.vx, box.vy = where(too_far, box.vx * ratio, box.vx), where(too_far, box.vy * ratio, box.vy)
        box.spin = where(too_fast, where(box.spin < 0, -MAX_ROTATION, MAX_ROTATION) / seconds, box.spin)
    box.x, box.y = where(chosen, box.x + box.vx * seconds, box.x), where(chosen, box.y + box.vy * seconds, box.y)
    set_angle(constraint, box, chosen, box.angle + box.spin * seconds)


@inlined
def wrap_angle(angle: Floats) -> Floats:
    """The same direction within half a turn of 0, where float32 is precise."""
    return angle - floor(angle * (1 / math.tau) + 0.5) * math.tau
