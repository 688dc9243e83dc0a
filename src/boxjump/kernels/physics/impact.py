"""Continuous collision with the ground, as in Box2D. Without it, a landing box would dip below the surface.

A box whose path in this substep meets the floor or a platform is taken back to that moment, stopped by the ground
alone, and sent on for the time that remains.
"""

from boxjump.kernels.physics.constants import SKIN, SLOP
from boxjump.kernels.physics.impact_response import respond_to_impact
from boxjump.kernels.physics.narrow_phase import FLOOR
from boxjump.kernels.physics.properties import platform_rows, properties
from boxjump.kernels.physics.rigid_body import (
    Rectangle,
    box_rectangle,
    clearance,
    cos_sin,
    face_gaps,
    floor_rectangle,
    greatest,
    integrate_position,
    near_edge,
    platform_gaps,
    set_angle,
)
from boxjump.kernels.simd import (
    Constants,
    Floats,
    Mask,
    Row,
    Table,
    any_lane,
    floats,
    inlined,
    ir_inlined,
    kernel,
    mask,
    where,
)

IMPACT_GAP = SLOP  # m between the outlines at the moment of impact
IMPACT_TOLERANCE = SLOP / 4  # m of error in that gap
MAX_IMPACTS = 9  # per box and substep
MAX_SAMPLES = 256  # along one path
MAX_SEARCH = 50  # iterations to find one moment of impact
_NEVER = 2.0  # in place of the share of a path at which a box meets the ground

Path = tuple[Floats, Floats, Floats]  # the x, y and angle at which it ends; it begins at the body's `start_x` and so on


@inlined
def _place(constraint: Row, box: Row, body: Row, path: Path, share: Floats) -> None:
    """Put a sweeping box `share` of the way along its path."""
    chosen, back = body.sweeping, 1 - share
    box.x = where(chosen, path[0] + (body.start_x - path[0]) * back, box.x)
    box.y = where(chosen, path[1] + (body.start_y - path[1]) * back, box.y)
    set_angle(constraint, box, chosen, path[2] + (body.start_angle - path[2]) * back)


@kernel
def _gap_at(
    physics: Constants, boxes: Table, constraint: Row, box: Row, body: Row, ground: int, path: Path, share: Floats
) -> Floats:
    """Place the box, and return its gap from the floor or a platform."""
    _place(constraint, box, body, path, share)
    gap, on_platform = clearance(physics, box), platform_rows(box) and ground != FLOOR
    by_faces = body.sweeping & (near_edge(physics, box) | mask(on_platform))
    if any_lane(by_faces):
        outline, solid = box_rectangle(physics, box), floor_rectangle(physics, box.x, properties(box, physics).radius)
        if on_platform:
            solid = box_rectangle(physics, boxes[physics.num_bodies + ground - 1])
        own, other = face_gaps(outline, solid), face_gaps(solid, outline)
        gap = where(by_faces, max(max(own[0], own[1]), max(other[0], other[1])), gap)
    return gap


@kernel
def _find_impact(
    physics: Constants,
    boxes: Table,
    constraint: Row,
    box: Row,
    body: Row,
    ground: int,
    path: Path,
    near: Mask,
    stride: Floats,
) -> Floats:
    """The share of its path at which the box meets this ground, or _NEVER.

    A box could pass right through a platform, or its corner, so the path is first sampled at every `stride`.
    """
    early, late = floats(0), min(stride, 1)
    early_gap = _gap_at(physics, boxes, constraint, box, body, ground, path, early)
    late_gap = _gap_at(physics, boxes, constraint, box, body, ground, path, late)
    free = near & (early_gap > 0)  # a box that starts inside the ground is left to the ordinary solver
    at_once = free & (early_gap < IMPACT_GAP + IMPACT_TOLERANCE)
    while platform_rows(boxes[0]):
        clear = free & ~at_once & (late < 1) & (late_gap >= IMPACT_GAP - IMPACT_TOLERANCE)
        if not any_lane(clear):
            break
        apart = clear & (late_gap > IMPACT_GAP)
        early, early_gap = where(apart, late, early), where(apart, late_gap, early_gap)
        late = where(clear, min(late + stride, 1), late)
        late_gap = _gap_at(physics, boxes, constraint, box, body, ground, path, late)
    searching = free & ~at_once & (late_gap < IMPACT_GAP - IMPACT_TOLERANCE)
    found, share = at_once | searching, floats(0)
    for iteration in range(MAX_SEARCH):
        if not any_lane(searching):
            break
        # Bisection is sure and the secant is quick, so they alternate.
        step = (early_gap - IMPACT_GAP) / (early_gap - late_gap) if iteration & 1 else floats(0.5)
        share = where(searching, early + (late - early) * step, share)
        gap = _gap_at(physics, boxes, constraint, box, body, ground, path, share)
        searching &= abs(gap - IMPACT_GAP) >= IMPACT_TOLERANCE
        before = gap > IMPACT_GAP
        early, early_gap = where(before, share, early), where(before, gap, early_gap)
        late, late_gap = where(before, late, share), where(before, late_gap, gap)
    return where(found, share, _NEVER)


