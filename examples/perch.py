"""The task of docs/boxjump/write-a-task.md."""

import numpy as np

from boxjump import Start, Task


class Perch(Task):
    """Get everyone onto a block that is somewhere else in each episode."""

    observation_names = ("block_dx", "block_dy")

    def start(self, draw, config):
        middle = 15 + draw.uniform(9, 11) * (2 * draw.integers(0, 2) - 1)  # to the left or to the right
        top = draw.uniform(0.8, 1.5)
        block = np.stack([middle - 3, middle + 3, 0 * top, top], axis=-1)
        return Start(platforms=block[:, None], data={"middle": middle[:, None], "top": top[:, None]})

    def observe(self, worlds):
        return np.stack([worlds.data["middle"] - worlds.x, worlds.data["top"] - worlds.y], axis=-1)

    def reward(self, before, after):
        middle = after.data["middle"]
        closer = np.abs(before.x - middle) - np.abs(after.x - middle)
        return 0.2 * closer + 0.01 * self.perched(after)

    def score(self, worlds):
        return self.perched(worlds).mean(axis=1)

    def perched(self, worlds):
        return worlds.stable & (worlds.y > worlds.data["top"]) & (np.abs(worlds.x - worlds.data["middle"]) < 3.5)
