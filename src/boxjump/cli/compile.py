"""`boxjump compile`: fill the cache of compiled kernels ahead of time."""

import subprocess
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from itertools import product
from typing import Annotated, Any

from _boxcommon.imports import missing_extra
from _boxcommon.limits import available_cores, available_memory
from _boxcommon.progress import tracked
from _boxcommon.text import print_line
from boxjump.cli.options import option
from boxjump.kernels.cpus import BYTES_TO_COMPILE, FAMILIES, Cpu, compiler_process

_ENGINES: dict[str, dict[str, Any]] = {"rotating": {}, "fixed": {"fixed_rotation": True}, "box2d": {"engine": "box2d"}}
_GENERAL = "-general"
_STEPS = [engine + form for engine, form in product(_ENGINES, ("", _GENERAL))]
_HOST = "host"

_ONLY_HELP = f"Only this step: {', '.join(_STEPS)}. May be repeated."
_CPU_HELP = "host (the default) for this CPU's model, or a family: avx2, avx512 or arm64. May be repeated."


def compile_kernels(
    only: Annotated[list[str] | None, option("STEP", _ONLY_HELP)] = None,
    cpus: Annotated[list[str] | None, option("NAME", _CPU_HELP, "--cpu")] = None,
    workers: Annotated[int | None, option("N", "Processes at once. By default, one per core.", min=1)] = None,
) -> None:
    """Compile the engine ahead of time, for a container image or a cluster.

    Fills the cache with every form of the CPU's step, so that no later run waits. The general forms are for boxes of
    any size, crates and platforms. Code for a family runs on any CPU of that family, whichever CPU compiled it.
    """
    installed = [step for step in _STEPS if not step.startswith("box2d") or find_spec("Box2D")]
    steps, names = _choose("--only", only or installed, _STEPS), _choose("--cpu", cpus or [_HOST], [_HOST, *FAMILIES])
    if set(steps) - set(installed):
        raise missing_extra("Box2D", "box2d")

    from boxjump.kernels.simd.cache import writable_folder
    from boxjump.kernels.simd.target import TARGET

    if (folder := writable_folder()) is None:
        raise OSError("No folder for the cache is writable; set NUMBA_CACHE_DIR to one that is.")
    targets = [FAMILIES.get(name, TARGET) for name in names]
    jobs = list(product(steps, targets))
    pool = ThreadPoolExecutor(workers or max(1, min(available_cores(), available_memory() // BYTES_TO_COMPILE)))
    try:
        with tracked(pool.map(lambda job: _run_process(*job), jobs), "Compiling", len(jobs)) as finished:
            list(finished)
    finally:
        pool.shutdown(cancel_futures=True)
    described = ", ".join(TARGET.name if name == _HOST else name for name in names)
    print_line(f"Ready for {described}: {', '.join(steps)}. The cache is {folder}")


def _choose(flag: str, given: list[str], known: Collection[str]) -> list[str]:
    for name in given:
        if name.lower() not in known:
            raise ValueError(f"{flag} must be one of {', '.join(known)}, not {name!r}.")
    return list(dict.fromkeys(name.lower() for name in given))


def _run_process(step: str, cpu: Cpu) -> None:
    """A process compiles one thing at a time, and for the one CPU that it was started with."""
    command, variables = compiler_process(f"from {__name__} import _fill_cache; _fill_cache({step!r})", cpu)
    done = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
    if done.returncode:
        reason = done.stderr.strip().rpartition("\n")[2] or f"its process ended with status {done.returncode}."
        raise RuntimeError(f"Compiling {step} for {cpu.name} failed: {reason}")


def _fill_cache(step: str) -> None:
    """Call every entry point that this step may need."""
    import numpy as np

    from boxjump.backends import make_backend
    from boxjump.backends.packing import PackingBackend, keeping_denormals
    from boxjump.config import Form, make_config
    from boxjump.kernels.access import append_values, draw_numbers, read_motion, share_rewards
    from boxjump.kernels.game.observation_layout import ObservationLayout
    from boxjump.kernels.simd.compiling import compile_without_running
    from boxjump.kernels.step import make_params
    from boxjump.kernels.thread_pool import ThreadPool
    from boxjump.replay.snapshots import load_log_step
    from boxjump.tasks.view import read_only, read_properties

    compile_without_running()
    config, form = make_config(**_ENGINES[step.removesuffix(_GENERAL)]), Form(general=step.endswith(_GENERAL))
    backend, layout = make_backend(config, 1, "cpu", form), ObservationLayout(config, form)
    state, out = backend.new_state(1), backend.arrays.new_outputs((1, config.num_boxes, layout.size))
    backend.observe(state, make_params(config, form), out)
    backend.arrays.take_columns(out.obs, layout.state_indices())
    backend.arrays.convert_actions(np.zeros((1, 1), np.int64), (1, 1))
    append_values(out.obs, out.obs)
    if config.engine == "native":
        packing = PackingBackend(config, form, 1)
        with keeping_denormals():
            packing.pack(packing.new_state(1), make_params(config, form), out)
    present = read_properties(state, config)["present"]
    share_rewards(np.zeros((1, 1)), present, read_only(read_motion(state).idle), 1)
    draw_numbers(state.tables.worlds, 1, 1)
    load_log_step()
    ThreadPool.acquire(2)
