"""A load that no box can move alone."""

import numpy as np

from boxjump import Config, Draw, Start, Task, TaskError, Worlds

PUSH = 10  # N/kg
CRATE, PITCH = 2, 1.2  # in box widths: of the crate, and between starting places


class Haul(Task):
    """Get behind a heavy crate, and push it to a goal on either side. Too few boxes start behind it, past a wall.

    The score is the share of the way that the crate has come. Pushing it past the goal loses score again.
    """

    name = "haul"
    version = 1
    num_crates = 1
    observation_names = (
        *("goal_side", "goal_dx", "back_dx", "behind", "crate_dy", "crate_speed"),
        *("crate_mass", "wall_dx", "beam_dx", "team_behind"),
    )
    observation_bounds = (-1, 1)

    def start(self, draw: Draw, config: Config) -> Start:
        n, width, height = config.num_boxes, config.box_width, config.box_height
        drag = np.sqrt(0.2 * config.friction) * config.gravity  # the floor's friction, in N/kg
        if not 1 <= drag <= 9:
            raise TaskError(
                f"friction={config.friction:g} and gravity={config.gravity:g} give the floor a drag of {drag:g} N/kg; "
                "use values for which sqrt(0.2 x friction) x gravity is from 1 to 9."
            )
        if config.arena_width < (needed := (10.5 + max(n * PITCH, 17)) * width):
            raise TaskError(f"arena_width={config.arena_width:g} cannot hold this team; use {needed:g} or more.")
        pushers = draw.integers(2, np.clip(n * 5 // 8, 2, 5) + 1, 1)  # the fewest boxes that can move the crate
        mass = (pushers - draw.uniform(0.5, 0.8, 1)) * (PUSH - drag) / drag  # in boxes
        tall = draw.uniform(1.0, 1.4, 1)

        # Places are in box widths from the crate, towards the goal.
        goal, wall, beam = draw.uniform(8, 11, 1), -draw.uniform(5, 6.5, 1), draw.uniform(4, 7, 1)
        behind = draw.integers(0, pushers, 1)
        place = draw.uniform(0, 1, n).argsort(axis=1) - behind
        boxes = np.where(place < 0, wall, 2) + place * PITCH + draw.uniform(-0.08, 0.08, n)
        first = wall - behind * PITCH - 1
        side, shift = 2 * draw.integers(0, 2, 1) - 1, draw.uniform(0, config.arena_width - needed, 1)
        crate = config.arena_width / 2 + side * (shift - first * width - config.arena_width / 2)
        along = side * width

        def block(middle: np.ndarray, half: float, bottom: np.ndarray, top: np.ndarray) -> np.ndarray:
            x = crate + along * middle
            return np.hstack([x - half * width, x + half * width, bottom * height, top * height])

        ones = np.ones_like(boxes)
        return Start(
            x=np.hstack([crate + along * boxes, crate]),
            width=np.hstack([ones, CRATE * ones[:, :1]]) * width,
            height=np.hstack([ones, tall]) * height,
            density=np.hstack([ones, mass / CRATE / tall]),
            platforms=np.stack(
                [block(wall, 0.3, 0 * tall, draw.uniform(0.5, 1.2, 1)), block(beam, 0.75, tall + 0.4, tall + 0.7)], 1
            ),
            data={"goal": np.float32(crate + along * goal), "way": np.float32(along * goal)},
        )

    def observe(self, worlds: Worlds) -> np.ndarray:
        x, crate, side = worlds.x[:, :-1], worlds.x[:, -1:], np.sign(worlds.data["way"])
        behind = _behind(worlds)
        wall, beam = (worlds.platforms[:, :2, 0] + worlds.platforms[:, :2, 1]).T[..., None] / 2
        values = np.broadcast_arrays(
            side,
            side * (worlds.data["goal"] - crate) / 6,
            side * behind / 2,
            behind / 4,
            worlds.y[:, -1:] + worlds.height[:, -1:] / 2 - worlds.y[:, :-1],
            side * worlds.vx[:, -1:] / 2,
            worlds.density[:, -1:] * worlds.height[:, -1:] / 1.5 - 1.3,
            side * (wall - x) / 3,
            side * (beam - x) / 3,
            np.einsum("ij->i", np.float32(behind > 0))[:, None] / 3 - 1,
        )
        return np.asarray(np.clip(values, -1, 1)).transpose(1, 2, 0)

    def reward(self, before: Worlds, after: Worlds) -> np.ndarray:
        """The crate's progress pays everyone. A box earns a little more by getting to its back."""
        return np.asarray(_potential(after) - _potential(before))

    def score(self, worlds: Worlds) -> np.ndarray:
        return np.asarray(np.maximum(_progress(worlds)[:, 0], 0) * worlds.in_play[:, -1])

    def marks(self, worlds: Worlds) -> np.ndarray:
        goal, half, top = worlds.data["goal"], worlds.width[:, -1:] / 2, worlds.height[:, -1:]
        return np.stack([goal - half, goal + half, 0 * top, top], axis=-1)


def _progress(worlds: Worlds) -> np.ndarray:
    return np.asarray(1 - abs((worlds.data["goal"] - worlds.x[:, -1:]) / worlds.data["way"]))


def _behind(worlds: Worlds) -> np.ndarray:
    """How far each box is behind the crate's back, in box widths: 0.5 when it touches, and negative in front."""
    scale = np.sign(worlds.data["way"]) / worlds.config.box_width
    return np.asarray(scale * (worlds.x[:, -1:] - worlds.x[:, :-1]) - CRATE / 2)


def _potential(worlds: Worlds) -> np.ndarray:
    behind = _behind(worlds)
    return np.asarray(8 * _progress(worlds) + 0.25 * np.minimum(behind - 1, 0) - 0.1 * np.maximum(behind - 2, 0))
