"""How a step's time divides among its stages, by sampling the stage that the kernel says it is in."""

import threading
import time
from typing import Any

import numpy as np

from boxjump.backends.cpu import CpuBackend
from boxjump.benchmark.timing import Workload, time_episode
from boxjump.kernels.physics.workspace import Stage
from boxjump.vector_env import BoxJumpVectorEnv

_IN_KERNEL = [stage for stage in Stage if stage is not Stage.OUTSIDE]
STAGES = [*(stage.name.lower().replace("_", " ") for stage in _IN_KERNEL), "Python and allocation"]
SAMPLE_SECONDS = 1e-4


def stage_shares(workload: Workload, worlds: int) -> dict[str, float]:
    """Each stage's share of `BoxJumpVectorEnv.step`, over an episode."""
    counts, outside = _count_stages(workload, worlds), _share_outside_kernel(workload, worlds)
    return dict(zip(STAGES, [*(counts / max(1, counts.sum()) * (1 - outside)).tolist(), outside], strict=True))


def _start(workload: Workload, worlds: int) -> tuple[BoxJumpVectorEnv, CpuBackend]:
    envs = BoxJumpVectorEnv(worlds, threads=1, **workload.options())
    envs.reset()  # loads the kernel
    assert isinstance(envs._simulation.backend, CpuBackend)
    return envs, envs._simulation.backend


def _count_stages(workload: Workload, worlds: int) -> Any:
    envs, backend = _start(workload, worlds)
    backend_stage = backend.idle_scratch[1][0].workspaces.bodies["stage"]
    counts, finished = np.zeros(len(Stage)), threading.Event()

    def sample() -> None:
        while not finished.wait(SAMPLE_SECONDS):
            counts[backend_stage[0, 0]] += 1

    threading.Thread(target=sample, daemon=True).start()
    try:
        sum(time_episode(envs, workload, 0).seconds)
    finally:
        finished.set()
    return counts[_IN_KERNEL]


def _share_outside_kernel(workload: Workload, worlds: int) -> float:
    """Timed in an episode of its own, as a sampler would hold up Python."""
    envs, backend = _start(workload, worlds)
    kernel, calls = backend.kernel, []
    assert kernel is not None

    def timed(*arguments: Any) -> int:
        began = time.perf_counter()
        status = kernel(*arguments)
        calls.append(time.perf_counter() - began)
        return status

    backend.kernel = timed
    seconds = sum(time_episode(envs, workload, 0).seconds)
    return 1 - sum(calls[1:]) / seconds  # the first call was the reset
