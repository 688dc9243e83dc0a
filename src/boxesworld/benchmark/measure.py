"""Measures a solver on a case, in a subprocess so that the peak memory is that of one solver on one world.

The subprocess runs this module: it reads a JSON request from standard input, and prints a JSON reply as its last line.
"""

import json
import os
import platform
import subprocess
import sys
import time
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from boxesworld.benchmark import Case
from boxesworld.benchmark.storm import solve_with_storm
from boxesworld.solver import solve, warm_up
from boxesworld.world import BoxWorld

Row = dict[str, Any]


def describe_machine() -> Row:
    from llvmlite.binding import get_host_cpu_name

    return {"cpu": get_host_cpu_name(), "cores": os.cpu_count(), "python": platform.python_version()} | {
        package: _installed(package) for package in ("boxjump", "numba", "numpy", "stormpy")
    }


def compile_kernels() -> None:
    """Fill Numba's cache, so that no measured process pays for the compiler in time or memory."""
    _in_subprocess("Compiling the solver", job="compile")


def measure_solver(case: Case) -> Row:
    target = case.target
    row = _in_subprocess(
        f"Solving {case.name}", job="solve", world=case.world.to_dict(), gap=target.gap, time_limit=target.seconds
    )
    met = row["gap"] <= target.gap and row["seconds"] <= target.seconds and row["peak_mb"] < target.megabytes
    targets = {"target_gap": target.gap, "target_seconds": target.seconds, "target_mb": target.megabytes, "met": met}
    return {"name": case.name, "boxes": len(case.world.boxes)} | row | targets


def measure_storm(case: Case, ours: Row) -> Row:
    """Storm's figures beside ours. The ratio leaves out the time that Storm takes to build its model."""
    row = _in_subprocess(f"Storm on {case.name}", job="storm", world=case.world.to_dict())
    difference = max(ours["lower"] - row["value"], row["value"] - ours["upper"], 0.0)  # from the nearer bound
    return (
        {"name": case.name} | row | {"difference": difference, "times_faster": row["solve_seconds"] / ours["seconds"]}
    )


def _in_subprocess(what: str, **request: Any) -> Row:
    # -P keeps the user's own files in the current folder from shadowing our imports.
    command = [sys.executable, "-P", "-m", __name__]
    ended = subprocess.run(command, input=json.dumps(request), capture_output=True, text=True, errors="replace")
    if ended.returncode:
        reason = ended.stderr.strip().rpartition("\n")[2] or f"exit status {ended.returncode}, perhaps out of memory"
        raise RuntimeError(f"{what} failed: {reason}")
    reply: Row = json.loads(ended.stdout.splitlines()[-1])
    return reply


def _installed(package: str) -> str | None:
    try:
        return version(package)
    except PackageNotFoundError:
        return None


def _solve(world: dict[str, Any], gap: float, time_limit: float) -> dict[str, Any]:
    built = BoxWorld.from_dict(world)
    warm_up()
    started = time.perf_counter()
    solution = solve(built, gap, time_limit)
    seconds = time.perf_counter() - started
    fields = {name: getattr(solution, name) for name in ("lower", "upper", "gap", "method", "stopped")}
    return fields | {"seconds": seconds}


def _storm(world: dict[str, Any]) -> dict[str, Any]:
    return solve_with_storm(BoxWorld.from_dict(world).arrays)._asdict()


def _peak_bytes() -> int:
    if sys.platform == "linux":  # where getrusage starts from the parent's peak
        return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    elif sys.platform == "win32":
        import psutil

        return int(psutil.Process().memory_info().peak_wset)
    else:
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


if __name__ == "__main__":
    request = json.load(sys.stdin)
    jobs: dict[str, Any] = {"compile": warm_up, "solve": _solve, "storm": _storm}
    reply = jobs[request.pop("job")](**request) or {}
    print("\n" + json.dumps(reply | {"peak_mb": _peak_bytes() / 1e6}))
