"""The benchmark's section for the GPU."""

import time
from functools import partial

import numpy as np

from boxjump.benchmark.sections import Effort, Job, Result
from boxjump.benchmark.timing import BOXES, WORKLOADS, Workload
from boxjump.policies import load_policy
from boxjump.vector_env import BoxJumpVectorEnv

FULL_GPU = 128  # standard batches that it takes to keep a large GPU busy


def time_gpu(workload: Workload, seed: int, worlds: int) -> float:
    """Microseconds per world and step, from calling `step` with actions on the GPU until the GPU has finished."""
    from boxjump.cuda import driver

    envs = BoxJumpVectorEnv(worlds, device="cuda", **workload.options())
    policy, seconds = load_policy(workload.policy, envs, seed=seed), 0.0
    actions = driver.upload(np.zeros((worlds, BOXES), np.int64))
    envs.reset(seed=0)
    envs.step(actions)  # compiles the check
    obs, _ = envs.reset(seed=seed * worlds)
    for _step in range(envs.max_timestep + 1):
        driver.upload(policy(obs), actions)
        began = time.perf_counter()
        obs = envs.step(actions)[0]
        driver.wait_for_ours()
        seconds += time.perf_counter() - began
    return 1e6 * seconds / (worlds * envs.max_timestep)


def _speed(effort: Effort, workload: Workload, worlds: int) -> Result:
    from boxjump.cuda.driver import device_name

    (microseconds,) = effort.medians(partial(time_gpu, workload, worlds=worlds))
    measured = {"worlds": worlds, "step_ms": microseconds * worlds / 1e3, "steps_per_s": 1e6 / microseconds}
    return {"gpu": device_name()} | workload._asdict() | measured


def gpu_section(effort: Effort) -> tuple[str, list[Job]]:
    cases = [(workload, FULL_GPU * effort.worlds) for workload in WORKLOADS]
    cases += [(WORKLOADS[0], batches * effort.worlds) for batches in (16, 1)]
    return f"The GPU, {BOXES} boxes", [partial(_speed, effort, *case) for case in cases]
