"""The values of `include_body` and `neighbours`. Only the general form of the step has them."""

import numpy as np
from numpy.typing import NDArray

from boxjump.kernels.game.observation_layout import NEIGHBOUR_VALUES, OWN_BODY_VALUES
from boxjump.kernels.game.rules import ABSENT
from boxjump.kernels.simd import (
    Constants,
    Floats,
    Ints,
    Mask,
    Row,
    Table,
    any_lane,
    floats,
    inlined,
    kernel,
    lane_numbers,
    scatter_records,
    select_by_field,
    where,
)

_FAR = 1e30  # m^2: the squared distance in a slot that holds no neighbour
_NEIGHBOUR_SIZE, _OWN_BODY_SIZE = len(NEIGHBOUR_VALUES), len(OWN_BODY_VALUES)


@inlined
def _exchange(chosen: Mask, new: Floats | Ints, held: Floats | Ints) -> tuple[Floats, Floats]:
    return where(chosen, held, new), where(chosen, new, held)


@inlined
def _insert(slots: Table, count: int, box: Row, other: Row) -> None:
    """Put `other` in its place among the nearest so far. Of two equally near, the lower id comes first."""
    dx, dy, vx, vy = other.x - box.x, other.y - box.y, other.vx - box.vx, other.vy - box.vy
    square = where(box.in_play & other.in_play, dx * dx + dy * dy, _FAR)
    if not any_lane((square < _FAR) & (square <= slots[count - 1].square)):
        return
    name, width, height = other.id, 2 * other.half_width, 2 * other.half_height
    for index in range(count):
        slot = slots[index]
        nearer = (square < slot.square) | ((square == slot.square) & (name < slot.id))
        square, slot.square = _exchange(nearer, square, slot.square)
        name, slot.id = _exchange(nearer, name, slot.id)
        dx, slot.dx = _exchange(nearer, dx, slot.dx)
        dy, slot.dy = _exchange(nearer, dy, slot.dy)
        vx, slot.vx = _exchange(nearer, vx, slot.vx)
        vy, slot.vy = _exchange(nearer, vy, slot.vy)
        width, slot.width = _exchange(nearer, width, slot.width)
        height, slot.height = _exchange(nearer, height, slot.height)


@kernel
def _find_neighbours(rules: Constants, boxes: Table, slots: Table, count: int, rank: int) -> None:
    """Search outwards from a rank, until every body that is left is too far away in x alone."""
    box = boxes[rank]
    for index in range(count):
        slots[index].square = floats(_FAR)
    for distance in range(1, rules.num_bodies):
        searching = False
        for other_rank in range(rank - distance, rank + distance + 1, 2 * distance):
            if 0 <= other_rank < rules.num_bodies:
                dx = boxes[other_rank].x - box.x
                if any_lane(box.in_play & (dx * dx <= slots[count - 1].square)):
                    _insert(slots, count, box, boxes[other_rank])
                    searching = True
        if not searching:
            break


@inlined
def _neighbour_values(rules: Constants, slot: Row, found: Mask) -> tuple[Floats, ...]:
    cap = 2 * floats(rules.max_speed)
    return (
        floats(found),
        where(found, slot.dx, 0),
        where(found, slot.dy, 0),
        where(found, min(max(slot.vx, -cap), cap), 0),
        where(found, min(max(slot.vy, -cap), cap), 0),
        where(found, slot.width, 0),
        where(found, slot.height, 0),
    )


@kernel
def _observe_extras(
    first: Row, rules: Constants, boxes: Table, slots: Table, obs: NDArray[np.float32], start: int, exists: Mask
) -> None:
    count = min(rules.neighbours, rules.num_bodies)  # of slots; there is a row of scratch for each body
    for rank in range(rules.num_bodies if count or rules.own_body_column != ABSENT else 0):
        box = boxes[rank]
        offsets = (lane_numbers() * rules.num_boxes + box.id) * rules.obs_size
        chosen, in_play = exists & (box.id < rules.num_boxes), box.in_play
        if count:
            _find_neighbours(rules, boxes, slots, count, rank)
        for index in range(rules.neighbours):
            slot = slots[min(index, count - 1)]  # the last is always empty if there are more than the other bodies
            values = _neighbour_values(rules, slot, slot.square < _FAR)
            column = rules.neighbour_column + index * _NEIGHBOUR_SIZE
            scatter_records(obs, start + column, offsets, chosen, values, _NEIGHBOUR_SIZE)
        if rules.own_body_column != ABSENT:
            own = (
                where(in_play, 2 * box.half_width, 0),
                where(in_play, 2 * box.half_height, 0),
                where(in_play, box.density, 0),
                where(in_play, box.strength, 0),
                where(in_play, min(max(box.sin, -1), 1), 0),
                where(in_play, min(max(box.cos, -1), 1), 0),
            )
            scatter_records(obs, start + rules.own_body_column, offsets, chosen, own, _OWN_BODY_SIZE)


@inlined
def _observe_no_extras(
    first: Row, rules: Constants, boxes: Table, slots: Table, obs: NDArray[np.float32], start: int, exists: Mask
) -> None:
    pass


# The first argument is any row of the boxes: only its layout counts.
observe_extras = select_by_field("present", present=_observe_extras, absent=_observe_no_extras)
