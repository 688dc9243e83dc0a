"""Narrow phase: where two boxes touch. For rotating boxes: separating axes, then clipping, as in Box2D 2.3.

A box's faces are numbered anticlockwise from its bottom, and face k runs from corner k to corner k + 1.
"""

from boxjump.kernels.physics.constants import SKIN
from boxjump.kernels.physics.properties import platform_rows, properties
from boxjump.kernels.physics.rigid_body import Rectangle, box_rectangle, face_gaps, floor_rectangle, near_edge
from boxjump.kernels.simd import (
    Constants,
    Floats,
    Ints,
    Mask,
    Row,
    Table,
    inlined,
    kernel,
    mask,
    select_by_field,
    where,
)

FLOOR = 0  # as a contact's `ground`
NO_POINT = 0x40  # a feature byte that no corner and face give


@inlined
def _face(sideways: Mask, x: Floats, y: Floats) -> tuple[Floats, Floats, Ints]:
    """The outward normal and the number of the side, or else the end, that faces (x, y)."""
    backwards = where(sideways, x, y) < 0
    sign = where(backwards, -1.0, 1.0)
    number = where(sideways, where(backwards, 3, 1), where(backwards, 0, 2))
    return where(sideways, sign, 0), where(sideways, 0, sign), number


@inlined
def _feature(preferred_has_corner: Mask, corner: Ints, face: Ints) -> Ints:
    """Names a point by the corner and face that meet there, whichever box is the reference or has the lower rank."""
    return where(preferred_has_corner, 0x30, 0x20) | (corner & 3) << 2 | face


@kernel
def _collide_rotating(contact: Row, a: Rectangle, b: Rectangle, on_ground: bool, a_preferred: Mask) -> Mask:
    """Fill in the contact's geometry, and return the lanes in which the outlines touch.

    The preferred box's face is the reference unless the other's is clearly better, so that the choice does not flicker.
    """
    a_gap_x, a_gap_y, b_x, b_y = face_gaps(a, b)
    b_gap_x, b_gap_y, a_x, a_y = face_gaps(b, a)
    a_gap, b_gap = max(a_gap_x, a_gap_y), max(b_gap_x, b_gap_y)
    use_other = where(a_preferred, b_gap, a_gap) > 0.98 * where(a_preferred, a_gap, b_gap) + 0.001
    flip = ~(a_preferred ^ use_other)

    # In the reference's frame: its face, and the incident box's centre and rotation.
    x, y = where(flip, a_x, b_x), where(flip, a_y, b_y)
    cos, sin = a.cos * b.cos + a.sin * b.sin, a.cos * b.sin - a.sin * b.cos
    sin = where(flip, -sin, sin)
    sideways = where(flip, b_gap_x > b_gap_y, a_gap_x > a_gap_y)
    face_x, face_y, face = _face(sideways, x, y)
    width, height = where(flip, b.half_width, a.half_width), where(flip, b.half_height, a.half_height)
    plane, limit = where(sideways, width, height), where(sideways, height, width) + SKIN
    centre_gap, centre_along = face_x * x + face_y * y - plane, face_x * y - face_y * x

    # In the incident box's frame: the reference normal, and the edge that faces it most squarely.
    nx, ny = cos * face_x + sin * face_y, cos * face_y - sin * face_x
    sideways = abs(nx) > abs(ny)
    edge_x, edge_y, edge = _face(sideways, -nx, -ny)
    width, height = where(flip, a.half_width, b.half_width), where(flip, a.half_height, b.half_height)
    depth, length = where(sideways, width, height), where(sideways, height, width)
    slope, alignment = nx * edge_y - ny * edge_x, -(nx * edge_x + ny * edge_y)

    # A point s along that edge, anticlockwise from its middle, is `middle_along - s * alignment` along the reference
    # face, and `middle_gap - s * slope` above it. Keep the part that lies over the face.
    middle_along, middle_gap = centre_along + depth * slope, centre_gap - depth * alignment
    inverse_alignment = 1 / alignment
    start, end = (middle_along - limit) * inverse_alignment, (middle_along + limit) * inverse_alignment
    start_clipped, end_clipped = start > -length, end < length
    start, end = max(start, -length), min(end, length)
    start_touches, end_touches = middle_gap - start * slope <= SKIN, middle_gap - end * slope <= SKIN
    start_feature = where(start_clipped, _feature(~use_other, face + 1, edge), _feature(use_other, edge, face))
    end_feature = where(end_clipped, _feature(~use_other, face, edge), _feature(use_other, edge + 1, face))

    # Box2D lists a clipped start last. The order matters, since points are solved in turn.
    end_first = end_touches & (start_clipped | ~start_touches)
    first, second = where(end_first, end, start), where(end_first, start, end)
    two_points = start_touches & end_touches
    second_feature = where(two_points, where(end_first, start_feature, end_feature), NO_POINT)
    x, y = edge_x * depth, edge_y * depth
    if on_ground:  # the ground's frame is the world's, not that of its outline
        x, y = where(flip, x + a.x, x), where(flip, y + a.y, y)
        plane = where(flip, plane, plane + face_x * a.x + face_y * a.y)
    contact.b_is_reference, contact.two_points = flip, two_points
    contact.face_x, contact.face_y, contact.plane = face_x, face_y, plane
    contact.point1_x, contact.point1_y = x - edge_y * first, y + edge_x * first
    contact.point2_x, contact.point2_y = x - edge_y * second, y + edge_x * second
    contact.features = where(end_first, end_feature, start_feature) << 8 | second_feature
    return (max(a_gap, b_gap) <= SKIN) & (start <= end) & (start_touches | end_touches)


