"""What tasks need from the state, in a form that NumPy can use: bodies in their own order, and random numbers."""

import numpy as np
from numpy.typing import NDArray

from boxjump.kernels.game.spawn import next_uniform
from boxjump.kernels.simd import LANES, floats, lane_numbers, scatter, table
from boxjump.kernels.state import Rows


def export_motion(boxes: Rows, values: NDArray[np.float32], flags: NDArray[np.bool_]) -> None:
    """Fill arrays of shape (fields, worlds, bodies) with the fields that change in an episode."""
    _, worlds, bodies = values.shape
    size = worlds * bodies
    for block in range(len(boxes)):
        rows, start = table(boxes, block * boxes.shape[1]), block * LANES * bodies
        exists = lane_numbers() < worlds - block * LANES
        for rank in range(bodies):
            box = rows[rank]
            offsets = lane_numbers() * bodies + box.id
            for index, value in enumerate((box.x, box.y, box.angle, box.vx, box.vy, box.spin)):
                scatter(values, index * size + start, offsets, exists, value)
            if len(values) > 6:
                scatter(values, 6 * size + start, offsets, exists, floats(box.rest_substeps))
            scatter(flags, start, offsets, exists, box.stable)
            scatter(flags, size + start, offsets, exists, box.in_play)


def export_properties(boxes: Rows, values: NDArray[np.float32], present: NDArray[np.bool_]) -> None:
    """The same for the general form's fields that a start sets."""
    _, worlds, bodies = values.shape
    for block in range(len(boxes)):
        rows, start = table(boxes, block * boxes.shape[1]), block * LANES * bodies
        exists = lane_numbers() < worlds - block * LANES
        for rank in range(bodies):
            box = rows[rank]
            offsets = lane_numbers() * bodies + box.id
            for index, value in enumerate((2 * box.half_width, 2 * box.half_height, box.density, box.strength)):
                scatter(values, index * worlds * bodies + start, offsets, exists, value)
            scatter(present, start, offsets, exists, box.present)


def draw_uniform(worlds: Rows, out: NDArray[np.float64]) -> None:
    """Fill each row of `out` with the next numbers in [0, 1) from one world's generator."""
    count = out.shape[1]
    for block in range(len(worlds)):
        world, exists = table(worlds, 0)[block], lane_numbers() < len(out) - block * LANES
        for column in range(count):
            scatter(out, block * LANES * count + column, lane_numbers() * count, exists, next_uniform(world, exists))
