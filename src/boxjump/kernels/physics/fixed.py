"""Solves a row of contacts between boxes that cannot rotate. Each has one point, and a normal along an axis.

So a contact keeps its impulse on b along x and y, and each is clamped between two limits: friction's, or else zero and
none at all. That way the sweeps never ask which axis is the normal's.
"""

import math

from boxjump.kernels.physics.constants import MAX_CORRECTION, RESTING_GAP, SLOP
from boxjump.kernels.physics.properties import Weights, weights
from boxjump.kernels.physics.rigid_body import Pose, Velocity
from boxjump.kernels.simd import Constants, Floats, Ints, Mask, Row, floats, inlined, where

_NO_LIMIT = math.nan  # stays so when multiplied by 0, as infinity would not. `min` and `max` then give their second


@inlined
def set_impulses(contact: Row, features: Ints, impulses: tuple[Floats, Floats, Floats]) -> None:
    """Start from cached impulses, if the same faces touch."""
    same, (normal, _, tangent) = contact.touching & (features == contact.features), impulses
    contact.impulse_x = where(same, contact.nx * normal + contact.ny * tangent, 0)
    contact.impulse_y = where(same, contact.ny * normal - contact.nx * tangent, 0)


@inlined
def get_impulses(contact: Row) -> tuple[Floats, Floats, Floats]:
    """Adding 0 clears the sign of a zero, which the sweeps leave to depend on the other lanes."""
    x, y = contact.impulse_x, contact.impulse_y
    return contact.nx * x + contact.ny * y + 0, floats(0), contact.ny * x - contact.nx * y + 0


@inlined
def _take_impulse(own: Weights, a: Velocity, b: Velocity, x: Floats, y: Floats) -> tuple[Velocity, Velocity]:
    """The boxes' velocities with that much less impulse on b. Even none can change the sign of a zero."""
    return (
        Velocity(a.x + x * own.a_linear, a.y + y * own.a_linear, a.spin),
        Velocity(b.x - x * own.b_linear, b.y - y * own.b_linear, b.spin),
    )


@inlined
def prepare(
    contact: Row, physics: Constants, a: Pose, b: Pose, first: Velocity, second: Velocity, on_ground: bool
) -> tuple[Velocity, Velocity]:
    """Set the limits, and apply the impulses that the contact starts from."""
    own, nx, ny = weights(contact, physics, on_ground), contact.nx, contact.ny
    contact.mass = 1 / own.b_linear if on_ground else 1 / (own.a_linear + own.b_linear)
    x, y = own.friction * ny, own.friction * nx
    contact.upper_x, contact.lower_x = where(nx < 0, _NO_LIMIT, x), where(nx > 0, _NO_LIMIT, -x)
    contact.upper_y, contact.lower_y = where(ny < 0, _NO_LIMIT, y), where(ny > 0, _NO_LIMIT, -y)
    return _take_impulse(own, first, second, -contact.impulse_x, -contact.impulse_y)


@inlined
def over_relax(contact: Row, factor: Floats) -> None:
    """From now on, make `factor` times the change that an iteration calls for."""
    contact.mass *= factor


@inlined
def solve_velocity(
    contact: Row, physics: Constants, a: Velocity, b: Velocity, on_ground: bool, solving: Mask
) -> tuple[tuple[Velocity, Velocity], Floats]:
    """One velocity iteration, with friction limited by the last. Also returns the largest change in an impulse."""
    vx, vy = (b.x, b.y) if on_ground else (b.x - a.x, b.y - a.y)
    x, y = contact.impulse_x, contact.impulse_y
    drop_x = where(solving, max(x + contact.lower_x * y, min(x + contact.upper_x * y, vx * contact.mass)), 0)
    drop_y = where(solving, max(y + contact.lower_y * x, min(y + contact.upper_y * x, vy * contact.mass)), 0)
    contact.impulse_x, contact.impulse_y = x - drop_x, y - drop_y
    return _take_impulse(weights(contact, physics, on_ground), a, b, drop_x, drop_y), max(abs(drop_x), abs(drop_y))


@inlined
def solve_position(
    contact: Row, physics: Constants, a: Pose, b: Pose, on_ground: bool, solving: Mask, rate: Floats
) -> tuple[Pose, Pose, Floats]:
    """One position iteration. Also returns the gap between the skins before it; negative where they overlap."""
    nx, ny = contact.nx, contact.ny
    dx, dy = (b.x, b.y) if on_ground else (b.x - a.x, b.y - a.y)
    overlap = contact.plane + RESTING_GAP - nx * dx - ny * dy
    # Twice, because Box2D corrects each end of the shared edge in turn.
    wanted = max(overlap, 0) * rate
    first = min(wanted, MAX_CORRECTION)
    push = first + min(wanted - first * rate, MAX_CORRECTION)
    if not on_ground:
        own = weights(contact, physics, on_ground)
        share = own.a_linear / (own.a_linear + own.b_linear)
        x, y = where(solving, a.x - share * nx * push, a.x), where(solving, a.y - share * ny * push, a.y)
        a, nx, ny = Pose(x, y, a.cos, a.sin, a.angle), (1 - share) * nx, (1 - share) * ny
    x, y = where(solving, b.x + nx * push, b.x), where(solving, b.y + ny * push, b.y)
    return a, Pose(x, y, b.cos, b.sin, b.angle), -SLOP - overlap
