"""Solves one contact between boxes that cannot rotate. It has one point, and its normal lies along an axis."""

from boxjump.kernels.physics.constants import MAX_CORRECTION, RESTING_GAP, SLOP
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
def _apply_impulse(contact: Row, a: Row, b: Row, on_floor: bool, normal: Floats, tangent: Floats) -> None:
    solving = contact.solving
    px, py = contact.nx * normal + contact.ny * tangent, contact.ny * normal - contact.nx * tangent
    if not on_floor:
        a.vx, a.vy = where(solving, a.vx - px, a.vx), where(solving, a.vy - py, a.vy)
    b.vx, b.vy = where(solving, b.vx + px, b.vx), where(solving, b.vy + py, b.vy)


@inlined
def prepare(contact: Row, physics: Constants, boxes: Table) -> None:
    """Apply the impulses that the contact starts from."""
    contact.mass = floats(1.0 if contact.a == contact.b else 0.5)
    _apply_impulse(
        contact, boxes[contact.a], boxes[contact.b], contact.a == contact.b, contact.normal1, contact.tangent
    )


@inlined
def over_relax(contact: Row, factor: Floats) -> None:
    """From now on, make `factor` times the change that an iteration calls for."""
    contact.mass *= factor


@inlined
def solve_velocity(contact: Row, physics: Constants, boxes: Table, on_floor: bool) -> Floats:
    """One velocity iteration: friction, then the normal. Returns the largest change in an impulse."""
    a, b, solving = boxes[contact.a], boxes[contact.b], contact.solving
    vx, vy = (b.vx, b.vy) if on_floor else (b.vx - a.vx, b.vy - a.vy)
    mass, friction = contact.mass, physics.floor_friction if on_floor else physics.box_friction
    nx, ny, normal, tangent = contact.nx, contact.ny, contact.normal1, contact.tangent
    # By how much each impulse falls. The masses go in first, so that little waits for the velocities.
    drop_t = max(min(mass * ny * vx - mass * nx * vy, tangent + friction * normal), tangent - friction * normal)
    drop_n = min(mass * nx * vx + mass * ny * vy, normal)
    contact.normal1, contact.tangent = (
        where(solving, normal - drop_n, normal),
        where(solving, tangent - drop_t, tangent),
    )
    _apply_impulse(contact, a, b, on_floor, -drop_n, -drop_t)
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
        nx, ny = 0.5 * nx, 0.5 * ny
        a.x, a.y = where(solving, a.x - nx * push, a.x), where(solving, a.y - ny * push, a.y)
    b.x, b.y = where(solving, b.x + nx * push, b.x), where(solving, b.y + ny * push, b.y)
    return -SLOP - overlap
