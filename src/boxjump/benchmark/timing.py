"""Times whole episodes. Every result is in microseconds per world and step, and leaves out the policy."""

import time
from importlib.util import find_spec
from typing import Any, NamedTuple

from boxjump.box_env import BoxJumpEnvironment
from boxjump.engines.box2d import Box2DEngine
from boxjump.policies import load_policy
from boxjump.vector_env import BoxJumpVectorEnv

BOXES = 16


class Workload(NamedTuple):
    rotation: str
    policy: str

    def options(self, boxes: int = BOXES) -> dict[str, Any]:
        return {"num_boxes": boxes, "fixed_rotation": self.rotation == "fixed"}


WORKLOADS = [Workload(rotation, policy) for rotation in ("rotating", "fixed") for policy in ("random", "crowd")]


def time_batch(workload: Workload, seed: int, worlds: int, threads: int = 1, boxes: int = BOXES) -> float:
    """Inside `BoxJumpVectorEnv.step`. The extra call that resets the worlds adds its time, but is not a step."""
    envs = BoxJumpVectorEnv(worlds, threads=threads, **workload.options(boxes))
    obs, _ = envs.reset(seed=seed * worlds)
    policy, seconds = load_policy(workload.policy, envs, seed=seed), 0.0
    for _ in range(envs.max_timestep + 1):
        actions = policy(obs)
        began = time.perf_counter()
        obs = envs.step(actions)[0]
        seconds += time.perf_counter() - began
    return 1e6 * seconds / (worlds * envs.max_timestep)


def time_single(workload: Workload, seed: int, episodes: int) -> float:
    """Inside `BoxJumpEnvironment.step`."""
    env = BoxJumpEnvironment(**workload.options())
    policy, seconds = load_policy(workload.policy, env, seed=seed), 0.0
    for episode in range(episodes):
        obs, _ = env.reset(seed=seed * episodes + episode)
        while env.agents:
            actions = policy(obs)
            began = time.perf_counter()
            obs = env.step(actions)[0]
            seconds += time.perf_counter() - began
    return 1e6 * seconds / (episodes * env.max_timestep)


def time_box2d(workload: Workload, seed: int, episodes: int) -> float | None:
    """Inside `b2World.Step` alone, or None without Box2D. One world at a time, so that it has the cache to itself."""
    if find_spec("Box2D") is None:
        return None
    envs = BoxJumpVectorEnv(1, engine="box2d", **workload.options())
    engine, policy, seconds = envs._simulation.engine, load_policy(workload.policy, envs, seed=seed), 0.0
    assert isinstance(engine, Box2DEngine)
    for episode in range(episodes):
        obs, _ = envs.reset(seed=seed * episodes + episode)
        for _ in range(envs.max_timestep):
            obs = envs.step(policy(obs))[0]
        seconds += engine.worlds[0].seconds_in_step
    return 1e6 * seconds / (episodes * envs.max_timestep)
