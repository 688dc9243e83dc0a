"""A task that uses everything that an adapter must carry, and the games that the adapters' tests play it in."""

from pathlib import Path

import numpy as np
import pytest

from boxjump import Start, Task

GATHER = f"{Path(__file__).parents[2] / 'examples' / 'gather.py'}:Gather"


class Shifts(Task):
    """A team that changes with each episode, beside a crate and a platform. Some episodes end early."""

    num_crates = 1
    observation_names = ("to_crate",)
    observation_bounds = (-3, 3)

    def start(self, draw, config):
        count = config.num_boxes
        present = draw.uniform(0, 1, count + 1) < 0.5
        present[np.arange(draw.num_worlds), draw.integers(0, count)] = present[:, -1] = True
        data = {"steps": draw.integers(2, 2 * config.max_timestep), "scored": 0.0}
        return Start(present=present, width=draw.uniform(0.6, 1, count + 1), platforms=[2, 4, 0, 1], data=data)

    def observe(self, worlds):
        return ((worlds.x[:, -1:] - worlds.x[:, :-1]) / 30)[..., None]

    def reward(self, before, after):
        return 1 + (after.x - before.x)[:, :-1]

    def terminated(self, worlds):
        return worlds.clock >= worlds.data["steps"]

    def score(self, worlds):
        worlds.data["scored"] += 1  # so that a call too many shows
        return worlds.data["scored"] / 32


_COMMON = {"task": Shifts(), "num_boxes": 3, "max_timestep": 6, "fixed_rotation": False}
MASKED = _COMMON | {"use_action_mask": True}
CONTINUOUS = _COMMON | {"continuous_actions": True, "neighbours": 2, "include_body": True}
GAMES = [pytest.param(MASKED, id="masked"), pytest.param(CONTINUOUS, id="continuous")]

# For a game with no task. Its first box lies outside the plain game's bounds, and its second is absent.
PLAIN = {"num_boxes": 3, "max_timestep": 6, "fixed_rotation": False}
HIGH_START = Start(y=[90, 1, 1], present=[True, False, True])


def draw_actions(game, *shape):
    generator, shape = np.random.default_rng(0), (*shape, game["num_boxes"])
    if game.get("continuous_actions"):
        return generator.uniform(-1, 1, (*shape, 2)).astype(np.float32)
    return generator.integers(4, size=shape)
