"""The benchmark's section for the batched adapters."""

from functools import partial
from importlib.util import find_spec
from typing import Any

from boxjump.benchmark.sections import Effort, Job, Result
from boxjump.benchmark.timing import BOXES, WORKLOADS, Round, Workload, time_batch, timed
from boxjump.policies import load_policy


def time_sb3(workload: Workload, seed: int, worlds: int) -> Round | None:
    """Inside `VecEnv.step`, with the reset that ends an episode."""
    if find_spec("stable_baselines3") is None:
        return None
    from boxjump.adapters.sb3 import BoxJumpSB3Env

    env = BoxJumpSB3Env(worlds, threads=1, **workload.options())
    env.seed(seed * worlds)
    policy, steps = load_policy(workload.policy, env.batch, seed=seed), env.batch.max_timestep

    def choose(obs: Any) -> Any:
        return policy(obs.reshape(worlds, BOXES, -1)).reshape(-1)

    return Round(timed(env.step, choose, env.reset(), steps), steps, worlds * steps)


def time_torchrl(workload: Workload, seed: int, worlds: int) -> Round | None:
    """Inside `step_and_maybe_reset`, which is what TorchRL's collectors call."""
    if find_spec("torchrl") is None:
        return None
    from boxjump.adapters.torchrl import GROUP, BoxJumpTorchRLEnv

    env = BoxJumpTorchRLEnv(worlds, threads=1, **workload.options())
    env.set_seed(seed * worlds)
    policy, steps = load_policy(workload.policy, env.batch, seed=seed), env.batch.max_timestep

    def choose(now: Any) -> Any:
        now[GROUP, "action"] = policy(now[GROUP, "observation"].numpy())
        return now

    seconds = timed(lambda now: env.step_and_maybe_reset(now)[1:], choose, env.reset(), steps)
    return Round(seconds, steps, worlds * steps)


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
