"""The benchmark's section for the batched adapters."""

import time
from functools import partial
from importlib.util import find_spec

import numpy as np

from boxjump.benchmark.sections import Effort, Job, Result
from boxjump.benchmark.timing import BOXES, WORKLOADS, Workload, time_batch
from boxjump.policies import load_policy


def time_sb3(workload: Workload, seed: int, worlds: int) -> float | None:
    """Microseconds per world and step inside `VecEnv.step`, with the reset that ends an episode. None without SB3."""
    if find_spec("stable_baselines3") is None:
        return None
    from boxjump.adapters.sb3 import BoxJumpSB3Env

    env = BoxJumpSB3Env(worlds, threads=1, **workload.options())
    env.seed(seed * worlds)
    policy, seconds = load_policy(workload.policy, env.batch, seed=seed), 0.0
    obs = env.reset()
    for _ in range(env.batch.max_timestep):
        actions = policy(obs.reshape(worlds, BOXES, -1)).reshape(-1)
        began = time.perf_counter()
        obs = np.asarray(env.step(actions)[0])
        seconds += time.perf_counter() - began
    return 1e6 * seconds / (worlds * env.batch.max_timestep)


def time_torchrl(workload: Workload, seed: int, worlds: int) -> float | None:
    """The same inside `step_and_maybe_reset`, which is what TorchRL's collectors call. None without TorchRL."""
    if find_spec("torchrl") is None:
        return None
    from boxjump.adapters.torchrl import GROUP, BoxJumpTorchRLEnv

    env = BoxJumpTorchRLEnv(worlds, threads=1, **workload.options())
    env.set_seed(seed * worlds)
    policy, seconds = load_policy(workload.policy, env.batch, seed=seed), 0.0
    now = env.reset()
    for _ in range(env.batch.max_timestep):
        now[GROUP, "action"] = policy(now[GROUP, "observation"].numpy())
        began = time.perf_counter()
        now = env.step_and_maybe_reset(now)[1]
        seconds += time.perf_counter() - began
    return 1e6 * seconds / (worlds * env.batch.max_timestep)


_TIMERS = {"sb3": time_sb3, "torchrl": time_torchrl}


def _speeds(effort: Effort, workload: Workload) -> Result:
    timers = [partial(timer, workload, worlds=effort.worlds) for timer in (time_batch, *_TIMERS.values())]
    bare, *adapted = effort.medians(*timers)
    row = workload._asdict() | {"batch_steps_per_s": 1e6 / bare}
    for name, taken in zip(_TIMERS, adapted, strict=True):
        row |= {f"{name}_steps_per_s": taken and 1e6 / taken, f"{name}_share": taken and bare / taken}
    return row


def adapters_section(effort: Effort) -> tuple[str, list[Job]]:
    title = f"One thread, {effort.worlds:,} worlds of {BOXES} boxes: the adapters, and their share of the batch's speed"
    return title, [partial(_speeds, effort, workload) for workload in WORKLOADS]
