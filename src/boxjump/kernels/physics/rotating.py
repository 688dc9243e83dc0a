"""Solves a row of contacts between rotating boxes: each has up to two points, with friction."""

from boxjump.kernels.physics.constants import MAX_CORRECTION, RESTING_GAP, SKIN
from boxjump.kernels.physics.properties import Weights, weights
from boxjump.kernels.physics.rigid_body import Pose, Velocity
from boxjump.kernels.simd import Constants, Floats, Ints, Mask, Row, any_lane, floats, inlined, where

MAX_CONDITION = 1000.0  # two points whose responses are closer to parallel than this act as one
_ABSENT = 1e3  # m: the gap at a second point that a contact does not have

Pair = tuple[Floats, Floats]
Velocities = tuple[Velocity, Velocity]


@inlined
def set_impulses(contact: Row, features: Ints, impulses: tuple[Floats, Floats, Floats]) -> None:
    """Start each point from the cached impulse of the point with the same features, with its share of friction."""
    old1, old2, new1, new2 = features >> 8, features & 0xFF, contact.features >> 8, contact.features & 0xFF
    normal1, normal2, tangent = impulses
    contact.normal1 = where(new1 == old1, normal1, where(new1 == old2, normal2, 0))
    contact.normal2 = where(new2 == old2, normal2, where(new2 == old1, normal1, 0))
    contact.tangent = tangent * ((contact.normal1 + contact.normal2) / max(normal1 + normal2, 1e-30))


@inlined
def get_impulses(contact: Row) -> tuple[Floats, Floats, Floats]:
    return contact.normal1, contact.normal2, contact.tangent


@inlined
def _choose(condition: Mask, yes: Pose, no: Pose) -> Pose:
    x, y = where(condition, yes.x, no.x), where(condition, yes.y, no.y)
    return Pose(x, y, where(condition, yes.cos, no.cos), where(condition, yes.sin, no.sin), no.angle)


@inlined
def _inertia(own: Weights, on_ground: bool) -> tuple[Floats, Floats, Floats, Floats]:
    """1 if a moves, or else 0; the sum of the inverse masses; and a's and b's inverse inertia."""
    a_moves = floats(not on_ground)
    return a_moves, a_moves * own.a_linear + own.b_linear, own.a_angular, own.b_angular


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
    contact: Row, a: Pose, b: Pose, a_moves: Floats, x: Floats, y: Floats
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """Set the normal. Return a point's lever arms (a's and b's for the normal, then for the tangent) and its gap."""
    flip = contact.b_is_reference
    nx, ny, rx, ry, gap = _locate(contact, _choose(flip, b, a), _choose(flip, a, b), x, y)
    rx, ry = rx - 0.5 * gap * nx, ry - 0.5 * gap * ny  # impulses act midway between the outlines
    nx, ny = where(flip, -nx, nx), where(flip, -ny, ny)
    contact.nx, contact.ny = nx, ny
    dx, dy = b.x - a.x, b.y - a.y
    ax, ay = where(flip, rx, rx + dx) * a_moves, where(flip, ry, ry + dy) * a_moves
    bx, by = where(flip, rx - dx, rx), where(flip, ry - dy, ry)
    return ax * ny - ay * nx, bx * ny - by * nx, -(ax * nx + ay * ny), -(bx * nx + by * ny), gap


@inlined
def _apply_impulse(
    contact: Row, own: Weights, a: Velocity, b: Velocity, chosen: Mask, impulse: Pair, spins: Pair
) -> Velocities:
    """The boxes' velocities after an impulse along the normal and the tangent, given their new spins."""
    normal, tangent = impulse
    px, py = contact.ny * tangent + contact.nx * normal, -contact.nx * tangent + contact.ny * normal
    ax, ay = where(chosen, a.x - px * own.a_linear, a.x), where(chosen, a.y - py * own.a_linear, a.y)
    bx, by = where(chosen, b.x + px * own.b_linear, b.x), where(chosen, b.y + py * own.b_linear, b.y)
    return Velocity(ax, ay, where(chosen, spins[0], a.spin)), Velocity(bx, by, where(chosen, spins[1], b.spin))


