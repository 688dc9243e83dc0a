"""Contacts between boxes that cannot turn. Each has one point, and its normal lies along an axis."""

from boxjump.kernels.physics.constants import MAX_CORRECTION, RESTING_GAP, SKIN, SLOP
from boxjump.kernels.physics.geometry import Outline
from boxjump.kernels.simd import Constants, Floats, Ints, Mask, Row, Table, floats, inlined, where


@inlined
def collide(contact: Row, a: Outline, b: Outline, a_leads: Mask, near: Mask) -> Mask:
    """Fill in the contact's geometry, and return the lanes of `near` in which the outlines touch."""
    dx, dy = b.x - a.x, b.y - a.y
    width, height = a.half_width + b.half_width, a.half_height + b.half_height
    gap_x, gap_y = abs(dx) - width, abs(dy) - height
    sideways = gap_x > gap_y
    nx = where(sideways, where(dx < 0, -1.0, 1.0), 0.0)
    ny = where(sideways, 0.0, where(dy < 0, -1.0, 1.0))
    plane = where(sideways, width, height)
    if contact.a == contact.b:
        plane += nx * a.x + ny * a.y
    contact.nx, contact.ny, contact.plane = nx, ny, plane
    contact.features = where(sideways, 1, 2)
    return near & (max(gap_x, gap_y) <= SKIN)


@inlined
def adopt(contact: Row, features: Ints, impulses: tuple[Floats, Floats, Floats]) -> None:
    """Start from remembered impulses, if the same faces touch."""
    same = features == contact.features
    contact.normal1, contact.tangent = where(same, impulses[0], 0), where(same, impulses[2], 0)


@inlined
def impulses(contact: Row) -> tuple[Floats, Floats, Floats]:
    return contact.normal1, floats(0), contact.tangent


@inlined
def _push(contact: Row, a: Row, b: Row, on_floor: bool, normal: Floats, tangent: Floats) -> None:
    solving = contact.solving
    px, py = contact.nx * normal + contact.ny * tangent, contact.ny * normal - contact.nx * tangent
    if not on_floor:
        a.vx, a.vy = where(solving, a.vx - px, a.vx), where(solving, a.vy - py, a.vy)
    b.vx, b.vy = where(solving, b.vx + px, b.vx), where(solving, b.vy + py, b.vy)


@inlined
def prepare(contact: Row, physics: Constants, boxes: Table) -> None:
    """Apply the impulses that the contact starts from."""
    contact.mass = floats(1.0 if contact.a == contact.b else 0.5)
    _push(contact, boxes[contact.a], boxes[contact.b], contact.a == contact.b, contact.normal1, contact.tangent)


@inlined
def overshoot(contact: Row, factor: Floats) -> None:
    """From now on, make `factor` times the change that an iteration calls for."""
    contact.mass *= factor


@inlined
def relax(contact: Row, physics: Constants, boxes: Table, on_floor: bool) -> Floats:
    """One velocity iteration: friction, then the normal. Returns the largest change in an impulse."""
    a, b, solving = boxes[contact.a], boxes[contact.b], contact.solving
    vx, vy = (b.vx, b.vy) if on_floor else (b.vx - a.vx, b.vy - a.vy)
    mass, friction = contact.mass, physics.floor_friction if on_floor else physics.box_friction
    nx, ny, normal, tangent = contact.nx, contact.ny, contact.normal1, contact.tangent
    # How much each impulse eases. The masses go in first, so that little waits for the velocities.
    slip = max(min(mass * ny * vx - mass * nx * vy, tangent + friction * normal), tangent - friction * normal)
    ease = min(mass * nx * vx + mass * ny * vy, normal)
    contact.normal1, contact.tangent = where(solving, normal - ease, normal), where(solving, tangent - slip, tangent)
    _push(contact, a, b, on_floor, -ease, -slip)
    return max(abs(ease), abs(slip))


@inlined
def separate(contact: Row, physics: Constants, boxes: Table, rate: Floats) -> Floats:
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
