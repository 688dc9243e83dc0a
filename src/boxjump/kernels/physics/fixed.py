"""Solves a row of contacts between boxes that cannot rotate. Each has one point, and a normal along an axis."""

from boxjump.kernels.physics.constants import MAX_CORRECTION, RESTING_GAP, SLOP
from boxjump.kernels.physics.properties import Weights, weights
from boxjump.kernels.physics.rigid_body import Pose, Velocity
from boxjump.kernels.simd import Constants, Floats, Ints, Mask, Row, floats, inlined, where


@inlined
def set_impulses(contact: Row, features: Ints, impulses: tuple[Floats, Floats, Floats]) -> None:
    """Start from cached impulses, if the same faces touch."""
    same = features == contact.features
    contact.normal1, contact.tangent = where(same, impulses[0], 0), where(same, impulses[2], 0)


@inlined
def get_impulses(contact: Row) -> tuple[Floats, Floats, Floats]:
    return contact.normal1, floats(0), contact.tangent


@inlined
def _apply_impulse(
    contact: Row, own: Weights, a: Velocity, b: Velocity, chosen: Mask, impulse: tuple[Floats, Floats]
) -> tuple[Velocity, Velocity]:
    normal, tangent = impulse
    px, py = contact.nx * normal + contact.ny * tangent, contact.ny * normal - contact.nx * tangent
    ax, ay = where(chosen, a.x - px * own.a_linear, a.x), where(chosen, a.y - py * own.a_linear, a.y)
    bx, by = where(chosen, b.x + px * own.b_linear, b.x), where(chosen, b.y + py * own.b_linear, b.y)
    return Velocity(ax, ay, a.spin), Velocity(bx, by, b.spin)


@inlined
def prepare(
    contact: Row, physics: Constants, a: Pose, b: Pose, first: Velocity, second: Velocity, on_ground: bool
) -> tuple[Velocity, Velocity]:
    """Apply the impulses that the contact starts from."""
    own = weights(contact, physics, on_ground)
    contact.mass = 1 / own.b_linear if on_ground else 1 / (own.a_linear + own.b_linear)
    return _apply_impulse(contact, own, first, second, contact.touching, (contact.normal1, contact.tangent))


@inlined
def over_relax(contact: Row, factor: Floats) -> None:
    """From now on, make `factor` times the change that an iteration calls for."""
    contact.mass *= factor


@inlined
def solve_velocity(
    contact: Row, physics: Constants, a: Velocity, b: Velocity, on_ground: bool, solving: Mask
) -> tuple[tuple[Velocity, Velocity], Floats]:
    """One velocity iteration: friction, then the normal. Also returns the largest change in an impulse."""
    own = weights(contact, physics, on_ground)
    vx, vy = (b.x, b.y) if on_ground else (b.x - a.x, b.y - a.y)
    mass, friction = contact.mass, own.friction
    nx, ny, normal, tangent = contact.nx, contact.ny, contact.normal1, contact.tangent
    # By how much each impulse falls. The masses go in first, so that little waits for the velocities.
    drop_t = max(min(mass * ny * vx - mass * nx * vy, tangent + friction * normal), tangent - friction * normal)
    drop_n = min(mass * nx * vx + mass * ny * vy, normal)
    contact.normal1, contact.tangent = (
        where(solving, normal - drop_n, normal),
        where(solving, tangent - drop_t, tangent),
    )
    return _apply_impulse(contact, own, a, b, solving, (-drop_n, -drop_t)), max(abs(drop_n), abs(drop_t))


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
