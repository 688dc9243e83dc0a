"""A climb that some must stay behind for."""

import numpy as np

from boxjump import Config, Draw, Start, Task, TaskError, Worlds

JUMP_SPEED = 6.25  # m/s
WIDTH, PITCH = 6, 1.25  # in box widths: of the ledge, and between starting places
MAX_BOXES = 128  # every step compares each box with each other


class Ledge(Task):
    """Get as many boxes as possible onto a ledge that is out of one box's reach. Some must serve as steps.

    The score is the share of the team on the ledge, not counting the one box that must always stay below.
    """

    name = "ledge"
    version = 1
    observation_names = ("ledge_dx", "wall_gap", "ledge_dy", "ledge_height", "queue", "score")
    observation_bounds = (-1, 1)

    def start(self, draw: Draw, config: Config) -> Start:
        n, width = config.num_boxes, config.box_width
        if n > MAX_BOXES:
            raise TaskError(f"num_boxes={n} is too many; use at most {MAX_BOXES}.")
        if config.gravity < 1:
            raise TaskError(f"gravity={config.gravity:g} leaves no ledge out of reach; use 1 or more.")
        if config.arena_width < (needed := (WIDTH + 4 + n * PITCH) * width):
            raise TaskError(f"arena_width={config.arena_width:g} cannot hold this team; use {needed:g} or more.")
        # Laid out with the ledge on the left, and then mirrored in half of the worlds.
        middle = draw.uniform(0, config.arena_width - needed, 1) + (WIDTH / 2 + 1) * width
        place = draw.uniform(0, 1, n).argsort(axis=1)
        x = middle + (WIDTH / 2 + draw.uniform(1, 2.5, 1) + place * PITCH + draw.uniform(-0.1, 0.1, n)) * width
        mirrored = draw.integers(0, 2, 1) == 1
        x, middle = (np.where(mirrored, config.arena_width - each, each) for each in (x, middle))
        top = JUMP_SPEED**2 / 2 / config.gravity + draw.uniform(0.25, 1.6 if n > 3 else 0.7, 1) * config.box_height
        ones, rest = np.ones_like(x), config.box_height / 2  # a copy for each box is faster than broadcasting
        return Start(
            x=x,
            platforms=np.stack([middle - WIDTH / 2 * width, middle + WIDTH / 2 * width, 0 * top, top], axis=-1),
            data={
                "middle": np.float32(middle * ones),
                "top": np.float32(top * ones),
                "standing": np.float32(ones * rest),
            },
        )

    def observe(self, worlds: Worlds) -> np.ndarray:
        offset, top = _to_middle(worlds), worlds.data["top"]
        gap = abs(offset) - (WIDTH + 1) / 2  # 0 against the wall, and negative over the ledge
        below = np.where((gap > -0.5) & worlds.in_play, gap, np.inf).T.copy()
        queue = (below[:, None] < gap.T.copy() - 0.5).sum(axis=0, dtype=np.float32).T  # boxes that wait nearer the wall
        values = np.broadcast_arrays(
            offset / 3,
            gap / 4,
            (top - worlds.y) / 3,
            top - 3,
            queue / 2 - 1,
            self.score(worlds)[:, None],
        )
        return np.asarray(np.clip(values, -1, 1)).transpose(1, 2, 0)

    def reward(self, before: Worlds, after: Worlds) -> np.ndarray:
        """Each box that gets up pays everyone. A box earns a little more by its own climbing and closing in."""
        was = _potential(before, before.data["standing"])
        return np.asarray(_potential(after, _standing(after)) - was)

    def score(self, worlds: Worlds) -> np.ndarray:
        return np.asarray(np.minimum(_count(worlds, _standing(worlds)) / max(worlds.config.num_boxes - 1, 1), 1))

    def marks(self, worlds: Worlds) -> np.ndarray:
        left, right, _, top = worlds.platforms[:, 0].T
        return np.stack([left, right, top, top + worlds.config.box_height], axis=-1)[:, None]


def _to_middle(worlds: Worlds) -> np.ndarray:
    """From each box to the middle of the ledge, in box widths."""
    return np.asarray((worlds.data["middle"] - worlds.x) / worlds.config.box_width)


def _standing(worlds: Worlds) -> np.ndarray:
    """Each box's y when it was last stable, or any lower that it has dropped to since. So a jump adds nothing."""
    standing = np.where(worlds.stable, worlds.y, np.minimum(worlds.y, worlds.data["standing"]))
    worlds.data["standing"][:] = standing
    return standing


def _count(worlds: Worlds, standing: np.ndarray) -> np.ndarray:
    on_ledge = (standing > worlds.data["top"]) & (abs(_to_middle(worlds)) < WIDTH / 2)
    return np.asarray(np.einsum("ij->i", on_ledge.astype(np.float32)))


def _potential(worlds: Worlds, standing: np.ndarray) -> np.ndarray:
    own = 0.3 * np.minimum(standing, worlds.data["top"] + 0.5) - 0.15 * abs(_to_middle(worlds))
    return np.asarray(0.5 * _count(worlds, standing)[:, None] + own)
