"""A tower from a team that is never the same twice."""

import numpy as np

from boxjump import Config, Draw, Start, Task, TaskError, Worlds

PITCH = 1.45  # box widths between starting places: just over the widest box


class MixedTower(Task):
    """Build as high as this team can: its sizes, masses, strengths, places and members change, and so does gravity.

    The score is the height of what stands, from 0 for the tallest box alone to 1 for the whole team in one stack. It is
    squared, because any heap reaches half way.
    """

    name = "mixed-tower"
    version = 1
    observation_names = (
        *("team_dx", "top_dx", "top_dy", "score", "team_size"),
        *("own_width", "own_height", "own_density", "own_strength", "world_gravity"),
    )
    observation_bounds = (-1, 1)

    def start(self, draw: Draw, config: Config) -> Start:
        n, pitch = config.num_boxes, PITCH * config.box_width
        if config.arena_width < (needed := (n + 2) * pitch):
            raise TaskError(f"arena_width={config.arena_width:g} cannot hold this team; use {needed:g} or more.")
        place, turn = (draw.uniform(0, 1, n).argsort(axis=1) for _ in range(2))
        present = turn < draw.integers(n - n // 4, n + 1, 1)
        height = draw.uniform(0.7, 1.2, n) * config.box_height
        tallest = (height * present).max(axis=1) + 0.02  # a box rests just above the floor
        stacked = (height * present).sum(axis=1)
        return Start(
            x=draw.uniform(1.5 * pitch, config.arena_width - (n + 0.5) * pitch, 1) + place * pitch,
            width=draw.uniform(0.9, 1.4, n) * config.box_width,
            height=height,
            density=2 ** draw.uniform(-1, 1, n),
            strength=draw.uniform(0.95, 1.15, n),
            present=present,
            gravity=draw.uniform(0.85, 1.15) * config.gravity,
            data={
                "standing": np.float32(height * present),
                "team_size": np.float32(present.mean(axis=1, keepdims=True)),
                "tallest": np.float32(tallest),
                "span": np.float32(np.where(stacked > tallest, stacked - tallest, np.inf)),  # a lone box scores 0
            },
        )

    def observe(self, worlds: Worlds) -> np.ndarray:
        config, standing = worlds.config, _standing(worlds)
        highest = np.arange(len(standing)), standing.argmax(axis=1)
        values = np.broadcast_arrays(
            _to_team(worlds) / 4,
            (worlds.x[highest][:, None] - worlds.x) / 2,
            (standing[highest][:, None] - worlds.y) / 3,
            _score(worlds, standing[highest])[:, None],
            worlds.data["team_size"],
            (worlds.width / config.box_width - 1.15) * 4,
            (worlds.height / config.box_height - 0.95) * 4,
            np.log2(worlds.density),
            (worlds.strength - 1.05) * 10,
            (worlds.gravity[:, None] - config.gravity) / 1.5,
        )
        return np.asarray(np.clip(values, -1, 1)).transpose(1, 2, 0)

    def reward(self, before: Worlds, after: Worlds) -> np.ndarray:
        """Metres that the tower grows, and a little for closing in on the team."""
        was = _highest(before.data["standing"])
        grown = (_highest(_standing(after)) - was)[:, None]
        return np.asarray(grown + 0.1 * (abs(_to_team(before)) - abs(_to_team(after))) * after.in_play)

    def score(self, worlds: Worlds) -> np.ndarray:
        return _score(worlds, _highest(_standing(worlds)))


def _standing(worlds: Worlds) -> np.ndarray:
    """Each box's top when it was last stable, or any lower that it has dropped to since. So a jump adds nothing."""
    top = (worlds.y + worlds.height / 2) * worlds.in_play
    worlds.data["standing"][:] = standing = np.where(worlds.stable, top, np.minimum(top, worlds.data["standing"]))
    return standing


def _highest(values: np.ndarray) -> np.ndarray:
    return np.asarray(values.T.copy().max(axis=0))  # NumPy is slow along a short last axis


def _score(worlds: Worlds, top: np.ndarray) -> np.ndarray:
    return np.asarray(np.clip((top - worlds.data["tallest"]) / worlds.data["span"], 0, 1) ** 2)


def _to_team(worlds: Worlds) -> np.ndarray:
    """The offset from each box to the mean of those in play."""
    counted = worlds.in_play.astype(np.float32)
    mean = np.einsum("ij,ij->i", worlds.x, counted) / np.maximum(np.einsum("ij->i", counted), 1)
    return np.asarray(mean[:, None] - worlds.x)
