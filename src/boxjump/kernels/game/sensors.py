"""The four rays.

A box is the overlap of two slabs: the one between its sides, and the one between its ends. A line along a world axis
crosses each slab in an interval, and the box where the two intervals overlap. The interval's middle moves with the
line's offset from the centre, by the tangent or cotangent of the box's angle; its half-length is fixed (`side_x` is
that of the sides' slab, for a line along x). A box that cannot turn needs none of this: a line within its reach crosses
its whole width or height.
"""

from boxjump.kernels.simd import Constants, Floats, Mask, Row, Table, any_lane, floats, inlined, kernel, where

NO_HIT = 1e30  # m
_LEAST = 1e-12  # stands in for a sine or cosine of 0
_INSIDE = 0.999999  # of a slab's width. A line along its very edge counts as outside it

Span = tuple[Floats, Floats]


@inlined
def _divisor(value: Floats) -> tuple[Floats, Floats]:
    """1 / value, and its size."""
    parallel = abs(value) < _LEAST
    inverse = 1 / where(parallel, _LEAST, value)
    return inverse, where(parallel, _INSIDE / _LEAST, abs(inverse))


@inlined
def _overlap(side: Span, end: Span) -> Span:
    """Where a line enters and leaves a box, from its centre, given each slab's (middle, half-length)."""
    return max(side[0] - side[1], end[0] - end[1]), min(side[0] + side[1], end[0] + end[1])


@inlined
def _nearest(backward: Floats, forward: Floats, seen: Mask, centre: Floats, crossing: Span) -> Span:
    """Shorten two opposite rays by a box centred `centre` along them."""
    enter, leave = centre + crossing[0], centre + crossing[1]
    return (
        where(seen & (enter <= 0), min(backward, -leave), backward),
        where(seen & (leave >= 0), min(forward, enter), forward),
    )


@inlined
def _look_sideways(own: Row, other: Row, seen: Mask, dx: Floats, dy: Floats, turning: bool) -> None:
    crossing = -other.side_x, other.side_x
    if turning:
        crossing = _overlap((other.tan * dy, other.side_x), (-other.cot * dy, other.end_x))
        seen &= crossing[0] <= crossing[1]
    own.left, own.right = _nearest(own.left, own.right, seen, dx, crossing)


@inlined
def _look_upright(own: Row, other: Row, seen: Mask, dx: Floats, dy: Floats, turning: bool) -> None:
    crossing = -other.end_y, other.end_y
    if turning:
        crossing = _overlap((other.cot * dx, other.side_y), (-other.tan * dx, other.end_y))
        seen &= crossing[0] <= crossing[1]
    own.down, own.up = _nearest(own.down, own.up, seen, dy, crossing)


@kernel
def cast_rays(rules: Constants, physics: Constants, boxes: Table, notes: Table) -> None:
    """Set `left`, `right`, `up` and `down` for sorted boxes. They are exact as far as a ray reaches."""
    turning = not rules.fixed_rotation
    for rank in range(rules.num_boxes):
        box, note = boxes[rank], notes[rank]
        along_cos, along_sin = floats(1), floats(NO_HIT)
        if turning:
            (secant, along_cos), (cosecant, along_sin) = _divisor(box.cos), _divisor(box.sin)
            note.tan, note.cot = box.sin * secant, box.cos * cosecant
        note.side_x, note.side_y = along_cos * physics.half_width, along_sin * physics.half_width
        note.end_x, note.end_y = along_sin * physics.half_height, along_cos * physics.half_height
        note.left = note.right = note.up = floats(NO_HIT)
        note.down = where((box.x >= physics.floor_left) & (box.x <= physics.floor_right), box.y, NO_HIT)

    # How far a box reaches from its centre: at most, if it can turn.
    across = floats(physics.radius) if turning else floats(physics.half_width) * _INSIDE
    upward = floats(physics.radius) if turning else floats(physics.half_height) * _INSIDE
    reach = 2 * floats(physics.radius if turning else physics.half_width) + rules.ray_x
    for rank in range(rules.num_boxes):
        box, note = boxes[rank], notes[rank]
        for other_rank in range(rank + 1, rules.num_boxes):
            other, other_note = boxes[other_rank], notes[other_rank]
            dx, dy = other.x - box.x, other.y - box.y
            near = box.in_play & (dx <= reach)
            if not any_lane(near):
                break
            near &= other.in_play
            level, aligned = near & (abs(dy) <= upward), near & (dx <= across)
            if any_lane(level):
                _look_sideways(note, other_note, level, dx, dy, turning)
                _look_sideways(other_note, note, level, -dx, -dy, turning)
            if any_lane(aligned):
                _look_upright(note, other_note, aligned, dx, dy, turning)
                _look_upright(other_note, note, aligned, -dx, -dy, turning)


@inlined
def ray_readings(note: Row, per_reach: tuple[Floats, Floats]) -> tuple[Floats, Floats, Floats, Floats]:
    """The gaps beyond the box's own outline, as shares of the rays' reach, given its inverse along x and y."""
    own_x, own_y = min(note.side_x, note.end_x), min(note.side_y, note.end_y)
    per_x, per_y = per_reach
    return (
        min(max((note.left - own_x) * per_x, 0), 1),
        min(max((note.right - own_x) * per_x, 0), 1),
        min(max((note.up - own_y) * per_y, 0), 1),
        min(max((note.down - own_y) * per_y, 0), 1),
    )
