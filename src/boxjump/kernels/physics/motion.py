"""Free motion of one box."""

import math

from boxjump.kernels.physics.constants import MAX_ROTATION, MAX_TRANSLATION
from boxjump.kernels.physics.geometry import cos_sin
from boxjump.kernels.simd import Constants, Floats, Mask, Row, any_lane, floor, inlined, select_by_field, sqrt, where


@inlined
def integrate_velocity(physics: Constants, box: Row, body: Row) -> None:
    """Apply gravity, the box's force and damping, for one substep."""
    moving = body.moving
    box.vx = where(moving, box.vx + body.force_x * physics.inverse_mass * physics.dt, box.vx)
    box.vy = where(moving, box.vy + (body.force_y * physics.inverse_mass - physics.gravity) * physics.dt, box.vy)
    box.spin = where(moving, box.spin * physics.spin_decay, box.spin)


@inlined
def _rotate(contact: Row, box: Row, chosen: Mask, angle: Floats) -> None:
    cos, sin = cos_sin(angle)
    box.angle = where(chosen, angle, box.angle)
    box.cos, box.sin = where(chosen, cos, box.cos), where(chosen, sin, box.sin)


@inlined
def _keep_angle(contact: Row, box: Row, chosen: Mask, angle: Floats) -> None:
    pass


# Sets a box's angle in the chosen lanes. Any contact will do as the first argument: only its layout counts.
set_angle = select_by_field("two_points", present=_rotate, absent=_keep_angle)


@inlined
def integrate_position(contact: Row, box: Row, chosen: Mask, seconds: Floats) -> None:
    """Move and turn a box at its velocity, slowing it first if it would go too far."""
    square = (box.vx * box.vx + box.vy * box.vy) * seconds * seconds
    too_far, too_fast = chosen & (square > MAX_TRANSLATION**2), chosen & (abs(box.spin) * seconds > MAX_ROTATION)
    if any_lane(too_far | too_fast):
        ratio = MAX_TRANSLATION / sqrt(square)
        box.vx, box.vy = where(too_far, box.vx * ratio, box.vx), where(too_far, box.vy * ratio, box.vy)
        box.spin = where(too_fast, where(box.spin < 0, -MAX_ROTATION, MAX_ROTATION) / seconds, box.spin)
    box.x, box.y = where(chosen, box.x + box.vx * seconds, box.x), where(chosen, box.y + box.vy * seconds, box.y)
    set_angle(contact, box, chosen, box.angle + box.spin * seconds)


@inlined
def wrap_angle(angle: Floats) -> Floats:
    """The same direction within half a turn of 0, where float32 is precise."""
    return angle - floor(angle * (1 / math.tau) + 0.5) * math.tau
