"""The four distance sensors: rays, or in v0 and v1 the distances between centres.

A box is the overlap of two slabs: the one between its sides, and the one between its ends. A line along a world axis
crosses each slab in an interval, and the box where the two intervals overlap. The interval's middle moves with the
line's offset from the centre, by the tangent or cotangent of the box's angle; its half-length is fixed (`side_x` is
that of the sides' slab, for a line along x). A box that cannot rotate needs none of this: a line within its reach
crosses its whole width or height.
"""

from boxjump.kernels.game.observation_layout import VERTICAL_UNIT
from boxjump.kernels.physics.properties import Properties, platform_rows, properties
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
def _nearest(backward: Floats, forward: Floats, in_line: Mask, centre: Floats, crossing: Span) -> Span:
    """Shorten two opposite rays by a box centred `centre` along them."""
    enter, leave = centre + crossing[0], centre + crossing[1]
    return (
        where(in_line & (enter <= 0), min(backward, -leave), backward),
        where(in_line & (leave >= 0), min(forward, enter), forward),
    )


@inlined
def _cast_horizontal(rays: Span, other: Row, in_line: Mask, dx: Floats, dy: Floats) -> Span:
    crossing = _overlap((other.tan * dy, other.side_x), (-other.cot * dy, other.end_x))
    return _nearest(rays[0], rays[1], in_line & (crossing[0] <= crossing[1]), dx, crossing)


@inlined
def _cast_vertical(rays: Span, other: Row, in_line: Mask, dx: Floats, dy: Floats) -> Span:
    crossing = _overlap((other.cot * dx, other.side_y), (-other.tan * dx, other.end_y))
    return _nearest(rays[0], rays[1], in_line & (crossing[0] <= crossing[1]), dy, crossing)


@inlined
def _cast_among_rotating(rules: Constants, physics: Constants, boxes: Table, scratch: Table, rank: int) -> None:
    """Cast between a box and those of higher rank, both ways."""
    box, own, size = boxes[rank], scratch[rank], properties(boxes[rank], physics)
    across, upward = (own.left, own.right), (own.down, own.up)
    for other_rank in range(rank + 1, rules.num_bodies):
        other_box, other = boxes[other_rank], scratch[other_rank]
        dx, dy, radius = other_box.x - box.x, other_box.y - box.y, properties(other_box, physics).radius
        near = box.in_play & (dx <= size.radius + size.greatest_radius + rules.ray_x)
        if not any_lane(near):
            break
        near &= other_box.in_play
        across = _cast_horizontal(across, other, near & (abs(dy) <= radius), dx, dy)
        is_seen = near & (abs(dy) <= size.radius)
        other.left, other.right = _cast_horizontal((other.left, other.right), own, is_seen, -dx, -dy)
        sees, is_seen = near & (dx <= radius), near & (dx <= size.radius)
        if any_lane(sees | is_seen):
            upward = _cast_vertical(upward, other, sees, dx, dy)
            other.down, other.up = _cast_vertical((other.down, other.up), own, is_seen, -dx, -dy)
    own.left, own.right = across
    own.down, own.up = upward


@inlined
def _fixed_gaps(target: Properties, near: Mask, dx: Floats, dy: Floats) -> Span:
    """The distances across and upward to a box that cannot rotate, from this far off its centre; or NO_HIT."""
    return (
        where(near & (dy <= target.half_height * _INSIDE), dx - target.half_width, NO_HIT),
        where(near & (dx <= target.half_width * _INSIDE), dy - target.half_height, NO_HIT),
    )


@inlined
def _cast_among_fixed(rules: Constants, physics: Constants, boxes: Table, scratch: Table, rank: int) -> None:
    """The same for boxes that cannot rotate. Each is met only by the ray on the side of its centre."""
    box, own, size = boxes[rank], scratch[rank], properties(boxes[rank], physics)
    right, up, down = own.right, own.up, own.down
    for other_rank in range(rank + 1, rules.num_bodies):
        other_box, other = boxes[other_rank], scratch[other_rank]
        dx, dy = other_box.x - box.x, other_box.y - box.y
        near = box.in_play & (dx <= size.half_width + size.greatest_half_width + rules.ray_x)
        if not any_lane(near):
            break
        near, above = near & other_box.in_play, dy > 0
        across, upward = _fixed_gaps(properties(other_box, physics), near, dx, abs(dy))
        right = min(right, across)
        up, down = min(up, where(above, upward, NO_HIT)), min(down, where(above, NO_HIT, upward))
        across, upward = _fixed_gaps(size, near, dx, abs(dy))
        other.left = min(other.left, across)
        other.up = min(other.up, where(above, NO_HIT, upward))
        other.down = min(other.down, where(above, upward, NO_HIT))
    # Rays that start inside another box both meet it at once.
    own.left, own.right = where(right <= 0, 0, own.left), where(own.left <= 0, 0, right)
    own.down, own.up = where(up <= 0, 0, down), where(down <= 0, 0, up)


