"""Contacts between boxes that cannot turn. Each has one point, and its normal lies along an axis."""

from boxjump.lanes import Constants, Floats, Ints, Mask, Row, Table, floats, inlined, where
from boxjump.physics.constants import MAX_CORRECTION, SKIN, SLOP
from boxjump.physics.geometry import Outline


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
    nx, ny, old_normal, old_tangent = contact.nx, contact.ny, contact.normal1, contact.tangent
    limit = friction * old_normal
    tangent = min(max(old_tangent - mass * (ny * vx - nx * vy), -limit), limit)
    normal = max(old_normal - mass * (nx * vx + ny * vy), 0)
    contact.normal1, contact.tangent = where(solving, normal, old_normal), where(solving, tangent, old_tangent)
    _push(contact, a, b, on_floor, normal - old_normal, tangent - old_tangent)
    return max(abs(normal - old_normal), abs(tangent - old_tangent))


@inlined
def separate(contact: Row, physics: Constants, boxes: Table, rate: Floats) -> Floats:
    """One position iteration. Returns the gap between the skins before it; negative where they overlap."""
    a, b, solving = boxes[contact.a], boxes[contact.b], contact.solving
    nx, ny = contact.nx, contact.ny
    dx, dy = (b.x, b.y) if contact.a == contact.b else (b.x - a.x, b.y - a.y)
    gap = nx * dx + ny * dy - contact.plane - SKIN
    # Twice, because Box2D corrects each end of the shared edge in turn.
    push = min(max(-(gap + SLOP) * rate, 0), MAX_CORRECTION)
    push += min(max(-(gap + push + SLOP) * rate, 0), MAX_CORRECTION)
    if contact.a != contact.b:
        push *= 0.5
        a.x, a.y = where(solving, a.x - nx * push, a.x), where(solving, a.y - ny * push, a.y)
    b.x, b.y = where(solving, b.x + nx * push, b.x), where(solving, b.y + ny * push, b.y)
    return gap
