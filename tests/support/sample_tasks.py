"""Tasks that between them use everything that a start can set, and every hook."""

import numpy as np

from boxjump import Start, Task


class Mixed(Task):
    """Masses differ by up to a factor of ten: four from the sizes, and 2.5 from the densities."""

    def start(self, draw, config):
        n = config.num_boxes
        return Start(
            width=draw.uniform(0.55, 1.1, n),
            height=draw.uniform(0.7, 1.4, n),
            density=draw.uniform(0.6, 1.5, n),
            strength=draw.uniform(0.8, 1.2, n),
            present=(draw.uniform(0, 1, n) < 0.9) | (np.arange(n) == 0),
            gravity=draw.uniform(8, 12),
            friction=draw.uniform(0.5, 1),
        )


class Densities(Task):
    """From 1 to 10; or, as the hardest case for a solver, only those two."""

    def __init__(self, only_ends=False):
        self.only_ends = only_ends

    def start(self, draw, config):
        powers = draw.integers(0, 2, config.num_boxes) if self.only_ends else draw.uniform(0, 1, config.num_boxes)
        return Start(density=10.0**powers)


class Obstacles(Task):
    """Boxes and two crates drop, moving, onto a step, a thin shelf and a low wall."""

    num_crates = 2

    def start(self, draw, config):
        bodies, middle = config.num_boxes + 2, config.arena_width / 2 + draw.uniform(-1, 1)
        platforms = np.array([[-5, -1.5, 0, 0.6], [1, 4, 1.6, 1.7], [6, 6.5, 0, 1.2], [0, 0, 0, 0]])
        return Start(
            x=config.arena_width / 2 + 1.5 * (draw.uniform(0, 1, bodies).argsort().argsort() - (bodies - 1) / 2),
            y=draw.uniform(2.5, 4, bodies),
            vx=draw.normal(0, 0.5, bodies),
            angle=draw.uniform(-3, 3, bodies) * (not config.fixed_rotation),
            spin=draw.uniform(-1, 1, bodies) * (not config.fixed_rotation),
            density=[1] * config.num_boxes + [3, 0.3],
            platforms=platforms + middle[:, None, None] * [1, 1, 0, 0],
        )


class Counting(Mixed):
    """Every hook writes to its memory, so any call too many or too few shows. Episodes end at different times."""

    observation_names = ("rewarded", "observed")

    def __init__(self, longest=9):
        self.longest = longest

    def start(self, draw, config):
        counts = {"rewarded": 0, "observed": 0, "scored": 0.0, "length": draw.integers(2, self.longest)}
        return Start(**vars(super().start(draw, config)) | {"data": counts})

    def reward(self, before, after):
        after.data["rewarded"] += 1
        return after.x - before.x + after.actions + after.rewards

    def terminated(self, worlds):
        return worlds.data["rewarded"] >= worlds.data["length"]

    def observe(self, worlds):
        worlds.data["observed"] = worlds.data["observed"] + 1
        counts = np.stack([worlds.data["rewarded"], worlds.data["observed"]], axis=-1)
        return counts[:, None].repeat(worlds.config.num_boxes, axis=1)

    def score(self, worlds):
        worlds.data["scored"] += 0.5
        return worlds.data["scored"]