@inlined
def prepare(
    contact: Row, physics: Constants, a: Pose, b: Pose, first: Velocity, second: Velocity, on_ground: bool
) -> Velocities:
    """Work out how the contact responds to impulses, and apply those that it starts from."""
    own, angular = weights(contact, physics, on_ground), floats(physics.inverse_inertia)
    a_moves, linear, ia, ib = _inertia(own, on_ground)
    an1, bn1, at1, bt1, gap1 = _lever_arms(contact, a, b, a_moves, contact.point1_x, contact.point1_y)
    an2, bn2, at2, bt2, gap2 = _lever_arms(contact, a, b, a_moves, contact.point2_x, contact.point2_y)
    k11 = linear + angular * (ia * an1 * an1 + ib * bn1 * bn1)
    k22 = linear + angular * (ia * an2 * an2 + ib * bn2 * bn2)
    k12 = linear + angular * (ia * an1 * an2 + ib * bn1 * bn2)
    determinant = k11 * k22 - k12 * k12
    both = contact.two_points & (k11 * k11 < MAX_CONDITION * determinant)
    mass1, mass2 = 1 / k11, where(both, 1 / k22, 0)
    contact.a_normal1, contact.b_normal1, contact.a_normal2, contact.b_normal2 = an1, bn1, an2, bn2
    contact.normal_mass1, contact.normal_mass2 = mass1, mass2
    contact.coupling1, contact.coupling2 = k12 * mass1, k12 * mass2
    contact.joint_gain = where(both, k11 * k22 / determinant, 0)
    contact.normal2 = where(both, contact.normal2, 0)
    n1, n2, tangent = get_impulses(contact)

    # Box2D has friction at each point, but the two act along all but the same line. One does, placed by their loads,
    # or else at the deeper point.
    share = where(n1 + n2 > 0, n2 / (n1 + n2), floats(both & (gap2 < gap1)))
    at, bt = at1 + (at2 - at1) * share, bt1 + (bt2 - bt1) * share
    contact.a_tangent, contact.b_tangent = at, bt
    contact.tangent_mass = 1 / (linear + angular * (ia * at * at + ib * bt * bt))
    contact.friction_coupling1 = angular * (ia * at * an1 + ib * bt * bn1) * mass1
    contact.friction_coupling2 = angular * (ia * at * an2 + ib * bt * bn2) * mass2

    a_spin = first.spin - ia * angular * (an1 * n1 + an2 * n2 + at * tangent)
    b_spin = second.spin + ib * angular * (bn1 * n1 + bn2 * n2 + bt * tangent)
    return _apply_impulse(contact, own, first, second, contact.touching, (n1 + n2, tangent), (a_spin, b_spin))


@inlined
def over_relax(contact: Row, factor: Floats) -> None:
    """From now on, make `factor` times the change that an iteration calls for, as if the boxes were heavier."""
    contact.normal_mass1 *= factor
    contact.normal_mass2 *= factor
    contact.tangent_mass *= factor
    contact.friction_coupling1 *= factor
    contact.friction_coupling2 *= factor


