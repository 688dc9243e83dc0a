"""Solves one contact between boxes that cannot rotate. It has one point, and its normal lies along an axis."""

from boxjump.kernels.physics.constants import MAX_CORRECTION, RESTING_GAP, SLOP
from boxjump.kernels.physics.properties import properties
from boxjump.kernels.simd import Constants, Floats, Ints, Row, Table, floats, inlined, where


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
    contact: Row, physics: Constants, a: Row, b: Row, on_floor: bool, impulse: tuple[Floats, Floats]
) -> None:
    solving, (normal, tangent) = contact.solving, impulse
    a_weight, b_weight = properties(a, physics).inverse_mass, properties(b, physics).inverse_mass
    px, py = contact.nx * normal + contact.ny * tangent, contact.ny * normal - contact.nx * tangent
    if not on_floor:
        a.vx, a.vy = where(solving, a.vx - px * a_weight, a.vx), where(solving, a.vy - py * a_weight, a.vy)
    b.vx, b.vy = where(solving, b.vx + px * b_weight, b.vx), where(solving, b.vy + py * b_weight, b.vy)


@inlined
def prepare(contact: Row, physics: Constants, boxes: Table) -> None:
    """Apply the impulses that the contact starts from."""
    a, b, on_floor = boxes[contact.a], boxes[contact.b], contact.a == contact.b
    a_weight, b_weight = properties(a, physics).inverse_mass, properties(b, physics).inverse_mass
    contact.mass = 1 / b_weight if on_floor else 1 / (a_weight + b_weight)
    _apply_impulse(contact, physics, a, b, on_floor, (contact.normal1, contact.tangent))


@inlined
def over_relax(contact: Row, factor: Floats) -> None:
    """From now on, make `factor` times the change that an iteration calls for."""
    contact.mass *= factor


@inlined
def solve_velocity(contact: Row, physics: Constants, boxes: Table, on_floor: bool) -> Floats:
    """One velocity iteration: friction, then the normal. Returns the largest change in an impulse."""
    a, b, solving = boxes[contact.a], boxes[contact.b], contact.solving
    vx, vy = (b.vx, b.vy) if on_floor else (b.vx - a.vx, b.vy - a.vy)
    own = properties(b, physics)
    mass, friction = contact.mass, own.floor_friction if on_floor else own.box_friction
    nx, ny, normal, tangent = contact.nx, contact.ny, contact.normal1, contact.tangent
    # By how much each impulse falls. The masses go in first, so that little waits for the velocities.
    drop_t = max(min(mass * ny * vx - mass * nx * vy, tangent + friction * normal), tangent - friction * normal)
    drop_n = min(mass * nx * vx + mass * ny * vy, normal)
    contact.normal1, contact.tangent = (
        where(solving, normal - drop_n, normal),
        where(solving, tangent - drop_t, tangent),
    )
    _apply_impulse(contact, physics, a, b, on_floor, (-drop_n, -drop_t))
    return max(abs(drop_n), abs(drop_t))


@inlined
def solve_position(contact: Row, physics: Constants, boxes: Table, rate: Floats) -> Floats:
    """One position iteration. Returns the gap between the skins before it; negative where they overlap."""
    a, b, solving = boxes[contact.a], boxes[contact.b], contact.solving
    nx, ny = contact.nx, contact.ny
    dx, dy = (b.x, b.y) if contact.a == contact.b else (b.x - a.x, b.y - a.y)
    overlap = contact.plane + RESTING_GAP - nx * dx - ny * dy
    # Twice, because Box2D corrects each end of the shared edge in turn.
    wanted = max(overlap, 0) * rate
    first = min(wanted, MAX_CORRECTION)
    push = first + min(wanted - first * rate, MAX_CORRECTION)
    if contact.a != contact.b:
        a_weight, b_weight = properties(a, physics).inverse_mass, properties(b, physics).inverse_mass
        share = a_weight / (a_weight + b_weight)
        a.x, a.y = where(solving, a.x - share * nx * push, a.x), where(solving, a.y - share * ny * push, a.y)
        nx, ny = (1 - share) * nx, (1 - share) * ny
    b.x, b.y = where(solving, b.x + nx * push, b.x), where(solving, b.y + ny * push, b.y)
    return -SLOP - overlap
