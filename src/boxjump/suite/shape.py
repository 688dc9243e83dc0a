"""Building to a plan."""

import numpy as np

from boxjump import Config, Draw, Start, Task, TaskError, Worlds

OUTLINES = "stairs_left", "stairs_right", "pyramid", "towers"
TOLERANCE = 0.25  # box widths and heights, between the centres of a cell and of the box that fills it
PITCH = 1.25  # box widths between starting places
MAX_BOXES = 128  # every step compares each box with each cell


class Shape(Task):
    """Fill an outline with stable boxes: stairs, a pyramid or two towers. It has a cell for each box.

    The score is the share of the cells that are filled. A cell counts 1 on the floor, 2 in the next row, and so on.
    """

    name = "shape"
    version = 1
    observation_names = (
        *("outline_dx", "cell_dx", "cell_dy", "in_cell", "free_dx", "free_dy"),
        *("score", *OUTLINES),
    )
    observation_bounds = (-1, 1)

    def start(self, draw: Draw, config: Config) -> Start:
        n, width = config.num_boxes, config.box_width
        if n > MAX_BOXES:
            raise TaskError(f"num_boxes={n} is too many; use at most {MAX_BOXES}.")
        cells = _outlines(n)
        clear = abs(cells[:, 0]).max() + 1.5  # nobody starts in the outline
        if config.arena_width < (needed := (2 * clear + n * PITCH) * width):
            raise TaskError(f"arena_width={config.arena_width:g} cannot hold this team; use {needed:g} or more.")
        kind, on_left = draw.integers(0, len(OUTLINES)), draw.integers(n // 4, n - n // 4 + 1, 1)
        place = draw.uniform(0, 1, n).argsort(axis=1) - on_left + 0.5
        boxes = np.sign(place) * (clear - PITCH / 2) + place * PITCH + draw.uniform(-0.1, 0.1, n)
        middle = draw.uniform(0, config.arena_width - needed, 1) + (clear + on_left * PITCH) * width
        return Start(
            x=middle + boxes * width,
            data={
                "middle": np.float32(middle / width),
                "cell_x": np.float32(middle / width + cells[kind, 0]),  # in box widths
                "cell_y": np.float32(cells[kind, 1] + 0.5),  # in box heights
                "outline": np.eye(len(OUTLINES), dtype=np.float32)[kind],
                "fit": np.zeros((len(kind), n), np.float32),
            },
        )

    def observe(self, worlds: Worlds) -> np.ndarray:
        dx, dy, distance = _to_cells(worlds)
        nearest = distance.min(axis=0)
        cell_dx, cell_dy = _pick(distance, dx, dy)
        taken = (distance < 0.5).any(axis=1, keepdims=True)
        free_dx, free_dy = _pick(abs(dx) + 3 * _weights(worlds)[:, None] + np.float32(1000) * taken, dx, dy)
        to_middle = (worlds.data["middle"] - worlds.x / worlds.config.box_width).T
        values = np.broadcast_arrays(
            to_middle / 4,
            cell_dx * 2,
            cell_dy,
            np.float32(nearest < TOLERANCE),
            free_dx / 2,
            free_dy / 2,
            _share(worlds, distance),
            *worlds.data["outline"].T,
        )
        return np.asarray(np.clip(values, -1, 1).T)

    def reward(self, before: Worlds, after: Worlds) -> np.ndarray:
        """Each box earns by how well it fits a cell, the team shares in that, and closing in earns a little."""
        distance = _to_cells(after)[2]
        fit = (np.clip(1.2 - 2 * distance, 0, 1) * _weights(after)[:, None]).max(axis=0).T * after.stable
        gain = fit - after.data["fit"]
        after.data["fit"][:] = fit
        middle, width = after.data["middle"], after.config.box_width
        closer = np.maximum(abs(middle - before.x / width), 1.5) - np.maximum(abs(middle - after.x / width), 1.5)
        return np.asarray(0.3 * gain + 0.3 * np.einsum("ij->i", gain)[:, None] + 0.1 * closer)

    def score(self, worlds: Worlds) -> np.ndarray:
        return _share(worlds, _to_cells(worlds)[2])

    def marks(self, worlds: Worlds) -> np.ndarray:
        x, y, config = worlds.data["cell_x"], worlds.data["cell_y"], worlds.config
        sizes = [config.box_width] * 2 + [config.box_height] * 2
        return np.asarray(np.stack([x - 0.5, x + 0.5, y - 0.5, y + 0.5], axis=-1) * sizes)


def _outlines(n: int) -> np.ndarray:
    """(outlines, 2, n): each cell's column from the middle, and its row. An outline is the n cells that rank first."""
    reach = int(np.sqrt(2 * n)) + 1
    column, row = np.mgrid[-reach : reach + 1, :n].reshape(2, -1)
    ranks = (
        np.where(column >= 0, row + 1.3 * column, np.inf),
        np.where(column <= 0, row - 1.3 * column, np.inf),
        row + 1.6 * abs(column),
        np.where((column == -1) | (column == 2), row, np.inf),
    )
    chosen = np.argsort(ranks, kind="stable")[:, :n]
    x = column[chosen]
    return np.stack([x - (x.min(axis=1, keepdims=True) + x.max(axis=1, keepdims=True)) / 2, row[chosen]], axis=1)


def _to_cells(worlds: Worlds) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Offsets and distances, each (cells, n, E). Worlds go last, because NumPy is slow along a short last axis."""
    dx = worlds.data["cell_x"].T.copy()[:, None] - worlds.x.T.copy() / worlds.config.box_width
    dy = worlds.data["cell_y"].T.copy()[:, None] - worlds.y.T.copy() / worlds.config.box_height
    return dx, dy, np.maximum(abs(dx), abs(dy))


def _pick(cost: np.ndarray, *offsets: np.ndarray) -> list[np.ndarray]:
    """The offsets (n, E) to each box's cheapest cell."""
    cheapest = (cost == cost.min(axis=0)).astype(np.float32)
    return [np.einsum("cne,cne->ne", cheapest, each) / cheapest.sum(axis=0) for each in offsets]


def _weights(worlds: Worlds) -> np.ndarray:
    return np.asarray(worlds.data["cell_y"].T.copy() + 0.5)


def _share(worlds: Worlds, distance: np.ndarray) -> np.ndarray:
    filled, weight = ((distance < TOLERANCE) & worlds.stable.T.copy()).any(axis=1), _weights(worlds)
    return np.asarray((filled * weight).sum(axis=0) / weight.sum(axis=0))