@inlined
def _cast_at_platform(own: Row, box: Row, platform: Row, size: Properties) -> None:
    dx, dy = platform.x - box.x, platform.y - box.y
    level = platform.in_play & (abs(dy) <= size.half_height * _INSIDE)
    aligned = platform.in_play & (abs(dx) <= size.half_width * _INSIDE)
    own.left, own.right = _nearest(own.left, own.right, level, dx, (-size.half_width, size.half_width))
    own.down, own.up = _nearest(own.down, own.up, aligned, dy, (-size.half_height, size.half_height))


@kernel
def cast_rays(rules: Constants, physics: Constants, boxes: Table, scratch: Table) -> None:
    """Set `left`, `right`, `up` and `down` for sorted boxes. They are exact as far as a ray reaches."""
    for rank in range(rules.num_bodies):
        box, sensor = boxes[rank], scratch[rank]
        own, along_cos, along_sin = properties(box, physics), floats(1), floats(NO_HIT)
        if not rules.fixed_rotation:
            (secant, along_cos), (cosecant, along_sin) = _divisor(box.cos), _divisor(box.sin)
            sensor.tan, sensor.cot = box.sin * secant, box.cos * cosecant
        sensor.side_x, sensor.side_y = along_cos * own.half_width, along_sin * own.half_width
        sensor.end_x, sensor.end_y = along_sin * own.half_height, along_cos * own.half_height
        sensor.left = sensor.right = sensor.up = sensor.down = floats(NO_HIT)

    for rank in range(rules.num_bodies):
        box, sensor = boxes[rank], scratch[rank]
        if rules.fixed_rotation:
            _cast_among_fixed(rules, physics, boxes, scratch, rank)
        else:
            _cast_among_rotating(rules, physics, boxes, scratch, rank)
        over_floor = (box.x >= physics.floor_left) & (box.x <= physics.floor_right)
        sensor.down = min(sensor.down, where(over_floor, box.y, NO_HIT))

    for index in range(platform_rows(boxes[0])):
        platform = boxes[rules.num_bodies + index]
        for rank in range(rules.num_bodies if any_lane(platform.in_play) else 0):
            _cast_at_platform(scratch[rank], boxes[rank], platform, properties(platform, physics))


@inlined
def ray_readings(sensor: Row, per_reach: tuple[Floats, Floats]) -> tuple[Floats, Floats, Floats, Floats]:
    """The gaps beyond the box's own outline, as shares of the rays' reach, given its inverse along x and y."""
    own_x, own_y = min(sensor.side_x, sensor.end_x), min(sensor.side_y, sensor.end_y)
    per_x, per_y = per_reach
    return (
        min(max((sensor.left - own_x) * per_x, 0), 1),
        min(max((sensor.right - own_x) * per_x, 0), 1),
        min(max((sensor.up - own_y) * per_y, 0), 1),
        min(max((sensor.down - own_y) * per_y, 0), 1),
    )


@kernel
def find_centres(rules: Constants, boxes: Table, scratch: Table) -> None:
    """The sensors of v0 and v1: the distance to the nearest centre in a band, however far, with rotation ignored."""
    for rank in range(rules.num_bodies):
        box, sensor = boxes[rank], scratch[rank]
        up = down = floats(NO_HIT)
        for direction in range(-1, 2, 2):
            beside = floats(NO_HIT)
            for other_rank in range(rank + direction, -1 if direction < 0 else rules.num_bodies, direction):
                other = boxes[other_rank]
                dx, dy = abs(other.x - box.x), other.y - box.y
                aligned = dx < rules.band_x
                if not any_lane(box.in_play & (aligned | (beside == NO_HIT))):
                    break
                beside = where((abs(dy) < rules.band_y) & (dx > 0), min(beside, dx), beside)
                up = where(aligned & (dy > 0), min(up, dy), up)
                down = where(aligned & (dy < 0), min(down, -dy), down)
            if direction < 0:
                sensor.left = beside
            else:
                sensor.right = beside
        sensor.up, sensor.down = up, down


@inlined
def centre_readings(rules: Constants, box: Row, sensor: Row) -> tuple[Floats, Floats, Floats, Floats]:
    """With no box below, the last reads the distance to the floor's level."""
    return (
        where(sensor.left < NO_HIT, sensor.left / rules.arena_width, 1),
        where(sensor.right < NO_HIT, sensor.right / rules.arena_width, 1),
        where(sensor.up < NO_HIT, sensor.up / VERTICAL_UNIT, 1),
        where(sensor.down < NO_HIT, sensor.down, box.y) / VERTICAL_UNIT,
    )
