"""Keeps each world's boxes sorted by x, so that a box's neighbours are among the next few rows."""

from boxjump.kernels.simd import Constants, Table, any_lane, kernel, swap_rows


@kernel
def sort_by_x(physics: Constants, boxes: Table, memory: Table) -> None:
    """An insertion sort: linear on a nearly sorted row, and stable, so each lane's order is its own affair."""
    count = physics.num_boxes
    for first in range(1, count):
        for rank in range(first, 0, -1):
            left, right = boxes[rank - 1], boxes[rank]
            crossed = right.x < left.x
            if not any_lane(crossed):
                break
            swap_rows(crossed, left, right)
            used, slot = max(left.remembered, right.remembered), 0
            while any_lane(crossed & (used > slot)):
                swap_rows(crossed, memory[slot * count + rank - 1], memory[slot * count + rank])
                slot += 1
