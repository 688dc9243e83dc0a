"""Solves a row of contacts between boxes that cannot rotate. Each has one point, and a normal along an axis.

So friction acts along the other axis, and here `tangent` counts in that axis's own direction.
"""

from boxjump.kernels.physics.constants import MAX_CORRECTION, RESTING_GAP, SLOP
from boxjump.kernels.physics.properties import Weights, weights
from boxjump.kernels.physics.rigid_body import Pose, Velocity
from boxjump.kernels.simd import Constants, Floats, Ints, Mask, Row, any_lane, floats, inlined, mask, where

Axis = tuple[Mask, Floats]  # a contact's `sideways` and `direction`


@inlined
def set_impulses(contact: Row, features: Ints, impulses: tuple[Floats, Floats, Floats]) -> None:
    """Start from cached impulses, if the same faces touch."""
    same = features == contact.features
    contact.normal1, contact.tangent = where(same, impulses[0], 0), where(same, _turned(contact, impulses[2]), 0)


@inlined
def _turned(contact: Row, impulse: Floats) -> Floats:
    """From along the tangent to along its axis, or back."""
    return impulse * (contact.ny - contact.nx)


@inlined
def get_impulses(contact: Row) -> tuple[Floats, Floats, Floats]:
    return contact.normal1, floats(0), _turned(contact, contact.tangent)


@inlined
def _take_impulse(
    axis: Axis, own: Weights, a: Velocity, b: Velocity, normal: Floats, tangent: Floats
) -> tuple[Velocity, Velocity]:
    """The boxes' velocities with that much less between them. An impulse of 0 can still change a zero's sign."""
    sideways, along = axis[0], normal * axis[1]
    x, y = where(sideways, along, tangent), where(sideways, tangent, along)
    return (
        Velocity(a.x + x * own.a_linear, a.y + y * own.a_linear, a.spin),
        Velocity(b.x - x * own.b_linear, b.y - y * own.b_linear, b.spin),
    )


@inlined
def prepare(
    contact: Row, physics: Constants, a: Pose, b: Pose, first: Velocity, second: Velocity, on_ground: bool
) -> tuple[Velocity, Velocity]:
    """Apply the impulses that the contact starts from."""
    own, touching = weights(contact, physics, on_ground), contact.touching
    contact.tangent_mass = mass = 1 / own.b_linear if on_ground else 1 / (own.a_linear + own.b_linear)
    contact.normal_mass, contact.level = (
        mass * contact.direction,
        on_ground and not any_lane(touching & (contact.ny < 1)),
    )
    normal, tangent = where(touching, -contact.normal1, 0), where(touching, -contact.tangent, 0)
    return _take_impulse((contact.sideways, contact.direction), own, first, second, normal, tangent)


@inlined
def over_relax(contact: Row, factor: Floats) -> None:
    """From now on, make `factor` times the change that an iteration calls for."""
    contact.normal_mass *= factor
    contact.tangent_mass *= factor


@inlined
def solve_velocity(
    contact: Row, physics: Constants, a: Velocity, b: Velocity, on_ground: bool, solving: Mask
) -> tuple[tuple[Velocity, Velocity], Floats]:
    """One velocity iteration: friction, then the normal. Also returns the largest change in an impulse."""
    if on_ground and contact.level:  # a constant normal gives shorter code
        return _solve_along((mask(False), floats(1)), contact, physics, a, b, on_ground, solving)
    return _solve_along((contact.sideways, contact.direction), contact, physics, a, b, on_ground, solving)


@inlined
def _solve_along(
    axis: Axis, contact: Row, physics: Constants, a: Velocity, b: Velocity, on_ground: bool, solving: Mask
) -> tuple[tuple[Velocity, Velocity], Floats]:
    own = weights(contact, physics, on_ground)
    vx, vy = (b.x, b.y) if on_ground else (b.x - a.x, b.y - a.y)
    closing, sliding = where(axis[0], vx, vy), where(axis[0], vy, vx)
    normal, tangent, friction = contact.normal1, contact.tangent, own.friction
    # By how much each impulse falls.
    drop_t = max(min(sliding * contact.tangent_mass, tangent + friction * normal), tangent - friction * normal)
    drop_n, drop_t = where(solving, min(closing * contact.normal_mass, normal), 0), where(solving, drop_t, 0)
    contact.normal1, contact.tangent = normal - drop_n, tangent - drop_t
    return _take_impulse(axis, own, a, b, drop_n, drop_t), max(abs(drop_n), abs(drop_t))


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
