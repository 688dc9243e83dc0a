"""Times tasks, and VMAS's scenarios beside them."""

from importlib.util import find_spec
from typing import Any

import numpy as np

from boxjump import BoxJumpVectorEnv, Config, Draw, Start, Task, Worlds
from boxjump.benchmark.timing import BOXES, Round, time_episode, timed
from boxjump.tasks import TASK_NAMES

SUITE_BOXES = 8
VMAS_SCENARIOS = "transport", "navigation"  # pushing a package together; and reaching goals, with a lidar
_VMAS_STEPS = 24  # in a round; it is slow, and its cost hardly depends on the state


class Gather(Task):
    """As in examples/gather.py."""

    def start(self, draw: Draw, config: Config) -> Start:
        return Start(gravity=draw.uniform(8, 12), data={"goal": draw.uniform(5, 25)})

    def observe(self, worlds: Worlds) -> Any:
        return ((worlds.data["goal"][:, None] - worlds.x) / 30)[..., None]

    def reward(self, before: Worlds, after: Worlds) -> Any:
        goal = after.data["goal"][:, None]
        return np.abs(before.x - goal) - np.abs(after.x - goal)

    def terminated(self, worlds: Worlds) -> Any:
        return (np.abs(worlds.x - worlds.data["goal"][:, None]) < 3).all(axis=1)


class Unlike(Task):
    """The general form of the step, with no hook to run at each step."""

    def start(self, draw: Draw, config: Config) -> Start:
        width, height = (draw.uniform(0.8, 1.1, config.num_boxes) for _ in range(2))
        return Start(width=width, height=height, density=draw.uniform(0.5, 2, config.num_boxes), platforms=[0, 2, 0, 1])


CASES: dict[str, dict[str, Any]] = {
    "Gather": {"task": Gather, "num_boxes": BOXES},
    "Gather, fixed": {"task": Gather, "num_boxes": BOXES, "fixed_rotation": True},
    "unlike boxes": {"task": Unlike, "num_boxes": BOXES},
    "neighbours=4": {"neighbours": 4, "num_boxes": BOXES},
    **{name: {"task": name, "num_boxes": SUITE_BOXES} for name in TASK_NAMES},
}


def time_random_play(options: dict[str, Any], seed: int, worlds: int) -> Round:
    return time_episode(BoxJumpVectorEnv(worlds, threads=1, **options), "random", seed)


def time_vmas(scenario: str, agents: int, seed: int, worlds: int) -> Round | None:
    """Inside its `step`, on one thread of the CPU, with random discrete actions and no resets."""
    if find_spec("vmas") is None:
        return None
    import torch
    import vmas

    env = vmas.make_env(scenario, num_envs=worlds, continuous_actions=False, seed=seed, n_agents=agents)

    def step(actions: Any) -> Any:
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        results = env.step(actions)
        torch.set_num_threads(threads)
        return results

    return Round(timed(step, lambda _: env.get_random_actions(), None, _VMAS_STEPS), _VMAS_STEPS, worlds * _VMAS_STEPS)
