"""The benchmark's tables. Each section is a list of jobs, and each job measures one row."""

import os
import platform
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import cache, partial
from importlib.metadata import PackageNotFoundError, version
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from _boxcommon.limits import available_cores
from boxjump.benchmark.functional import JAXMARL_GAMES, time_functional, time_jaxmarl
from boxjump.benchmark.tasks import CASES, VMAS_SCENARIOS, time_random_play, time_vmas
from boxjump.benchmark.timing import (
    BOXES,
    STAGES,
    TURNS,
    WORKLOADS,
    Timer,
    Workload,
    in_turns,
    median_microseconds,
    stage_shares,
    time_batch,
    time_box2d,
    time_gpu,
    time_recording,
    time_sb3,
    time_single,
    time_torchrl,
)
from boxjump.kernels.simd.target import CPU_NAME, INSTRUCTION_SET, LANES, VECTOR_BITS
from boxjump.vector_env import BoxJumpVectorEnv

Result = dict[str, Any]
Job = Callable[[], Result]

FULL_GPU = 128  # standard batches that it takes to keep a large GPU busy
PEER_EPISODES = 4  # in each round
_FIRST_STEP = """
import os, boxjump
envs = boxjump.BoxJumpVectorEnv(16, num_boxes=16)
envs.reset()
envs.step([[0] * 16] * 16)
os._exit(0)  # the time to shut down is not the time to a first step
"""


class BenchSize(NamedTuple):
    worlds: int
    rounds: int

    def medians(self, *timers: Timer) -> list[Any]:
        return median_microseconds(self.rounds, *timers)


def machine() -> Result:
    def installed(package: str) -> str | None:
        try:
            return version(package)
        except PackageNotFoundError:
            return None

    return {
        "cpu": CPU_NAME,
        "cores": available_cores(),
        "instruction_set": INSTRUCTION_SET,
        "vector_bits": VECTOR_BITS,
        "worlds_per_block": LANES,
        "python": platform.python_version(),
    } | {package: installed(package) for package in ("boxjump", "numba", "numpy", "box2d")}


def _speed(size: BenchSize, workload: Workload) -> Result:
    ours, peer = size.medians(
        partial(time_batch, workload, worlds=size.worlds), partial(time_box2d, workload, episodes=PEER_EPISODES)
    )
    return workload._asdict() | {"native_us": ours, "box2d_us": peer, "times_faster": peer and peer / ours}


def _stage(shares: Callable[[], dict[Workload, dict[str, float]]], stage: str) -> Result:
    return {"stage": stage} | {"_".join(workload): 100 * found[stage] for workload, found in shares().items()}


def _threads(size: BenchSize, workload: Workload, worlds: int) -> Result:
    cores = available_cores()
    one, every = size.medians(*(partial(time_batch, workload, worlds=worlds, threads=count) for count in (1, cores)))
    measured = {"one_thread_us": one, "all_threads_us": every, "speed_up": one / every, "steps_per_s": 1e6 / every}
    return workload._asdict() | {"worlds": worlds} | measured


def _growth(size: BenchSize, boxes: int, worlds: int) -> Result:
    """With rotation on, under both policies; and a box's cost under random play, over that in the standard batch."""
    timers = [partial(time_batch, workload, worlds=worlds, boxes=boxes) for workload in WORKLOADS[:2]]
    random, crowd, standard = size.medians(*timers, partial(time_batch, WORKLOADS[0], worlds=size.worlds))
    per_box = {"random_ns_per_box": 1e3 * random / boxes, "crowd_ns_per_box": 1e3 * crowd / boxes}
    per_box["random_over_standard"] = random / boxes / (standard / BOXES)
    return {"boxes": boxes, "worlds": worlds, "random_us": random, "crowd_us": crowd} | per_box


def _single(size: BenchSize, workload: Workload) -> Result:
    ours, peer = size.medians(
        *(partial(timer, workload, episodes=PEER_EPISODES) for timer in (time_single, time_box2d))
    )
    return workload._asdict() | {"single_us": ours, "box2d_us": peer, "times_box2d": peer and ours / peer}


