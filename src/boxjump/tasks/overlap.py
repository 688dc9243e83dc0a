"""What touches what in a start, by separating axes: for refusing buried bodies, and finding the stable ones."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boxjump.config import Config
from boxjump.kernels.physics.constants import FLOOR_DEPTH, SKIN, SLOP, SUPPORT_NORMAL_Y
from boxjump.tasks.interface import TaskError

Indices = NDArray[np.intp]


def find_supported(values: dict[str, NDArray[Any]], config: Config) -> NDArray[np.bool_]:
    """The bodies that the ground holds up, directly or through others. Raises if one overlaps anything by over SLOP."""
    worlds, bodies = values["x"].shape
    floor = np.broadcast_to([config.floor_left, config.arena_width, -FLOOR_DEPTH, 0], (worlds, 1, 4))
    left, right, bottom, top = np.moveaxis(np.hstack([floor, values["platforms"]]), -1, 0)
    ground = (left + right) / 2, (bottom + top) / 2, np.zeros_like(left), right - left, top - bottom
    own = (values[name] for name in ("x", "y", "angle", "width", "height"))
    shapes = np.array([np.hstack(parts) for parts in zip(own, ground, strict=True)])  # the bodies, then the ground
    exists = np.hstack([values["present"], right > left])

    world, a, b = np.hstack(list(_near_pairs(shapes, exists, bodies)))
    gap, upward = _separation(shapes[:, world, a], shapes[:, world, b])
    if (gap < -SLOP).any():
        worst = gap.argmin()
        first, second = (_describe(index[worst], bodies, config) for index in (a, b))
        x, y = shapes[:2, world[worst], a[worst]]
        raise TaskError(
            f"{first}, at x={x:.3g} and y={y:.3g}, is buried {-gap[worst]:.3g} m deep in {second}; "
            "move them apart, or make one smaller or absent."
        )

    bears = (gap <= SKIN) & (abs(upward) >= SUPPORT_NORMAL_Y)
    world, lower, upper = world[bears], np.where(upward > 0, a, b)[bears], np.where(upward > 0, b, a)[bears]
    supported = exists & (np.arange(exists.shape[1]) >= bodies)
    while (gains := supported[world, lower] & ~supported[world, upper]).any():
        supported[world[gains], upper[gains]] = True
    return np.asarray(supported[:, :bodies])


def _near_pairs(shapes: NDArray[np.float64], exists: NDArray[np.bool_], bodies: int) -> Iterator[Indices]:
    """Arrays of (world, a, b), where a is a body."""
    world, a, b = np.nonzero(exists[:, :bodies, None] & exists[:, None, bodies:])
    yield np.array([world, a, b + bodies])
    x, y, _, width, height = shapes[:, :, :bodies]
    order = x.argsort(axis=1)
    ordered = x, y, np.hypot(width, height) / 2 + SKIN, exists[:, :bodies]
    x, y, radius, exists = (np.take_along_axis(values, order, axis=1) for values in ordered)
    for step in range(1, bodies):
        dx = x[:, step:] - x[:, :-step]
        if dx.min() > 2 * radius.max():
            break
        near = np.hypot(dx, y[:, step:] - y[:, :-step]) <= radius[:, step:] + radius[:, :-step]
        world, rank = np.nonzero(near & exists[:, step:] & exists[:, :-step])
        yield np.array([world, order[world, rank], order[world, rank + step]])


def _separation(a: NDArray[np.float64], b: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The gap between pairs of rectangles, and the y of the normal from a to b. Each is x, y, angle, width, height."""
    axes = np.array([a[2], a[2] + np.pi / 2, b[2], b[2] + np.pi / 2])
    along = (b[0] - a[0]) * np.cos(axes) + (b[1] - a[1]) * np.sin(axes)
    cos, sin = abs(np.cos(a[2] - b[2])), abs(np.sin(a[2] - b[2]))
    spans = [
        own[3 + side] + cos * other[3 + side] + sin * other[4 - side]
        for own, other in ((a, b), (b, a))
        for side in (0, 1)
    ]
    gaps = abs(along) - np.array(spans) / 2
    best = gaps.argmax(axis=0), np.arange(gaps.shape[1])
    return gaps[best], np.sign(along[best]) * np.sin(axes[best])


def _describe(index: int, bodies: int, config: Config) -> str:
    if index < bodies:
        return f"box {index}" if index < config.num_boxes else f"crate {index - config.num_boxes}"
    return "the floor" if index == bodies else f"platform {index - bodies - 1}"
