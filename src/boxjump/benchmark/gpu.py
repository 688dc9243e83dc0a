"""The benchmark's section for the GPU."""

from functools import partial
from typing import Any

import numpy as np

from boxjump.benchmark.sections import Effort, Job, Result
from boxjump.benchmark.timing import BOXES, WORKLOADS, Round, Workload, timed
from boxjump.policies import load_policy
from boxjump.vector_env import BoxJumpVectorEnv

FULL_GPU = 128  # standard batches that it takes to keep a large GPU busy


def time_gpu(workload: Workload, seed: int, worlds: int) -> Round:
    """From calling `step` with actions on the GPU until the GPU has finished."""
    from boxjump.backends.cuda import driver

    envs = BoxJumpVectorEnv(worlds, device="cuda", **workload.options())
    policy, steps = load_policy(workload.policy, envs, seed=seed), envs.max_timestep
    actions = driver.upload(np.zeros((worlds, BOXES), np.int64))
    envs.reset(seed=0)
    envs.step(actions)  # compiles the check
    obs, _ = envs.reset(seed=seed * worlds)

    def step(chosen: Any) -> Any:
        results = envs.step(chosen)
        driver.wait_for_ours()
        return results

    seconds = timed(step, lambda seen: driver.upload(policy(seen), actions), obs, steps + 1)
    return Round(seconds, steps + 1, worlds * steps)


def _speed(effort: Effort, workload: Workload, worlds: int) -> Result:
    from boxjump.backends.cuda.driver import device_name

    (microseconds,) = effort.medians(partial(time_gpu, workload, worlds=worlds))
    measured = {"worlds": worlds, "step_ms": microseconds * worlds / 1e3, "steps_per_s": 1e6 / microseconds}
    return {"gpu": device_name()} | workload._asdict() | measured


def gpu_section(effort: Effort) -> tuple[str, list[Job]]:
    cases = [(workload, FULL_GPU * effort.worlds) for workload in WORKLOADS]
    cases += [(WORKLOADS[0], batches * effort.worlds) for batches in (16, 1)]
    return f"The GPU, {BOXES} boxes", [partial(_speed, effort, *case) for case in cases]