@kernel
def _may_hit_platform(physics: Constants, box: Row, body: Row, platform: Row) -> Mask:
    """False if the box both starts and ends clear of the same side."""
    end, ground = box_rectangle(physics, box), box_rectangle(physics, platform)
    ends = platform_gaps(end, ground)
    near = platform.in_play & (greatest(ends) < _travel(physics, box, body) + SKIN)
    if not any_lane(near):
        return near
    cos, sin = cos_sin(body.start_angle)
    starts = platform_gaps(Rectangle(body.start_x, body.start_y, cos, sin, end.half_width, end.half_height), ground)
    least = min(starts[0], ends[0]), min(starts[1], ends[1]), min(starts[2], ends[2]), min(starts[3], ends[3])
    return near & (greatest(least) < IMPACT_GAP + IMPACT_TOLERANCE)


@inlined
def _travel(physics: Constants, box: Row, body: Row) -> Floats:
    """No point of the box has gone further than this along its path."""
    turned = abs(box.angle - body.start_angle) * properties(box, physics).radius
    return abs(box.x - body.start_x) + abs(box.y - body.start_y) + turned


@inlined
def may_hit_ground(physics: Constants, boxes: Table, box: Row, body: Row) -> Mask:
    near = min(body.start_clearance, clearance(physics, box)) < IMPACT_GAP + IMPACT_TOLERANCE
    for index in range(platform_rows(box)):
        if any_lane(boxes[physics.num_bodies + index].in_play):
            near |= _may_hit_platform(physics, box, body, boxes[physics.num_bodies + index])
    return near


@inlined
def _move_to_impact(physics: Constants, boxes: Table, constraint: Row, box: Row, body: Row) -> Mask:
    """Take a sweeping box back to where it first meets the ground. Returns the lanes in which it does."""
    path = box.x, box.y, box.angle
    share = _find_impact(physics, boxes, constraint, box, body, FLOOR, path, body.sweeping, floats(1))
    for index in range(platform_rows(box)):
        platform = boxes[physics.num_bodies + index]
        if any_lane(platform.in_play):
            _place(constraint, box, body, path, floats(1))
            near = body.sweeping & _may_hit_platform(physics, box, body, platform)
            if any_lane(near):
                stride = max(SKIN / _travel(physics, box, body), 1 / MAX_SAMPLES)
                share = min(share, _find_impact(physics, boxes, constraint, box, body, index + 1, path, near, stride))
    _place(constraint, box, body, path, min(share, 1))
    body.sweeping &= share < _NEVER
    body.time_left *= 1 - share
    return body.sweeping


@ir_inlined
def solve_row(physics: Constants, boxes: Table, constraints: Table, box: Row, body: Row) -> None:
    """Handle every impact of one row's sweeping boxes."""
    first, body.time_left = constraints[0], floats(physics.dt)
    for _ in range(MAX_IMPACTS):
        if not (any_lane(body.sweeping) and any_lane(_move_to_impact(physics, boxes, first, box, body))):
            break
        respond_to_impact(physics, boxes, constraints, box, body.sweeping)
        body.start_x, body.start_y, body.start_angle = box.x, box.y, box.angle
        body.start_clearance = clearance(physics, box)
        integrate_position(first, box, body.sweeping, body.time_left)
        body.sweeping &= may_hit_ground(physics, boxes, box, body)
