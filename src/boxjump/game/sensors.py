"""The four rays.

A box is the overlap of two slabs: the one between its sides, and the one between its ends. A line along a world axis
crosses each slab in an interval, and the box where the two intervals overlap. The interval's middle moves with the
line's offset from the centre, by the tangent or cotangent of the box's angle; its half-length is fixed (`side_x` is
that of the sides' slab, for a line along x).
"""

from boxjump.lanes import Constants, Floats, Mask, Row, Table, any_lane, floats, inlined, kernel, where

NO_HIT = 1e30  # m
_LEAST = 1e-12  # stands in for a sine or cosine of 0


@inlined
def _divisor(value: Floats) -> tuple[Floats, Floats]:
    """1 / value, and its size. A line along a slab's very edge is counted as outside it."""
    parallel = abs(value) < _LEAST
    inverse = 1 / where(parallel, _LEAST, value)
    return inverse, where(parallel, 0.999999 / _LEAST, abs(inverse))


@inlined
def _nearest(
    backward: Floats,
    forward: Floats,
    seen: Mask,
    centre: Floats,
    side: tuple[Floats, Floats],
    end: tuple[Floats, Floats],
) -> tuple[Floats, Floats]:
    """Shorten two opposite rays by a box centred `centre` along them, given its slabs' (middle, half-length)."""
    enter = centre + max(side[0] - side[1], end[0] - end[1])
    leave = centre + min(side[0] + side[1], end[0] + end[1])
    seen &= enter <= leave
    return (
        where(seen & (enter <= 0), min(backward, -leave), backward),
        where(seen & (leave >= 0), min(forward, enter), forward),
    )


@inlined
def _look_sideways(own: Row, other: Row, seen: Mask, dx: Floats, dy: Floats) -> None:
    side, end = (other.tan * dy, other.side_x), (-other.cot * dy, other.end_x)
    own.left, own.right = _nearest(own.left, own.right, seen, dx, side, end)


@inlined
def _look_upright(own: Row, other: Row, seen: Mask, dx: Floats, dy: Floats) -> None:
    side, end = (other.cot * dx, other.side_y), (-other.tan * dx, other.end_y)
    own.down, own.up = _nearest(own.down, own.up, seen, dy, side, end)


@kernel
def cast_rays(rules: Constants, physics: Constants, boxes: Table, notes: Table) -> None:
    """Set `left`, `right`, `up` and `down` for sorted boxes. They are exact as far as a ray reaches."""
    for rank in range(rules.num_boxes):
        box, note = boxes[rank], notes[rank]
        (secant, along_cos), (cosecant, along_sin) = _divisor(box.cos), _divisor(box.sin)
        note.tan, note.cot = box.sin * secant, box.cos * cosecant
        note.side_x, note.side_y = along_cos * physics.half_width, along_sin * physics.half_width
        note.end_x, note.end_y = along_sin * physics.half_height, along_cos * physics.half_height
        note.left = note.right = note.up = floats(NO_HIT)
        note.down = where((box.x >= physics.floor_left) & (box.x <= physics.floor_right), box.y, NO_HIT)

    radius = floats(physics.radius)
    reach = 2 * radius + rules.ray_x
    for rank in range(rules.num_boxes):
        box, note = boxes[rank], notes[rank]
        for other_rank in range(rank + 1, rules.num_boxes):
            other, other_note = boxes[other_rank], notes[other_rank]
            dx, dy = other.x - box.x, other.y - box.y
            near = box.in_play & (dx <= reach)
            if not any_lane(near):
                break
            near &= other.in_play
            level, aligned = near & (abs(dy) <= radius), near & (dx <= radius)
            if any_lane(level):
                _look_sideways(note, other_note, level, dx, dy)
                _look_sideways(other_note, note, level, -dx, -dy)
            if any_lane(aligned):
                _look_upright(note, other_note, aligned, dx, dy)
                _look_upright(other_note, note, aligned, -dx, -dy)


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