def _adapters(size: BenchSize, workload: Workload) -> Result:
    adapters = {"sb3": time_sb3, "torchrl": time_torchrl}
    timers = [partial(timer, workload, worlds=size.worlds) for timer in (time_batch, *adapters.values())]
    bare, *adapted = size.medians(*timers)
    row = workload._asdict() | {"batch_steps_per_s": 1e6 / bare}
    for name, taken in zip(adapters, adapted, strict=True):
        row |= {f"{name}_steps_per_s": taken and 1e6 / taken, f"{name}_share": taken and bare / taken}
    return row


def _recorder(size: BenchSize, workload: Workload, threads: int) -> Result:
    """The difference is smaller than a shared machine's drift, so it takes shorter turns, and pairs the rounds."""
    pairs = [
        in_turns([timer(workload, seed, size.worlds, threads) for timer in (time_batch, time_recording)], 10 * TURNS)
        for seed in range(size.rounds)
    ]
    bare, slower = median(bare for bare, _ in pairs), median(recorded / bare - 1 for bare, recorded in pairs)
    measured = {"batch_us": bare, "added_us_a_step": slower * bare * size.worlds, "per_cent_slower": 100 * slower}
    return workload._asdict() | {"threads": threads} | measured


def _task(size: BenchSize, name: str) -> Result:
    options = CASES[name]
    plain = {key: value for key, value in options.items() if key in ("num_boxes", "fixed_rotation")}
    ours, usual = size.medians(*(partial(time_random_play, each, worlds=size.worlds) for each in (options, plain)))
    return {"task": name, "boxes": options["num_boxes"], "task_us": ours, "plain_us": usual, "share": usual / ours}


def _beside_vmas(size: BenchSize, name: str, scenario: str) -> Result:
    agents = CASES[name]["num_boxes"]
    timers = (
        partial(time_random_play, CASES[name], worlds=size.worlds),
        partial(time_vmas, scenario, agents, worlds=size.worlds),
    )
    ours, peer = size.medians(*timers)
    measured = {"task_us": ours, "vmas_us": peer, "times_faster": peer and peer / ours}
    return {"task": name, "vmas_scenario": scenario, "agents": agents} | measured


def _functional(size: BenchSize, workload: Workload, threads: int) -> Result:
    timers = (partial(timer, workload, worlds=size.worlds, threads=threads) for timer in (time_batch, time_functional))
    bare, pure = size.medians(*timers)
    return workload._asdict() | {"threads": threads, "batch_us": bare, "jax_us": pure, "share": pure and bare / pure}


def _beside_jaxmarl(size: BenchSize, game: str) -> Result:
    ours, peer = size.medians(*(partial(time_jaxmarl, game, own, worlds=size.worlds) for own in (True, False)))
    measured = {"boxjump_us": ours, "jaxmarl_us": peer, "times_faster": peer and peer / ours}
    return {"jaxmarl_game": game, "agents": JAXMARL_GAMES[game]} | measured


def _gpu(size: BenchSize, workload: Workload, worlds: int) -> Result:
    from boxjump.backends.cuda.driver import device_name

    (microseconds,) = size.medians(partial(time_gpu, workload, worlds=worlds))
    measured = {"worlds": worlds, "step_ms": microseconds * worlds / 1e3, "steps_per_s": 1e6 / microseconds}
    return {"gpu": device_name()} | workload._asdict() | measured


def bytes_per_world(boxes: int, worlds: int) -> float:
    """The most memory that a batch takes while stepping, with its spaces, its scratch and two steps' results."""
    BoxJumpVectorEnv(1, num_boxes=boxes).reset()  # loading the kernel is not counted
    actions = np.zeros((worlds, boxes), np.int64)
    tracemalloc.start()
    try:
        envs = BoxJumpVectorEnv(worlds, num_boxes=boxes, threads=1)
        _held = envs.reset(seed=0), envs.step(actions)
        return tracemalloc.get_traced_memory()[1] / worlds
    finally:
        tracemalloc.stop()


def _memory(boxes: int, worlds: int) -> Result:
    used = bytes_per_world(boxes, worlds)
    return {"boxes": boxes, "worlds": worlds, "bytes_per_world": round(used), "bytes_per_box": round(used / boxes)}


def _seconds_to_run(arguments: list[str], **variables: str) -> float:
    began = time.perf_counter()
    subprocess.run([sys.executable, *arguments], env=os.environ | variables, check=True, capture_output=True)
    return time.perf_counter() - began


def _warm_start(size: BenchSize, task: str, *arguments: str) -> Result:
    _seconds_to_run(list(arguments))  # fills the caches
    return {"task": task, "seconds": median(_seconds_to_run(list(arguments)) for _ in range(size.rounds))}