@inlined
def solve_velocity(
    contact: Row, physics: Constants, a: Velocity, b: Velocity, on_ground: bool, solving: Mask
) -> tuple[Velocities, Floats]:
    """One velocity iteration: friction, then both normals at once. Also returns the largest change in an impulse."""
    own = weights(contact, physics, on_ground)
    vx, vy = (b.x, b.y) if on_ground else (b.x - a.x, b.y - a.y)
    n1, n2, tangent = get_impulses(contact)

    tangent_speed = b.spin * contact.b_tangent
    spin_speed1, spin_speed2 = b.spin * contact.b_normal1, b.spin * contact.b_normal2
    if not on_ground:
        tangent_speed -= a.spin * contact.a_tangent
        spin_speed1, spin_speed2 = spin_speed1 - a.spin * contact.a_normal1, spin_speed2 - a.spin * contact.a_normal2
    tangent_speed = tangent_speed + contact.ny * vx - contact.nx * vy
    limit = (n1 + n2) * own.friction
    drop_t = max(min(tangent_speed * contact.tangent_mass, tangent + limit), tangent - limit)  # in the friction impulse

    # By how much each point's impulse would fall if it were alone; but neither may pull. Box2D tries the four cases in
    # turn, and this reaches the same answer without branches. Take point 2's from the unconstrained solution, clamped;
    # point 1's solution given that is exact, and so then is point 2's given point 1's.
    normal_speed = contact.nx * vx + contact.ny * vy
    alone1 = (normal_speed + spin_speed1) * contact.normal_mass1 - drop_t * contact.friction_coupling1
    alone2 = (normal_speed + spin_speed2) * contact.normal_mass2 - drop_t * contact.friction_coupling2
    estimate2 = min((alone2 - contact.coupling2 * alone1) * contact.joint_gain, n2)
    drop1 = min(alone1 - contact.coupling1 * estimate2, n1)
    drop2 = min(alone2 - contact.coupling2 * drop1, n2)

    contact.normal1, contact.normal2 = where(solving, n1 - drop1, n1), where(solving, n2 - drop2, n2)
    contact.tangent = where(solving, tangent - drop_t, tangent)
    ia, ib = own.a_angular * physics.inverse_inertia, own.b_angular * physics.inverse_inertia
    a_spin = a.spin + ia * (contact.a_tangent * drop_t + contact.a_normal1 * drop1 + contact.a_normal2 * drop2)
    b_spin = b.spin - ib * (contact.b_tangent * drop_t + contact.b_normal1 * drop1 + contact.b_normal2 * drop2)
    moved = _apply_impulse(contact, own, a, b, solving, (-(drop1 + drop2), -drop_t), (a_spin, b_spin))
    return moved, where(solving, max(max(abs(drop_t), abs(drop1)), abs(drop2)), 0)


@inlined
def prepare_point_friction(contact: Row, physics: Constants, a: Pose, b: Pose, on_ground: bool, chosen: Mask) -> None:
    """In the chosen lanes of a prepared contact with two points, divide the friction between them, by their loads."""
    split = contact.split = chosen & (contact.normal_mass2 > 0)
    if not any_lane(split):
        return
    a_moves, linear, ia, ib = _inertia(weights(contact, physics, on_ground), on_ground)
    angular = floats(physics.inverse_inertia)
    _, _, a1, b1, _ = _lever_arms(contact, a, b, a_moves, contact.point1_x, contact.point1_y)
    _, _, a2, b2, _ = _lever_arms(contact, a, b, a_moves, contact.point2_x, contact.point2_y)
    contact.a_tangent1, contact.b_tangent1, contact.a_tangent2, contact.b_tangent2 = a1, b1, a2, b2
    contact.tangent_mass1 = 1 / (linear + angular * (ia * a1 * a1 + ib * b1 * b1))
    contact.tangent_mass2 = 1 / (linear + angular * (ia * a2 * a2 + ib * b2 * b2))
    contact.tangent_coupling = linear + angular * (ia * a1 * a2 + ib * b1 * b2)
    n1, n2, tangent = get_impulses(contact)
    contact.tangent2 = tangent * (n2 / max(n1 + n2, 1e-30))
    contact.tangent1 = tangent - contact.tangent2
    contact.tangent, contact.tangent_mass = where(split, 0, tangent), where(split, 0, contact.tangent_mass)


@inlined
def solve_point_friction(
    contact: Row, physics: Constants, a: Velocity, b: Velocity, on_ground: bool, solving: Mask
) -> tuple[Velocities, Floats]:
    """`solve_velocity`, after each point's friction in turn, where they have their own."""
    chosen, change = solving & contact.split, floats(0)
    if any_lane(chosen):
        own = weights(contact, physics, on_ground)
        vx, vy = (b.x, b.y) if on_ground else (b.x - a.x, b.y - a.y)
        speed, friction = contact.ny * vx - contact.nx * vy, own.friction
        limit1, limit2 = friction * contact.normal1, friction * contact.normal2
        speed1 = speed + b.spin * contact.b_tangent1 - a.spin * contact.a_tangent1
        speed2 = speed + b.spin * contact.b_tangent2 - a.spin * contact.a_tangent2
        drop1 = max(min(speed1 * contact.tangent_mass1, contact.tangent1 + limit1), contact.tangent1 - limit1)
        speed2 -= contact.tangent_coupling * drop1
        drop2 = max(min(speed2 * contact.tangent_mass2, contact.tangent2 + limit2), contact.tangent2 - limit2)
        drop1, drop2 = where(chosen, drop1, 0), where(chosen, drop2, 0)
        contact.tangent1, contact.tangent2 = contact.tangent1 - drop1, contact.tangent2 - drop2
        ia, ib = own.a_angular * physics.inverse_inertia, own.b_angular * physics.inverse_inertia
        a_spin = a.spin + ia * (contact.a_tangent1 * drop1 + contact.a_tangent2 * drop2)
        b_spin = b.spin - ib * (contact.b_tangent1 * drop1 + contact.b_tangent2 * drop2)
        a, b = _apply_impulse(contact, own, a, b, chosen, (floats(0), -(drop1 + drop2)), (a_spin, b_spin))
        change = abs(drop1 + drop2)
    moved, shared_change = solve_velocity(contact, physics, a, b, on_ground, solving)
    return moved, max(change, shared_change)