@inlined
def _collide_fixed(contact: Row, a: Rectangle, b: Rectangle, on_ground: bool, a_preferred: Mask) -> Mask:
    """The same for boxes that cannot rotate: one point, and a normal along an axis."""
    dx, dy = b.x - a.x, b.y - a.y
    width, height = a.half_width + b.half_width, a.half_height + b.half_height
    gap_x, gap_y = abs(dx) - width, abs(dy) - height
    sideways = gap_x > gap_y
    direction = where(where(sideways, dx, dy) < 0, -1.0, 1.0)
    nx, ny = where(sideways, direction, 0), where(sideways, 0, direction)
    plane = where(sideways, width, height)
    if on_ground:
        plane += nx * a.x + ny * a.y
    contact.nx, contact.ny, contact.plane = nx, ny, plane
    contact.features = where(sideways, 1, 2)
    return max(gap_x, gap_y) <= SKIN


@inlined
def _may_touch_rotating(contact: Row, a: Rectangle, b: Rectangle) -> Mask:
    """No face separates them. Two corners can still miss each other."""
    own, other = face_gaps(a, b), face_gaps(b, a)
    return max(max(own[0], own[1]), max(other[0], other[1])) <= SKIN


@inlined
def _may_touch_fixed(contact: Row, a: Rectangle, b: Rectangle) -> Mask:
    width, height = a.half_width + b.half_width, a.half_height + b.half_height
    return max(abs(b.x - a.x) - width, abs(b.y - a.y) - height) <= SKIN


collide = select_by_field("two_points", present=_collide_rotating, absent=_collide_fixed)
may_touch = select_by_field("two_points", present=_may_touch_rotating, absent=_may_touch_fixed)


@inlined
def first_outline(physics: Constants, boxes: Table, contact: Row, on_ground: bool) -> tuple[Rectangle, Mask]:
    """That of the contact's a, or its ground; and whether that one's face is preferred."""
    a, b = boxes[contact.a], boxes[contact.b]
    if not on_ground:
        return box_rectangle(physics, a), a.id < b.id
    if platform_rows(b) and contact.ground != FLOOR:
        return box_rectangle(physics, boxes[physics.num_bodies + contact.ground - 1]), mask(False)
    # Box2D always prefers the box. That decides how it tips over an edge; elsewhere it only loses warm starts.
    return floor_rectangle(physics, b.x, properties(b, physics).radius), ~near_edge(physics, b)
