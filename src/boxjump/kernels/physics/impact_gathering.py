"""Gathers a tile's landing boxes into one row, solves their impacts there, and puts them back.

Few boxes land at once, and each lands alone. So they are swapped into the tile's first row, where one pass of
`impact.py` serves them all. Any that find their lane taken wait for another pass.
"""

from boxjump.kernels.physics.impact import may_hit_ground, solve_row
from boxjump.kernels.physics.islands import Tile
from boxjump.kernels.physics.properties import platform_rows
from boxjump.kernels.simd import (
    LANES,
    Constants,
    Floats,
    Mask,
    Row,
    Table,
    any_lane,
    inlined,
    kernel,
    mask,
    roll,
    swap_rows,
    where,
)

_MAX_ROLLS = LANES // 4  # for each rank. A row that still has no room for it is too full to be worth more


@inlined
def _swapped(chosen: Mask, a: Floats, b: Floats) -> tuple[Floats, Floats]:
    return where(chosen, b, a), where(chosen, a, b)


@inlined
def _swap_boxes(chosen: Mask, a: Row, b: Row) -> None:
    """Default boxes differ only in their motion, as far as an impact goes."""
    if platform_rows(a):
        swap_rows(chosen, a, b)
        return
    a.x, b.x = _swapped(chosen, a.x, b.x)
    a.y, b.y = _swapped(chosen, a.y, b.y)
    a.angle, b.angle = _swapped(chosen, a.angle, b.angle)
    a.cos, b.cos = _swapped(chosen, a.cos, b.cos)
    a.sin, b.sin = _swapped(chosen, a.sin, b.sin)
    a.vx, b.vx = _swapped(chosen, a.vx, b.vx)
    a.vy, b.vy = _swapped(chosen, a.vy, b.vy)
    a.spin, b.spin = _swapped(chosen, a.spin, b.spin)


@inlined
def _roll_motion(box: Row, up: bool) -> None:
    box.x, box.y, box.angle = roll(box.x, up), roll(box.y, up), roll(box.angle, up)
    box.cos, box.sin = roll(box.cos, up), roll(box.sin, up)
    box.vx, box.vy, box.spin = roll(box.vx, up), roll(box.vy, up), roll(box.spin, up)


@inlined
def _make_room(box: Row, body: Row, taken: Mask, wanted: Mask) -> tuple[Mask, int]:
    """Roll the gathered boxes out of the wanted lanes. Returns the lanes that they then take, and how far they went.

    Only in the plain form, where every world has the same ground.
    """
    rolls = 0
    while not platform_rows(box) and rolls < _MAX_ROLLS and any_lane(wanted & taken):
        _roll_motion(box, True)
        body.start_x, body.start_y = roll(body.start_x, True), roll(body.start_y, True)
        body.start_angle, taken, rolls = roll(body.start_angle, True), roll(taken, True), rolls + 1
    return taken, rolls


@kernel
def solve_impacts(physics: Constants, boxes: Table, bodies: Table, constraints: Table, tile: Tile) -> None:
    shared_box, shared_body, waiting = boxes[tile.start], bodies[tile.start], mask(False)
    for rank in range(tile.start, tile.stop):
        bodies[rank].impact_pending = bodies[rank].moving & may_hit_ground(physics, boxes, boxes[rank], bodies[rank])
        waiting |= bodies[rank].impact_pending
    while any_lane(waiting):
        taken = waiting = mask(False)
        for rank in range(tile.start, tile.stop):
            body = bodies[rank]
            taken, body.rolls = _make_room(shared_box, shared_body, taken, body.impact_pending)
            swapped = body.impact_pending & ~taken
            body.swapped, body.impact_pending = swapped, body.impact_pending & taken
            taken, waiting = taken | swapped, waiting | body.impact_pending
            if any_lane(swapped):
                _swap_boxes(swapped, shared_box, boxes[rank])
                shared_body.start_x = where(swapped, body.start_x, shared_body.start_x)
                shared_body.start_y = where(swapped, body.start_y, shared_body.start_y)
                shared_body.start_angle = where(swapped, body.start_angle, shared_body.start_angle)
        shared_body.sweeping = taken
        solve_row(physics, boxes, constraints, shared_box, shared_body)
        for rank in range(tile.stop - 1, tile.start - 1, -1):
            if any_lane(bodies[rank].swapped):
                _swap_boxes(bodies[rank].swapped, shared_box, boxes[rank])
            for _ in range(bodies[rank].rolls):
                _roll_motion(shared_box, False)