@inlined
def get_point_impulses(contact: Row) -> tuple[Floats, Floats, Floats]:
    """`get_impulses`, where the points may have their own friction."""
    return contact.normal1, contact.normal2, where(contact.split, contact.tangent1 + contact.tangent2, contact.tangent)


@inlined
def _displace(box: Pose, chosen: Mask, dx: Floats, dy: Floats, turn: Floats) -> Pose:
    """Move a box a little. Its cosine and sine follow by a short series; they are set exactly after the solver."""
    square = turn * turn
    cos, sin = 1 + square * (-1 / 2 + square * (1 / 24)), turn - turn * square * (1 / 6)
    return Pose(
        where(chosen, box.x + dx, box.x),
        where(chosen, box.y + dy, box.y),
        where(chosen, box.cos * cos - box.sin * sin, box.cos),
        where(chosen, box.sin * cos + box.cos * sin, box.sin),
        where(chosen, box.angle + turn, box.angle),
    )


@inlined
def _push(gap: Floats, rate: Floats, mass: Floats) -> Floats:
    return min(max((RESTING_GAP - gap) * rate, 0), MAX_CORRECTION) * mass


@inlined
def solve_position(
    contact: Row, physics: Constants, a: Pose, b: Pose, on_ground: bool, solving: Mask, rate: Floats
) -> tuple[Pose, Pose, Floats]:
    """One position iteration, point by point. Also returns the least gap met between the skins; negative is overlap.

    Box2D moves the boxes between the points. The first push is small, so its effect on the second is taken as linear.
    """
    flip, angular = contact.b_is_reference, floats(physics.inverse_inertia)
    own = weights(contact, physics, on_ground)
    _, linear, ia, ib = _inertia(own, on_ground)
    reference, incident = _choose(flip, b, a), _choose(flip, a, b)
    nx, ny, x1, y1, gap1 = _locate(contact, reference, incident, contact.point1_x, contact.point1_y)
    _, _, x2, y2, gap2 = _locate(contact, reference, incident, contact.point2_x, contact.point2_y)
    gap2 = where(contact.two_points, gap2, _ABSENT)
    pushed = solving & (min(gap1, gap2) < RESTING_GAP)

    # Each point's lever arm about the incident box, and then about a and b.
    offset = (incident.x - reference.x) * ny - (incident.y - reference.y) * nx
    a_shift, b_shift = where(flip, 0, offset), where(flip, offset, 0)
    arm1, arm2 = x1 * ny - y1 * nx, x2 * ny - y2 * nx
    a1, a2 = (floats(0), floats(0)) if on_ground else (arm1 + a_shift, arm2 + a_shift)
    b1, b2 = arm1 + b_shift, arm2 + b_shift
    mass1 = 1 / (linear + angular * (ia * a1 * a1 + ib * b1 * b1))
    mass2 = 1 / (linear + angular * (ia * a2 * a2 + ib * b2 * b2))
    push1 = _push(gap1, rate, mass1)
    gap2 += push1 * (linear + angular * (ia * a1 * a2 + ib * b1 * b2))
    push2 = _push(gap2, rate, mass2)

    sign = where(flip, -1.0, 1.0)
    dx, dy, angular = sign * nx * (push1 + push2), sign * ny * (push1 + push2), sign * angular
    a = _displace(a, pushed, -dx * own.a_linear, -dy * own.a_linear, -angular * ia * (a1 * push1 + a2 * push2))
    b = _displace(b, pushed, dx * own.b_linear, dy * own.b_linear, angular * ib * (b1 * push1 + b2 * push2))
    return a, b, min(gap1, gap2) - SKIN
