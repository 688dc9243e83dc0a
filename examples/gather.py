"""A task of your own. Try it with `boxjump watch random --task examples/gather.py:Gather`."""

import numpy as np

from boxjump import Start, Task


class Gather(Task):
    """Meet at a spot that changes with every episode, under changing gravity."""

    def start(self, draw, config):  # for the W worlds that begin now
        return Start(gravity=draw.uniform(8, 12), data={"goal": draw.uniform(5, 25)})

    def observe(self, worlds):  # (E, n, k), appended to the usual values
        return ((worlds.data["goal"][:, None] - worlds.x) / 30)[..., None]

    def reward(self, before, after):  # (E,) for everyone, or (E, n)
        goal = after.data["goal"][:, None]
        return np.abs(before.x - goal) - np.abs(after.x - goal)

    def terminated(self, worlds):  # (E,)
        return (np.abs(worlds.x - worlds.data["goal"][:, None]) < 3).all(axis=1)