def _cold_start() -> Result:
    with tempfile.TemporaryDirectory() as empty:
        return {"task": "first step, compiling", "seconds": _seconds_to_run(["-c", _FIRST_STEP], NUMBA_CACHE_DIR=empty)}


def sections(size: BenchSize) -> dict[str, tuple[str, list[Job]]]:
    """Each section's title and jobs."""
    worlds, once = size.worlds, size._replace(rounds=1)
    # The same number of boxes in all, but whole blocks of worlds.
    teams = [(boxes, max(LANES, worlds * BOXES // boxes)) for boxes in (4, 16, 64, 256, 1024, 4096)]
    batches = sorted({1, 16, 64, 256, worlds, 10 * worlds})
    shares = cache(lambda: {workload: stage_shares(workload, worlds) for workload in WORKLOADS})
    small: list[Job] = [partial(_threads, size, WORKLOADS[2], count) for count in (32, 128, 256) if count < worlds]
    one_and_all = sorted({1, available_cores()})
    on_gpu = [(workload, FULL_GPU) for workload in WORKLOADS] + [(WORKLOADS[0], 16), (WORKLOADS[0], 1)]
    return {
        "speed": (
            f"One thread, {worlds:,} worlds of {BOXES} boxes: our whole step, and Box2D's bare one",
            [partial(_speed, size, workload) for workload in WORKLOADS],
        ),
        "stages": (
            "Where the time goes: per cent of a step, on one thread",
            [partial(_stage, shares, stage) for stage in STAGES],
        ),
        "threads": (
            f"All {available_cores()} threads, {BOXES} boxes",
            [*(partial(_threads, size, workload, worlds) for workload in WORKLOADS), *small],
        ),
        "boxes": ("Growth with boxes: rotating, one thread", [partial(_growth, once, *team) for team in teams]),
        "worlds": (
            "Growth with worlds: rotating, one thread",
            [partial(_growth, once, BOXES, count) for count in batches],
        ),
        "single": (
            f"The PettingZoo environment's whole step, {BOXES} boxes",
            [partial(_single, size, workload) for workload in WORKLOADS],
        ),
        "memory": ("Memory", [partial(_memory, boxes, worlds) for boxes in (16, 256)]),
        "startup": (
            "Start-up, in a new process",
            [
                partial(_warm_start, size, "import boxjump", "-c", "import boxjump"),
                partial(_warm_start, size, "boxjump --help", "-m", "boxjump", "--help"),
                partial(_warm_start, size, "first step, cached", "-c", _FIRST_STEP),
                _cold_start,
            ],
        ),
        "adapters": (
            f"One thread, {worlds:,} worlds of {BOXES} boxes: the adapters, and their share of the batch's speed",
            [partial(_adapters, size, workload) for workload in WORKLOADS],
        ),
        "tasks": (
            f"One thread, {worlds:,} worlds, random play: tasks, and their share of the plain game's speed",
            [partial(_task, size, name) for name in CASES],
        ),
        "vmas": (
            f"One thread, {worlds:,} worlds: tasks beside VMAS, which is a different game (it needs the vmas extra)",
            [partial(_beside_vmas, once, name, scenario) for name in ("Gather", "haul") for scenario in VMAS_SCENARIOS],
        ),
        "recorder": (
            f"{worlds:,} worlds of {BOXES} boxes, with a Recorder that writes every episode of one",
            [partial(_recorder, size, workload, threads) for threads in one_and_all for workload in WORKLOADS],
        ),
        "jax": (
            f"{worlds:,} worlds of {BOXES} boxes under jit(vmap(scan)), and their share of the batch's speed "
            "(it needs the jax extra)",
            [partial(_functional, size, workload, threads) for threads in one_and_all for workload in WORKLOADS],
        ),
        "jaxmarl": (
            f"All threads, {worlds:,} worlds under jit(vmap(scan)): Box Jump beside JaxMARL's MPE and SMAX, which are "
            "different games (it needs the jaxmarl extra)",
            [partial(_beside_jaxmarl, once, game) for game in JAXMARL_GAMES],
        ),
        "cuda": (
            f"The GPU, {BOXES} boxes",
            [partial(_gpu, size, workload, multiple * worlds) for workload, multiple in on_gpu],
        ),
    }
