"""Solves one contact between turning boxes: up to two points, with friction."""

from boxjump.lanes import Constants, Floats, Ints, Mask, Row, Table, any_lane, floats, inlined, where
from boxjump.physics.constants import MAX_CORRECTION, SKIN, SLOP
from boxjump.physics.geometry import Pose

MAX_CONDITION = 1000.0  # two points whose responses are closer to parallel than this act as one


@inlined
def adopt(contact: Row, features: Ints, impulses: tuple[Floats, Floats, Floats]) -> None:
    """Start each point from the remembered impulse of the point with the same features, with its share of friction."""
    old1, old2, new1, new2 = features >> 8, features & 0xFF, contact.features >> 8, contact.features & 0xFF
    normal1, normal2, tangent = impulses
    contact.normal1 = where(new1 == old1, normal1, where(new1 == old2, normal2, 0))
    contact.normal2 = where(new2 == old2, normal2, where(new2 == old1, normal1, 0))
    contact.tangent = tangent * ((contact.normal1 + contact.normal2) / max(normal1 + normal2, 1e-30))


@inlined
def impulses(contact: Row) -> tuple[Floats, Floats, Floats]:
    return contact.normal1, contact.normal2, contact.tangent


@inlined
def _choose(condition: Mask, yes: Pose, no: Pose) -> Pose:
    x, y = where(condition, yes.x, no.x), where(condition, yes.y, no.y)
    return Pose(x, y, where(condition, yes.cos, no.cos), where(condition, yes.sin, no.sin))


@inlined
def _poses(contact: Row, boxes: Table) -> tuple[Pose, Pose, Floats]:
    """The poses of a and b, and a's inverse mass as a multiple of a box's."""
    a, b = boxes[contact.a], boxes[contact.b]
    if contact.a == contact.b:
        return Pose(floats(0), floats(0), floats(1), floats(0)), Pose(b.x, b.y, b.cos, b.sin), floats(0)
    return Pose(a.x, a.y, a.cos, a.sin), Pose(b.x, b.y, b.cos, b.sin), floats(1)


@inlined
def _locate(
    contact: Row, reference: Pose, incident: Pose, x: Floats, y: Floats
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """The reference face's normal, an incident point's offset from its box's centre, and its gap from that face."""
    nx = reference.cos * contact.face_x - reference.sin * contact.face_y
    ny = reference.sin * contact.face_x + reference.cos * contact.face_y
    rx, ry = incident.cos * x - incident.sin * y, incident.sin * x + incident.cos * y
    gap = (incident.x - reference.x + rx) * nx + (incident.y - reference.y + ry) * ny - contact.plane
    return nx, ny, rx, ry, gap


@inlined
def _lever_arms(
    contact: Row, a: Pose, b: Pose, a_weight: Floats, x: Floats, y: Floats
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """Set the normal. Return a point's lever arms (a's and b's for the normal, then for the tangent) and its gap."""
    flip = contact.b_is_reference
    nx, ny, rx, ry, gap = _locate(contact, _choose(flip, b, a), _choose(flip, a, b), x, y)
    rx, ry = rx - 0.5 * gap * nx, ry - 0.5 * gap * ny  # impulses act midway between the outlines
    nx, ny = where(flip, -nx, nx), where(flip, -ny, ny)
    contact.nx, contact.ny = nx, ny
    dx, dy = b.x - a.x, b.y - a.y
    ax, ay = where(flip, rx, rx + dx) * a_weight, where(flip, ry, ry + dy) * a_weight
    bx, by = where(flip, rx - dx, rx), where(flip, ry - dy, ry)
    return ax * ny - ay * nx, bx * ny - by * nx, -(ax * nx + ay * ny), -(bx * nx + by * ny), gap


@inlined
def _push(
    contact: Row, a: Row, b: Row, on_floor: bool, impulse: tuple[Floats, Floats], spins: tuple[Floats, Floats]
) -> None:
    """Apply an impulse, along the normal and the tangent, to the boxes' velocities; and set their spins."""
    solving, (normal, tangent) = contact.solving, impulse
    px, py = contact.nx * normal + contact.ny * tangent, contact.ny * normal - contact.nx * tangent
    if not on_floor:
        a.vx, a.vy = where(solving, a.vx - px, a.vx), where(solving, a.vy - py, a.vy)
        a.spin = where(solving, spins[0], a.spin)
    b.vx, b.vy = where(solving, b.vx + px, b.vx), where(solving, b.vy + py, b.vy)
    b.spin = where(solving, spins[1], b.spin)


@inlined
def prepare(contact: Row, physics: Constants, boxes: Table) -> None:
    """Work out how the contact responds to impulses, and apply those that it starts from."""
    a, b, a_weight = _poses(contact, boxes)
    an1, bn1, at1, bt1, gap1 = _lever_arms(contact, a, b, a_weight, contact.point1_x, contact.point1_y)
    an2, bn2, at2, bt2, gap2 = _lever_arms(contact, a, b, a_weight, contact.point2_x, contact.point2_y)
    linear, angular = a_weight + 1, floats(physics.inverse_inertia)
    k11, k22 = linear + angular * (an1 * an1 + bn1 * bn1), linear + angular * (an2 * an2 + bn2 * bn2)
    k12 = linear + angular * (an1 * an2 + bn1 * bn2)
    determinant = k11 * k22 - k12 * k12
    both = contact.two_points & (k11 * k11 < MAX_CONDITION * determinant)
    inverse = where(both, 1 / determinant, 0)
    contact.a_normal1, contact.b_normal1, contact.a_normal2, contact.b_normal2 = an1, bn1, an2, bn2
    contact.normal_mass1, contact.normal_mass2 = 1 / k11, where(both, 1 / k22, 0)
    contact.coupling, contact.inverse21, contact.inverse22 = k12, -k12 * inverse, k11 * inverse
    contact.normal2 = where(both, contact.normal2, 0)
    n1, n2, tangent = impulses(contact)

    # Box2D has friction at each point, but the two act along all but the same line. One does, placed by their loads,
    # or else at the deeper point.
    share = where(n1 + n2 > 0, n2 / (n1 + n2), floats(both & (gap2 < gap1)))
    at, bt = at1 + (at2 - at1) * share, bt1 + (bt2 - bt1) * share
    contact.a_tangent, contact.b_tangent, contact.tangent_mass = at, bt, 1 / (linear + angular * (at * at + bt * bt))

    first, second = boxes[contact.a], boxes[contact.b]
    a_spin = first.spin - angular * (an1 * n1 + an2 * n2 + at * tangent)
    b_spin = second.spin + angular * (bn1 * n1 + bn2 * n2 + bt * tangent)
    _push(contact, first, second, contact.a == contact.b, (n1 + n2, tangent), (a_spin, b_spin))


@inlined
def overshoot(contact: Row, factor: Floats) -> None:
    """From now on, make `factor` times the change that an iteration calls for, as if the boxes were heavier."""
    contact.normal_mass1 *= factor
    contact.normal_mass2 *= factor
    contact.tangent_mass *= factor
    contact.inverse21 *= factor
    contact.inverse22 *= factor
    contact.coupling /= factor


@inlined
def relax(contact: Row, physics: Constants, boxes: Table, on_floor: bool) -> Floats:
    """One velocity iteration: friction, then both normals at once. Returns the largest change in an impulse."""
    a, b, solving, angular = boxes[contact.a], boxes[contact.b], contact.solving, floats(physics.inverse_inertia)
    vx, vy = (b.vx, b.vy) if on_floor else (b.vx - a.vx, b.vy - a.vy)
    n1, n2, tangent = impulses(contact)

    sliding = contact.ny * vx - contact.nx * vy + b.spin * contact.b_tangent
    if not on_floor:
        sliding -= a.spin * contact.a_tangent
    limit = (n1 + n2) * (physics.floor_friction if on_floor else physics.box_friction)
    friction = min(max(tangent - sliding * contact.tangent_mass, -limit), limit)
    dt = friction - tangent
    a_spin, b_spin = a.spin - angular * dt * contact.a_tangent, b.spin + angular * dt * contact.b_tangent

    parting = contact.nx * vx + contact.ny * vy
    speed1, speed2 = parting + b_spin * contact.b_normal1, parting + b_spin * contact.b_normal2
    if not on_floor:
        speed1, speed2 = speed1 - a_spin * contact.a_normal1, speed2 - a_spin * contact.a_normal2
    # How much each point's impulse eases; neither may pull. Box2D tries the four cases in turn, and this reaches the
    # same answer without branches. Take point 2's from the unconstrained solution, clamped; point 1's best reply to
    # that is exact, and so then is point 2's reply to point 1.
    guess = min(contact.inverse21 * speed1 + contact.inverse22 * speed2, n2)
    ease1 = min((speed1 - contact.coupling * guess) * contact.normal_mass1, n1)
    ease2 = min((speed2 - contact.coupling * ease1) * contact.normal_mass2, n2)
    a_spin += angular * (contact.a_normal1 * ease1 + contact.a_normal2 * ease2)
    b_spin -= angular * (contact.b_normal1 * ease1 + contact.b_normal2 * ease2)

    contact.normal1, contact.normal2 = where(solving, n1 - ease1, n1), where(solving, n2 - ease2, n2)
    contact.tangent = where(solving, friction, tangent)
    _push(contact, a, b, on_floor, (-(ease1 + ease2), dt), (a_spin, b_spin))
    return max(max(abs(ease1), abs(ease2)), abs(dt))


@inlined
def _nudge(box: Row, chosen: Mask, dx: Floats, dy: Floats, turn: Floats) -> None:
    """Move a box a little. Its cosine and sine follow by a short series; they are set exactly after the solver."""
    square = turn * turn
    cos, sin = 1 + square * (-1 / 2 + square * (1 / 24)), turn - turn * square * (1 / 6)
    box.x, box.y = where(chosen, box.x + dx, box.x), where(chosen, box.y + dy, box.y)
    box.angle = where(chosen, box.angle + turn, box.angle)
    box.cos, box.sin = (
        where(chosen, box.cos * cos - box.sin * sin, box.cos),
        where(chosen, box.sin * cos + box.cos * sin, box.sin),
    )


@inlined
def separate(contact: Row, physics: Constants, boxes: Table, rate: Floats) -> Floats:
    """One position iteration, point by point. Returns the least gap met between the skins; negative is overlap."""
    flip, angular, least = contact.b_is_reference, floats(physics.inverse_inertia), floats(0)
    x, y, present = contact.point1_x, contact.point1_y, contact.solving
    for _ in range(2):
        a, b, a_weight = _poses(contact, boxes)
        reference, incident = _choose(flip, b, a), _choose(flip, a, b)
        nx, ny, rx, ry, gap = _locate(contact, reference, incident, x, y)
        gap -= SKIN
        least = where(present, min(least, gap), least)
        present &= gap < -SLOP
        if any_lane(present):
            incident_arm = rx * ny - ry * nx
            reference_arm = incident_arm + (incident.x - reference.x) * ny - (incident.y - reference.y) * nx
            a_arm, b_arm = where(flip, incident_arm, reference_arm) * a_weight, where(flip, reference_arm, incident_arm)
            push = min(-(gap + SLOP) * rate, MAX_CORRECTION) / (
                a_weight + 1 + angular * (a_arm * a_arm + b_arm * b_arm)
            )
            push = where(flip, -push, push)
            if contact.a != contact.b:
                _nudge(boxes[contact.a], present, -nx * push, -ny * push, -angular * a_arm * push)
            _nudge(boxes[contact.b], present, nx * push, ny * push, angular * b_arm * push)
        x, y, present = contact.point2_x, contact.point2_y, contact.solving & contact.two_points
    return least
